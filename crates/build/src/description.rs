//! Getting a description's text from a file or a URL.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Location<'a> {
    text: &'a str,
    pub url: Option<Url>,
}

/// Leaves out the parts of a URL in which people put credentials.
impl std::fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.url {
            Some(url) => write!(formatter, "{}{}", url.origin().ascii_serialization(), url.path()),
            None => formatter.write_str(self.text),
        }
    }
}

impl<'a> Location<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            url: Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")),
        }
    }

    /// A file's path starts at `folder`. A name that ends in `.gz` is unpacked.
    pub fn read(&self, folder: &Path, max_bytes: u64) -> Result<String> {
        let mut size = None;
        let mut reader: Box<dyn Read> = match &self.url {
            Some(url) => Box::new(download(url)?),
            None => {
                let file = File::open(folder.join(self.text))?;
                size = Some(file.metadata()?.len());
                Box::new(file)
            }
        };
        if self.to_string().ends_with(".gz") {
            (reader, size) = (Box::new(MultiGzDecoder::new(reader)), None);
        }
        let mut bytes = Vec::new();
        reader.take(max_bytes + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= max_bytes,
            "it has {} bytes, and the limit is {max_bytes} (`description_bytes` under [limits])",
            size.map_or(format!("over {max_bytes}"), |size| size.to_string()),
        );
        String::from_utf8(bytes).context("it is not UTF-8 text")
    }
}

fn download(url: &Url) -> Result<impl Read + use<>> {
    let config = ureq::get(url.as_str())
        .config()
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_recv_response(Some(ANSWER_TIMEOUT))
        .timeout_global(Some(DOWNLOAD_TIMEOUT));
    Ok(config.build().call().context("the download failed")?.into_body().into_reader())
}
