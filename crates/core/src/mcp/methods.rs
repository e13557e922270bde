//! The methods of each era.

use serde_json::{Value, json};

use super::era::{Era, LEGACY_VERSIONS, VERSIONS};
use super::rpc::{Code, Request, RpcError};
use super::tools;
use crate::access::Caller;
use crate::server::Scope;

/// Both lists change only with a deployment.
const CACHE_MS: u64 = 5 * 60 * 1000;

fn server_info() -> Value {
    json!({ "name": "codemode-worker", "version": env!("CARGO_PKG_VERSION") })
}

pub(super) async fn call(
    scope: Scope<'_>,
    caller: &Caller,
    era: Era,
    request: &Request<'_>,
    deadline_ms: u64,
) -> Result<Value, RpcError> {
    let params = &request.params;
    let capabilities = || json!({ "tools": {} });
    let mut result = match (request.method.as_str(), era) {
        ("tools/call", _) => tools::call(scope, caller, params, deadline_ms).await?,
        ("tools/list", _) if params.cursor.is_some() => {
            return Err(RpcError::new(
                Code::InvalidParams,
                "Unknown cursor: the list has one page.",
            ));
        }
        ("tools/list", _) => json!({ "tools": tools::list(&scope.server.manifest, caller) }),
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
        result["_meta"] = json!({ "io.modelcontextprotocol/serverInfo": server_info() });
    }
    Ok(result)
}
