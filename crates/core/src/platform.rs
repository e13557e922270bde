//! What the core needs from the runtime during one request.

use std::pin::pin;

use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::LocalBoxStream;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlatformError(pub String);

/// Nothing is read until it is polled, and dropping it cancels the rest.
pub type Body = LocalBoxStream<'static, Result<Vec<u8>, PlatformError>>;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, PlatformError>>;

pub trait Platform {
    /// Since the Unix epoch. In production it moves only during I/O.
    fn now_ms(&self) -> u64;

    fn sleep(&self, milliseconds: u64) -> LocalBoxFuture<'_, ()>;

    /// Follows no redirect. Dropping the future cancels the request.
    fn fetch(&self, request: http::Request<&[u8]>) -> Pending<'_, http::Response<Body>>;

    /// The same, to the Durable Object that runs the [`Authority`](crate::Authority).
    fn fetch_authority(&self, request: http::Request<&[u8]>) -> Pending<'_, http::Response<Body>>;

    /// Keeps this request running for as long as the runtime allows if its client goes away.
    fn outlive_client(&self);

    fn secret(&self, name: &str) -> Option<String>;

    fn read_kv<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Vec<u8>>>;

    fn write_kv(&self, key: &str, value: &[u8], lifetime_seconds: u64) -> Pending<'static, ()>;

    /// Writes after the response has gone. A failure is only logged.
    fn write_kv_later(&self, key: &str, value: &[u8], lifetime_seconds: u64);

    /// A file that was deployed with the Worker.
    fn read_asset<'a>(&'a self, name: &'a str) -> Pending<'a, Vec<u8>>;

    /// Runs one of the functions that [`Server::new`](crate::Server::new) was told of. JSON both ways.
    fn call_function(
        &self,
        source: &str,
        name: &str,
        principal: String,
        input: &[u8],
    ) -> Pending<'_, String>;

    /// Answers now. The body is what is written, and then that of the response that the handler returns.
    fn start_response(&self, head: http::Response<()>);

    /// Waits until the client takes more, and fails if it has gone.
    fn write_response(&self, bytes: &[u8]) -> Pending<'_, ()>;

    fn log(&self, line: &str);

    fn log_error(&self, message: &str);
}

impl dyn Platform + '_ {
    /// `None` if `deadline_ms` comes first.
    pub(crate) async fn before<T>(
        &self,
        deadline_ms: u64,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let timeout = async { self.sleep(deadline_ms.saturating_sub(self.now_ms())).await };
        match select(pin!(work), pin!(timeout)).await {
            Either::Left((result, _)) => Some(result),
            Either::Right(_) => None,
        }
    }

    /// Tries until `attempt` gives something, or `deadline_ms` has passed.
    ///
    /// Requests wait for each other this way because a task that another request woke would run
    /// in that request's context, where its own I/O is refused.
    pub(crate) async fn poll_until<T>(
        &self,
        deadline_ms: u64,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut pause_ms = 1;
        loop {
            let result = attempt();
            if result.is_some() || self.now_ms() >= deadline_ms {
                return result;
            }
            self.sleep(pause_ms).await;
            pause_ms = (pause_ms * 2).min(20);
        }
    }
}
