//! People's sign-ins at MCP servers. Each person has at most one for each source.

use serde::Deserialize;
use serde_json::json;

use super::{Result, Store};

const MAX_LISTED: u64 = 1000;

#[derive(Deserialize)]
pub(in crate::oauth) struct ConnectionRow {
    pub principal: String,
    pub source: String,
    pub id: String,
    /// For people to read.
    pub person: String,
    pub sealed: String,
    pub created_ms: u64,
}

impl Store {
    /// One principal's, or else everyone's.
    pub fn connections(&self, principal: Option<&str>) -> Result<Vec<ConnectionRow>> {
        match principal {
            Some(principal) => {
                self.rows("SELECT * FROM connections WHERE principal = ?", json!([principal]))
            }
            None => self.rows("SELECT * FROM connections LIMIT ?", json!([MAX_LISTED])),
        }
    }

    pub fn put_connection(&self, row: &ConnectionRow) -> Result<()> {
        let ConnectionRow { principal, source, id, person, sealed, created_ms } = row;
        self.run(
            "INSERT OR REPLACE INTO connections VALUES (?, ?, ?, ?, ?, ?)",
            json!([principal, source, id, person, sealed, created_ms]),
        )
    }

    pub fn set_connection(&self, id: &str, sealed: &str) -> Result<()> {
        self.run("UPDATE connections SET sealed = ? WHERE id = ?", json!([sealed, id]))
    }

    pub fn delete_connection(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM connections WHERE id = ?", json!([id]))
    }
}
