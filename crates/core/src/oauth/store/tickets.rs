//! Short-lived state that a browser holds the secret to, sealed under that secret.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Result, Store};
use crate::oauth::crypto::{self, Key};

/// Anyone can start a sign-in, so only this many of the newest are kept.
const MAX_TICKETS: u64 = 2000;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::oauth) enum TicketKind {
    /// A person is away at Cloudflare.
    SignIn,
    /// A person is away at an MCP server's own sign-in.
    Connection,
    /// A person is on the page of their grants.
    Session,
}

impl Store {
    pub fn add_ticket(
        &self,
        kind: TicketKind,
        secret: &str,
        content: &impl Serialize,
        expires_ms: u64,
    ) -> Result<()> {
        self.run(
            "INSERT INTO tickets (hash, kind, sealed, expires_ms) VALUES (?, ?, ?, ?)",
            json!([crypto::hash(secret), kind, Key::of(secret).seal(content), expires_ms]),
        )?;
        self.run(
            "DELETE FROM tickets WHERE serial <= last_insert_rowid() - ?",
            json!([MAX_TICKETS]),
        )
    }

    pub fn ticket<T: DeserializeOwned>(
        &self,
        kind: TicketKind,
        secret: &str,
        now_ms: u64,
    ) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Row {
            sealed: String,
        }
        let sql = "SELECT sealed FROM tickets WHERE hash = ? AND kind = ? AND expires_ms > ?";
        let row: Option<Row> = self.row(sql, json!([crypto::hash(secret), kind, now_ms]))?;
        Ok(row.and_then(|row| Key::of(secret).open(&row.sealed)))
    }

    pub fn delete_ticket(&self, secret: &str) -> Result<()> {
        self.run("DELETE FROM tickets WHERE hash = ?", json!([crypto::hash(secret)]))
    }
}
