//! The page on which a person sees and ends their grants and connections, and the operator everyone's.

use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use http::{StatusCode, header};

use super::browser::{FormGuard, cookie, with_cookie};
use super::errand::Errand;
use super::page_with;
use super::sign_in::{self, Ways};
use crate::access::{Person, Principal};
use crate::oauth::authority::Visit;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::grant::Standing;
use crate::oauth::store::{ConnectionRow, Grant, TicketKind};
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
    connections: Vec<ConnectionRow>,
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

pub(super) fn session(visit: &Visit<'_>) -> Result<Option<Standing>> {
    let Some(secret) = cookie(visit, SESSION_COOKIE) else { return Ok(None) };
    Ok(visit.store.ticket(TicketKind::Session, &secret, visit.now_ms())?)
}

fn signed_in(visit: &Visit<'_>) -> Result<Option<Person>> {
    Ok(session(visit)?.and_then(|standing| standing.into_person(visit.scope)))
}

/// Whose things a person sees. `None` is everyone's.
fn only(person: &Person) -> Option<String> {
    Some(person.principal())
        .filter(|principal| *principal != Principal::Key)
        .map(|principal| principal.to_string())
}

fn render(visit: &Visit<'_>, guard: &FormGuard, error: Option<&OAuthError>) -> Result<Response> {
    let person = signed_in(visit)?;
    let (grants, connections) = match person.as_ref().map(only) {
        Some(only) => (
            visit.store.grants(only.as_deref(), visit.now_ms())?,
            visit.store.connections(only.as_deref())?,
        ),
        None => Default::default(),
    };
    let page = GrantsPage {
        server: visit.head.uri.host().unwrap_or_default(),
        is_operator: matches!(person, Some(Person::Operator)),
        grants,
        connections,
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
    if let Some(id) = form.get("revoke").or(form.get("disconnect")) {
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
        let only = only(&person);
        if visit
            .store
            .grant(id, visit.now_ms())?
            .is_some_and(|grant| only.as_ref().is_none_or(|only| *only == grant.principal))
        {
            visit.end_grant(id)?;
        } else if visit
            .store
            .connections(only.as_deref())?
            .iter()
            .any(|connection| connection.id == id)
        {
            visit.store.delete_connection(id)?;
            visit.have_isolate_forget();
        }
        return Ok(guard.remove(back_to_list(), visit));
    }
    sign_in::for_errand(visit, &form, Vec::new(), Errand::SeeGrants)
        .await
        .or_else(|error| render(visit, &guard, Some(&error)))
}
