//! The Worker: `codemode-core`, given the Workers runtime and the engine module.

mod abandoned;
mod authority;
mod convert;
mod platform;
mod sandbox;

use codemode_core::Server;
use wasm_bindgen::prelude::*;
use worker::{Context, Env, event, js_sys};

use platform::Workers;

#[wasm_bindgen]
extern "C" {
    /// Set by `entry/bundle.js`.
    #[wasm_bindgen(thread_local_v2, js_namespace = codemodeBundle, js_name = manifest)]
    static MANIFEST: js_sys::JsString;
}

thread_local! {
    static SERVER: &'static Server = {
        let manifest = serde_json::from_str(&MANIFEST.with(|text| String::from(text)));
        let manifest = manifest.expect("the build wrote the manifest");
        Box::leak(Box::new(Server::new(manifest, sandbox::new_machine)))
    };
}

/// Start-up has a second of CPU on every plan, so the engine is set up here and not in a request.
#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
    SERVER.with(|_| ());
}

#[event(fetch)]
async fn fetch(
    request: web_sys::Request,
    env: Env,
    context: Context,
) -> worker::Result<web_sys::Response> {
    let server = SERVER.with(|server| *server);
    let request = convert::incoming_request(request)?;
    let handling = async move { server.handle(&Workers::new(env, Some(context)), request).await };
    let response = abandoned::reclaimable(server.longest_request_ms(), handling).await;
    convert::outgoing_response(response.ok_or("the request took too long")?)
}

/// Not `#[event(scheduled)]`, whose handler cannot fail, so that Cloudflare lists a failed run as one.
#[wasm_bindgen(js_sys = js_sys, wasm_bindgen_futures = worker::wasm_bindgen_futures)]
pub async fn scheduled(_event: JsValue, env: Env, _context: JsValue) -> Result<(), JsError> {
    let succeeded = SERVER.with(|server| *server).refresh(&Workers::new(env, None)).await;
    succeeded.then_some(()).ok_or_else(|| JsError::new("A source could not be refreshed."))
}
