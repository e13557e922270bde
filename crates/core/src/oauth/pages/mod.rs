//! What a person sees in a browser. Each page is a plain form that needs no JavaScript.

mod browser;
pub(super) mod callback;
mod choices;
pub(super) mod consent;
pub(super) mod grants;
mod sign_in;

use askama::Template;
use http::{StatusCode, header};

use super::error::OAuthError;
use crate::web::{self, Response, WithHeader};

/// No `form-action`: Chromium applies it to each redirect after a form, which would block the client's.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

fn page(template: &impl Template) -> Response {
    let html = template.render().expect("no template here can fail");
    web::respond(StatusCode::OK, "text/html; charset=utf-8", html.into_bytes())
        .with(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY)
        .with(header::X_FRAME_OPTIONS, "DENY")
        .with(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        // Not `no-referrer`, with which a form's `Origin` is null.
        .with(header::REFERRER_POLICY, "same-origin")
        .with(header::CACHE_CONTROL, "no-store")
}

/// A page that shows `error`, if there is one, with that error's status.
fn page_with(template: &impl Template, error: Option<&OAuthError>) -> Response {
    error.into_iter().fold(page(template), |response, error| error.mark(response))
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    message: &'a str,
}

pub(super) fn error_page(error: &OAuthError) -> Response {
    page_with(&ErrorPage { message: &error.description }, Some(error))
}
