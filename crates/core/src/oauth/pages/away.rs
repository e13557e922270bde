//! Sending a person to another authorization server, and knowing them when they come back.
//!
//! What is kept meanwhile opens with a cookie that is named after `state`, so only in their browser.

use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::browser::{cookie, with_cookie};
use crate::oauth::authority::Visit;
use crate::oauth::crypto;
use crate::oauth::error::{Code, Result};
use crate::oauth::store::TicketKind;
use crate::web::{self, Form, Response};

const AWAY_MINUTES: u64 = 10;

/// `plan` is given the `state`, and says where to go and what to keep.
pub(super) fn leave<T: Serialize>(
    visit: &Visit<'_>,
    kind: TicketKind,
    plan: impl FnOnce(&str) -> (Url, T),
) -> Result<Response> {
    let (state, secret) = (crypto::new_id(), crypto::new_secret("sign_in"));
    let (url, kept) = plan(&state);
    visit.store.add_ticket(
        kind,
        &format!("{state}{secret}"),
        &kept,
        visit.now_ms() + AWAY_MINUTES * 60_000,
    )?;
    Ok(with_cookie(web::redirect(url.as_str()), visit, &state, &secret, AWAY_MINUTES as i64))
}

/// Gives `go_on` what was kept, once.
pub(super) async fn come_back<T: DeserializeOwned>(
    visit: &Visit<'_>,
    kind: TicketKind,
    go_on: impl AsyncFnOnce(T, &Form<'_>) -> Result<Response>,
) -> Result<Response> {
    let query = visit.query();
    let stale = || {
        Code::AccessDenied.because("This sign-in has expired, was finished already, or began in another browser. Start again.")
    };
    let state = query.get("state").ok_or_else(stale)?;
    let ticket = format!("{state}{}", cookie(visit, state).ok_or_else(stale)?);
    let kept = visit.store.ticket(kind, &ticket, visit.now_ms())?.ok_or_else(stale)?;
    visit.store.delete_ticket(&ticket)?;
    Ok(with_cookie(go_on(kept, &query).await?, visit, state, "", 0))
}

/// What a server says when it sends no code.
pub(super) fn reasons(query: &Form<'_>) -> String {
    let reasons: Vec<_> =
        ["error", "error_description"].iter().filter_map(|name| query.get(name)).collect();
    reasons.join(": ")
}
