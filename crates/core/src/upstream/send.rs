//! The one place where a program's request leaves: policy, credential, redirects and retries.

use std::time::UNIX_EPOCH;

use http::{HeaderMap, Method, Request, Response, StatusCode, header, response};

use super::credential::{self, Credential};
use super::journal::{Entry, Fate};
use super::request::Outgoing;
use super::{Failure, Upstream, client_credentials, policy};
use crate::Body;
use crate::body::{Held, ReadError};
use crate::room::Busy;
use crate::web::{USER_AGENT, uri_text};

const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: u32 = 4;
/// A retry must leave this long for the request itself.
const RETRY_MARGIN_MS: u64 = 500;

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
        let mut has_renewed = false;
        // The last one that was sent, which even another host's reply must not show.
        let mut sent = Credential::default();
        loop {
            // What another host redirects to gets no credential, even back under the base URL.
            has_left |= outgoing.path().is_none();
            credential::remove_from_query(outgoing.source, &mut outgoing.url);
            let credential = match outgoing.path() {
                Some(_) => policy::authorize(self.scope, self.caller, outgoing).await,
                None => Ok(Credential::default()),
            };
            let credential = credential
                .map(|credential| if has_left { Credential::default() } else { credential });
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
            let (head, body) = self.fetch(outgoing, &credential, entry).await?.into_parts();
            if !has_left {
                sent = credential;
            }
            self.journal.borrow_mut().record(entry, &outgoing.method, Fate::of_status(head.status));

            // A token can be withdrawn before it expires. A 401 says that nothing was done.
            if let Some(token) = sent
                .issued
                .as_ref()
                .filter(|_| head.status == StatusCode::UNAUTHORIZED && !has_left)
                && !std::mem::replace(&mut has_renewed, true)
            {
                client_credentials::forget(self.scope, outgoing.source, token);
                continue;
            }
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
            if redirects < MAX_REDIRECTS && follow_redirect(outgoing, &head, &sent) {
                redirects += 1;
                continue;
            }
            return self.read(outgoing, head, body, &sent).await;
        }
    }

    async fn fetch(
        &self,
        outgoing: &Outgoing<'_>,
        credential: &Credential,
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
        *request.headers_mut() = outgoing.headers.clone();
        request.headers_mut().entry(header::USER_AGENT).or_insert(USER_AGENT);
        let mut url = outgoing.url.clone();
        credential.apply(&mut url, request.headers_mut());
        *request.uri_mut() =
            uri_text(url.as_str()).parse().map_err(|_| not_sent("its URL is not valid"))?;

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
                &format!(
                    "got no reply: {}.{outcome}",
                    credential.redact_text(cause.0).trim_end_matches('.')
                ),
            )
        })
    }

    async fn read(
        &self,
        outgoing: &Outgoing<'_>,
        mut head: response::Parts,
        body: Body,
        credential: &Credential,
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
        credential.redact_headers(&mut head.headers);
        if credential.redact(&mut body.bytes) {
            self.journal
                .borrow_mut()
                .notice("A reply held the credential, which was replaced with REDACTED.".into());
        }
        Ok((head, body))
    }
}

/// Points `outgoing` at a redirect's target, if it is one that may be followed.
fn follow_redirect(outgoing: &mut Outgoing<'_>, head: &response::Parts, sent: &Credential) -> bool {
    let location = head.headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
    let Some(mut url) =
        location.and_then(|location| outgoing.url.join(&sent.redact_text(location.into())).ok())
    else {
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
