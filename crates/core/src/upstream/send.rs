//! The one place where a program's request leaves: policy, credential, redirects and retries.

use std::time::UNIX_EPOCH;

use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header, response};
use memchr::memmem;

use super::journal::{Entry, Fate};
use super::request::Outgoing;
use super::{Failure, Upstream, policy};
use crate::Body;
use crate::access::Secret;
use crate::body::{Held, ReadError};
use crate::room::Busy;
use crate::web::{USER_AGENT, uri_text};

const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: u32 = 4;
/// A retry must leave this long for the request itself.
const RETRY_MARGIN_MS: u64 = 500;
/// A shorter credential could be in a reply by chance.
const MIN_REDACTED_BYTES: usize = 8;
const REDACTED: &[u8] = b"REDACTED";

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
    /// Follows redirects by changing `outgoing`, and returns the last reply whatever its status.
    pub(super) async fn send(
        &self,
        outgoing: &mut Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<(response::Parts, Held), Failure> {
        let platform = self.scope.platform;
        let (mut redirects, mut retries) = (0, 0);
        let mut has_left = false;
        let mut secret = None;
        loop {
            // What another host redirects to gets no credential, even back under the base URL.
            has_left |= outgoing.path().is_none();
            let credential = if has_left {
                Ok(None)
            } else {
                policy::authorize(self.scope, self.caller, outgoing)
            };
            let credential = credential.map_err(|denial| {
                // Both in one challenge, as a client steps up only once for a request.
                let upstream = denial.missing.as_ref().and_then(|_| {
                    policy::missing_cloudflare_scope(self.scope, self.caller, outgoing)
                });
                for scope in [denial.missing, upstream] {
                    self.journal.borrow_mut().needs(scope);
                }
                Failure::of_request(outgoing, &format!("was not sent: {}", denial.message))
            })?;
            let (head, body) = self.fetch(outgoing, credential.as_ref(), entry).await?.into_parts();
            secret = secret.or(credential);
            self.journal.borrow_mut().record(entry, &outgoing.method, Fate::of_status(head.status));

            if head.status == StatusCode::TOO_MANY_REQUESTS
                && retries < MAX_RETRIES
                && self.calls_left() > 0
            {
                let wait_ms =
                    retry_after_ms(&head.headers, platform.now_ms()).unwrap_or(1000 << retries);
                if platform.now_ms().saturating_add(wait_ms).saturating_add(RETRY_MARGIN_MS)
                    < self.allowance.deadline_ms
                {
                    drop(body);
                    platform.sleep(wait_ms).await;
                    retries += 1;
                    continue;
                }
            }
            if redirects < MAX_REDIRECTS && follow_redirect(outgoing, &head) {
                redirects += 1;
                continue;
            }
            return self.read(outgoing, head, body, secret).await;
        }
    }

    async fn fetch(
        &self,
        outgoing: &Outgoing<'_>,
        credential: Option<&Secret>,
        entry: Option<Entry>,
    ) -> Result<Response<Body>, Failure> {
        let not_sent =
            |cause: &str| Failure::of_request(outgoing, &format!("was not sent: {cause}."));
        if self.stopped.get() {
            return Err(not_sent("the program had ended"));
        }
        if self.calls_left() == 0 {
            let limit = self.scope.server.manifest.limits.out_of_calls();
            self.journal.borrow_mut().notice(format!("A request was not sent. {limit}"));
            return Err(Failure::of_request(outgoing, &format!("was not sent. {limit}")));
        }
        let mut request = Request::new(&outgoing.body.bytes[..]);
        *request.method_mut() = outgoing.method.clone();
        let uri = uri_text(outgoing.url.as_str());
        *request.uri_mut() = uri.parse().map_err(|_| not_sent("its URL is not valid"))?;
        *request.headers_mut() = outgoing.headers.clone();
        request.headers_mut().entry(header::USER_AGENT).or_insert(USER_AGENT);
        if let Some(credential) = credential {
            let bearer = credential
                .as_bearer()
                .ok_or_else(|| not_sent("its credential has characters that no header can hold"))?;
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
        }

        self.allowance.upstream_calls.set(self.calls_left() - 1);
        self.journal.borrow_mut().record(entry, &outgoing.method, Fate::Unknown);
        self.scope.platform.fetch(request).await.map_err(|cause| {
            let outcome = if policy::is_write(outgoing) {
                " Its outcome is unknown, and it was not resent: check before you repeat it."
            } else {
                ""
            };
            Failure::of_request(
                outgoing,
                &format!("got no reply: {}.{outcome}", cause.0.trim_end_matches('.')),
            )
        })
    }

    async fn read(
        &self,
        outgoing: &Outgoing<'_>,
        mut head: response::Parts,
        body: Body,
        secret: Option<Secret>,
    ) -> Result<(response::Parts, Held), Failure> {
        let server = self.scope.server;
        let limit = server.manifest.limits.reply_bytes;
        let read = Held::new(&server.traffic, limit)
            .read(self.scope.platform, self.allowance.deadline_ms, body)
            .await;
        let mut body = read.map_err(|error| {
            let cause = match error {
                ReadError::TooLarge => format!("Reply size limit of {limit} bytes exceeded (`reply_bytes`). Ask for less at a time."),
                ReadError::Busy => Busy.to_string(),
                ReadError::Broken(cause) => format!("The reply broke off: {cause}"),
            };
            Failure::of_request(outgoing, &format!("was answered with {}, which cannot be read. {cause}", head.status)).with_status(head.status)
        })?;

        head.headers.remove(header::SET_COOKIE);
        if let Some(secret) = secret.filter(|secret| secret.expose().len() >= MIN_REDACTED_BYTES) {
            let finder = memmem::Finder::new(secret.expose());
            for value in
                head.headers.values_mut().filter(|value| finder.find(value.as_bytes()).is_some())
            {
                *value = HeaderValue::from_bytes(REDACTED).expect("it is ASCII");
            }
            if redact(&mut body.bytes, &finder) {
                self.journal.borrow_mut().notice(
                    "A reply held the credential, which was replaced with REDACTED.".into(),
                );
            }
        }
        Ok((head, body))
    }
}

