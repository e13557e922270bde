//! The methods of each era.

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::era::{Era, LEGACY_VERSIONS, VERSIONS};
use super::rpc::{Code, Request, RpcError};
use super::{Post, ordinary, tool_list, tools};
use crate::web::{Fields, raw};

/// The two tools change only with a deployment.
const CACHE_MS: u64 = 5 * 60 * 1000;

/// What this server calls itself, also as a client.
pub(crate) fn implementation() -> Value {
    json!({ "name": "codemode-worker", "version": env!("CARGO_PKG_VERSION") })
}

fn fields<const N: usize>(members: [(&str, Value); N]) -> Fields {
    members.into_iter().map(|(name, value)| (name.to_owned(), raw(value))).collect()
}

pub(super) async fn call(
    post: &Post<'_>,
    era: Era,
    request: &Request<'_>,
) -> Result<Fields, RpcError> {
    let params = &request.params;
    let capabilities = || ("capabilities", json!({ "tools": {} }));
    if request.method == "tools/call" || request.method == "tools/list" && post.lists_operations {
        post.request.count_call()?;
    }
    let mut result = match (request.method.as_str(), era) {
        ("tools/call", _) if post.lists_operations => {
            ordinary::call(post, era, params).boxed_local().await?
        }
        ("tools/call", _) => tools::call(post, era, params).await?,
        ("tools/list", _) if post.lists_operations => {
            ordinary::list(post, params.cursor.as_deref()).boxed_local().await?
        }
        ("tools/list", _) if params.cursor.is_some() => {
            return Err(RpcError::new(
                Code::InvalidParams,
                "Unknown cursor: the list has one page.",
            ));
        }
        ("tools/list", _) => fields([(
            "tools",
            tool_list::list(&post.request.scope.server.manifest, &post.request.caller),
        )]),
        ("server/discover", Era::Modern) => {
            fields([("supportedVersions", json!(VERSIONS)), capabilities()])
        }
        ("initialize", Era::Legacy) => {
            let wanted = params.protocol_version.as_deref();
            let wanted = wanted.ok_or_else(|| {
                RpcError::new(Code::InvalidParams, "`protocolVersion` is missing.")
            })?;
            let version =
                if LEGACY_VERSIONS.contains(&wanted) { wanted } else { LEGACY_VERSIONS[0] };
            fields([
                ("protocolVersion", version.into()),
                capabilities(),
                ("serverInfo", implementation()),
            ])
        }
        ("ping", Era::Legacy) => Fields::new(),
        (method, _) => {
            let method = &method[..method.floor_char_boundary(100)];
            return Err(RpcError::new(Code::UnknownMethod, format!("Method not found: {method}")));
        }
    };
    if era == Era::Modern {
        result.insert("resultType".into(), raw("complete"));
        if request.method != "tools/call" {
            // The tool list names the sources that this caller may see.
            result.extend(fields([("ttlMs", CACHE_MS.into()), ("cacheScope", "private".into())]));
        }
        let mut meta: Fields = result
            .get("_meta")
            .and_then(|meta| serde_json::from_str(meta.get()).ok())
            .unwrap_or_default();
        meta.insert("io.modelcontextprotocol/serverInfo".into(), raw(implementation()));
        result.insert("_meta".into(), raw(meta));
    }
    Ok(result)
}
