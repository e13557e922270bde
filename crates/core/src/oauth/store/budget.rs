//! How much anonymous callers have had stored this hour. Memory would not do: an idle object loses it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Result, Store, json_text};

const HOUR_MS: u64 = 60 * 60 * 1000;

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    hour: u64,
    by_spender: HashMap<String, u32>,
}

impl Store {
    /// Takes one from a budget, of which one spender gets half. If it cannot, the seconds to wait.
    pub fn spend(
        &self,
        budget: &str,
        spender: &str,
        per_hour: u32,
        now_ms: u64,
    ) -> Result<Option<u64>> {
        let stored = serde_json::from_str(&self.meta(budget, "")?).ok();
        let hour = now_ms / HOUR_MS;
        let mut spent = stored.filter(|spent: &Spent| spent.hour == hour).unwrap_or_default();
        let total: u32 = spent.by_spender.values().sum();
        let own = spent.by_spender.entry(spender.to_owned()).or_default();
        if total >= per_hour || *own >= per_hour / 2 {
            return Ok(Some((HOUR_MS - now_ms % HOUR_MS).div_ceil(1000)));
        }
        *own += 1;
        spent.hour = hour;
        self.run("UPDATE meta SET value = ? WHERE name = ?", json!([json_text(&spent), budget]))?;
        Ok(None)
    }
}
