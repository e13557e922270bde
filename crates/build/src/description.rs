//! Reading a description's files from disk or from their URLs.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use codemode_catalog::{Compiler, Text};
use codemode_core::without_credentials;
use flate2::read::MultiGzDecoder;
use ureq::ResponseExt;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(300);
const PARTS_BETWEEN_REPORTS: usize = 500;

/// A file's path starts at `folder`.
pub fn locate(given: &str, folder: &Path) -> Result<Url> {
    match Url::parse(given) {
        Ok(url) if is_remote(&url) => Ok(url),
        _ => Url::from_file_path(folder.join(given).canonicalize()?)
            .map_err(|()| anyhow!("its path is not valid")),
    }
}

pub fn is_remote(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub fn shown(location: &str) -> String {
    match Url::parse(location) {
        Ok(url) if is_remote(&url) => without_credentials(&url),
        _ => location.trim_start_matches("file://").to_owned(),
    }
}

pub struct Reader<'a> {
    agent: ureq::Agent,
    /// For all of a description's files together.
    max_bytes: u64,
    read_bytes: u64,
    report: &'a dyn Fn(&str),
}

impl<'a> Reader<'a> {
    pub fn new(max_bytes: u64, report: &'a dyn Fn(&str)) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_recv_response(Some(ANSWER_TIMEOUT))
            .timeout_global(Some(DOWNLOAD_TIMEOUT));
        Self { agent: config.build().into(), max_bytes, read_bytes: 0, report }
    }

    /// A file other than the main one that cannot be read costs only what refers to it.
    pub fn read_all(mut self, location: &Url) -> Result<Compiler> {
        let (location, text) = self.read(location)?;
        let mut compiler = Compiler::new(location, Text::Whole(&text))?;
        let mut count = 1;
        while let Some(part) = compiler.next_part()? {
            let added = self.read(&part).and_then(|(found, text)| {
                Ok(compiler.add_part(&part, &found, Text::Whole(&text))?)
            });
            match added {
                Err(error) if self.read_bytes > self.max_bytes => return Err(error),
                Err(error) => (self.report)(&format!(
                    "warning: cannot use {}: {error:#}",
                    shown(part.as_str())
                )),
                Ok(()) => {}
            }
            count += 1;
            if count % PARTS_BETWEEN_REPORTS == 0 {
                (self.report)(&format!("read {count} files"));
            }
        }
        Ok(compiler)
    }

    /// Also returns where it was found, after any redirects. A name that ends in `.gz` is unpacked.
    fn read(&mut self, location: &Url) -> Result<(Url, String)> {
        let (mut found, mut size) = (location.clone(), None);
        let mut reader: Box<dyn Read> = if is_remote(location) {
            let reply = self.agent.get(location.as_str()).call().context("the download failed")?;
            found = reply.get_uri().to_string().parse()?;
            Box::new(reply.into_body().into_reader())
        } else {
            let file = File::open(
                location.to_file_path().map_err(|()| anyhow!("its path is not valid"))?,
            )?;
            size = Some(self.read_bytes + file.metadata()?.len());
            Box::new(file)
        };
        if location.path().ends_with(".gz") {
            (reader, size) = (Box::new(MultiGzDecoder::new(reader)), None);
        }
        let (mut bytes, max_bytes) = (Vec::new(), self.max_bytes);
        self.read_bytes +=
            reader.take(max_bytes - self.read_bytes + 1).read_to_end(&mut bytes)? as u64;
        ensure!(
            self.read_bytes <= max_bytes,
            "it has {} bytes, and the limit is {max_bytes} (`description_bytes` under [limits])",
            size.map_or(format!("over {max_bytes}"), |size| size.to_string()),
        );
        let text = String::from_utf8(bytes).map_err(|flaw| {
            let valid = &flaw.as_bytes()[..flaw.utf8_error().valid_up_to()];
            anyhow!(
                "line {} is not UTF-8 text. Save it as UTF-8",
                valid.split(|&byte| byte == b'\n').count()
            )
        })?;
        Ok((found, text))
    }
}
