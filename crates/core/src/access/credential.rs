//! Checking the two credentials that a person can hold: `ACCESS_KEY`, and a Cloudflare token.

use std::cell::RefCell;
use std::collections::HashSet;

use http::HeaderMap;

use super::{
    Identity, MIN_KEY_CHARACTERS, PROBE_MS, Person, RateLimiter, Refusal, Secret, address_of,
};
use crate::config::SecretName;
use crate::oauth;
use crate::server::Scope;

const WRONG_GUESSES_PER_MINUTE: u32 = 20;
const MAX_PROVEN: usize = 5000;

pub(crate) fn access_key(scope: Scope<'_>) -> Option<Secret> {
    Secret::named(scope.platform, SecretName::ACCESS_KEY)
}

pub(crate) fn check_key(scope: Scope<'_>, given: &Secret) -> Result<Person, Refusal> {
    match access_key(scope).filter(|key| given.matches(key)) {
        Some(key) if key.expose().len() >= MIN_KEY_CHARACTERS => Ok(Person::Operator),
        Some(_) => Err(Refusal::WeakKey),
        None => Err(Refusal::Invalid),
    }
}

pub(crate) async fn check_token(scope: Scope<'_>, token: &Secret) -> Result<Person, Refusal> {
    // Neither may go upstream as if it were a token, even mistyped.
    if oauth::is_issued(token) || access_key(scope).is_some_and(|key| token.resembles(&key)) {
        return Err(Refusal::Invalid);
    }
    let source = scope.server.manifest.cloudflare().ok_or(Refusal::Invalid)?;
    let identity = scope.server.identities.of(scope, source, token).await?;
    check_allowed(scope, &identity)?;
    Ok(Person::Cloudflare { identity, token: token.clone() })
}

pub(crate) fn check_allowed(scope: Scope<'_>, identity: &Identity) -> Result<(), Refusal> {
    if identity.is_in(&scope.server.manifest.access.allow) {
        return Ok(());
    }
    Err(Refusal::NotAllowed(
        serde_json::Value::from(String::from(identity.narrowest_pattern())).to_string(),
    ))
}

/// Slows down an address that keeps sending wrong credentials.
#[derive(Default)]
pub(crate) struct Guesses {
    wrong: RateLimiter<String>,
    /// Those of `wrong` that are not yet known to be.
    checking: RateLimiter<String>,
    /// So that one credential, sent many times at once, is charged once.
    charged: RateLimiter<(String, [u8; 32])>,
    /// What has worked from each address, so that a guesser does not lock out those who share it.
    proven: RefCell<HashSet<(String, [u8; 32])>>,
}

impl Guesses {
    /// Past the limit `check` is not run, as even a right guess must not be told apart.
    pub async fn guard<T>(
        &self,
        scope: Scope<'_>,
        headers: &HeaderMap,
        credential: &Secret,
        check: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let attempt = (address_of(headers), credential.digest());
        let is_proven = self.proven.borrow().contains(&attempt);
        let (platform, address) = (scope.platform, &attempt.0);
        let wait = || {
            let seconds = self.wrong.wait(address, WRONG_GUESSES_PER_MINUTE, platform.now_ms());
            seconds.filter(|_| !is_proven)
        };
        // Those that are still being checked may be right: a hosted client sends many from one address.
        let is_settled = || wait().and(self.checking.wait(address, 1, platform.now_ms())).is_none();
        platform.poll_until(platform.now_ms() + 2 * PROBE_MS, || is_settled().then_some(())).await;
        if let Some(seconds) = wait() {
            return Err(Refusal::RateLimited(
                seconds,
                "Too many wrong credentials have come from this address.",
            ));
        }
        // Charged before the check, or guesses sent together would all pass the limit.
        let now_ms = scope.platform.now_ms();
        let is_charged = !is_proven && self.charged.count(attempt.clone(), 1, now_ms).is_ok();
        if is_charged {
            self.wrong.add(address.clone(), now_ms);
            self.checking.add(address.clone(), now_ms);
        }
        let outcome = check.await;
        if is_charged {
            self.checking.refund(address);
        }
        if is_charged && outcome.is_ok() {
            self.wrong.refund(&attempt.0);
        }
        let mut proven = self.proven.borrow_mut();
        match outcome {
            Ok(_) if is_proven => {}
            Ok(_) => {
                if proven.len() == MAX_PROVEN {
                    proven.clear();
                }
                proven.insert(attempt);
            }
            Err(Refusal::Invalid) => {
                proven.remove(&attempt);
                if !is_charged {
                    self.wrong.add(attempt.0, now_ms);
                }
            }
            Err(_) => {}
        }
        outcome
    }
}
