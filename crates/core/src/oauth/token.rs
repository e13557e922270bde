//! The token and revocation endpoints.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::authority::{Activity, Visit};
use super::authorize::check_resource;
use super::error::{Code, Result};
use super::grant::{self, Opened, ended};
use super::scopes::Scope;
use super::store::TokenKind;
use super::{client_document, crypto};
use crate::access::Permission;
use crate::web::{self, Form, Response};

/// For this long, a second use is taken for a race or a retry, and not for a theft.
const GRACE_MS: u64 = 60_000;
const REFRESHES_PER_MINUTE: u32 = 60;
const SINGLE_PARAMETERS: [&str; 8] = [
    "grant_type",
    "code",
    "code_verifier",
    "redirect_uri",
    "refresh_token",
    "client_id",
    "client_secret",
    "token",
];

fn read_form<'a>(visit: &Visit<'a>) -> Result<Form<'a>> {
    let form = Form::parse(visit.body);
    match form.repeated(&SINGLE_PARAMETERS) {
        Some(name) => Err(Code::InvalidRequest.because(format!("`{name}` is given twice."))),
        None => Ok(form),
    }
}

fn required<'f>(form: &'f Form<'_>, name: &str) -> Result<&'f str> {
    form.get(name).ok_or_else(|| {
        Code::InvalidRequest.because(format!("`{name}` is missing. The body must be form-encoded."))
    })
}

fn basic_credentials(visit: &Visit<'_>) -> Option<(String, String)> {
    let (scheme, encoded) =
        visit.head.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?)
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = decoded.rsplit_once(':')?;
    let [id, secret] =
        [id, secret].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    Some((id, secret))
}

/// Returns the client's id.
fn authenticate(visit: &Visit<'_>, form: &Form<'_>) -> Result<String> {
    let posted = || {
        Some((
            form.get("client_id")?.to_owned(),
            form.get("client_secret").unwrap_or_default().to_owned(),
        ))
    };
    let (id, secret) = basic_credentials(visit)
        .or_else(posted)
        .ok_or_else(|| Code::InvalidClient.because("`client_id` is missing."))?;
    let is_valid = form.get("client_id").is_none_or(|posted| posted == id)
        && (client_document::is_document_url(&id)
            || visit.store.client(&id)?.is_some_and(|client| {
                client.secret_hash.is_none_or(|hash| crypto::same(&hash, &crypto::hash(&secret)))
            }));
    if is_valid {
        Ok(id)
    } else {
        Err(Code::InvalidClient.because("The client is not registered, or its secret is wrong."))
    }
}

fn open_as(visit: &Visit<'_>, client_id: &str, secret: &str, kind: TokenKind) -> Result<Opened> {
    Some(grant::open(visit, secret, kind)?)
        .filter(|opened| opened.grant.client_id == client_id)
        .ok_or_else(ended)
}

pub(super) async fn exchange(visit: &Visit<'_>) -> Result<Response> {
    let form = read_form(visit)?;
    let is_refresh = match required(&form, "grant_type")? {
        "authorization_code" => false,
        "refresh_token" => true,
        _ => {
            return Err(Code::UnsupportedGrantType
                .because("The grant types are authorization_code and refresh_token."));
        }
    };
    let client_id = authenticate(visit, &form)?;
    // No client recovers from `invalid_target` on a refresh, and all do from `invalid_grant`.
    let code = if is_refresh { Code::InvalidGrant } else { Code::InvalidTarget };
    let is_read_only =
        check_resource(visit, &form).map_err(|error| code.because(error.description))?;
    let opened = if is_refresh {
        refresh(visit, &client_id, required(&form, "refresh_token")?).await?
    } else {
        redeem(visit, &client_id, &form)?
    };
    let mut held = opened.grant.details.consent.permissions.values();
    if is_read_only && held.any(|&permission| permission == Permission::Write) {
        return Err(code.because("This grant can write, so it is not for the read-only resource."));
    }
    issue_tokens(visit, &opened)
}

fn is_past_grace(visit: &Visit<'_>, opened: &Opened) -> bool {
    opened.token.used_ms.is_some_and(|used_ms| visit.now_ms() > used_ms + GRACE_MS)
}

