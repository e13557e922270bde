//! A credential, in a type that cannot be printed by accident.

use http::HeaderValue;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Platform;

/// Too long to guess, and short enough to be intact at one end of a mistyped key.
const TELLING_BYTES: usize = 16;

/// It is serialised only to be sealed, or to go from the authority to the Worker.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Secret(String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("[redacted]")
    }
}

impl Secret {
    /// A secret that was piped in usually ends in a newline, which is no part of it.
    pub fn new(text: &str) -> Option<Self> {
        Some(Self(text.trim().to_owned())).filter(|secret| !secret.0.is_empty())
    }

    pub fn named(platform: &dyn Platform, name: &str) -> Option<Self> {
        Self::new(&platform.secret(name)?)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(&self.0).into()
    }

    /// `None` if it has characters that a header cannot.
    pub fn as_bearer(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::from_str(&format!("Bearer {}", self.0)).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.digest().ct_eq(&other.digest()).into()
    }

    /// Whether it holds the start or the end of `other`.
    pub fn resembles(&self, other: &Self) -> bool {
        let other = other.0.as_bytes();
        let length = other.len().min(TELLING_BYTES);
        let (start, end) = (&other[..length], &other[other.len() - length..]);
        self.0.as_bytes().windows(length).any(|part| (part.ct_eq(start) | part.ct_eq(end)).into())
    }
}
