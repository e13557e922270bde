//! Telling a request of 2026-07-28 from one of the 2025 revisions, and checking its headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::rpc::{Code, Request, RpcError, read_object};

/// The newest first. All but the first open with `initialize`.
pub(crate) const VERSIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];
pub(crate) const LEGACY_VERSIONS: &[&str] = VERSIONS.split_at(1).1;
const UNSUPPORTED_LEGACY_VERSIONS: [&str; 2] = ["2024-11-05", "2024-10-07"];
pub(crate) const VERSION_HEADER: &str = "MCP-Protocol-Version";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Legacy,
    Modern,
}

#[derive(Default, Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().unwrap_or("(not ASCII)").trim())
}

fn unsupported(requested: &str) -> RpcError {
    let message =
        format!("Unsupported protocol version. This server speaks {}.", VERSIONS.join(", "));
    RpcError::new(Code::UnsupportedVersion, message)
        .with_data(json!({ "supported": VERSIONS, "requested": requested }))
}

fn expect_header(found: Option<&str>, name: &str, expected: &str) -> Result<(), RpcError> {
    let problem = match found {
        Some(found) if found == expected => return Ok(()),
        Some(_) => "does not match the body",
        None => "is missing",
    };
    Err(RpcError::new(Code::HeaderMismatch, format!("The {name} header {problem}.")))
}

/// Undoes `=?base64?…?=`. What is not valid in that form can match no name.
fn decode_name(value: &str) -> String {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => STANDARD
            .decode(encoded)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .unwrap_or_default(),
        None => value.to_owned(),
    }
}

impl Era {
    /// The order of the checks decides which error a request with several faults gets.
    pub(super) fn of(request: &Request<'_>, headers: &HeaderMap) -> Result<Self, RpcError> {
        let invalid = |message: String| RpcError::new(Code::InvalidParams, message);
        let meta = request.params.meta.map(read_object::<Meta>).transpose();
        let meta = meta
            .map_err(|cause| invalid(format!("`_meta` is not valid: {cause}.")))?
            .unwrap_or_default();
        let declared = header(headers, VERSION_HEADER);
        let is_legacy = |version| {
            LEGACY_VERSIONS.contains(&version) || UNSUPPORTED_LEGACY_VERSIONS.contains(&version)
        };
        if meta.version.is_none() && declared.is_none_or(is_legacy) {
            // `initialize` is where a client learns which version to use instead.
            return if request.method == "initialize" {
                Ok(())
            } else {
                Self::check_header(headers)
            }
            .map(|()| Self::Legacy);
        }
        let has_capabilities =
            meta.capabilities.is_some_and(|capabilities| capabilities.get().starts_with('{'));
        let Some(version) = meta.version.filter(|_| has_capabilities) else {
            return Err(invalid(format!(
                "`params._meta` needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities, \
                 unless {VERSION_HEADER} is one of {}.",
                LEGACY_VERSIONS.join(", ")
            )));
        };
        expect_header(declared, VERSION_HEADER, &version)?;
        if LEGACY_VERSIONS.contains(&version.as_str()) {
            return Ok(Self::Legacy);
        }
        Self::check_header(headers)?;
        expect_header(header(headers, "Mcp-Method"), "Mcp-Method", &request.method)?;
        if matches!(request.method.as_str(), "tools/call" | "prompts/get" | "resources/read")
            && let Some(name) = request.params.name.as_ref().or(request.params.uri.as_ref())
        {
            expect_header(
                header(headers, "Mcp-Name").map(decode_name).as_deref(),
                "Mcp-Name",
                name,
            )?;
        }
        Ok(Self::Modern)
    }

    pub fn check_header(headers: &HeaderMap) -> Result<(), RpcError> {
        let other = header(headers, VERSION_HEADER).filter(|version| !VERSIONS.contains(version));
        other.map_or(Ok(()), |version| Err(unsupported(version)))
    }

    pub fn has_batches(headers: &HeaderMap) -> bool {
        header(headers, VERSION_HEADER).is_none_or(|version| version == "2025-03-26")
    }

    /// Gives a method's error this era's HTTP status. To a legacy client, 404 means "session gone".
    pub fn adapt(self, mut error: RpcError) -> RpcError {
        if self == Self::Modern && error.code == Code::UnknownMethod as i32 {
            error.status = StatusCode::NOT_FOUND;
        } else if error.status == StatusCode::BAD_REQUEST {
            error.status = StatusCode::OK;
        }
        error
    }
}
