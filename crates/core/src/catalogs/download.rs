//! Downloading a description into a small part of its size, as an isolate has no room for it whole.

use std::io::{Read, Write};

use codemode_catalog::Text;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use futures_util::StreamExt;
use http::{Request, Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use url::Url;

use super::without_credentials;
use crate::web::{USER_AGENT, uri_text};
use crate::{Body, Platform};

const MAX_REDIRECTS: usize = 5;
const DOWNLOAD_MS: u64 = 120_000;
pub(super) const TOO_LARGE: &str =
    "it is too large to compile inside the Worker. Deploy again instead";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

pub(super) struct Download {
    gzip: Vec<u8>,
    pub validators: Validators,
    /// Where it was found, after any redirects.
    pub location: Url,
}

/// `None` if it has not changed.
pub(super) async fn download(
    platform: &dyn Platform,
    url: &Url,
    known: &Validators,
    max_bytes: u64,
) -> Result<Option<Download>, String> {
    let work = async {
        let (location, reply) = fetch(platform, url.clone(), known).await?;
        let text = |name| Some(reply.headers().get(name)?.to_str().ok()?.to_owned());
        let validators =
            Validators { etag: text(header::ETAG), last_modified: text(header::LAST_MODIFIED) };
        match reply.status() {
            StatusCode::NOT_MODIFIED => Ok(None),
            StatusCode::OK => {
                let gzip = pack(reply.into_body(), url.path().ends_with(".gz"), max_bytes).await?;
                Ok(Some(Download { gzip, validators, location }))
            }
            status => Err(format!("it answered {}", status.as_u16())),
        }
    };
    let outcome = platform.before(platform.now_ms() + DOWNLOAD_MS, work).await;
    outcome.unwrap_or_else(|| Err(format!("it did not arrive within {} s", DOWNLOAD_MS / 1000)))
}

async fn fetch(
    platform: &dyn Platform,
    mut url: Url,
    known: &Validators,
) -> Result<(Url, Response<Body>), String> {
    for _ in 0..=MAX_REDIRECTS {
        let mut request =
            Request::get(uri_text(url.as_str())).header(header::USER_AGENT, USER_AGENT);
        for (name, value) in [
            (header::IF_NONE_MATCH, &known.etag),
            (header::IF_MODIFIED_SINCE, &known.last_modified),
        ] {
            request = value.iter().fold(request, |request, value| request.header(&name, value));
        }
        let request = request.body(&[][..]).map_err(|error| error.to_string())?;
        let reply = platform.fetch(request).await;
        let reply =
            reply.map_err(|error| error.0.replace(url.as_str(), &without_credentials(&url)))?;
        let location =
            reply.headers().get(header::LOCATION).filter(|_| reply.status().is_redirection());
        match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
            Some(next) => url = next,
            None => return Ok((url, reply)),
        }
    }
    Err(format!("it redirects over {MAX_REDIRECTS} times"))
}

async fn pack(mut body: Body, is_packed: bool, max_bytes: u64) -> Result<Vec<u8>, String> {
    let (mut gzip, mut received) = (Vec::new(), 0);
    let mut writer: Box<dyn Write> = if is_packed {
        Box::new(&mut gzip)
    } else {
        Box::new(GzEncoder::new(&mut gzip, Compression::fast()))
    };
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|cause| format!("the download broke off: {cause}"))?;
        received += chunk.len() as u64;
        if received > max_bytes {
            return Err(TOO_LARGE.into());
        }
        writer.write_all(&chunk).map_err(|error| error.to_string())?;
    }
    drop(writer);
    gzip.shrink_to_fit();
    Ok(gzip)
}

impl Download {
    /// Gives `read` the text, and takes its length off `bytes_left`.
    pub fn unpack<T, E: ToString>(
        self,
        bytes_left: &mut u64,
        read: impl FnOnce(Text<'_>) -> Result<T, E>,
    ) -> Result<T, String> {
        let mut text = MultiGzDecoder::new(&self.gzip[..]).take(*bytes_left + 1);
        let outcome = read(Text::Stream(&mut text)).map_err(|error| error.to_string());
        *bytes_left = text.limit().checked_sub(1).ok_or(TOO_LARGE)?;
        outcome
    }
}
