//! Taking a person to each MCP server at which they connect an account, and then back to where they began.

use askama::Template;
use http::header;
use serde::{Deserialize, Serialize};

use super::away;
use super::errand::Approval;
use crate::access::{Permission, Secret};
use crate::config::Source;
use crate::oauth::authority::{Activity, Visit};
use crate::oauth::connections::vault::{self, Sealed};
use crate::oauth::connections::{discover, register};
use crate::oauth::error::{Code, Result};
use crate::oauth::grant::Standing;
use crate::oauth::outbound::Provider;
use crate::oauth::store::TicketKind;
use crate::pages::page;
use crate::web::{Form, Response};

const CONNECTIONS_PER_MINUTE: u32 = 30;

#[derive(Serialize, Deserialize)]
struct Tour {
    standing: Standing,
    /// The next is last.
    remaining: Vec<String>,
    /// More scopes to ask for.
    scope: String,
    connected: Vec<String>,
    failures: Vec<String>,
    approval: Option<Approval>,
}

/// What is kept while they are at one server.
#[derive(Serialize, Deserialize)]
struct Stop {
    source: String,
    provider: Provider,
    verifier: Secret,
    scopes: Vec<String>,
    issuer: String,
    sends_issuer: bool,
}

#[derive(Template)]
#[template(path = "connected.html")]
struct EndPage<'a> {
    connected: &'a [String],
    failures: &'a [String],
    /// The redirect to the client.
    onward: Option<&'a str>,
}

pub(super) async fn before_approving(
    visit: &Visit<'_>,
    standing: Standing,
    approval: Approval,
    sources: Vec<String>,
) -> Result<Response> {
    let (person, mut remaining) = (standing.person(visit.scope)?, Vec::new());
    for source in visit
        .scope
        .server
        .manifest
        .sources
        .iter()
        .rev()
        .filter(|source| sources.contains(&source.name))
    {
        let is_chosen = approval
            .chosen
            .get(&source.name)
            .is_some_and(|&chosen| chosen.min(person.ceiling(source)) > Permission::None);
        if is_chosen
            && source.is_personal()
            && vault::find(visit, &person.principal().to_string(), &source.name)?.is_none()
        {
            remaining.push(source.name.clone());
        }
    }
    Tour { approval: Some(approval), ..Tour::new(standing, remaining) }.go_on(visit).await
}

pub(super) async fn to_one(
    visit: &Visit<'_>,
    standing: Standing,
    source: String,
    scope: String,
) -> Result<Response> {
    Tour { scope, ..Tour::new(standing, vec![source]) }.go_on(visit).await
}

/// Where a person comes back to from `source`.
pub(in crate::oauth) async fn come_back(visit: &Visit<'_>, source: &Source) -> Result<Response> {
    away::come_back(visit, TicketKind::Connection, async |(mut tour, stop): (Tour, Stop), query| {
        match tour.finish_stop(visit, source, stop, query).await {
            Ok(()) => tour.connected.push(source.name.clone()),
            // To decline there is to skip it.
            Err(_) if tour.approval.is_some() && query.get("error") == Some("access_denied") => {}
            Err(error) => tour
                .failures
                .push(format!("{} is not connected. {}", source.name, error.description)),
        }
        tour.go_on(visit).await
    })
    .await
}

impl Tour {
    fn new(standing: Standing, remaining: Vec<String>) -> Self {
        Self {
            standing,
            remaining,
            scope: String::new(),
            connected: Vec::new(),
            failures: Vec::new(),
            approval: None,
        }
    }

    async fn go_on(mut self, visit: &Visit<'_>) -> Result<Response> {
        while let Some(name) = self.remaining.pop() {
            match self.leave_for(visit, &name).await {
                Ok(redirect) => return Ok(redirect),
                Err(error) => {
                    self.failures.push(format!("{name} is not connected. {}", error.description))
                }
            }
        }
        let approved = self.approval.map(|Approval { authorization, chosen }| {
            authorization.approve(visit, self.standing, &chosen)
        });
        match approved.transpose()? {
            Some(redirect) if self.failures.is_empty() => Ok(redirect),
            redirect => {
                let onward = redirect
                    .as_ref()
                    .and_then(|redirect| redirect.headers().get(header::LOCATION)?.to_str().ok());
                Ok(page(&EndPage { connected: &self.connected, failures: &self.failures, onward }))
            }
        }
    }

    async fn leave_for(&self, visit: &Visit<'_>, name: &str) -> Result<Response> {
        let source = visit.scope.server.manifest.source(name);
        let (source, config, server) = source
            .and_then(|source| Some((source, source.oauth()?, source.mcp()?)))
            .ok_or_else(|| Code::InvalidRequest.because("It has no sign-in."))?;
        let principal = self.standing.person(visit.scope)?.principal().to_string();
        visit.limit(Activity::Connection, &principal, CONNECTIONS_PER_MINUTE)?;
        // Better now than after they have signed in there.
        vault::key(visit, &principal, source)?;
        let discovered = discover(visit, server).await?;
        let mut scopes = config.scopes.as_ref().unwrap_or(&discovered.scopes).clone();
        if !self.scope.is_empty() {
            scopes.extend(
                vault::find(visit, &principal, name)?
                    .into_iter()
                    .flat_map(|(_, held)| held.session.scopes),
            );
            scopes.extend(self.scope.split_whitespace().map(str::to_owned));
        }
        let mut offered = discovered.server.scopes_supported.iter().flatten();
        let offline = offered.find(|&scope| scope == "offline_access").cloned();
        scopes.extend(offline.filter(|_| !scopes.is_empty()));
        let provider = register(visit, source, &discovered, &scopes).await?;
        let sends_issuer =
            discovered.server.authorization_response_iss_parameter_supported == Some(true);
        away::leave(visit, TicketKind::Connection, |state| {
            let (url, verifier) = provider.authorization_url(state, &scopes);
            (
                url,
                (
                    self,
                    Stop {
                        source: name.into(),
                        provider,
                        verifier,
                        scopes,
                        issuer: discovered.server.issuer,
                        sends_issuer,
                    },
                ),
            )
        })
    }

    async fn finish_stop(
        &self,
        visit: &Visit<'_>,
        source: &Source,
        stop: Stop,
        query: &Form<'_>,
    ) -> Result<()> {
        if stop.source != source.name
            || query.get("iss").map_or(stop.sends_issuer, |issuer| issuer != stop.issuer)
        {
            return Err(Code::AccessDenied
                .because("The answer did not come from the server that was asked."));
        }
        let refused = || {
            Code::AccessDenied.because(format!("It did not sign you in: {}", away::reasons(query)))
        };
        let (token, session) = stop
            .provider
            .redeem(visit, query.get("code").ok_or_else(refused)?, &stop.verifier, stop.scopes)
            .await?;
        vault::keep(
            visit,
            &self.standing.person(visit.scope)?,
            source,
            &Sealed { provider: stop.provider, token, session },
        )
    }
}
