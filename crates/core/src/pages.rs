//! The landing page and the playground, and the headers that every page has.

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{StatusCode, Uri, header};
use serde_json::json;
use url::Url;

use crate::Platform;
use crate::web::{self, Response, WithHeader, origin_of};

/// No `form-action`: Chromium applies it to each redirect after a form, which would block the client's.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";
/// What a client calls this server.
const CLIENT_LABEL: &str = "codemode";

pub(crate) fn page(template: &impl Template) -> Response {
    let html = template.render().expect("no template here can fail");
    web::respond(StatusCode::OK, "text/html; charset=utf-8", html.into_bytes())
        .with(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY)
        .with(header::X_FRAME_OPTIONS, "DENY")
        .with(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        // Not `no-referrer`, with which a form's `Origin` is null.
        .with(header::REFERRER_POLICY, "same-origin")
        .with(header::CACHE_CONTROL, "no-store")
}

/// How one client is set up.
struct SetUp {
    client: &'static str,
    steps: &'static str,
    snippet: String,
    /// A link that does it in one click.
    install: Option<String>,
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    url: String,
    is_local: bool,
    clients: Vec<SetUp>,
}

pub(crate) fn home(uri: &Uri) -> Response {
    let url = format!("{}/mcp", origin_of(uri));
    // A host can hold characters that a shell would act on.
    let is_plain = url.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_".contains(&byte));
    let word = if is_plain { url.clone() } else { format!("'{}'", url.replace('\'', "%27")) };
    let pretty = |value| serde_json::to_string_pretty(&value).expect("it is JSON");
    let encoded = |text: &str| {
        percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
    };
    let cursor = encoded(&STANDARD.encode(json!({ "url": url }).to_string()));
    let code = encoded(&json!({ "name": CLIENT_LABEL, "type": "http", "url": url }).to_string());
    let clients = [
        (
            "Claude",
            "In Settings, under Connectors, add a custom connector with this URL.",
            url.clone(),
            None,
        ),
        (
            "Claude Code",
            "Run this, then /mcp in Claude Code to sign in.",
            format!("claude mcp add --transport http {CLIENT_LABEL} {word}"),
            None,
        ),
        (
            "ChatGPT",
            "In Settings, turn developer mode on, and create an app with this URL and OAuth.",
            url.clone(),
            None,
        ),
        (
            "Codex",
            "Run these.",
            format!("codex mcp add {CLIENT_LABEL} --url {word}\ncodex mcp login {CLIENT_LABEL}"),
            None,
        ),
        (
            "Cursor",
            "Add this to ~/.cursor/mcp.json.",
            pretty(json!({ "mcpServers": { CLIENT_LABEL: { "url": url } } })),
            Some(format!(
                "cursor://anysphere.cursor-deeplink/mcp/install?name={CLIENT_LABEL}&config={cursor}"
            )),
        ),
        (
            "VS Code",
            "Add this to .vscode/mcp.json.",
            pretty(json!({ "servers": { CLIENT_LABEL: { "type": "http", "url": url } } })),
            Some(format!("vscode:mcp/install?{code}")),
        ),
    ];
    let clients = clients.into_iter().map(|(client, steps, snippet, install)| SetUp {
        client,
        steps,
        snippet,
        install,
    });
    let is_local = Url::parse(&url).is_ok_and(|url| crate::config::is_loopback(&url));
    page(&Home { is_local, clients: clients.collect(), url })
}

#[derive(Template)]
#[template(path = "playground.html")]
struct Playground;

/// It holds nothing but its own layout. Its script signs in, and uses `/mcp` as any client does.
pub(crate) fn playground() -> Response {
    page(&Playground)
}

/// Only these types can be downloaded. The other assets are catalogs.
pub(crate) async fn asset(platform: &dyn Platform, name: String) -> Option<Response> {
    let media_type = match name
        .split_once('.')
        .filter(|(stem, _)| stem.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))?
        .1
    {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    let bytes = platform.read_asset(&name).await.ok()?;
    Some(web::respond(StatusCode::OK, media_type, bytes).with(header::CACHE_CONTROL, "max-age=300"))
}
