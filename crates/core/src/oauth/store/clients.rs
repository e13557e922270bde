//! Registered clients, and the last good copy of each approved client's metadata document.

use serde::Deserialize;
use serde_json::json;

use super::{Result, Store, from_json_text, json_text};
use crate::oauth::clients::Client;

/// Anyone can register, so only this many of the newest wait for a first approval.
const MAX_UNAPPROVED: u64 = 2000;
/// How long a client outlives its last grant.
const AFTER_GRANT_MS: u64 = 90 * 24 * 60 * 60 * 1000;

impl Store {
    pub fn client(&self, id: &str) -> Result<Option<Client>> {
        #[derive(Deserialize)]
        struct Row {
            #[serde(deserialize_with = "from_json_text")]
            metadata: Client,
        }
        Ok(self
            .row::<Row>("SELECT metadata FROM clients WHERE id = ?", json!([id]))?
            .map(|row| row.metadata))
    }

    pub fn is_approved(&self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM clients WHERE id = ? AND expires_ms IS NOT NULL";
        Ok(self.row::<serde::de::IgnoredAny>(sql, json!([id]))?.is_some())
    }

    pub fn add_client(&self, client: &Client, now_ms: u64) -> Result<()> {
        self.run(
            "INSERT INTO clients (id, metadata) VALUES (?, ?)",
            json!([client.id, json_text(client)]),
        )?;
        self.run(
            "DELETE FROM clients WHERE expires_ms IS NULL AND serial <= last_insert_rowid() - ?",
            json!([MAX_UNAPPROVED]),
        )?;
        self.run("DELETE FROM clients WHERE expires_ms < ?", json!([now_ms]))
    }

    /// Stores or updates a client that somebody has approved.
    pub fn approve_client(&self, client: &Client, now_ms: u64) -> Result<()> {
        self.run(
            "INSERT INTO clients (id, metadata, expires_ms) VALUES (?1, ?2, ?3)
             ON CONFLICT (id) DO UPDATE SET metadata = ?2, expires_ms = max(coalesce(expires_ms, 0), ?3)",
            json!([client.id, json_text(client), now_ms + AFTER_GRANT_MS]),
        )
    }

    pub fn keep_client(&self, id: &str, grant_expires_ms: u64) -> Result<()> {
        // Moved in large steps, so that most refreshes write nothing here.
        self.run(
            "UPDATE clients SET expires_ms = ?2 + ?3 WHERE id = ?1 AND expires_ms < ?2 + ?3 / 2",
            json!([id, grant_expires_ms, AFTER_GRANT_MS]),
        )
    }

    pub fn delete_client(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM clients WHERE id = ?", json!([id]))
    }
}
