//! Opening a grant with one of its tokens, and keeping the credential inside it good.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::authority::Visit;
use super::cloudflare;
use super::crypto::{self, Key};
use super::error::{Code, OAuthError, Result};
use super::outbound::Session;
use super::store::{Grant, Token, TokenKind};
use crate::access::{self, Consent, Identity, Person, ProbeError, Refusal, Secret};
use crate::server::Scope;

/// The credential that a person signed in with. It is only ever stored sealed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    Key { hash: String },
    Cloudflare { identity: Identity, token: Secret, session: Option<Session> },
}

/// What the authority tells the Worker of an access token.
#[derive(Serialize, Deserialize)]
pub(super) struct Introspection {
    pub standing: Standing,
    pub consent: Consent,
    pub good_for_ms: u64,
}

pub(super) struct Opened {
    pub token: Token,
    pub grant: Grant,
    pub key: Key,
    pub standing: Standing,
}

fn key_hash(scope: Scope<'_>) -> Option<String> {
    access::access_key(scope).map(|key| crypto::hash(key.expose()))
}

/// Enough of the key's hash to notice a change, and too little to test guesses against.
pub(super) fn key_tag(scope: Scope<'_>) -> String {
    key_hash(scope).map(|hash| hash[..4].to_owned()).unwrap_or_default()
}

pub(super) fn ended() -> OAuthError {
    Code::InvalidGrant.because("The code or token is not valid, has expired, or has been revoked.")
}

impl Standing {
    pub fn of(scope: Scope<'_>, person: Person) -> Self {
        match person {
            Person::Operator => Self::Key { hash: key_hash(scope).unwrap_or_default() },
            Person::Cloudflare { identity, token } => {
                Self::Cloudflare { identity: Rc::unwrap_or_clone(identity), token, session: None }
            }
        }
    }

    /// `None` if the configuration or `ACCESS_KEY` has changed so that they are not admitted.
    pub fn into_person(self, scope: Scope<'_>) -> Option<Person> {
        match self {
            Self::Key { hash } => key_hash(scope)
                .filter(|current| crypto::same(current, &hash))
                .map(|_| Person::Operator),
            Self::Cloudflare { identity, token, .. } => {
                access::check_allowed(scope, &identity).ok()?;
                Some(Person::Cloudflare { identity: Rc::new(identity), token })
            }
        }
    }

    pub fn person(&self, scope: Scope<'_>) -> Result<Person> {
        self.clone()
            .into_person(scope)
            .ok_or_else(|| Code::AccessDenied.because("That credential is not admitted."))
    }

    fn session(&self) -> Option<&Session> {
        match self {
            Self::Cloudflare { session, .. } => session.as_ref(),
            Self::Key { .. } => None,
        }
    }

    pub fn cloudflare_scopes(&self) -> Option<Vec<String>> {
        self.session().map(|session| session.scopes.clone())
    }
}

/// Stores a new token of a grant, and returns its secret.
pub(super) fn issue(
    visit: &Visit<'_>,
    grant_id: &str,
    key: &Key,
    kind: TokenKind,
    parent: Option<&Token>,
    expires_ms: u64,
) -> Result<String> {
    let mut secret = crypto::new_secret(["code", "access", "refresh"][kind as usize]);
    if kind == TokenKind::Refresh {
        secret = format!("{secret}.{grant_id}");
    }
    visit.store.add_token(&Token {
        hash: crypto::hash(&secret),
        grant_id: grant_id.to_owned(),
        kind,
        wrapped_key: key.wrap_for(&secret),
        parent: parent.map(|parent| parent.hash.clone()),
        used_ms: None,
        is_superseded: 0,
        issued_ms: visit.now_ms(),
        expires_ms,
    })?;
    Ok(secret)
}

/// The live grant of a refresh token that was replaced so long ago that it is no longer stored.
pub(super) fn of_forgotten_token(visit: &Visit<'_>, secret: &str) -> Result<Option<Grant>> {
    match secret.rsplit_once('.') {
        Some((_, id)) if visit.store.token(&crypto::hash(secret), visit.now_ms())?.is_none() => {
            Ok(visit.store.grant(id, visit.now_ms())?)
        }
        _ => Ok(None),
    }
}

