//! Code Mode in a Cloudflare Worker of your own.
//!
//! Register async Rust functions as a source, and the Worker serves `search` and `execute` over them
//! and over whatever else its `codemode.toml` lists, with sign-in and the typed module.
//!
//! ```no_run
//! use codemode_sdk::{Call, Functions};
//! use worker::{Context, Env, Result, event, web_sys};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Sum {
//!     terms: Vec<f64>,
//! }
//!
//! async fn add(input: Sum, _: Call) -> Result<f64> {
//!     Ok(input.terms.iter().sum())
//! }
//!
//! #[event(start)]
//! fn start() {
//!     codemode_sdk::start([Functions::new("math").read("add", "Adds numbers.", add)]);
//! }
//!
//! #[event(fetch)]
//! async fn fetch(request: web_sys::Request, env: Env, context: Context) -> Result<web_sys::Response> {
//!     codemode_sdk::fetch(request, env, context).await
//! }
//! # fn main() {}
//! ```
//!
//! Build it with `codemode-build`, which supplies the engine.
//! The Worker needs the bindings `CATALOGS` (KV), `AUTHORITY` (the Durable Object [`Authority`]) and `ASSETS`.
//!
//! [`Catalog::to_module`](catalog::Catalog::to_module) gives the typed module's text, natively too.

#![warn(missing_docs)]

mod abandoned;
#[allow(missing_docs, reason = "`durable_object` adds methods")]
mod authority;
mod convert;
mod functions;
mod platform;
mod responder;
mod sandbox;

use std::cell::OnceCell;

pub use authority::Authority;
pub use codemode_catalog as catalog;
use codemode_core::Server;
pub use functions::{Call, Functions};
use platform::Workers;
use responder::Responder;
use wasm_bindgen::prelude::*;
use worker::{Context, Env, js_sys};

#[wasm_bindgen]
extern "C" {
    /// Set by the site's `bundle.js`.
    #[wasm_bindgen(thread_local_v2, js_namespace = codemodeBundle, js_name = manifest)]
    static MANIFEST: js_sys::JsString;
}

/// What lasts as long as the isolate.
struct Started {
    server: Server,
    functions: Vec<Functions>,
}

thread_local! {
    static STARTED: OnceCell<Result<&'static Started, String>> = const { OnceCell::new() };
}

fn started() -> worker::Result<&'static Started> {
    let started = STARTED.with(|started| started.get().cloned());
    Ok(started.ok_or("`codemode_sdk::start` has not been called")??)
}

/// Sets the server up. Call it once, from `#[event(start)]`: start-up has a second of CPU on every plan.
///
/// If `functions` and `codemode.toml` do not name the same sources, every request gets a 500 that says so.
pub fn start(functions: impl IntoIterator<Item = Functions>) {
    let functions = Vec::from_iter(functions);
    let lists: Vec<_> = functions.iter().map(Functions::list).collect();
    let server = serde_json::from_str(&MANIFEST.with(|text| String::from(text)))
        .map_err(|error| {
            format!("the manifest is not from this version of codemode-build: {error}")
        })
        .and_then(|manifest| Server::new(manifest, sandbox::new_machine, &lists));
    STARTED.with(|started| {
        drop(started.set(server.map(|server| &*Box::leak(Box::new(Started { server, functions })))))
    });
}

/// Answers a request: `/mcp`, OAuth, the typed module, `/call` and the pages. Any other path is a 404.
pub async fn fetch(
    request: web_sys::Request,
    env: Env,
    context: Context,
) -> worker::Result<web_sys::Response> {
    let started = match started() {
        Ok(started) => started,
        Err(cause) => {
            return Ok(worker::Response::error(
                format!("The Worker is not set up: {cause}."),
                500,
            )?
            .into());
        }
    };
    let converted = convert::incoming_request(Clone::clone(&request))?;
    let (responder, early) = Responder::new(context);
    let platform = Workers::new(started, env, Some(responder));
    let handling = async move {
        let response = started.server.handle(&platform, converted).await;
        platform.finish(&request, response).await
    };
    early.or(abandoned::reclaimable(started.server.longest_request_ms(), handling)).await
}

/// Refreshes the descriptions that are URLs, on the Paid plan. Call it from a cron trigger.
pub async fn refresh(env: Env) -> worker::Result<()> {
    let started = started()?;
    let succeeded = started.server.refresh(&Workers::new(started, env, None)).await;
    succeeded.then_some(()).ok_or_else(|| "A source could not be refreshed.".into())
}