/// In place, which works because no redacted secret is shorter than its replacement.
fn redact(bytes: &mut Vec<u8>, finder: &memmem::Finder<'_>) -> bool {
    let (mut read, mut written) = (0, 0);
    while let Some(gap) = finder.find(&bytes[read..]) {
        bytes.copy_within(read..read + gap, written);
        bytes[written + gap..][..REDACTED.len()].copy_from_slice(REDACTED);
        read += gap + finder.needle().len();
        written += gap + REDACTED.len();
    }
    bytes.drain(written..read);
    read > 0
}

/// Points `outgoing` at a redirect's target, if it is one that may be followed.
fn follow_redirect(outgoing: &mut Outgoing<'_>, head: &response::Parts) -> bool {
    let location = head.headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
    let Some(mut url) = location.and_then(|location| outgoing.url.join(location).ok()) else {
        return false;
    };
    url.set_fragment(None);
    let stays = outgoing.source.path_within(&url).is_some();
    let is_read = matches!(outgoing.method, Method::GET | Method::HEAD);
    let is_secure = url.scheme() == "https" || url.scheme() == outgoing.url.scheme();
    match head.status.as_u16() {
        _ if !is_secure => return false,
        301 | 302 | 303 | 307 | 308 if is_read => {}
        307 | 308 if stays => {}
        303 => {
            outgoing.method = Method::GET;
            outgoing.body.bytes.clear();
            outgoing.headers.remove(header::CONTENT_TYPE);
        }
        // Turning a write into a GET would report a success for what was never done.
        _ => return false,
    }
    if !stays {
        let harmless = [header::ACCEPT, header::RANGE]
            .map(|name| Some((name.clone(), outgoing.headers.remove(name)?)));
        outgoing.headers = harmless.into_iter().flatten().collect();
    }
    outgoing.url = url;
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_as_replace_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8))
                .map(|_| ["secret-token", "secret", "-", "x"][random.usize(..4)])
                .collect();
            let mut bytes = text.clone().into_bytes();
            assert_eq!(
                redact(&mut bytes, &memmem::Finder::new("secret-token")),
                text.contains("secret-token")
            );
            assert_eq!(bytes, text.replace("secret-token", "REDACTED").as_bytes());
        }
    }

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
