//! What an isolate remembers, for a few seconds, of each person's connections.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use crate::access::{Caller, Principal, Secret};
use crate::config::Source;
use crate::memo::Memo;
use crate::oauth::edge::{MAX_REMEMBERED, REMEMBERED_MS, ask};
use crate::oauth::{crypto, paths};
use crate::server::Scope;

const MAX_SCOPE_BYTES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Connection {
    /// Random, and new each time the person connects, as that may be with another account.
    pub id: String,
    pub(super) token: Secret,
    pub(super) renew_at_ms: u64,
}

/// By source.
pub(in crate::oauth) type Known = HashMap<String, Connection>;

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub principal: String,
    /// The source whose token is about to be used, and a token that it has just refused.
    pub source: Option<String>,
    pub refused: Option<Secret>,
}

pub(crate) struct Connections(Memo<Principal, Result<Rc<Known>, String>>);

impl Connections {
    pub fn new() -> Self {
        Self(Memo::new(MAX_REMEMBERED))
    }

    pub(in crate::oauth) fn forget(&self) {
        self.0.clear();
    }
}

/// Says whom a link is for, and gives no access.
pub(in crate::oauth) fn person_tag(principal: &Principal) -> String {
    crypto::hash(&principal.to_string())[..22].to_owned()
}

/// `scope` is what the server has asked for beyond what it was given.
pub(crate) fn connection_link(caller: &Caller, source: &Source, scope: Option<&str>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("for", &person_tag(&caller.person.principal()));
    query.extend_pairs(
        scope.filter(|scope| scope.len() <= MAX_SCOPE_BYTES).map(|scope| ("scope", scope)),
    );
    format!("{}{}{}?{}", caller.origin, paths::CONNECT, source.name, query.finish())
}

fn pick(
    known: Result<Rc<Known>, String>,
    caller: &Caller,
    source: &Source,
) -> Result<Connection, String> {
    known?.get(&source.name).cloned().ok_or_else(|| {
        let link = connection_link(caller, source, None);
        format!("this person has not connected their account. Ask them to open {link} and then try again.")
    })
}

async fn ask_about(
    scope: Scope<'_>,
    caller: &Caller,
    source: Option<&Source>,
    refused: Option<&Secret>,
) -> Result<Rc<Known>, String> {
    let principal = caller.person.principal().to_string();
    let question = Question {
        principal,
        source: source.map(|source| source.name.clone()),
        refused: refused.cloned(),
    };
    let body = serde_json::to_vec(&question).expect("it is JSON");
    let known = ask(scope, &caller.origin, paths::CONNECTIONS, &body).await;
    known.map(Rc::new).map_err(|error| {
        format!("this person's sign-in cannot be used just now. {}", error.description)
    })
}

/// What needs no waiting. That a person has none is always asked again, as they may just have connected.
pub(crate) fn known_connection(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Option<Connection> {
    let known =
        scope.server.connections.0.peek(&caller.person.principal(), scope.platform.now_ms())?;
    known.ok()?.get(&source.name).cloned()
}

pub(crate) async fn connection(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Result<Connection, String> {
    let (memo, principal) = (&scope.server.connections.0, caller.person.principal());
    memo.forget_if(&principal, |known| {
        !known.as_ref().is_ok_and(|known| known.contains_key(&source.name))
    });
    let load = async { (ask_about(scope, caller, None, None).await, REMEMBERED_MS) };
    pick(memo.get(scope.platform, principal, load).await, caller, source)
}

pub(crate) async fn connection_token(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
    refused: Option<&Secret>,
) -> Result<Secret, String> {
    let Connection { token, renew_at_ms, .. } = connection(scope, caller, source).await?;
    if scope.platform.now_ms() < renew_at_ms
        && refused.is_none_or(|refused| !refused.matches(&token))
    {
        return Ok(token);
    }
    let renewed = ask_about(scope, caller, Some(source), refused).await;
    scope.server.connections.0.forget_if(&caller.person.principal(), |_| true);
    // The server may have forgotten this client, which only connecting again mends.
    let renewed = renewed.map_err(|cause| {
        format!("{cause} If that lasts, ask them to open {}", connection_link(caller, source, None))
    });
    pick(renewed, caller, source).map(|connection| connection.token)
}
