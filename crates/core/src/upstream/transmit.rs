//! The one place where a request leaves for a source: it is counted, recorded, and given its credential.

use std::time::UNIX_EPOCH;

use http::{HeaderMap, Method, Request, Response, StatusCode, header, response};
use url::Url;

use super::Upstream;
use super::credential::Credential;
use crate::Body;
use crate::audit::Exchange;
use crate::body::Held;
use crate::web::{USER_AGENT, uri_text};

const MAX_RETRIES: u32 = 4;
/// A retry must leave this long for the request itself.
const RETRY_MARGIN_MS: u64 = 500;

pub(super) struct Message<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: &'a [u8],
    pub record: Exchange,
}

pub(super) struct Received {
    pub head: response::Parts,
    pub body: Body,
    /// What must not be in it.
    pub sent: Credential,
}

/// `Retry-After` is a number of seconds or a date.
pub(crate) fn retry_after_ms(headers: &HeaderMap, now_ms: u64) -> Option<u64> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse::<f64>() {
        return Some((seconds * 1000.0) as u64);
    }
    let date = httpdate::parse_http_date(value).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some((date.as_millis() as u64).saturating_sub(now_ms))
}

impl Upstream<'_> {
    /// The error says why nothing was sent. The future's says why no reply came.
    pub(super) fn transmit(
        &self,
        Message { method, mut url, mut headers, body, record }: Message<'_>,
        credential: &Credential,
    ) -> Result<impl Future<Output = Result<Response<Body>, String>>, String> {
        self.may_send()?;
        headers.entry(header::USER_AGENT).or_insert(USER_AGENT);
        credential.apply(&mut url, &mut headers);
        let mut request = Request::new(body);
        *request.uri_mut() = uri_text(url.as_str()).parse().map_err(|_| "its URL is not valid.")?;
        (*request.method_mut(), *request.headers_mut()) = (method, headers);

        self.allowance.upstream_calls.set(self.calls_left() - 1);
        let (position, reply) = (self.log.add(record), self.scope.platform.fetch(request));
        Ok(async move {
            let reply = reply.await.inspect(|reply| self.log.answered(position, reply.status()));
            reply.map_err(|cause| credential.redact_text(cause.0).trim_end_matches('.').to_owned())
        })
    }

    pub(super) fn may_send(&self) -> Result<(), String> {
        if self.stopped.get() {
            return Err("the program had ended.".into());
        }
        if self.calls_left() == 0 {
            let limit = self.scope.server.manifest.limits.out_of_calls();
            self.notice(format!("A request was not sent. {limit}"));
            return Err(limit);
        }
        Ok(())
    }

    /// How long to wait before a request that got a 429 is sent again, if there is time for that.
    pub(super) fn retry_delay_ms(
        &self,
        head: &response::Parts,
        retries: u32,
        deadline_ms: u64,
    ) -> Option<u64> {
        let now_ms = self.scope.platform.now_ms();
        let may_retry = head.status == StatusCode::TOO_MANY_REQUESTS
            && retries < MAX_RETRIES
            && self.calls_left() > 0;
        let wait_ms =
            may_retry.then(|| retry_after_ms(&head.headers, now_ms).unwrap_or(1000 << retries));
        wait_ms.filter(|&wait_ms| {
            now_ms.saturating_add(wait_ms).saturating_add(RETRY_MARGIN_MS) < deadline_ms
        })
    }

    /// A reply's whole body, without the credential that was `sent`.
    pub(super) async fn read_body(&self, body: Body, sent: &Credential) -> Result<Held, String> {
        let (server, platform) = (self.scope.server, self.scope.platform);
        let held = Held::new(&server.traffic, server.manifest.limits.reply_bytes);
        let read = held.read(platform, self.allowance.deadline_ms, body).await;
        let mut body = read.map_err(|error| error.explain(&server.manifest.limits))?;
        self.redact(sent, &mut body.bytes);
        Ok(body)
    }

    pub(super) fn redact(&self, sent: &Credential, bytes: &mut Vec<u8>) {
        if sent.redact(bytes) {
            self.notice("A reply held the credential, which was replaced with REDACTED.".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn reads_both_forms_of_retry_after() {
        let wait = |value| {
            retry_after_ms(
                &HeaderMap::from_iter([(header::RETRY_AFTER, HeaderValue::from_static(value))]),
                1000,
            )
        };
        assert_eq!(
            [wait("2"), wait("Thu, 01 Jan 1970 00:00:05 GMT"), wait("soon")],
            [Some(2000), Some(4000), None]
        );
    }
}