/// What this returns is stale after an `await`, and must then be opened again.
pub(super) fn open(visit: &Visit<'_>, secret: &str, kind: TokenKind) -> Result<Opened> {
    let token = visit
        .store
        .token(&crypto::hash(secret), visit.now_ms())?
        .filter(|token| token.kind == kind)
        .ok_or_else(ended)?;
    let grant = visit.store.grant(&token.grant_id, visit.now_ms())?;
    let grant = grant.filter(|grant| grant.details.origin == visit.origin).ok_or_else(ended)?;
    let key = Key::unwrap_with(secret, &token.wrapped_key).ok_or_else(ended)?;
    let standing: Standing = key.open(&grant.sealed_standing).ok_or_else(ended)?;
    if standing.clone().into_person(visit.scope).is_none() {
        visit.end_grant(&grant.id)?;
        return Err(ended());
    }
    Ok(Opened { token, grant, key, standing })
}

/// As `open`, with an upstream token that is not about to expire.
async fn open_renewed(visit: &Visit<'_>, secret: &str, kind: TokenKind) -> Result<Opened> {
    let opened = open(visit, secret, kind)?;
    let Standing::Cloudflare { identity, session: Some(session), .. } = &opened.standing else {
        return Ok(opened);
    };
    if visit.now_ms() < session.renew_at_ms {
        return Ok(opened);
    }
    let renew = async {
        let (token, session) =
            match async { cloudflare::provider(visit)?.renew(visit, session).await }.await {
                Err(error) if error.code == Code::InvalidGrant => {
                    return visit.end_grant(&opened.grant.id).and(Err(error));
                }
                renewed => renewed?,
            };
        let standing =
            Standing::Cloudflare { identity: identity.clone(), token, session: Some(session) };
        Ok(visit.store.set_standing(&opened.grant.id, &opened.key.seal(&standing))?)
    };
    let renewal =
        visit
            .authority
            .renewals
            .get(visit.scope.platform, opened.grant.id.clone(), async { (renew.await, 0) });
    match renewal.await {
        // The old token has a little life left, and the next request will try again.
        Err(error)
            if error.code == Code::TemporarilyUnavailable
                && visit.now_ms() < session.expires_ms => {}
        outcome => outcome?,
    }
    open(visit, secret, kind)
}

/// Asks Cloudflare afresh whose the credential is, and ends the grant if it is no longer good.
pub(super) async fn recheck(visit: &Visit<'_>, refresh_token: &str) -> Result<()> {
    let Opened { grant, standing, .. } =
        open_renewed(visit, refresh_token, TokenKind::Refresh).await?;
    let (Standing::Cloudflare { token, .. }, Some(source)) =
        (standing, visit.scope.server.manifest.cloudflare())
    else {
        return Ok(());
    };
    let check = async {
        let probed = Identity::probe(visit.scope, source, &token).await;
        let Opened { key, mut standing, .. } = open(visit, refresh_token, TokenKind::Refresh)?;
        match (probed, &mut standing) {
            (Ok(probed), Standing::Cloudflare { identity, .. }) => *identity = probed,
            // The token may have been replaced while it was being checked.
            (Err(ProbeError::Rejected), Standing::Cloudflare { token: current, .. })
                if !current.matches(&token) => {}
            (Err(ProbeError::Rejected), _) => return visit.end_grant(&grant.id).and(Err(ended())),
            (probed, _) => drop(probed.map_err(Refusal::from)?),
        }
        Ok(visit.store.set_standing(&grant.id, &key.seal(&standing))?)
    };
    visit
        .authority
        .rechecks
        .get(visit.scope.platform, grant.id.clone(), async { (check.await, 0) })
        .await
}

pub(super) async fn introspect(visit: &Visit<'_>) -> Result<Introspection> {
    let secret = String::from_utf8_lossy(visit.body);
    let Opened { token, grant, mut standing, .. } =
        open_renewed(visit, &secret, TokenKind::Access).await?;
    let mut good_until_ms = token.expires_ms.min(grant.expires_ms);
    // Its refresh token never leaves the authority.
    if let Standing::Cloudflare { session, .. } = &mut standing
        && let Some(session) = session.take()
    {
        good_until_ms = good_until_ms.min(session.renew_at_ms);
    }
    Ok(Introspection {
        standing,
        consent: grant.details.consent,
        good_for_ms: good_until_ms.saturating_sub(visit.now_ms()),
    })
}
