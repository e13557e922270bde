//! Keeping connections sealed, and their tokens good. This runs in the authority.

use serde::{Deserialize, Serialize};

use super::lookup::{Connection, Known, Question};
use crate::access::{Person, Secret};
use crate::config::{SecretName, Source};
use crate::oauth::authority::Visit;
use crate::oauth::crypto::{self, Key};
use crate::oauth::error::{Code, Result};
use crate::oauth::outbound::{Provider, Session, client_secret, needed_secret};
use crate::oauth::store::ConnectionRow;

#[derive(Serialize, Deserialize)]
pub(in crate::oauth) struct Sealed {
    pub provider: Provider,
    pub token: Secret,
    pub session: Session,
}

/// It depends on the server's URL, so that a token never follows a source to another server.
pub(in crate::oauth) fn key(visit: &Visit<'_>, principal: &str, source: &Source) -> Result<Key> {
    let secret = needed_secret(visit, SecretName::CONNECTIONS_KEY)?;
    let url = source.mcp().map_or("", |server| server.url.as_str());
    Ok(Key::of(&[secret.expose(), principal, &source.name, url].join("\0")))
}

/// It replaces the person's last one, under a new id.
pub(in crate::oauth) fn keep(
    visit: &Visit<'_>,
    person: &Person,
    source: &Source,
    sealed: &Sealed,
) -> Result<()> {
    let principal = person.principal().to_string();
    visit.store.put_connection(&ConnectionRow {
        id: crypto::new_id(),
        sealed: key(visit, &principal, source)?.seal(sealed),
        principal,
        source: source.name.clone(),
        person: person.label(),
        created_ms: visit.now_ms(),
    })?;
    visit.have_isolate_forget();
    Ok(())
}

fn open<'a>(visit: &Visit<'a>, row: &ConnectionRow) -> Option<(&'a Source, Sealed)> {
    let source =
        visit.scope.server.manifest.source(&row.source).filter(|source| source.is_personal())?;
    Some((source, key(visit, &row.principal, source).ok()?.open(&row.sealed)?))
}

/// A person's connection to a source, and its id.
pub(in crate::oauth) fn find(
    visit: &Visit<'_>,
    principal: &str,
    source: &str,
) -> Result<Option<(String, Sealed)>> {
    let row =
        visit.store.connections(Some(principal))?.into_iter().find(|row| row.source == source);
    Ok(row.and_then(|row| Some((row.id.clone(), open(visit, &row)?.1))))
}

/// Answers an isolate, after renewing the token that it is about to use if that is needed.
pub(in crate::oauth) async fn answer(visit: &Visit<'_>) -> Result<Known> {
    let question: Question = serde_json::from_slice(visit.body)
        .map_err(|_| Code::InvalidRequest.because("It is no question."))?;
    // Without it every connection would seem to be gone.
    needed_secret(visit, SecretName::CONNECTIONS_KEY)?;
    if let Some(source) =
        question.source.as_deref().and_then(|name| visit.scope.server.manifest.source(name))
        && let Some((id, sealed)) = find(visit, &question.principal, &source.name)?
    {
        let is_refused = question.refused.is_some_and(|refused| refused.matches(&sealed.token));
        if is_refused || visit.now_ms() >= sealed.session.renew_at_ms {
            let renew =
                async { (renew(visit, &question.principal, source, &id, &sealed).await, 0) };
            match visit.authority.renewals.get(visit.scope.platform, id.clone(), renew).await {
                // The old token has a little life left, and the next request will try again.
                Err(_) if !is_refused && visit.now_ms() < sealed.session.expires_ms => {}
                outcome => outcome?,
            }
        }
    }
    let rows = visit.store.connections(Some(&question.principal))?.into_iter();
    let known = rows.filter_map(|row| {
        let (_, Sealed { token, session, .. }) = open(visit, &row)?;
        Some((row.source, Connection { id: row.id, token, renew_at_ms: session.renew_at_ms }))
    });
    Ok(known.collect())
}

async fn renew(
    visit: &Visit<'_>,
    principal: &str,
    source: &Source,
    id: &str,
    old: &Sealed,
) -> Result<()> {
    let mut provider = old.provider.clone();
    // The operator may have rotated it.
    if let Some(config) =
        source.oauth().filter(|config| config.client_id.as_ref() == Some(&provider.client_id))
    {
        provider.client_secret = client_secret(visit, config.client_secret.as_ref())?;
    }
    match provider.renew(visit, &old.session).await {
        Ok((token, session)) => Ok(visit.store.set_connection(
            id,
            &key(visit, principal, source)?.seal(&Sealed { provider, token, session }),
        )?),
        Err(error) if error.code == Code::InvalidGrant => Ok(visit.store.delete_connection(id)?),
        Err(error) => Err(error),
    }
}
