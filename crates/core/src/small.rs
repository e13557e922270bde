//! Reading and fetching small messages, each within a size and a time.

use http::{Request, header, request};

use crate::body::{Held, ReadError};
use crate::server::Scope;
use crate::web::{Response, USER_AGENT};
use crate::{Body, PlatformError};

/// How long a client or a server is given to send a small body.
const SMALL_EXCHANGE_MS: u64 = 8000;

impl Scope<'_> {
    /// Reads a client's body, refusing at once one that declares more than `limit` bytes.
    pub async fn read_request(
        self,
        head: &request::Parts,
        body: Body,
        limit: usize,
    ) -> Result<Held, ReadError> {
        let declared = head
            .headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        if declared.is_some_and(|length| length > limit as u64) {
            return Err(ReadError::TooLarge);
        }
        Held::new(&self.server.traffic, limit)
            .read(self.platform, self.platform.now_ms() + SMALL_EXCHANGE_MS, body)
            .await
    }

    /// A request of our own, to which a reply of at most `limit` bytes must come promptly.
    pub async fn fetch_small(
        self,
        mut request: Request<&[u8]>,
        limit: usize,
    ) -> Result<Response, PlatformError> {
        request.headers_mut().insert(header::USER_AGENT, USER_AGENT);
        let deadline_ms = self.platform.now_ms() + SMALL_EXCHANGE_MS;
        let exchange = async { self.read_reply(self.platform.fetch(request).await?, limit).await };
        self.platform
            .before(deadline_ms, exchange)
            .await
            .unwrap_or_else(|| Err(PlatformError("no answer came in time".into())))
    }

    /// The HTTP client that the `oauth2` crate asks for.
    pub async fn fetch_token(
        self,
        request: oauth2::HttpRequest,
    ) -> Result<Response, PlatformError> {
        let (head, body) = request.into_parts();
        let reply = self.fetch_small(Request::from_parts(head, &body[..]), 64 * 1024).await?;
        match reply.status().as_u16() {
            status @ (404 | 429 | 500..) => Err(PlatformError(format!("it answered {status}"))),
            // `oauth2` takes only 200, and some servers answer 201.
            201..300 => Ok(Response::new(reply.into_body())),
            _ => Ok(reply),
        }
    }

    pub async fn read_reply(
        self,
        reply: http::Response<Body>,
        limit: usize,
    ) -> Result<Response, PlatformError> {
        let (head, body) = reply.into_parts();
        let deadline_ms = self.platform.now_ms() + SMALL_EXCHANGE_MS;
        match Held::new(&self.server.traffic, limit).read(self.platform, deadline_ms, body).await {
            Ok(held) => Ok(Response::from_parts(head, held.bytes)),
            Err(ReadError::TooLarge) => {
                Err(PlatformError(format!("the reply is over {limit} bytes")))
            }
            Err(ReadError::Busy) => Err(PlatformError("the server is busy".into())),
            Err(ReadError::Broken(cause)) => Err(cause),
        }
    }
}
