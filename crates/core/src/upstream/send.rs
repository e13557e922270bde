//! Sending a request to an API: the policy for each hop, redirects and retries.

use http::{Method, StatusCode, header, response};

use super::credential::{self, Credential};
use super::failure::Blame;
use super::journal::{Entry, Fate};
use super::request::Outgoing;
use super::transmit::{Message, Received};
use super::{Failure, Upstream, policy};
use crate::access::Secret;
use crate::audit::Exchange;

const MAX_REDIRECTS: usize = 5;

impl Upstream<'_> {
    /// Follows redirects by changing `outgoing`, and returns the last reply whatever its status.
    pub(super) async fn send(
        &self,
        outgoing: &mut Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<Received, Failure> {
        let (mut redirects, mut retries, mut refused) = (0, 0, None);
        let mut has_left = false;
        // The last one that was sent, which even another host's reply must not show.
        let mut sent = Credential::default();
        loop {
            // What another host redirects to gets no credential, even back under the base URL.
            has_left |= outgoing.path().is_none();
            credential::remove_from_query(outgoing.source, &mut outgoing.url);
            let credential = self.credential_for(outgoing, refused.as_ref()).await?;
            let credential = if has_left { Credential::default() } else { credential };
            let (head, body) = self.fetch(outgoing, &credential, entry).await?.into_parts();
            if !has_left {
                sent = credential;
            }
            self.journal.borrow_mut().record(
                entry,
                Some(&outgoing.method),
                Fate::of_status(head.status),
            );

            // A token can be withdrawn before it expires. A 401 says that nothing was done.
            if head.status == StatusCode::UNAUTHORIZED
                && !has_left
                && refused.is_none()
                && sent.issued.is_some()
            {
                refused = sent.issued.clone();
            } else if let Some(wait_ms) =
                self.retry_delay_ms(&head, retries, self.allowance.deadline_ms)
            {
                drop(body);
                self.scope.platform.sleep(wait_ms).await;
                retries += 1;
            } else if redirects < MAX_REDIRECTS && follow_redirect(outgoing, &head, &sent) {
                redirects += 1;
            } else {
                return Ok(Received { head, body, sent });
            }
        }
    }

    async fn credential_for(
        &self,
        outgoing: &Outgoing<'_>,
        refused: Option<&Secret>,
    ) -> Result<Credential, Failure> {
        if outgoing.path().is_none() {
            return Ok(Credential::default());
        }
        policy::authorize(self.scope, self.caller, outgoing, refused).await.map_err(|denial| {
            // Both in one challenge, as a client steps up only once for a request.
            let upstream = denial
                .missing
                .as_ref()
                .and_then(|_| policy::missing_cloudflare_scope(self.scope, self.caller, outgoing));
            for scope in [denial.missing, upstream] {
                self.journal.borrow_mut().needs(scope);
            }
            Failure::of_request(outgoing, &format!("was not sent: {}", denial.message))
                .blaming(Blame::Policy)
        })
    }

    async fn fetch(
        &self,
        outgoing: &Outgoing<'_>,
        credential: &Credential,
        entry: Option<Entry>,
    ) -> Result<http::Response<crate::Body>, Failure> {
        let Outgoing { source, method, url, headers, body, .. } = outgoing;
        let template = outgoing.operation().map_or("", |operation| operation.path);
        let record =
            Exchange::new(source, method.as_str(), template).changing(entry.and(outgoing.path()));
        let message = Message {
            method: method.clone(),
            url: url.clone(),
            headers: headers.clone(),
            body: &body.bytes,
            record,
        };
        let reply = self.transmit(message, credential);
        let reply = reply
            .map_err(|cause| Failure::of_request(outgoing, &format!("was not sent: {cause}")))?;
        self.journal.borrow_mut().record(entry, Some(method), Fate::Unknown);
        reply.await.map_err(|cause| {
            let outcome =
                if policy::is_write(outgoing) { super::failure::OUTCOME_UNKNOWN } else { "" };
            Failure::of_request(outgoing, &format!("got no reply: {cause}.{outcome}"))
        })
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
