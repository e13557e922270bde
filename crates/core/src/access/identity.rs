//! Asking Cloudflare whose a token is.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::future::join;
use http::{Request, StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Principal, Secret};
use crate::config::{IdentityPattern, Source};
use crate::memo::Memo;
use crate::server::Scope;
use crate::upstream::{is_unknown_route_code, retry_after_ms};

pub(crate) const PROBE_MS: u64 = 8000;
const REMEMBERED_MS: u64 = 60_000;
/// Short, because a token that has just been made can take a moment to work.
const REJECTION_REMEMBERED_MS: u64 = 5000;
const MAX_REMEMBERED: usize = 1000;
const ACCOUNTS_PER_PAGE: usize = 50;
const MAX_ACCOUNT_PAGES: usize = 20;
const MAX_REPLY_BYTES: usize = 512 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub principal: Principal,
    email: Option<String>,
    pub accounts: Vec<Account>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) enum ProbeError {
    Rejected,
    /// With the seconds to wait.
    RateLimited(u64),
    Unavailable(String),
}

impl Identity {
    /// Asks now, whatever is remembered.
    pub async fn probe(
        scope: Scope<'_>,
        source: &Source,
        token: &Secret,
    ) -> Result<Self, ProbeError> {
        let probe = Probe { scope, source, token, knows_a_route: Cell::new(false) };
        match scope.platform.before(scope.platform.now_ms() + PROBE_MS, probe.identity()).await {
            Some(Err(ProbeError::Rejected)) if !probe.knows_a_route.get() => {
                Err(ProbeError::Unavailable(format!(
                    "the `base_url` of `{}` is not Cloudflare's API",
                    source.name
                )))
            }
            Some(probed) => probed,
            None => Err(ProbeError::Unavailable("Cloudflare did not answer in time".into())),
        }
    }

    pub fn is_in(&self, list: &[IdentityPattern]) -> bool {
        list.iter().any(|pattern| match (pattern, &self.principal) {
            (IdentityPattern::User(wanted), Principal::User(id)) => {
                wanted == id
                    || self.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(wanted))
            }
            (IdentityPattern::Token(wanted), Principal::Token(id)) => wanted == id,
            (IdentityPattern::Account(wanted), _) => {
                self.accounts.iter().any(|account| account.id == *wanted)
            }
            _ => false,
        })
    }

    /// The entry of an `allow` list that admits this identity and no other.
    pub fn narrowest_pattern(&self) -> IdentityPattern {
        match &self.principal {
            Principal::User(id) => IdentityPattern::User(self.email.as_ref().unwrap_or(id).clone()),
            Principal::Token(id) => IdentityPattern::Token(id.clone()),
            Principal::Key => unreachable!("ACCESS_KEY is never probed"),
        }
    }
}

type Probed = Result<Rc<Identity>, ProbeError>;

/// By source, and by the token's hash.
pub(crate) struct Identities(Memo<(String, [u8; 32]), Probed>);

impl Identities {
    pub fn new() -> Self {
        Self(Memo::new(MAX_REMEMBERED))
    }

    pub async fn of(&self, scope: Scope<'_>, source: &Source, token: &Secret) -> Probed {
        let load = async {
            let probed = Identity::probe(scope, source, token).await;
            let lifetime_ms = match probed {
                Ok(_) => REMEMBERED_MS,
                Err(ProbeError::Rejected) => REJECTION_REMEMBERED_MS,
                Err(_) => 0,
            };
            (probed.map(Rc::new), lifetime_ms)
        };
        self.0.get(scope.platform, (source.name.clone(), token.digest()), load).await
    }
}

#[derive(Deserialize)]
struct User {
    id: String,
    email: Option<String>,
}

#[derive(Deserialize)]
struct Verified {
    id: String,
    status: Option<String>,
}

struct Probe<'a> {
    scope: Scope<'a>,
    source: &'a Source,
    token: &'a Secret,
    /// Whether any answer was other than "no such route".
    knows_a_route: Cell<bool>,
}

impl Probe<'_> {
    async fn identity(&self) -> Result<Identity, ProbeError> {
        let is_account_token = self.token.expose().starts_with("cfat_");
        let user =
            async { if is_account_token { Ok(None) } else { self.get::<User>("/user").await } };
        let (user, accounts) = join(user, self.accounts()).await;
        let (user, accounts) = (user?, accounts?);
        if let Some(User { id, email }) = user {
            return Ok(Identity { principal: Principal::User(id), email, accounts });
        }
        // An account's token has no user, and a user's token may lack the permission to see its own.
        let mut verified = None;
        if let [only] = &accounts[..] {
            verified =
                self.get::<Verified>(&format!("/accounts/{}/tokens/verify", only.id)).await?;
        }
        if verified.is_none() && !is_account_token {
            verified = self.get("/user/tokens/verify").await?;
        }
        let id = match verified {
            Some(Verified { id, status })
                if status.as_ref().is_none_or(|status| status == "active") =>
            {
                id
            }
            // An OAuth token can list accounts, but has no id to ask for.
            None if !accounts.is_empty() => {
                self.token.digest()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
            }
            _ => return Err(ProbeError::Rejected),
        };
        Ok(Identity { principal: Principal::Token(id), email: None, accounts })
    }

    async fn accounts(&self) -> Result<Vec<Account>, ProbeError> {
        let mut accounts = Vec::new();
        for page in 1..=MAX_ACCOUNT_PAGES {
            let path = format!("/accounts?page={page}&per_page={ACCOUNTS_PER_PAGE}");
            let found: Vec<Account> = self.get(&path).await?.unwrap_or_default();
            let is_last = found.len() < ACCOUNTS_PER_PAGE;
            accounts.extend(found);
            if is_last {
                break;
            }
        }
        Ok(accounts)
    }

    /// `None` if Cloudflare refuses. A 429 or a 5xx says nothing about the token, and is an error.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ProbeError> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            result: Option<T>,
            errors: Option<Vec<serde_json::Value>>,
        }
        let unavailable = |cause: &dyn std::fmt::Display| {
            let cause = cause.to_string();
            ProbeError::Unavailable(format!(
                "asking {} failed ({})",
                self.source.base_url(),
                cause.trim_end_matches('.')
            ))
        };
        let request = Request::get(format!("{}{path}", self.source.base_url()))
            .header(header::AUTHORIZATION, self.token.as_bearer().ok_or(ProbeError::Rejected)?)
            .body(&[][..])
            .map_err(|error| unavailable(&error))?;
        let reply = self
            .scope
            .fetch_small(request, MAX_REPLY_BYTES)
            .await
            .map_err(|error| unavailable(&error))?;
        let envelope = serde_json::from_slice::<Envelope<T>>(reply.body()).ok();
        let mut codes = envelope
            .iter()
            .flat_map(|envelope| envelope.errors.iter().flatten())
            .map(|error| error["code"].to_string());
        if reply.status() != StatusCode::NOT_FOUND
            && !codes.any(|code| is_unknown_route_code(&code))
        {
            self.knows_a_route.set(true);
        }
        match reply.status() {
            StatusCode::TOO_MANY_REQUESTS => {
                let wait_ms =
                    retry_after_ms(reply.headers(), self.scope.platform.now_ms()).unwrap_or(30_000);
                Err(ProbeError::RateLimited(wait_ms.div_ceil(1000)))
            }
            status if status.is_client_error() => Ok(None),
            status if status.is_success() => {
                Ok(envelope.ok_or_else(|| unavailable(&"its reply cannot be read"))?.result)
            }
            status => Err(unavailable(&status)),
        }
    }
}
