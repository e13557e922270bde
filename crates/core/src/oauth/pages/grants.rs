//! The page on which a person sees and revokes their grants, and the operator everyone's.

use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use http::{StatusCode, header};

use super::browser::{FormGuard, cookie, with_cookie};
use super::page_with;
use super::sign_in::{self, Ways};
use crate::access::{Person, Principal};
use crate::oauth::authority::Visit;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::grant::Standing;
use crate::oauth::store::{Grant, TicketKind};
use crate::oauth::{crypto, paths};
use crate::web::{self, Form, Response, WithHeader};

const SESSION_COOKIE: &str = "session";
const SESSION_MINUTES: u64 = 15;

#[derive(Template)]
#[template(path = "grants.html")]
struct GrantsPage<'a> {
    server: &'a str,
    /// Who is signed in.
    person: Option<String>,
    is_operator: bool,
    grants: Vec<Grant>,
    ways: Ways,
    proof: String,
    error: Option<&'a str>,
}

impl GrantsPage<'_> {
    /// Such as `02 Jan 2027 13:15 UTC`.
    fn time(&self, milliseconds: &u64) -> String {
        format!(
            "{} UTC",
            &httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(*milliseconds))[5..22]
        )
    }

    fn host(&self, uri: &str) -> String {
        url::Url::parse(uri)
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or_default()
    }
}

fn signed_in(visit: &Visit<'_>) -> Result<Option<Person>> {
    let Some(secret) = cookie(visit, SESSION_COOKIE) else { return Ok(None) };
    let standing: Option<Standing> =
        visit.store.ticket(TicketKind::Session, &secret, visit.now_ms())?;
    Ok(standing.and_then(|standing| standing.into_person(visit.scope)))
}

fn grants_of(visit: &Visit<'_>, person: &Person) -> Result<Vec<Grant>> {
    let only = Some(person.principal())
        .filter(|principal| *principal != Principal::Key)
        .map(|principal| principal.to_string());
    Ok(visit.store.grants(only.as_deref(), visit.now_ms())?)
}

fn render(visit: &Visit<'_>, guard: &FormGuard, error: Option<&OAuthError>) -> Result<Response> {
    let person = signed_in(visit)?;
    let page = GrantsPage {
        server: visit.head.uri.host().unwrap_or_default(),
        is_operator: matches!(person, Some(Person::Operator)),
        grants: person
            .as_ref()
            .map(|person| grants_of(visit, person))
            .transpose()?
            .unwrap_or_default(),
        person: person.as_ref().map(Person::label),
        ways: Ways::of(visit),
        proof: guard.proof(paths::GRANTS),
        error: error.map(|error| error.description.as_str()),
    };
    Ok(guard.attach(page_with(&page, error), visit))
}

fn back_to_list() -> Response {
    web::empty(StatusCode::SEE_OTHER)
        .with(header::LOCATION, paths::GRANTS)
        .with(header::CACHE_CONTROL, "no-store")
}

pub(super) fn start_session(visit: &Visit<'_>, standing: Standing) -> Result<Response> {
    let secret = crypto::new_secret("session");
    visit.store.add_ticket(
        TicketKind::Session,
        &secret,
        &standing,
        visit.now_ms() + SESSION_MINUTES * 60_000,
    )?;
    Ok(with_cookie(back_to_list(), visit, SESSION_COOKIE, &secret, SESSION_MINUTES as i64))
}

pub(in crate::oauth) fn show(visit: &Visit<'_>) -> Result<Response> {
    render(visit, &FormGuard::new(), None)
}

pub(in crate::oauth) async fn submit(visit: &Visit<'_>) -> Result<Response> {
    let form = Form::parse(visit.body);
    let guard = FormGuard::check(visit, &form, paths::GRANTS)?;
    if form.get("decision") == Some("sign_out") {
        visit.store.delete_ticket(&cookie(visit, SESSION_COOKIE).unwrap_or_default())?;
        return Ok(guard.remove(with_cookie(back_to_list(), visit, SESSION_COOKIE, "", 0), visit));
    }
    if let Some(id) = form.get("revoke") {
        let Some(person) = signed_in(visit)? else {
            return render(
                visit,
                &guard,
                Some(
                    &Code::AccessDenied
                        .because("Nothing was revoked, as your session had ended. Sign in again."),
                ),
            );
        };
        let is_theirs = |grant: &Grant| {
            matches!(person, Person::Operator) || grant.principal == person.principal().to_string()
        };
        if visit.store.grant(id, visit.now_ms())?.as_ref().is_some_and(is_theirs) {
            visit.end_grant(id)?;
        }
        return Ok(guard.remove(back_to_list(), visit));
    }
    let response = match sign_in::pasted(visit, &form).await {
        Ok(Some(standing)) => start_session(visit, standing)?,
        Ok(None) => sign_in::leave_for_cloudflare(visit, Vec::new(), None)?,
        Err(error) => return render(visit, &guard, Some(&error)),
    };
    Ok(response)
}
