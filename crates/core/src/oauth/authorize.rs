//! An authorization request: checking it, and answering it with a code or an error.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use super::authority::Visit;
use super::client_document;
use super::clients::Client;
use super::crypto::{self, Key};
use super::error::{Code, OAuthError, Result};
use super::grant::{self, Standing};
use super::store::{Grant, GrantDetails, TokenKind};
use crate::access::{Consent, Permission, asks_read_only};
use crate::config::is_loopback;
use crate::web::{self, Form, Response};

const CODE_MS: u64 = 5 * 60 * 1000;
const MAX_STATE_BYTES: usize = 4096;
const SINGLE_PARAMETERS: [&str; 5] =
    ["response_type", "state", "scope", "code_challenge", "code_challenge_method"];

/// Where an answer goes. Only a request with a known client and one of its own URIs has one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Recipient {
    pub client: Client,
    pub redirect_uri: String,
    state: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Authorization {
    pub recipient: Recipient,
    code_challenge: String,
    /// Whether the resource is `/mcp?readonly`.
    pub is_read_only: bool,
}

/// Checks RFC 8707's `resource`. Returns whether it is the read-only one.
pub(super) fn check_resource(visit: &Visit<'_>, parameters: &Form<'_>) -> Result<bool> {
    let mut is_read_only = false;
    for resource in parameters.all("resource") {
        let is_ours = |url: &Url| {
            url.origin().ascii_serialization() == visit.origin
                && matches!(url.path(), "/" | "/mcp" | "/mcp/")
                && url.fragment().is_none()
        };
        let url = Url::parse(resource).ok().filter(is_ours);
        let url = url.ok_or_else(|| {
            Code::InvalidTarget.because(format!("The only resource here is {}/mcp.", visit.origin))
        })?;
        is_read_only |= asks_read_only(url.query());
    }
    Ok(is_read_only)
}

impl Recipient {
    /// An error here must be shown, and never redirected.
    async fn of(visit: &Visit<'_>, query: &Form<'_>) -> Result<Self> {
        if let Some(name) = query.repeated(&["client_id", "redirect_uri"]) {
            return Err(Code::InvalidRequest.because(format!("`{name}` is given twice.")));
        }
        let id = query.get("client_id").ok_or_else(|| {
            Code::InvalidRequest.because("`client_id` is missing. Start from your MCP client.")
        })?;
        let client = if client_document::is_document_url(id) {
            client_document::client(visit, id).await?
        } else {
            let unknown = || {
                Code::InvalidRequest.because("This client is not registered here. Remove the server from it, and add it again.")
            };
            visit.store.client(id)?.ok_or_else(unknown)?
        };
        let redirect_uri = client.redirect_uri(query.get("redirect_uri"))?;
        let state = query.get("state").map(str::to_owned);
        if state.as_ref().is_some_and(|state| state.len() > MAX_STATE_BYTES) {
            return Err(
                Code::InvalidRequest.because(format!("`state` is over {MAX_STATE_BYTES} bytes."))
            );
        }
        Ok(Self { client, redirect_uri, state })
    }

    pub fn url(&self) -> Url {
        Url::parse(&self.redirect_uri).expect("it was checked")
    }

    fn redirect(&self, visit: &Visit<'_>, parameters: &[(&str, &str)]) -> Response {
        let mut url = self.url();
        let state = self.state.as_deref().map(|state| ("state", state));
        url.query_pairs_mut()
            .extend_pairs(parameters)
            .extend_pairs(state)
            .append_pair("iss", &visit.origin);
        web::redirect(url.as_str())
    }

    pub fn refuse(&self, visit: &Visit<'_>, error: &OAuthError) -> Response {
        let code = serde_json::to_value(error.code).expect("it is a string");
        self.redirect(
            visit,
            &[
                ("error", code.as_str().unwrap_or_default()),
                ("error_description", &error.description),
            ],
        )
    }
}

impl Authorization {
    /// The inner error is the redirect that tells the client of its mistake.
    pub async fn read(visit: &Visit<'_>, query: &Form<'_>) -> Result<Result<Self, Response>> {
        let recipient = Recipient::of(visit, query).await?;
        Ok(match Self::check(visit, query) {
            Ok((code_challenge, is_read_only)) => {
                Ok(Self { recipient, code_challenge, is_read_only })
            }
            // Anyone can register, so a redirect with no click would send people anywhere.
            Err(error)
                if is_loopback(&recipient.url())
                    || visit.store.is_approved(&recipient.client.id)? =>
            {
                Err(recipient.refuse(visit, &error))
            }
            Err(error) => return Err(error),
        })
    }

    fn check(visit: &Visit<'_>, query: &Form<'_>) -> Result<(String, bool)> {
        if let Some(name) = query.repeated(&SINGLE_PARAMETERS) {
            return Err(Code::InvalidRequest.because(format!("`{name}` is given twice.")));
        }
        match query.get("response_type") {
            Some("code") => {}
            Some(_) => {
                return Err(
                    Code::UnsupportedResponseType.because("`response_type` must be `code`.")
                );
            }
            None => return Err(Code::InvalidRequest.because("`response_type` is missing.")),
        }
        let is_challenge = |text: &&str| {
            text.len() == 43
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let challenge = query
            .get("code_challenge")
            .filter(is_challenge)
            .filter(|_| query.get("code_challenge_method") == Some("S256"));
        let challenge = challenge.ok_or_else(|| {
            Code::InvalidRequest
                .because("PKCE is required: send a `code_challenge` with the method S256.")
        })?;
        Ok((challenge.to_owned(), check_resource(visit, query)?))
    }

    /// Makes the grant, with as much of `chosen` as the person may have, and sends the client its code.
    pub fn approve(
        &self,
        visit: &Visit<'_>,
        standing: Standing,
        chosen: &BTreeMap<String, Permission>,
    ) -> Result<Response> {
        let Recipient { client, redirect_uri, .. } = &self.recipient;
        let person = standing.person(visit.scope)?;
        let most = if self.is_read_only { Permission::Read } else { Permission::Write };
        let permissions = visit.scope.server.manifest.sources.iter().filter_map(|source| {
            let permission = (*chosen.get(&source.name)?).min(person.ceiling(source)).min(most);
            (permission > Permission::None).then(|| (source.name.clone(), permission))
        });
        let consent = Consent {
            permissions: permissions.collect(),
            cloudflare_scopes: standing.cloudflare_scopes(),
            steps_up_in_results: client.steps_up_in_results(redirect_uri),
        };
        if consent.permissions.is_empty() {
            return Err(Code::AccessDenied.because(format!(
                "None of the sources that you chose is open to {}.",
                person.label()
            )));
        }

        let (key, now_ms) = (Key::random(), visit.now_ms());
        let details = GrantDetails {
            person: person.label(),
            client_name: client.name.clone(),
            redirect_uri: redirect_uri.clone(),
            code_challenge: self.code_challenge.clone(),
            origin: visit.origin.clone(),
            consent,
            created_ms: now_ms,
        };
        let grant = Grant {
            id: crypto::new_id(),
            principal: person.principal().to_string(),
            client_id: client.id.clone(),
            details,
            sealed_standing: key.seal(&standing),
            renewed_ms: now_ms,
            expires_ms: now_ms + CODE_MS,
        };
        visit.store.approve_client(client, now_ms)?;
        visit.store.add_grant(&grant)?;
        let code = grant::issue(visit, &grant.id, &key, TokenKind::Code, None, grant.expires_ms)?;
        Ok(self.recipient.redirect(visit, &[("code", &code)]))
    }
}
