//! The Workers runtime as the core's `Platform`.

use std::cell::Cell;
use std::time::Duration;

use codemode_core::{Body, Platform, PlatformError};
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use wasm_bindgen::JsCast;
use worker::wasm_bindgen_futures::{JsFuture, spawn_local};
use worker::{Context, Date, Delay, Env, console_error, js_sys};

use crate::abandoned::OwnRequestOnly;
use crate::convert::{self, platform_error};

/// The bindings in `wrangler.toml`.
const KV: &str = "CATALOGS";
const ASSETS: &str = "ASSETS";
const AUTHORITY: &str = "AUTHORITY";

pub struct Workers {
    env: Env,
    /// A Durable Object and the cron trigger need none: their work does not end with a response.
    context: Option<Context>,
    /// What `outlive_client` waits for is the dropping of this.
    alive: Cell<Option<OwnRequestOnly<oneshot::Sender<()>>>>,
}

impl Workers {
    pub fn new(env: Env, context: Option<Context>) -> Self {
        Self { env, context, alive: Cell::new(None) }
    }

    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        match &self.context {
            Some(context) => context.wait_until(work),
            None => spawn_local(work),
        }
    }
}

struct AbortOnDrop(web_sys::AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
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
            Ok((JsFuture::from(pending), OwnRequestOnly::new(AbortOnDrop(controller))))
        });
        async move {
            let (pending, guard) = started.map_err(platform_error)?;
            convert::incoming_response(
                pending.await.map_err(platform_error)?.unchecked_ref(),
                guard,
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
                (),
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

    fn log_error(&self, message: &str) {
        console_error!("{message}");
    }
}
