//! Where a person comes back to from Cloudflare.

use super::away;
use super::errand::Errand;
use super::sign_in::Away;
use crate::access::{self, Identity, Refusal};
use crate::oauth::authority::Visit;
use crate::oauth::cloudflare;
use crate::oauth::error::{Code, Result};
use crate::oauth::grant::Standing;
use crate::oauth::store::TicketKind;
use crate::web::Response;

pub(in crate::oauth) async fn finish(visit: &Visit<'_>) -> Result<Response> {
    away::come_back(visit, TicketKind::SignIn, async |kept: Away, query| {
        match (query.get("code"), &kept.errand) {
            (Some(code), _) => {
                let standing = sign_in(visit, code, &kept).await?;
                kept.errand.run(visit, standing).await
            }
            (None, Errand::Approve(approval, _)) if query.get("error") == Some("access_denied") => {
                let declined =
                    Code::AccessDenied.because("The request was declined at Cloudflare.");
                Ok(approval.authorization.recipient.refuse(visit, &declined))
            }
            // Most often the OAuth client lacks a scope, which the operator needs to hear of.
            (None, _) => Err(Code::AccessDenied
                .because(format!("Cloudflare did not sign you in: {}", away::reasons(query)))),
        }
    })
    .await
}

async fn sign_in(visit: &Visit<'_>, code: &str, away: &Away) -> Result<Standing> {
    let (token, session) = cloudflare::provider(visit)?
        .redeem(visit, code, &away.verifier, away.scopes.clone())
        .await?;
    let source = visit.scope.server.manifest.cloudflare().ok_or(Refusal::Invalid)?;
    let identity = Identity::probe(visit.scope, source, &token).await.map_err(|error| match Refusal::from(error) {
        Refusal::Invalid => Code::AccessDenied.because("Cloudflare's token cannot read your user or accounts. The operator should check `base_scopes`."),
        refusal => refusal.into(),
    })?;
    access::check_allowed(visit.scope, &identity)?;
    Ok(Standing::Cloudflare { identity, token, session: Some(session) })
}
