//! The Durable Object that runs the core's `Authority` on its own SQLite database.

use codemode_core::{Database, PlatformError};
use futures_util::TryStreamExt;
use serde_json::Value;
use worker::{
    DurableObject, Env, Request, Response, SqlStorage, SqlStorageValue, State, durable_object,
};

use crate::platform::Workers;
use crate::{convert, started};

/// The Durable Object that keeps OAuth's state. The Worker exports it by depending on this crate.
#[durable_object(fetch)]
pub struct Authority {
    core: codemode_core::Authority,
    env: Env,
}

impl DurableObject for Authority {
    fn new(state: State, env: Env) -> Self {
        Self { core: codemode_core::Authority::new(Box::new(Sqlite(state.storage().sql()))), env }
    }

    async fn fetch(&self, request: Request) -> worker::Result<Response> {
        // Only the Worker can call this, and it has limited the body already.
        let (head, body) = convert::incoming_request(request.try_into()?)?.into_parts();
        let body = body.try_concat().await.map_err(|error| error.to_string())?;
        let (server, platform) =
            (&started()?.server, Workers::new(started()?, self.env.clone(), None));
        let response =
            self.core.handle(server, &platform, http::Request::from_parts(head, body)).await;
        Ok(convert::outgoing_response(response)?.into())
    }
}

struct Sqlite(SqlStorage);

impl Database for Sqlite {
    fn query(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Value>, PlatformError> {
        let parameters = parameters.iter().map(|parameter| match parameter {
            Value::String(text) => SqlStorageValue::String(text.clone()),
            other => other.as_f64().map_or(SqlStorageValue::Null, SqlStorageValue::Float),
        });
        let rows =
            self.0.exec(sql, parameters.collect::<Vec<_>>()).and_then(|cursor| cursor.to_array());
        rows.map_err(|error| PlatformError(error.to_string()))
    }
}
