//! Where a person comes back to from Cloudflare.

use super::browser::{cookie, with_cookie};
use super::grants;
use super::sign_in::Away;
use crate::access::{self, Identity, Refusal};
use crate::oauth::authority::Visit;
use crate::oauth::cloudflare;
use crate::oauth::error::{Code, Result};
use crate::oauth::grant::Standing;
use crate::oauth::store::TicketKind;
use crate::web::{Form, Response};

pub(in crate::oauth) async fn finish(visit: &Visit<'_>) -> Result<Response> {
    let query = Form::parse(visit.head.uri.query().unwrap_or_default().as_bytes());
    let stale = || {
        Code::AccessDenied.because("This sign-in has expired, was finished already, or began in another browser. Start again.")
    };
    let state = query.get("state").ok_or_else(stale)?;
    let ticket = format!("{state}{}", cookie(visit, state).ok_or_else(stale)?);
    let away: Away =
        visit.store.ticket(TicketKind::SignIn, &ticket, visit.now_ms())?.ok_or_else(stale)?;
    visit.store.delete_ticket(&ticket)?;

    let response = match (query.get("code"), &away.approved) {
        (Some(code), Some((authorization, chosen))) => {
            authorization.approve(visit, sign_in(visit, code, &away).await?, chosen)?
        }
        (Some(code), None) => grants::start_session(visit, sign_in(visit, code, &away).await?)?,
        (None, Some((authorization, _))) if query.get("error") == Some("access_denied") => {
            authorization.recipient.refuse(
                visit,
                &Code::AccessDenied.because("The request was declined at Cloudflare."),
            )
        }
        // Most often the OAuth client lacks a scope, which the operator needs to hear of.
        (None, _) => {
            let reasons: Vec<_> =
                ["error", "error_description"].iter().filter_map(|name| query.get(name)).collect();
            return Err(Code::AccessDenied
                .because(format!("Cloudflare did not sign you in: {}", reasons.join(": "))));
        }
    };
    Ok(with_cookie(response, visit, state, "", 0))
}

async fn sign_in(visit: &Visit<'_>, code: &str, away: &Away) -> Result<Standing> {
    let (token, session) =
        cloudflare::redeem(visit, code, &away.verifier, away.scopes.clone()).await?;
    let source = visit.scope.server.manifest.cloudflare().ok_or(Refusal::Invalid)?;
    let identity = Identity::probe(visit.scope, source, &token).await.map_err(|error| match Refusal::from(error) {
        Refusal::Invalid => Code::AccessDenied.because("Cloudflare's token cannot read your user or accounts. The operator should check `base_scopes`."),
        refusal => refusal.into(),
    })?;
    access::check_allowed(visit.scope, &identity)?;
    Ok(Standing::Cloudflare { identity, token, session: Some(session) })
}
