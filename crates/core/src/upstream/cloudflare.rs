//! What the Cloudflare profile knows about particular routes.

use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::reply::Reply;
use super::request::Outgoing;

/// Routes that take an upload JWT in place of the API token, and where each JWT comes from.
const UPLOAD_ROUTES: [(&[&str], &str); 2] = [
    (
        &["accounts/*/workers/assets/upload"],
        "POST /accounts/{account_id}/workers/scripts/{script_name}/assets-upload-session",
    ),
    (
        &["pages/assets/check-missing", "pages/assets/upload", "pages/assets/upsert-hashes"],
        "GET /accounts/{account_id}/pages/projects/{project_name}/upload-token",
    ),
];

/// GETs that hand out a credential with which something can be changed.
const CREDENTIAL_ROUTES: &[&str] = &[
    "accounts/*/cfd_tunnel/*/token",
    "accounts/*/warp_connector/*/token",
    "accounts/*/pages/projects/*/upload-token",
    "accounts/*/images/v1/keys",
    "accounts/*/challenges/widgets/*",
    "accounts/*/stream/live_inputs/*",
    "accounts/*/stream/webhook",
    "accounts/*/secondary_dns/tsigs",
    "accounts/*/secondary_dns/tsigs/*",
];

/// Lists that are empty, and not refused, when the token lacks their permission.
const QUIETLY_EMPTY_ROUTES: &[&str] =
    &["zones", "accounts/*/workers/scripts", "*/*/access/identity_providers"];

/// Matches as loosely as a server might: decoded, in any case, and with stray slashes.
fn is_any(outgoing: &Outgoing<'_>, patterns: &[&str]) -> bool {
    let Some(path) = outgoing.path().filter(|_| outgoing.source.is_cloudflare()) else {
        return false;
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    patterns.iter().any(|pattern| {
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let fits = |wanted: &str| {
            segments
                .next()
                .is_some_and(|segment| wanted == "*" || wanted.eq_ignore_ascii_case(segment))
        };
        pattern.split('/').all(fits) && segments.next().is_none()
    })
}

pub(super) fn is_graphql(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, &["graphql"])
}

/// A GraphQL query. A body that could be read as anything else counts as a mutation.
pub(super) fn is_read_by_post(outgoing: &Outgoing<'_>) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct GraphqlBody {
        query: String,
        #[serde(rename = "variables")]
        _variables: Option<IgnoredAny>,
        #[serde(rename = "operationName")]
        _operation_name: Option<IgnoredAny>,
    }
    outgoing.method == Method::POST
        && is_graphql(outgoing)
        && outgoing.url.query().is_none()
        && outgoing.body.bytes.trim_ascii_start().starts_with(b"{")
        && serde_json::from_slice::<GraphqlBody>(&outgoing.body.bytes)
            .is_ok_and(|body| !body.query.contains("mutation"))
}

pub(super) fn reveals_credential(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, CREDENTIAL_ROUTES)
}

/// For a route that takes an upload JWT, how to supply one.
pub(super) fn upload_token_advice(outgoing: &Outgoing<'_>) -> Option<String> {
    let (_, origin) = UPLOAD_ROUTES.iter().find(|(routes, _)| is_any(outgoing, routes))?;
    Some(format!(
        "this route takes an upload JWT, not the API token. Get one from {origin}, and pass headers: {{Authorization: `Bearer ${{jwt}}`}}."
    ))
}

/// What could mislead in a successful reply.
pub(super) fn caveat(outgoing: &Outgoing<'_>, reply: &Reply) -> Option<String> {
    if reply.is_partial {
        return Some("A GraphQL reply had errors beside its data, so the data is incomplete. They are in its `errors`.".into());
    }
    let is_unfiltered = outgoing
        .url
        .query_pairs()
        .all(|(name, value)| name == "per_page" || name == "page" && value == "1");
    (reply.result() == b"[]" && is_unfiltered && is_any(outgoing, QUIETLY_EMPTY_ROUTES)).then(|| {
        format!("GET {} was empty. Cloudflare also answers so when the token lacks the permission to list it.", outgoing.path().unwrap_or_default())
    })
}

/// Whether an error's code says that the API has no such route.
pub(super) fn is_unknown_route_code(code: &str) -> bool {
    matches!(code, "7000" | "7001" | "7003" | "10404" | "10405")
}

/// Whether an error's code says that the credential was refused, whatever the status is.
pub(super) fn is_refusal_code(code: &str) -> bool {
    matches!(code, "10000" | "9109")
}
