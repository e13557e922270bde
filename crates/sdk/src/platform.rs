//! The Workers runtime as the core's `Platform`.

use std::cell::Cell;
use std::time::Duration;

use codemode_core::{Body, Platform, PlatformError};
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, select};
use wasm_bindgen::JsCast;
use worker::wasm_bindgen_futures::{JsFuture, spawn_local};
use worker::{Date, Delay, Env, console_error, console_log, js_sys};

use crate::abandoned::OwnRequestOnly;
use crate::convert::{self, platform_error};
use crate::responder::Responder;
use crate::{Call, Started};

/// The bindings in `wrangler.toml`.
const KV: &str = "CATALOGS";
const ASSETS: &str = "ASSETS";
const AUTHORITY: &str = "AUTHORITY";

/// How much of a body that nothing has read is still taken, and how long that may take.
const DRAINED_BYTES: u64 = 16 << 20;
const DRAIN_MS: u64 = 500;

pub struct Workers {
    started: &'static Started,
    env: Env,
    /// A Durable Object and the cron trigger need none: their work does not end with a response.
    responder: Option<Responder>,
    /// What `outlive_client` waits for is the dropping of this.
    alive: Cell<Option<OwnRequestOnly<oneshot::Sender<()>>>>,
}

impl Workers {
    pub(crate) fn new(started: &'static Started, env: Env, responder: Option<Responder>) -> Self {
        Self { started, env, responder, alive: Cell::new(None) }
    }

    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        match &self.responder {
            Some(responder) => responder.context.wait_until(work),
            None => spawn_local(work),
        }
    }

    fn responder(&self) -> &Responder {
        self.responder.as_ref().expect("only `fetch` answers a client")
    }

    pub async fn finish(
        &self,
        request: &web_sys::Request,
        response: http::Response<Vec<u8>>,
    ) -> Option<worker::Result<web_sys::Response>> {
        if response.status().is_client_error() {
            self.drain(request).await;
        }
        self.responder().finish(response).await
    }

    /// workerd closes a connection whose request has not been read, and the client's next one on it fails.
    async fn drain(&self, request: &web_sys::Request) -> Option<()> {
        let length: u64 = request.headers().get("content-length").ok()??.parse().ok()?;
        let body = request.body().filter(|_| !request.body_used() && length <= DRAINED_BYTES)?;
        let drained = JsFuture::from(body.pipe_to(&web_sys::WritableStream::new().ok()?));
        select(drained, self.sleep(DRAIN_MS)).await;
        None
    }
}

struct AbortOnDrop(Option<web_sys::AbortController>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(web_sys::AbortController::abort);
    }
}

fn failed(error: impl std::fmt::Display) -> PlatformError {
    PlatformError(error.to_string())
}

impl Platform for Workers {
    fn now_ms(&self) -> u64 {
        Date::now().as_millis()
    }

    fn sleep(&self, milliseconds: u64) -> LocalBoxFuture<'_, ()> {
        let mut delay = OwnRequestOnly::new(Delay::from(Duration::from_millis(milliseconds)));
        async move { delay.get().await }.boxed_local()
    }

    fn fetch(
        &self,
        request: http::Request<&[u8]>,
    ) -> LocalBoxFuture<'_, Result<http::Response<Body>, PlatformError>> {
        let started = web_sys::AbortController::new().and_then(|controller| {
            let request = convert::outgoing_request(&request, Some(&controller.signal()))?;
            let pending = js_sys::global()
                .unchecked_into::<web_sys::WorkerGlobalScope>()
                .fetch_with_request(&request);
            Ok((JsFuture::from(pending), OwnRequestOnly::new(AbortOnDrop(Some(controller)))))
        });
        async move {
            let (pending, guard) = started.map_err(platform_error)?;
            convert::incoming_response(
                pending.await.map_err(platform_error)?.unchecked_ref(),
                move || guard.into_inner().0 = None,
            )
        }
        .boxed_local()
    }

    fn fetch_authority(
        &self,
        request: http::Request<&[u8]>,
    ) -> LocalBoxFuture<'_, Result<http::Response<Body>, PlatformError>> {
        // No signal: cancelling could lose an upstream token that has just been rotated.
        let request = convert::outgoing_request(&request, None).map_err(platform_error);
        async move {
            let stub = self
                .env
                .durable_object(AUTHORITY)
                .and_then(|objects| objects.get_by_name("authority"))
                .map_err(failed)?;
            convert::incoming_response(
                &stub.fetch_with_request(request?.into()).await.map_err(failed)?.into(),
                || {},
            )
        }
        .boxed_local()
    }

    fn outlive_client(&self) {
        let (sender, dropped) = oneshot::channel();
        self.alive.set(Some(OwnRequestOnly::new(sender)));
        self.wait_until(dropped.map(drop));
    }

    fn secret(&self, name: &str) -> Option<String> {
        js_sys::Reflect::get(&self.env, &name.into()).ok()?.as_string()
    }

    fn read_kv<'a>(
        &'a self,
        key: &'a str,
    ) -> LocalBoxFuture<'a, Result<Option<Vec<u8>>, PlatformError>> {
        async move { self.env.kv(KV).map_err(failed)?.get(key).bytes().await.map_err(failed) }
            .boxed_local()
    }

    fn write_kv(
        &self,
        key: &str,
        value: &[u8],
        lifetime_seconds: u64,
    ) -> LocalBoxFuture<'static, Result<(), PlatformError>> {
        let put =
            self.env.kv(KV).map_err(failed).and_then(|kv| kv.put_bytes(key, value).map_err(failed));
        async move { put?.expiration_ttl(lifetime_seconds).execute().await.map_err(failed) }
            .boxed_local()
    }

    fn write_kv_later(&self, key: &str, value: &[u8], lifetime_seconds: u64) {
        let (written, key) = (self.write_kv(key, value, lifetime_seconds), key.to_owned());
        self.wait_until(async move {
            if let Err(error) = written.await {
                console_error!("Cannot write {key} to KV: {error}");
            }
        });
    }

    fn read_asset<'a>(
        &'a self,
        name: &'a str,
    ) -> LocalBoxFuture<'a, Result<Vec<u8>, PlatformError>> {
        let read = async move {
            let mut response = self
                .env
                .assets(ASSETS)?
                .fetch(format!("https://assets.invalid/{name}"), None)
                .await?;
            match response.status_code() {
                200 => response.bytes().await,
                status => Err(format!("its deployed copy answered {status}").into()),
            }
        };
        read.map(|read| read.map_err(failed)).boxed_local()
    }

    fn call_function(
        &self,
        source: &str,
        name: &str,
        caller: String,
        input: &[u8],
    ) -> LocalBoxFuture<'_, Result<String, PlatformError>> {
        let run = self.started.functions.iter().find_map(|functions| functions.find(source, name));
        let running = run.expect("the catalog was made of these")(
            input,
            Call { env: self.env.clone(), caller },
        );
        running.map(|outcome| outcome.map_err(PlatformError)).boxed_local()
    }

    fn start_response(&self, head: http::Response<()>) {
        if let Err(error) = self.responder().start(&head) {
            console_error!("Cannot start a response: {}", platform_error(error));
        }
    }

    fn write_response(&self, bytes: &[u8]) -> LocalBoxFuture<'_, Result<(), PlatformError>> {
        self.responder().write(bytes.into()).boxed_local()
    }

    fn log(&self, line: &str) {
        console_log!("{line}");
    }

    fn log_error(&self, message: &str) {
        console_error!("{message}");
    }
}
