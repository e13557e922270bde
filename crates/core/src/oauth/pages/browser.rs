//! Tying a form or a sign-in to the browser that started it.

use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use http::header;

use crate::oauth::authority::Visit;
use crate::oauth::crypto;
use crate::oauth::error::{Code, Result};
use crate::web::{Form, Response, WithHeader};

const FORM_MINUTES: i64 = 30;

/// On HTTPS, the prefix keeps a sibling subdomain from planting one.
fn full_name(visit: &Visit<'_>, name: &str) -> String {
    format!("{}codemode-{name}", if visit.origin.starts_with("https:") { "__Host-" } else { "" })
}

pub(super) fn cookie(visit: &Visit<'_>, name: &str) -> Option<String> {
    let name = full_name(visit, name);
    let headers = visit
        .head
        .headers
        .get_all(header::COOKIE)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()));
    headers
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

/// Zero minutes removes it. `name` and `value` are our own.
pub(super) fn with_cookie(
    response: Response,
    visit: &Visit<'_>,
    name: &str,
    value: &str,
    minutes: i64,
) -> Response {
    let cookie = Cookie::build((full_name(visit, name), value))
        .path("/")
        .http_only(true)
        .secure(visit.origin.starts_with("https:"))
        .same_site(SameSite::Lax)
        .max_age(Duration::minutes(minutes));
    response.with(header::SET_COOKIE, cookie.to_string())
}

/// Each form has a cookie of its own, so that two tabs do not disturb each other.
pub(super) struct FormGuard {
    id: String,
    secret: String,
}

impl FormGuard {
    pub fn new() -> Self {
        Self { id: crypto::new_id(), secret: crypto::new_secret("form") }
    }

    /// The value of the form's `proof` field. It also fixes `subject`, which the form carries.
    pub fn proof(&self, subject: &str) -> String {
        format!("{}.{}", self.id, crypto::form_proof(&self.secret, subject))
    }

    pub fn attach(&self, response: Response, visit: &Visit<'_>) -> Response {
        with_cookie(response, visit, &self.id, &self.secret, FORM_MINUTES)
    }

    /// For a page that is loaded again and again, whose cookies would otherwise pile up.
    pub fn remove(&self, response: Response, visit: &Visit<'_>) -> Response {
        with_cookie(response, visit, &self.id, "", 0)
    }

    pub fn check(visit: &Visit<'_>, form: &Form<'_>, subject: &str) -> Result<Self> {
        let is_same_origin =
            visit.head.headers.get(header::ORIGIN).is_none_or(|origin| *origin == visit.origin);
        let given = form.get("proof").unwrap_or_default();
        let id = given.split('.').next().filter(|id| {
            id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        });
        let guard = id.and_then(|id| Some(Self { id: id.to_owned(), secret: cookie(visit, id)? }));
        let guard = guard.filter(|guard| {
            is_same_origin
                && guard.secret.bytes().all(|byte| byte.is_ascii_graphic())
                && crypto::same(&guard.proof(subject), given)
        });
        guard.ok_or_else(|| Code::AccessDenied.because("This form has expired, or was opened in another browser. Allow cookies here, and start again."))
    }
}
