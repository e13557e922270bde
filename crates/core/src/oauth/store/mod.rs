//! The authority's tables. Every write also trims what it adds to, so that none can grow for ever.

mod budget;
mod clients;
mod connections;
mod grants;
mod tickets;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

pub(super) use connections::ConnectionRow;
pub(super) use grants::{Grant, GrantDetails, Token, TokenKind};
pub(super) use tickets::TicketKind;

use crate::PlatformError;

const SCHEMA_VERSION: &str = "1";

type Result<T> = std::result::Result<T, PlatformError>;

/// SQLite, with each call complete when it returns.
pub trait Database {
    /// Parameters are strings, numbers and nulls. Each row is an object.
    fn query(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Value>>;
}

pub(super) struct Store(Box<dyn Database>);

/// For a column that holds JSON.
fn from_json_text<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> std::result::Result<T, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn json_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is JSON")
}

impl Store {
    pub fn new(database: Box<dyn Database>) -> Self {
        Self(database)
    }

    /// `parameters` is an array.
    fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: Value) -> Result<Vec<T>> {
        let rows = self.0.query(sql, parameters.as_array().map_or(&[], Vec::as_slice))?;
        serde_json::from_value(rows.into())
            .map_err(|_| PlatformError("a stored row cannot be read".into()))
    }

    fn row<T: DeserializeOwned>(&self, sql: &str, parameters: Value) -> Result<Option<T>> {
        Ok(self.rows(sql, parameters)?.pop())
    }

    fn run(&self, sql: &str, parameters: Value) -> Result<()> {
        self.rows::<serde::de::IgnoredAny>(sql, parameters).map(drop)
    }

    /// The stored value, which `initial` becomes if there is none.
    fn meta(&self, name: &str, initial: &str) -> Result<String> {
        self.run("INSERT OR IGNORE INTO meta VALUES (?, ?)", json!([name, initial]))?;
        let row: Option<Value> =
            self.row("SELECT value FROM meta WHERE name = ?", json!([name]))?;
        Ok(row.and_then(|row| row["value"].as_str().map(str::to_owned)).unwrap_or_default())
    }

    /// Makes the tables, and ends the grants and connections of an `ACCESS_KEY` other than the one that `key_tag` is of.
    pub fn prepare(&self, key_tag: &str) -> Result<()> {
        self.run(include_str!("schema.sql"), json!([]))?;
        let version = self.meta("schema_version", SCHEMA_VERSION)?;
        if version != SCHEMA_VERSION {
            return Err(PlatformError(format!(
                "its storage has version {version}, which needs a later release"
            )));
        }
        if self.meta("key_tag", key_tag)? != key_tag {
            self.run("DELETE FROM grants WHERE principal = 'key'", json!([]))?;
            self.run("DELETE FROM connections WHERE principal = 'key'", json!([]))?;
            self.run("UPDATE meta SET value = ? WHERE name = 'key_tag'", json!([key_tag]))?;
        }
        Ok(())
    }
}
