//! What the Cloudflare profile knows about particular routes.

use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::reply::Reply;
use super::request::Outgoing;
use crate::config::{Reading, Source, matches_any};

/// Routes that take an upload JWT in place of the API token, and where each JWT comes from.
const UPLOAD_ROUTES: [(&[&str], &str); 2] = [
    (
        &["POST /accounts/*/workers/assets/upload"],
        "POST /accounts/{account_id}/workers/scripts/{script_name}/assets-upload-session",
    ),
    (
        &[
            "POST /pages/assets/check-missing",
            "POST /pages/assets/upload",
            "POST /pages/assets/upsert-hashes",
        ],
        "GET /accounts/{account_id}/pages/projects/{project_name}/upload-token",
    ),
];

/// GETs that hand out a credential with which something can be changed.
const CREDENTIAL_ROUTES: &[&str] = &[
    "GET /accounts/*/cfd_tunnel/*/token",
    "GET /accounts/*/warp_connector/*/token",
    "GET /accounts/*/pages/projects/*/upload-token",
    "GET /accounts/*/images/v1/keys",
    "GET /accounts/*/challenges/widgets/*",
    "GET /accounts/*/stream/live_inputs/*",
    "GET /accounts/*/stream/live_inputs/*/outputs",
    "GET /accounts/*/containers/instances/*/ssh",
    "GET /accounts/*/moq/relays/*/tokens",
    "GET /accounts/*/stream/webhook",
    "GET /accounts/*/secondary_dns/tsigs",
    "GET /accounts/*/secondary_dns/tsigs/*",
];

/// Lists that are empty, and not refused, when the token lacks their permission.
const QUIETLY_EMPTY_ROUTES: &[&str] =
    &["GET /zones", "GET /accounts/*/workers/scripts", "GET /*/*/access/identity_providers"];

/// Analytics and log queries, which only read although they are POSTs.
const QUERY_ROUTES: &[&str] = &[
    "POST /accounts/*/analytics/query/**",
    "POST /accounts/*/analytics_engine/sql",
    "POST /accounts/*/logs/explorer/query/sql",
    "POST /zones/*/logs/explorer/query/sql",
    "POST /accounts/*/workers/observability/telemetry/keys",
    "POST /accounts/*/workers/observability/telemetry/query",
    "POST /accounts/*/workers/observability/telemetry/values",
];

/// These return what somebody stored, which may look like an envelope and is none.
const STORED_DATA_ROUTES: &[&str] = &[
    "GET /accounts/*/r2/buckets/*/objects/*/**",
    "GET /accounts/*/storage/kv/namespaces/*/values/*/**",
];

fn is_any(outgoing: &Outgoing<'_>, patterns: &[&str], reading: Reading) -> bool {
    outgoing.source.is_cloudflare() && outgoing.is_any(patterns, reading)
}

pub(super) fn returns_stored_data(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, STORED_DATA_ROUTES, Reading::Loose)
}

pub(super) fn is_graphql(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, &["* /graphql"], Reading::Strict)
}

/// A query. A GraphQL body that could be read as anything else counts as a mutation.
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
    is_any(outgoing, QUERY_ROUTES, Reading::Strict)
        || outgoing.method == Method::POST
            && is_graphql(outgoing)
            && outgoing.url.query().is_none()
            && outgoing.body.bytes.trim_ascii_start().starts_with(b"{")
            && serde_json::from_slice::<GraphqlBody>(&outgoing.body.bytes)
                .is_ok_and(|body| !body.query.contains("mutation"))
}

/// Whether an operation can be a read, where that does not follow from its method.
pub(super) fn may_read(source: &Source, method: &Method, template: &str) -> Option<bool> {
    let is_any =
        |routes| source.is_cloudflare() && matches_any(routes, method, template, Reading::Strict);
    let is_query = is_any(QUERY_ROUTES) || is_any(&["POST /graphql"]);
    (is_query || is_any(CREDENTIAL_ROUTES)).then_some(is_query)
}

pub(super) fn is_mutation_in_url(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, &["* /graphql"], Reading::Loose)
        && outgoing.url.query_pairs().any(|(_, value)| value.contains("mutation"))
}

pub(super) fn reveals_credential(outgoing: &Outgoing<'_>) -> bool {
    is_any(outgoing, CREDENTIAL_ROUTES, Reading::Loose)
}

/// For a route that takes an upload JWT, how to supply one.
pub(super) fn upload_token_advice(outgoing: &Outgoing<'_>) -> Option<String> {
    let (_, origin) =
        UPLOAD_ROUTES.iter().find(|(routes, _)| is_any(outgoing, routes, Reading::Strict))?;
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
    (reply.result() == b"[]" && is_unfiltered && is_any(outgoing, QUIETLY_EMPTY_ROUTES, Reading::Strict)).then(|| {
        format!("GET {} was empty. Cloudflare also answers so when the token lacks the permission to list it.", outgoing.path().unwrap_or_default())
    })
}

/// Whether an error's code says that the API has no such route.
pub(crate) fn is_unknown_route_code(code: &str) -> bool {
    matches!(code, "7000" | "7001" | "7003" | "10404" | "10405")
}

/// Whether an error's code says that the credential was refused, whatever the status is.
pub(super) fn is_refusal_code(code: &str) -> bool {
    matches!(code, "10000" | "9109")
}
