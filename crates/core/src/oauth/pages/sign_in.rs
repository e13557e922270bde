//! The three ways to sign in, which every page offers.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::away;
use super::errand::Errand;
use crate::access::{self, Refusal, Secret};
use crate::config::Source;
use crate::oauth::authority::{Activity, Visit};
use crate::oauth::cloudflare;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::grant::Standing;
use crate::oauth::store::TicketKind;
use crate::web::{Form, Response};

/// The permissions that a new API token is offered. `account_settings` lets it list its accounts.
const TOKEN_PERMISSIONS: [&str; 12] = [
    "zone",
    "zone_settings",
    "dns",
    "firewall_services",
    "page_rules",
    "ssl_and_certificates",
    "workers_scripts",
    "workers_routes",
    "workers_kv_storage",
    "workers_r2",
    "d1",
    "page",
];
const READ_ONLY_TOKEN_PERMISSIONS: [&str; 3] =
    ["account_settings", "analytics", "account_analytics"];

/// Which ways this deployment has, for `sign_in.html`.
pub(super) struct Ways {
    pub cloudflare: bool,
    pub token: bool,
    pub key: bool,
    /// Whether a source uses each person's own credential, which the key is not.
    pub acts_as_caller: bool,
    /// Which field is shown open: the one that was just tried, or else the one most likely wanted.
    pub opens_token: bool,
    pub opens_key: bool,
}

impl Ways {
    pub fn of(visit: &Visit<'_>) -> Self {
        let (manifest, posted) = (&visit.scope.server.manifest, Form::parse(visit.body));
        let (cloudflare, key) =
            (cloudflare::configured(visit).is_some(), access::access_key(visit.scope).is_some());
        let token = manifest.cloudflare().is_some();
        let acts_as_caller = manifest.sources.iter().any(Source::acts_as_caller);
        let prefers_token = token && (!key || acts_as_caller || !manifest.access.allow.is_empty());
        let opens_token = posted.get("api_token").is_some() || !cloudflare && prefers_token;
        let opens_key = posted.get("access_key").is_some() || !cloudflare && !prefers_token;
        Self { cloudflare, token, key, acts_as_caller, opens_token, opens_key }
    }

    /// Cloudflare's form for a new token, filled in. `level` is `read` or `edit`.
    pub fn token_link(&self, level: &str) -> String {
        let chosen = TOKEN_PERMISSIONS
            .map(|key| (key, level))
            .into_iter()
            .chain(READ_ONLY_TOKEN_PERMISSIONS.map(|key| (key, "read")));
        let purge = (level == "edit").then_some(("cache", "purge"));
        let groups: Vec<_> =
            chosen.chain(purge).map(|(key, level)| json!({ "key": key, "type": level })).collect();
        let parameters = [
            ("permissionGroupKeys", &*json!(groups).to_string()),
            ("accountId", "*"),
            ("zoneId", "all"),
            ("name", "codemode-worker"),
        ];
        url::Url::parse_with_params("https://dash.cloudflare.com/profile/api-tokens", parameters)
            .expect("it is a URL")
            .into()
    }
}

/// Checks a pasted credential. `None` if the person means to sign in with Cloudflare.
async fn pasted(visit: &Visit<'_>, form: &Form<'_>) -> Result<Option<Standing>> {
    let (scope, headers) = (visit.scope, &visit.head.headers);
    let field = |name| form.get(name).and_then(Secret::new);
    let guesses = &scope.server.guesses;
    let (checked, wrong) = match (field("access_key"), field("api_token")) {
        (Some(_), Some(_)) => {
            return Err(
                Code::InvalidRequest.because("Fill in the API token or the access key, not both.")
            );
        }
        (Some(key), None) => (
            guesses.guard(scope, headers, &key, async { access::check_key(scope, &key) }).await,
            "That is not this server's access key.",
        ),
        (None, Some(token)) => (
            guesses.guard(scope, headers, &token, access::check_token(scope, &token)).await,
            "Cloudflare does not accept that API token.",
        ),
        (None, None) if cloudflare::configured(visit).is_some() => return Ok(None),
        (None, None) => return Err(Code::InvalidRequest.because("Paste a credential to sign in.")),
    };
    match checked {
        Ok(person) => Ok(Some(Standing::of(scope, person))),
        Err(Refusal::Invalid) => Err(Code::AccessDenied.because(wrong)),
        Err(refusal) => Err(OAuthError::from(refusal)),
    }
}

/// What is kept while a person is away at Cloudflare.
#[derive(Serialize, Deserialize)]
pub(super) struct Away {
    pub verifier: Secret,
    pub scopes: Vec<String>,
    pub errand: Errand,
}

/// Signs a person in as their form says, and then runs their errand. `scopes` are Cloudflare's.
pub(super) async fn for_errand(
    visit: &Visit<'_>,
    form: &Form<'_>,
    scopes: Vec<String>,
    errand: Errand,
) -> Result<Response> {
    if let Some(standing) = pasted(visit, form).await? {
        return errand.run(visit, standing).await;
    }
    visit.limit_anonymous_write(Activity::SignInWithCloudflare)?;
    let provider = cloudflare::provider(visit)?;
    let base = cloudflare::configured(visit).map_or(&[][..], |client| &client.base_scopes);
    away::leave(visit, TicketKind::SignIn, |state| {
        let (url, verifier) = provider.authorization_url(state, &[base, &scopes].concat());
        (url, Away { verifier, scopes, errand })
    })
}
