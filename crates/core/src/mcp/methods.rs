//! The methods of each era.

use serde_json::{Value, json};

use super::era::{Era, LEGACY_VERSIONS, VERSIONS};
use super::rpc::{Code, Request, RpcError};
use super::{Post, tools};

/// Both lists change only with a deployment.
const CACHE_MS: u64 = 5 * 60 * 1000;

fn server_info() -> Value {
    json!({ "name": "codemode-worker", "version": env!("CARGO_PKG_VERSION") })
}

pub(super) async fn call(
    post: &Post<'_>,
    era: Era,
    request: &Request<'_>,
) -> Result<Value, RpcError> {
    let params = &request.params;
    let capabilities = || json!({ "tools": {} });
    let mut result = match (request.method.as_str(), era) {
        ("tools/call", _) => tools::call(post, era, params).await?,
        ("tools/list", _) if params.cursor.is_some() => {
            return Err(RpcError::new(
                Code::InvalidParams,
                "Unknown cursor: the list has one page.",
            ));
        }
        ("tools/list", _) => {
            json!({ "tools": tools::list(&post.scope.server.manifest, &post.caller) })
        }
        ("server/discover", Era::Modern) => {
            json!({ "supportedVersions": VERSIONS, "capabilities": capabilities() })
        }
        ("initialize", Era::Legacy) => {
            let wanted = params.protocol_version.as_deref();
            let wanted = wanted.ok_or_else(|| {
                RpcError::new(Code::InvalidParams, "`protocolVersion` is missing.")
            })?;
            let version =
                if LEGACY_VERSIONS.contains(&wanted) { wanted } else { LEGACY_VERSIONS[0] };
            json!({ "protocolVersion": version, "capabilities": capabilities(), "serverInfo": server_info() })
        }
        ("ping", Era::Legacy) => json!({}),
        (method, _) => {
            let method = &method[..method.floor_char_boundary(100)];
            return Err(RpcError::new(Code::UnknownMethod, format!("Method not found: {method}")));
        }
    };
    if era == Era::Modern {
        result["resultType"] = "complete".into();
        if request.method != "tools/call" {
            result["ttlMs"] = CACHE_MS.into();
            // The tool list names the sources that this caller may see.
            result["cacheScope"] = "private".into();
        }
        result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
    }
    Ok(result)
}
