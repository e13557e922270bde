//! Grants, and the codes and tokens that open them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Result, Store, from_json_text, json_text};
use crate::access::Consent;

const MAX_GRANTS_PER_PRINCIPAL: u64 = 200;
/// Of each kind.
const MAX_TOKENS_PER_GRANT: u64 = 100;
const MAX_GRANTS_LISTED: u64 = 1000;

#[derive(Deserialize)]
pub(in crate::oauth) struct Grant {
    pub id: String,
    pub principal: String,
    pub client_id: String,
    #[serde(deserialize_with = "from_json_text")]
    pub details: GrantDetails,
    /// The credential that signed in, under the grant's own key.
    pub sealed_standing: String,
    pub renewed_ms: u64,
    pub expires_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub(in crate::oauth) struct GrantDetails {
    pub person: String,
    pub client_name: String,
    pub redirect_uri: String,
    pub code_challenge: String,
    /// The only origin at which its tokens work.
    pub origin: String,
    pub consent: Consent,
    pub created_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::oauth) enum TokenKind {
    Code,
    Access,
    Refresh,
}

#[derive(Deserialize)]
pub(in crate::oauth) struct Token {
    pub hash: String,
    pub grant_id: String,
    pub kind: TokenKind,
    /// The grant's key, under a key that only the token itself gives.
    pub wrapped_key: String,
    pub parent: Option<String>,
    pub used_ms: Option<u64>,
    /// Not zero once a token that replaces it has been used.
    pub is_superseded: u8,
    pub issued_ms: u64,
    pub expires_ms: u64,
}

impl Store {
    pub fn grant(&self, id: &str, now_ms: u64) -> Result<Option<Grant>> {
        self.row("SELECT * FROM grants WHERE id = ? AND expires_ms > ?", json!([id, now_ms]))
    }

    /// One principal's, or else everyone's. The newest come first.
    pub fn grants(&self, principal: Option<&str>, now_ms: u64) -> Result<Vec<Grant>> {
        self.rows(
            "SELECT * FROM grants WHERE (?1 IS NULL OR principal = ?1) AND expires_ms > ?2 ORDER BY renewed_ms DESC LIMIT ?3",
            json!([principal, now_ms, MAX_GRANTS_LISTED]),
        )
    }

    pub fn add_grant(&self, grant: &Grant) -> Result<()> {
        let Grant { id, principal, client_id, details, sealed_standing, renewed_ms, expires_ms } =
            grant;
        self.run("DELETE FROM grants WHERE expires_ms < ?", json!([renewed_ms]))?;
        self.run(
            "DELETE FROM grants WHERE id IN (SELECT id FROM grants WHERE principal = ? ORDER BY renewed_ms DESC LIMIT -1 OFFSET ?)",
            json!([principal, MAX_GRANTS_PER_PRINCIPAL - 1]),
        )?;
        self.run(
            "INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?)",
            json!([
                id,
                principal,
                client_id,
                json_text(details),
                sealed_standing,
                renewed_ms,
                expires_ms
            ]),
        )
    }

    pub fn extend_grant(&self, id: &str, now_ms: u64, expires_ms: u64) -> Result<()> {
        self.run(
            "UPDATE grants SET renewed_ms = ?, expires_ms = ? WHERE id = ?",
            json!([now_ms, expires_ms, id]),
        )
    }

    pub fn set_standing(&self, id: &str, sealed_standing: &str) -> Result<()> {
        self.run("UPDATE grants SET sealed_standing = ? WHERE id = ?", json!([sealed_standing, id]))
    }

    /// Its tokens go with it.
    pub fn delete_grant(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM grants WHERE id = ?", json!([id]))
    }

    pub fn token(&self, hash: &str, now_ms: u64) -> Result<Option<Token>> {
        self.row("SELECT * FROM tokens WHERE hash = ? AND expires_ms > ?", json!([hash, now_ms]))
    }

    pub fn add_token(&self, token: &Token) -> Result<()> {
        let Token { hash, grant_id, kind, wrapped_key, parent, issued_ms, expires_ms, .. } = token;
        // Tokens that have been replaced go before any that may still be somebody's current one.
        self.run(
            "DELETE FROM tokens WHERE hash IN
             (SELECT hash FROM tokens WHERE grant_id = ? AND kind = ? ORDER BY is_superseded, issued_ms DESC LIMIT -1 OFFSET ?)",
            json!([grant_id, kind, MAX_TOKENS_PER_GRANT - 1]),
        )?;
        self.run(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL, 0, ?, ?)",
            json!([hash, grant_id, kind, wrapped_key, parent, issued_ms, expires_ms]),
        )
    }

    /// Records a token's first use, which supersedes the one that it replaced.
    pub fn use_token(&self, token: &Token, now_ms: u64) -> Result<()> {
        self.run(
            "UPDATE tokens SET used_ms = ? WHERE hash = ? AND used_ms IS NULL",
            json!([now_ms, token.hash]),
        )?;
        self.run(
            "UPDATE tokens SET is_superseded = 1 WHERE hash = ? AND is_superseded = 0",
            json!([token.parent]),
        )
    }

    /// Makes a refresh token unused again, and marks those issued for it as replaced long ago.
    pub fn take_back_use(&self, token: &Token) -> Result<()> {
        self.run(
            "UPDATE tokens SET is_superseded = 1, used_ms = 0 WHERE grant_id = ? AND kind = 'refresh' AND parent = ?",
            json!([token.grant_id, token.hash]),
        )?;
        self.run("UPDATE tokens SET used_ms = NULL WHERE hash = ?", json!([token.hash]))
    }

    pub fn delete_token(&self, hash: &str) -> Result<()> {
        self.run("DELETE FROM tokens WHERE hash = ?", json!([hash]))
    }
}