fn redeem(visit: &Visit<'_>, client_id: &str, form: &Form<'_>) -> Result<Opened> {
    let verifier = required(form, "code_verifier")?;
    let opened = open_as(visit, client_id, required(form, "code")?, TokenKind::Code)?;
    let details = &opened.grant.details;
    if !(43..=128).contains(&verifier.len())
        || !crypto::same(&crypto::challenge_of(verifier), &details.code_challenge)
    {
        return Err(Code::InvalidGrant.because("`code_verifier` does not match the challenge."));
    }
    if form.get("redirect_uri").is_some_and(|uri| uri != details.redirect_uri) {
        return Err(
            Code::InvalidGrant.because("`redirect_uri` is not that of the authorization request.")
        );
    }
    if is_past_grace(visit, &opened) {
        visit.end_grant(&opened.grant.id)?;
    }
    if opened.token.used_ms.is_some() {
        Err(Code::InvalidGrant.because("The code has been used."))
    } else {
        Ok(opened)
    }
}

async fn refresh(visit: &Visit<'_>, client_id: &str, secret: &str) -> Result<Opened> {
    let replayed = |grant_id: &str| {
        visit.end_grant(grant_id)?;
        Err(Code::InvalidGrant
            .because("This refresh token had been replaced, so the grant has been ended."))
    };
    let forgotten = grant::of_forgotten_token(visit, secret)?;
    if let Some(grant) = forgotten.filter(|grant| grant.client_id == client_id) {
        return replayed(&grant.id);
    }
    let open = || {
        let opened = open_as(visit, client_id, secret, TokenKind::Refresh)?;
        if opened.token.is_superseded != 0 && is_past_grace(visit, &opened) {
            return replayed(&opened.grant.id);
        }
        Ok(opened)
    };
    visit.limit(Activity::Refresh, &open()?.grant.id, REFRESHES_PER_MINUTE)?;
    grant::recheck(visit, secret).await?;
    let opened = open()?;
    // The client never got its replacement. If somebody else did, their use of it will show.
    if is_past_grace(visit, &opened) {
        visit.store.take_back_use(&opened.token)?;
    }
    Ok(opened)
}

fn issue_tokens(visit: &Visit<'_>, Opened { token, grant, key, .. }: &Opened) -> Result<Response> {
    let (limits, now_ms) = (&visit.scope.server.manifest.limits, visit.now_ms());
    let access_seconds = limits.access_token_seconds.min(limits.grant_seconds);
    let expires_ms = now_ms + limits.grant_seconds * 1000;
    visit.store.use_token(token, now_ms)?;
    visit.store.extend_grant(&grant.id, now_ms, expires_ms)?;
    visit.store.keep_client(&grant.client_id, expires_ms)?;
    let issue =
        |kind, expires_ms| grant::issue(visit, &grant.id, key, kind, Some(token), expires_ms);
    let tokens = json!({
        "access_token": issue(TokenKind::Access, now_ms + access_seconds * 1000)?,
        "token_type": "Bearer",
        "expires_in": access_seconds,
        "refresh_token": issue(TokenKind::Refresh, expires_ms)?,
        "scope": Scope::list(&grant.details.consent, &[]),
    });
    Ok(web::json(StatusCode::OK, &tokens))
}

/// RFC 7009. A refresh token takes its whole grant with it.
pub(super) fn revoke(visit: &Visit<'_>) -> Result<Response> {
    let form = read_form(visit)?;
    let client_id = authenticate(visit, &form)?;
    if let Some(token) =
        visit.store.token(&crypto::hash(required(&form, "token")?), visit.now_ms())?
        && visit
            .store
            .grant(&token.grant_id, visit.now_ms())?
            .is_some_and(|grant| grant.client_id == client_id)
    {
        match token.kind {
            TokenKind::Access => visit.end_token(&token.hash)?,
            TokenKind::Refresh | TokenKind::Code => visit.end_grant(&token.grant_id)?,
        }
    }
    Ok(web::empty(StatusCode::OK))
}
