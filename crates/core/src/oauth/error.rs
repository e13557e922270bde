//! An OAuth error, which becomes JSON, a page or a redirect, depending on where it arises.

use http::{StatusCode, header};
use serde::{Deserialize, Serialize};

use crate::PlatformError;
use crate::access::Refusal;
use crate::web::{self, Response, WithHeader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    InvalidRequest,
    InvalidClient,
    InvalidGrant,
    InvalidTarget,
    UnsupportedGrantType,
    UnsupportedResponseType,
    InvalidRedirectUri,
    InvalidClientMetadata,
    AccessDenied,
    TemporarilyUnavailable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OAuthError {
    #[serde(rename = "error")]
    pub code: Code,
    #[serde(rename = "error_description")]
    pub description: String,
    /// The seconds to wait, past a rate limit.
    #[serde(skip)]
    pub retry_after: Option<u64>,
}

pub(super) type Result<T, E = OAuthError> = std::result::Result<T, E>;

impl Code {
    pub fn because(self, description: impl Into<String>) -> OAuthError {
        OAuthError { code: self, description: description.into(), retry_after: None }
    }
}

impl OAuthError {
    pub fn rate_limited(seconds: u64) -> Self {
        Refusal::RateLimited(seconds, "There have been too many requests.").into()
    }

    pub fn status(&self) -> StatusCode {
        match self.code {
            _ if self.retry_after.is_some() => StatusCode::TOO_MANY_REQUESTS,
            Code::TemporarilyUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::InvalidClient => StatusCode::UNAUTHORIZED,
            Code::AccessDenied => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    /// Gives a response this error's status, and `Retry-After` if waiting can help.
    pub fn mark(&self, mut response: Response) -> Response {
        *response.status_mut() = self.status();
        match self.code {
            Code::TemporarilyUnavailable => {
                response.with(header::RETRY_AFTER, self.retry_after.unwrap_or(5).to_string())
            }
            _ => response,
        }
    }

    pub fn into_json(self) -> Response {
        let response = self.mark(web::json(self.status(), &self));
        if self.code == Code::InvalidClient {
            response.with(header::WWW_AUTHENTICATE, "Basic realm=\"oauth\"")
        } else {
            response
        }
    }
}

impl From<Refusal> for OAuthError {
    fn from(refusal: Refusal) -> Self {
        let error = Code::TemporarilyUnavailable.because(refusal.to_string());
        match refusal {
            Refusal::RateLimited(seconds, _) => Self { retry_after: Some(seconds), ..error },
            Refusal::Unavailable(_) => error,
            _ => Self { code: Code::AccessDenied, ..error },
        }
    }
}

impl From<PlatformError> for OAuthError {
    fn from(cause: PlatformError) -> Self {
        Code::TemporarilyUnavailable
            .because(format!("The sign-in service is not available: {cause}. Try again."))
    }
}
