//! An engine that a program has taken over may send anything. The host must answer its client, keep
//! its credential, and send only what the policy allows.
#![no_main]

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use codemode_core::{Body, Machine, Messenger, Platform, PlatformError, Server, Trap};
use futures_util::future::{LocalBoxFuture, ready};
use futures_util::{FutureExt, StreamExt, stream};
use http::{Request, Response};

const KEY: &str = "an-access-key-of-at-least-32-characters";
const TOKEN: &str = "the-token-for-the-api";
const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"execute","arguments":{"code":"cloudflare"}}}"#;

thread_local! {
    /// Lines, of which each is a header, and perhaps a tab and a payload.
    static SCRIPT: RefCell<Vec<u8>> = RefCell::default();
    static NOW_MS: Cell<u64> = const { Cell::new(1 << 40) };
    static SERVER: Server = {
        let manifest = serde_json::from_slice(&site_file("manifest.txt")).expect("it is a manifest");
        Server::new(manifest, |_| Box::new(Scripted), &[]).expect("it has no functions")
    };
}

fn site_file(name: &str) -> Vec<u8> {
    let site = PathBuf::from(std::env::var("SITE").expect("`npm run fuzz` sets SITE"));
    std::fs::read(site.join(name)).expect("the site has been built")
}

fn assert_no_token(bytes: &[u8]) {
    let is_given =
        SCRIPT.with_borrow(|script| String::from_utf8_lossy(script).contains(&TOKEN[..9]));
    assert!(is_given || !String::from_utf8_lossy(bytes).contains(TOKEN), "the token got out");
}

fn body(bytes: Vec<u8>) -> Body {
    stream::once(ready(Ok(bytes))).boxed_local()
}

struct Scripted;

impl Machine for Scripted {
    fn reset(&self, _: Option<usize>) {}

    fn used_bytes(&self) -> usize {
        0
    }

    fn read(&self, _: usize, _: &mut [u8]) {}

    fn write(&self, _: usize, _: &[u8]) {}

    fn step(
        &self,
        event: &[u8],
        payload: &[u8],
        _: u64,
        messenger: &mut dyn Messenger,
    ) -> Result<(), Trap> {
        assert_no_token(&[event, payload].concat());
        let script = if event.starts_with(br#"{"start""#) {
            SCRIPT.with_borrow(Vec::clone)
        } else {
            Vec::new()
        };
        for line in [&br#"{"idle":{}}"#[..]].into_iter().chain(script.split(|&byte| byte == b'\n'))
        {
            let mut parts = line.splitn(2, |&byte| byte == b'\t').map(<[u8]>::to_vec);
            let mut part = || Ok(parts.next().unwrap_or_default());
            assert_no_token(&messenger.answer(part(), part()).ok_or(Trap::Halted)?.header);
        }
        Ok(())
    }

    fn fuel(&self) -> u64 {
        0
    }
}

/// Everything is ready at once, and the API echoes its request.
struct Echo;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, PlatformError>>;

fn done<'a, T: 'a>(value: T) -> Pending<'a, T> {
    ready(Ok(value)).boxed_local()
}

impl Platform for Echo {
    fn now_ms(&self) -> u64 {
        NOW_MS.get()
    }

    fn sleep(&self, milliseconds: u64) -> LocalBoxFuture<'_, ()> {
        async move { NOW_MS.set(NOW_MS.get() + milliseconds) }.boxed_local()
    }

    fn fetch(&self, request: Request<&[u8]>) -> Pending<'_, Response<Body>> {
        let url = request.uri().to_string();
        let path =
            url.strip_prefix("https://api.example.com/client/v4").expect("it left the base URL");
        assert!(!path.starts_with("/forbidden/"), "it passed the policy");
        let echo =
            serde_json::json!({ "success": true, "result": [format!("{:?}", request.headers())] });
        done(Response::new(body(echo.to_string().into())))
    }

    fn fetch_authority(&self, _: Request<&[u8]>) -> Pending<'_, Response<Body>> {
        unreachable!("the access key needs none")
    }

    fn outlive_client(&self) {}

    fn secret(&self, name: &str) -> Option<String> {
        Some(if name == "ACCESS_KEY" { KEY } else { TOKEN }.into())
    }

    fn read_kv<'a>(&'a self, _: &'a str) -> Pending<'a, Option<Vec<u8>>> {
        done(None)
    }

    fn write_kv(&self, _: &str, _: &[u8], _: u64) -> Pending<'static, ()> {
        done(())
    }

    fn write_kv_later(&self, _: &str, _: &[u8], _: u64) {}

    fn read_asset<'a>(&'a self, name: &'a str) -> Pending<'a, Vec<u8>> {
        done(site_file(&format!("assets/{name}")))
    }

    fn call_function(&self, _: &str, _: &str, _: String, _: &[u8]) -> Pending<'_, String> {
        unreachable!("it has no functions")
    }

    fn start_response(&self, _: Response<()>) {}

    fn write_response(&self, _: &[u8]) -> Pending<'_, ()> {
        done(())
    }

    fn log(&self, line: &str) {
        assert_no_token(line.as_bytes());
    }

    fn log_error(&self, message: &str) {
        assert_no_token(message.as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    SCRIPT.set(script.into());
    // Past the rate limit.
    NOW_MS.set(NOW_MS.get() + 60_000);
    let request = Request::post("https://mcp.example.com/mcp")
        .header("authorization", format!("Bearer {KEY}"))
        .header("content-type", "application/json");
    let request = request.body(body(CALL.into())).expect("it is a request");
    let response = SERVER.with(|server| server.handle(&Echo, request).now_or_never());
    let response = response.expect("nothing waits");
    assert_no_token(response.body());
    let answer: serde_json::Value = serde_json::from_slice(response.body()).expect("it is JSON");
    assert!(answer["result"]["content"].is_array(), "{answer}");
});
