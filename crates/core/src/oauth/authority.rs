//! The one place that keeps OAuth's state. What it does between two `await`s is atomic.

use std::cell::Cell;

use http::{Method, Request, StatusCode, header, request};
use url::Url;

use super::client_document::Documents;
use super::connections::vault;
use super::edge::REVOKED_HEADER;
use super::error::{Code, OAuthError, Result};
use super::store::{Database, Store};
use super::{crypto, grant, pages, paths, register, token};
use crate::access::{RateLimiter, address_of};
use crate::memo::Memo;
use crate::server::Scope;
use crate::web::{self, Form, Response, WithHeader, origin_of};
use crate::{Platform, Server};

const MAX_CONCURRENT_CHECKS: usize = 1000;
const ANONYMOUS_WRITES_PER_MINUTE: u32 = 60;

pub struct Authority {
    store: Store,
    is_prepared: Cell<bool>,
    limiter: RateLimiter<(Activity, String)>,
    pub(super) documents: Documents,
    /// By grant or connection, so that however many requests race, its server is asked once.
    pub(super) renewals: Memo<String, Result<()>>,
    pub(super) rechecks: Memo<String, Result<()>>,
}

/// What is rate-limited.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Activity {
    AnyRequest,
    Registration,
    DocumentFetch,
    SignInWithCloudflare,
    Refresh,
    Connection,
}

/// One request to the authority.
pub(super) struct Visit<'a> {
    pub scope: Scope<'a>,
    pub authority: &'a Authority,
    pub store: &'a Store,
    pub head: &'a request::Parts,
    pub body: &'a [u8],
    /// Ours, which is also the issuer.
    pub origin: String,
    has_revoked: Cell<bool>,
}

impl Authority {
    pub fn new(database: Box<dyn Database>) -> Self {
        Self {
            store: Store::new(database),
            is_prepared: Cell::new(false),
            limiter: RateLimiter::default(),
            documents: Documents::new(),
            renewals: Memo::new(MAX_CONCURRENT_CHECKS),
            rechecks: Memo::new(MAX_CONCURRENT_CHECKS),
        }
    }

    pub async fn handle(
        &self,
        server: &Server,
        platform: &dyn Platform,
        request: Request<Vec<u8>>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let scope = Scope { server, platform };
        let origin = origin_of(&head.uri);
        let visit = Visit {
            scope,
            authority: self,
            store: &self.store,
            head: &head,
            body: &body,
            origin,
            has_revoked: Cell::new(false),
        };
        let is_page = paths::is_page(head.uri.path());
        let response = visit.route().await.unwrap_or_else(|error| {
            if is_page { pages::error_page(&error) } else { error.into_json() }
        });
        if visit.has_revoked.get() { response.with(REVOKED_HEADER, "1") } else { response }
    }
}

impl Visit<'_> {
    async fn route(&self) -> Result<Response> {
        if !self.authority.is_prepared.get() {
            self.store.prepare(&grant::key_tag(self.scope))?;
            self.authority.is_prepared.set(true);
        }
        let path = self.head.uri.path();
        if !matches!(path, paths::INTROSPECT | paths::CONNECTIONS) {
            self.limit_address(Activity::AnyRequest, 1200)?;
        }
        if path.starts_with(paths::CONNECT) {
            return match (&self.head.method, paths::connected(&self.scope.server.manifest, path)) {
                (&Method::GET, Some((source, ""))) => pages::connect::show(self, source),
                (&Method::POST, Some((source, ""))) => pages::connect::submit(self, source).await,
                (&Method::GET, Some((source, paths::CALLBACK))) => {
                    pages::tour::come_back(self, source).await
                }
                _ => Err(Code::InvalidRequest.because("No source here has such a page.")),
            };
        }
        match (&self.head.method, path) {
            (&Method::POST, paths::CONNECTIONS) => {
                Ok(web::json(StatusCode::OK, &vault::answer(self).await?))
            }
            (&Method::POST, paths::INTROSPECT) => {
                Ok(web::json(StatusCode::OK, &grant::introspect(self).await?))
            }
            (&Method::POST, paths::REGISTER) => register::register(self),
            (&Method::POST, paths::TOKEN) => token::exchange(self).await,
            (&Method::POST, paths::REVOKE) => token::revoke(self),
            (&Method::GET, paths::AUTHORIZE) => pages::consent::show(self).await,
            (&Method::POST, paths::AUTHORIZE) => pages::consent::submit(self).await,
            (&Method::GET, paths::CALLBACK) => pages::callback::finish(self).await,
            (&Method::GET, paths::GRANTS) => pages::grants::show(self),
            (&Method::POST, paths::GRANTS) => pages::grants::submit(self).await,
            _ => {
                let mut response =
                    Code::InvalidRequest.because("This method is not allowed here.").into_json();
                *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
                Ok(response
                    .with(header::ALLOW, if path == paths::CALLBACK { "GET" } else { "POST" }))
            }
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.scope.platform.now_ms()
    }

    pub fn query(&self) -> Form<'_> {
        Form::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn own_url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.origin))
            .map_err(|_| Code::InvalidRequest.because("The request's host is not valid."))
    }

    /// The isolate that passed this request on then drops what it remembers. Others do within 30 s.
    pub fn have_isolate_forget(&self) {
        self.has_revoked.set(true);
    }

    pub fn limit(&self, activity: Activity, whose: &str, per_minute: u32) -> Result<()> {
        self.authority
            .limiter
            .count((activity, whose.to_owned()), per_minute, self.now_ms())
            .map_err(OAuthError::rate_limited)
    }

    pub fn limit_address(&self, activity: Activity, per_minute: u32) -> Result<()> {
        self.limit(activity, &address_of(&self.head.headers), per_minute)
    }

    /// Before storing anything for someone who has not signed in. The Free plan's writes can run out.
    pub fn limit_anonymous_write(&self, activity: Activity) -> Result<()> {
        self.limit_address(activity, ANONYMOUS_WRITES_PER_MINUTE)?;
        let budget = if activity == Activity::Registration { "registrations" } else { "sign_ins" };
        // Twelve bits tell a flood from other callers, and keep no address.
        let spender = &crypto::hash(&address_of(&self.head.headers))[..2];
        let per_hour = self.scope.server.manifest.limits.sign_ins_per_hour;
        let wait = self.store.spend(budget, spender, per_hour, self.now_ms())?;
        wait.map(OAuthError::rate_limited).map_or(Ok(()), Err)
    }

    pub fn end_grant(&self, id: &str) -> Result<()> {
        self.have_isolate_forget();
        Ok(self.store.delete_grant(id)?)
    }

    pub fn end_token(&self, hash: &str) -> Result<()> {
        self.have_isolate_forget();
        Ok(self.store.delete_token(hash)?)
    }
}
