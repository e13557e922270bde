//! The small KV value that says how a source's last refresh went.

use serde::{Deserialize, Serialize};

use super::KV_LIFETIME_SECONDS;
use super::download::Validators;
use crate::config::Source;
use crate::{Platform, PlatformError};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    /// Of the last good catalog, which the validators are about.
    pub checksum: u32,
    pub(super) validators: Validators,
    pub checked_ms: u64,
    pub error: Option<String>,
}

fn key(source: &Source) -> String {
    format!("{}:status", source.catalog_key())
}

impl Status {
    pub async fn read(
        platform: &dyn Platform,
        source: &Source,
    ) -> Result<Option<Self>, PlatformError> {
        Ok(platform
            .read_kv(&key(source))
            .await?
            .and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub async fn write(
        &self,
        platform: &dyn Platform,
        source: &Source,
    ) -> Result<(), PlatformError> {
        let json = serde_json::to_vec(self).expect("it is JSON");
        platform.write_kv(&key(source), &json, KV_LIFETIME_SECONDS).await
    }
}
