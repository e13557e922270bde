//! What a person sees in a browser. Each page is a plain form that needs no JavaScript.

mod away;
mod browser;
pub(super) mod callback;
mod choices;
pub(super) mod connect;
pub(super) mod consent;
mod errand;
pub(super) mod grants;
mod sign_in;
pub(super) mod tour;

use askama::Template;

use super::error::OAuthError;
use crate::pages::page;
use crate::web::Response;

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
