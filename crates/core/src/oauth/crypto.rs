//! Tokens, and encryption under keys that only a token's holder can derive.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::access::Secret;

/// Marks every secret that we issue, so that none is ever taken for a Cloudflare token.
const MARK: &str = "codemode_";
const NONCE_BYTES: usize = 24;

pub(crate) fn is_issued(secret: &Secret) -> bool {
    secret.expose().contains(MARK)
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::getrandom(&mut bytes).expect("the runtime has randomness");
    bytes
}

/// Unguessable, but no secret.
pub(super) fn new_id() -> String {
    BASE64.encode(random::<15>())
}

pub(super) fn new_secret(kind: &str) -> String {
    format!("{MARK}{kind}_{}", BASE64.encode(random::<32>()))
}

/// Secrets have 256 random bits, so a plain hash serves. `purpose` keeps its uses apart.
fn derive(purpose: &str, secret: &str) -> [u8; 32] {
    Sha256::new_with_prefix(purpose).chain_update([0]).chain_update(secret).finalize().into()
}

/// What is stored in place of a secret.
pub(super) fn hash(secret: &str) -> String {
    BASE64.encode(derive("stored", secret))
}

/// Proves that a form about `subject` was served to the browser that has `secret` as a cookie.
pub(super) fn form_proof(secret: &str, subject: &str) -> String {
    BASE64.encode(derive("form", &(hash(subject) + secret)))
}

/// PKCE's S256.
pub(super) fn challenge_of(verifier: &str) -> String {
    BASE64.encode(Sha256::digest(verifier))
}

pub(super) fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

pub(super) struct Key([u8; 32]);

impl Key {
    pub fn random() -> Self {
        Self(random())
    }

    pub fn of(secret: &str) -> Self {
        Self(derive("key", secret))
    }

    pub fn seal(&self, value: &impl Serialize) -> String {
        let nonce = random::<NONCE_BYTES>();
        let plain = serde_json::to_vec(value).expect("it is JSON");
        let sealed = XChaCha20Poly1305::new(&self.0.into()).encrypt(&nonce.into(), &plain[..]);
        BASE64.encode([&nonce[..], &sealed.expect("it is far below the cipher's limit")].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &str) -> Option<T> {
        let bytes = BASE64.decode(sealed).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        serde_json::from_slice(
            &XChaCha20Poly1305::new(&self.0.into()).decrypt(&(*nonce).into(), sealed).ok()?,
        )
        .ok()
    }

    /// This key, for the holder of `secret` alone.
    pub fn wrap_for(&self, secret: &str) -> String {
        Self::of(secret).seal(&BASE64.encode(self.0))
    }

    pub fn unwrap_with(secret: &str, wrapped: &str) -> Option<Self> {
        Some(Self(BASE64.decode(Self::of(secret).open::<String>(wrapped)?).ok()?.try_into().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_opens_what_is_sealed_for_it() {
        let (secret, key) = (new_secret("test"), Key::random());
        let (sealed, wrapped) = (key.seal(&"credential"), key.wrap_for(&secret));
        assert_eq!(
            Key::unwrap_with(&secret, &wrapped).unwrap().open::<String>(&sealed).unwrap(),
            "credential"
        );
        assert!(Key::unwrap_with(&hash(&secret), &wrapped).is_none());
        assert!(key.open::<String>(&sealed[..sealed.len() - 4]).is_none());
        assert_ne!(sealed, key.seal(&"credential"));
    }

    #[test]
    fn computes_the_challenge_of_rfc_7636() {
        assert_eq!(
            challenge_of("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"),
            "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
        );
    }
}
