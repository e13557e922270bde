//! The consent page. It is shown for every authorization request, whatever was approved before.

use askama::Template;

use super::browser::FormGuard;
use super::choices::Choices;
use super::errand::{Approval, Errand};
use super::page_with;
use super::sign_in::{self, Ways};
use crate::access::Permission;
use crate::config::is_loopback;
use crate::oauth::authority::Visit;
use crate::oauth::authorize::Authorization;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::scopes::Scope;
use crate::web::{Form, Response};

#[derive(Template)]
#[template(path = "consent.html")]
struct ConsentPage<'a> {
    server: &'a str,
    client_name: &'a str,
    publisher: Option<String>,
    redirect_uri: &'a str,
    redirect_host: String,
    is_loopback: bool,
    is_read_only: bool,
    choices: &'a Choices<'a>,
    ways: Ways,
    /// The authorization request's query. It is checked again when the form comes back, so that
    /// nothing need be stored for someone who has not signed in.
    request: &'a str,
    proof: String,
    error: Option<&'a str>,
}

struct Asked<'a> {
    request: &'a str,
    authorization: Authorization,
    choices: Choices<'a>,
}

impl<'a> Asked<'a> {
    /// The inner error is a redirect to the client.
    async fn read(
        visit: &Visit<'a>,
        request: &'a str,
        form: Option<&Form<'_>>,
    ) -> Result<Result<Self, Response>> {
        let (manifest, query) = (&visit.scope.server.manifest, Form::parse(request.as_bytes()));
        let wanted = Scope::parse(manifest, query.get("scope").unwrap_or_default());
        let choices = Choices::new(manifest, &wanted, form);
        Ok(Authorization::read(visit, &query).await?.map(|authorization| Self {
            request,
            authorization,
            choices,
        }))
    }

    fn render(&self, visit: &Visit<'_>, guard: &FormGuard, error: Option<&OAuthError>) -> Response {
        let recipient = &self.authorization.recipient;
        let url = recipient.url();
        let page = ConsentPage {
            server: visit.head.uri.host().unwrap_or_default(),
            client_name: &recipient.client.name,
            publisher: recipient.client.publisher(),
            redirect_uri: url.as_str(),
            redirect_host: url[url::Position::BeforeHost..url::Position::AfterPort].to_owned(),
            is_loopback: is_loopback(&url),
            is_read_only: self.authorization.is_read_only,
            choices: &self.choices,
            ways: Ways::of(visit),
            request: self.request,
            proof: guard.proof(self.request),
            error: error.map(|error| error.description.as_str()),
        };
        guard.attach(page_with(&page, error), visit)
    }

    async fn approve(&self, visit: &Visit<'_>, form: &Form<'_>) -> Result<Response> {
        let chosen = self.choices.permissions();
        if chosen.values().all(|&permission| permission == Permission::None) {
            return Err(Code::InvalidRequest
                .because("Give it access to at least one source, or choose Deny."));
        }
        if self.choices.narrows_scopes() && form.get("api_token").is_some() {
            return Err(Code::InvalidRequest.because("A pasted token keeps its own permissions, so those you picked would not apply. Choose “All products” and tick none, or leave the token out."));
        }
        let scopes = self.choices.cloudflare_scopes(&visit.scope.server.manifest);
        let approval = Approval { authorization: self.authorization.clone(), chosen };
        let errand =
            Errand::Approve(approval.into(), form.all("connect").map(str::to_owned).collect());
        sign_in::for_errand(visit, form, scopes, errand).await
    }
}

pub(in crate::oauth) async fn show(visit: &Visit<'_>) -> Result<Response> {
    let asked = Asked::read(visit, visit.head.uri.query().unwrap_or_default(), None).await?;
    Ok(asked.map_or_else(|redirect| redirect, |asked| asked.render(visit, &FormGuard::new(), None)))
}

pub(in crate::oauth) async fn submit(visit: &Visit<'_>) -> Result<Response> {
    let form = Form::parse(visit.body);
    let request = form.get("request").unwrap_or_default();
    let guard = FormGuard::check(visit, &form, request)?;
    let asked = match Asked::read(visit, request, Some(&form)).await? {
        Ok(asked) => asked,
        Err(redirect) => return Ok(redirect),
    };
    if form.get("decision") == Some("deny") {
        return Ok(asked
            .authorization
            .recipient
            .refuse(visit, &Code::AccessDenied.because("The request was denied.")));
    }
    Ok(asked
        .approve(visit, &form)
        .await
        .unwrap_or_else(|error| asked.render(visit, &guard, Some(&error))))
}
