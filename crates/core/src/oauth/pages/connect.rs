//! The page behind the link in a tool's error, on which a person connects their account at one server.

use askama::Template;
use serde::{Deserialize, Serialize};

use super::browser::FormGuard;
use super::errand::Errand;
use super::sign_in::{self, Ways};
use super::{grants, page_with, tour};
use crate::access::Permission;
use crate::config::Source;
use crate::oauth::authority::Visit;
use crate::oauth::connections::person_tag;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::grant::Standing;
use crate::web::{Form, Response};

#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    source: String,
    /// The only person for whom it works.
    tag: String,
    scope: String,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage<'a> {
    source: &'a Source,
    scope: &'a str,
    /// Who is signed in, if the link is theirs.
    person: Option<String>,
    ways: Ways,
    proof: String,
    error: Option<&'a str>,
}

impl Link {
    fn of(visit: &Visit<'_>, source: &Source) -> Result<Self> {
        let query = visit.query();
        let tag = query.get("for").ok_or_else(|| {
            Code::InvalidRequest.because("This link is not whole. Copy all of it.")
        })?;
        Ok(Self {
            source: source.name.clone(),
            tag: tag.into(),
            scope: query.get("scope").unwrap_or_default().into(),
        })
    }

    /// Their session of `/grants`, if the link is theirs.
    fn session(&self, visit: &Visit<'_>) -> Result<Option<Standing>> {
        let is_theirs = |standing: &Standing| {
            standing
                .person(visit.scope)
                .is_ok_and(|person| person_tag(&person.principal()) == self.tag)
        };
        Ok(grants::session(visit)?.filter(is_theirs))
    }

    pub async fn follow(self, visit: &Visit<'_>, standing: Standing) -> Result<Response> {
        let person = standing.person(visit.scope)?;
        if person_tag(&person.principal()) != self.tag {
            let message = format!(
                "This link was made for somebody other than {}. Sign in as you did in the client that showed it.",
                person.label()
            );
            return Err(Code::AccessDenied.because(message));
        }
        let source = visit
            .scope
            .server
            .manifest
            .source(&self.source)
            .filter(|source| person.ceiling(source) > Permission::None);
        source.ok_or_else(|| {
            Code::AccessDenied.because(format!("That source is not open to {}.", person.label()))
        })?;
        tour::to_one(visit, standing, self.source, self.scope).await
    }

    fn render(
        &self,
        visit: &Visit<'_>,
        source: &Source,
        guard: &FormGuard,
        error: Option<&OAuthError>,
    ) -> Result<Response> {
        let person = self.session(visit)?.and_then(|standing| standing.into_person(visit.scope));
        let page = ConnectPage {
            source,
            scope: &self.scope,
            person: person.map(|person| person.label()),
            ways: Ways::of(visit),
            proof: guard.proof(&visit.head.uri.to_string()),
            error: error.map(|error| error.description.as_str()),
        };
        Ok(guard.attach(page_with(&page, error), visit))
    }
}

pub(in crate::oauth) fn show(visit: &Visit<'_>, source: &Source) -> Result<Response> {
    Link::of(visit, source)?.render(visit, source, &FormGuard::new(), None)
}

pub(in crate::oauth) async fn submit(visit: &Visit<'_>, source: &Source) -> Result<Response> {
    let (form, link) = (Form::parse(visit.body), Link::of(visit, source)?);
    let guard = FormGuard::check(visit, &form, &visit.head.uri.to_string())?;
    let errand = Errand::Connect(Link::of(visit, source)?);
    let outcome = match link.session(visit)? {
        Some(standing) => errand.run(visit, standing).await,
        None => sign_in::for_errand(visit, &form, Vec::new(), errand).await,
    };
    outcome.or_else(|error| link.render(visit, source, &guard, Some(&error)))
}
