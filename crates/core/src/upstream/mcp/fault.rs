//! Why a message to an MCP server got no result, and whether the server may have acted on it.

use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::mcp::Code;
use crate::upstream::failure::shortened;

#[derive(Clone, Debug, Default)]
pub(in crate::upstream) struct Fault {
    /// One or more sentences, of which the first starts in lower case.
    pub message: String,
    pub was_sent: bool,
    pub status: Option<StatusCode>,
    /// JSON-RPC's.
    pub code: Option<i64>,
    /// The versions that the server listed.
    pub supported: Vec<String>,
    /// Whether the person must sign in to the server first.
    pub needs_connection: bool,
    pub is_late: bool,
    /// Whether a limit of this call's was the cause, and not the server.
    pub is_ours: bool,
}

#[derive(Deserialize)]
pub(super) struct RpcError<'a> {
    code: i64,
    #[serde(default)]
    message: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl Fault {
    pub fn unsent(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn unconnected(message: String) -> Self {
        Self { needs_connection: true, ..Self::unsent(message) }
    }

    /// It went out, and nothing usable came back.
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { was_sent: true, ..Self::unsent(message) }
    }

    pub fn late(waited_ms: u64) -> Self {
        let message = format!("the server did not answer within {} s.", waited_ms.div_ceil(1000));
        Self { is_late: true, ..Self::unanswered(message) }
    }

    pub fn of_status(status: StatusCode, body: &[u8]) -> Self {
        let advice = match status.as_u16() {
            401 | 403 => " The operator should check the source's `auth`.",
            404 | 405 => " Is `mcp` the URL of a Streamable HTTP endpoint?",
            300..=399 => {
                " A redirect is followed only within the server's origin, and with 307 or 308."
            }
            _ => "",
        };
        let words =
            Some(shortened(body)).filter(|words| !words.is_empty() && !words.starts_with('<'));
        let words =
            words.map(|words| format!(": {}", words.trim_end_matches('.'))).unwrap_or_default();
        let message = format!("the server answered {}{words}.{advice}", status.as_u16());
        Self { status: Some(status), ..Self::unanswered(message) }
    }

    pub(super) fn of_rpc(
        status: StatusCode,
        RpcError { code, message, data }: RpcError<'_>,
    ) -> Self {
        #[derive(Deserialize)]
        struct Versions {
            supported: Vec<String>,
        }
        let versions = data.and_then(|data| serde_json::from_str::<Versions>(data.get()).ok());
        let words = format!("{} (code {code})", message.trim_end_matches('.'));
        let mut fault = Self::of_status(status, words.as_bytes());
        if status.is_success() || code == Code::UnknownMethod as i64 {
            fault.message = format!("{}.", shortened(words.as_bytes()));
        }
        Self {
            code: Some(code),
            supported: versions.map(|versions| versions.supported).unwrap_or_default(),
            ..fault
        }
    }

    pub(super) fn has_code(&self, code: Code) -> bool {
        self.code == Some(code as i64)
    }

    pub fn is_header_mismatch(&self) -> bool {
        self.has_code(Code::HeaderMismatch)
    }

    /// Whether it has no code, or one that is given before any tool runs. The official SDKs give
    /// -32000 and -32001 for a missing session.
    pub(super) fn is_from_transport(&self) -> bool {
        let is_rejected = self.status.is_some_and(|status| status.is_client_error());
        self.code.is_none()
            || is_rejected && matches!(self.code, Some(-32001 | -32000))
            || [Code::Parse, Code::InvalidRequest, Code::UnknownMethod]
                .into_iter()
                .any(|code| self.has_code(code))
    }

    /// Whether the server says that it did nothing. Any other JSON-RPC error may come from the tool.
    pub fn is_refusal(&self) -> bool {
        match self.status.map(|status| status.as_u16()) {
            _ if self.is_header_mismatch() || self.has_code(Code::UnsupportedVersion) => true,
            Some(401 | 403 | 429) => true,
            Some(408) | None => false,
            Some(400..500) => self.is_from_transport() || self.has_code(Code::InvalidParams),
            Some(_) => self.code.is_some() && self.is_from_transport(),
        }
    }

    /// Whether it was understood as little as a message of the other era would be.
    pub(super) fn may_be_other_era(&self) -> bool {
        match self.status.map(|status| status.as_u16()) {
            Some(401 | 403 | 408 | 429) | None => false,
            Some(status) => (200..300).contains(&status) || (400..500).contains(&status),
        }
    }
}
