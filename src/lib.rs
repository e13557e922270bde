//! The Worker that `npm run deploy` deploys: `codemode-sdk`, with no functions of its own.

use wasm_bindgen::prelude::*;
use worker::{Context, Env, event, web_sys};

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
    codemode_sdk::start([]);
}

#[event(fetch)]
async fn fetch(
    request: web_sys::Request,
    env: Env,
    context: Context,
) -> worker::Result<web_sys::Response> {
    codemode_sdk::fetch(request, env, context).await
}

/// Not `#[event(scheduled)]`, whose handler cannot fail, so that Cloudflare lists a failed run as one.
#[wasm_bindgen(js_sys = worker::js_sys, wasm_bindgen_futures = worker::wasm_bindgen_futures)]
pub async fn scheduled(_event: JsValue, env: Env, _context: JsValue) -> Result<(), JsError> {
    Ok(codemode_sdk::refresh(env).await?)
}
