//! From a program's `path` to a URL that lies under the source's base URL.

use codemode_catalog::Catalog;
use http::Method;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::Source;

/// Cloudflare refuses longer URLs.
pub(super) const MAX_URL_BYTES: usize = 16 * 1024;

pub(super) fn url_of(
    source: &Source,
    catalog: Option<&Catalog>,
    method: &Method,
    given: &str,
) -> Result<Url, String> {
    let outside = || format!("`path` must start with / and stay under {}", source.base_url());
    let named =
        source.servers.all().filter_map(|base| Some((base, given.strip_prefix(base.as_str())?)));
    let (named, relative) = named.min_by_key(|(_, relative)| relative.len()).unzip();
    let mut relative = relative.unwrap_or(given);
    if source.is_cloudflare() {
        // Its documentation writes paths both with and without this.
        relative = relative
            .strip_prefix("/client/v4")
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(relative);
    }
    if !relative.starts_with('/') {
        return Err(outside());
    }
    if let Some(stray) = relative.chars().find(|&c| c.is_control() || c == '#') {
        return Err(format!(
            "`path` has {stray:?}, which would not reach the API. Use encodeURIComponent on each value"
        ));
    }
    let path = relative.split('?').next().unwrap_or_default();
    check_segments(path)?;
    let operation = || catalog.filter(|_| source.servers.vary())?.route(method.as_str(), path);
    let base = named.or_else(|| source.servers.of(operation())).ok_or_else(|| {
        format!("this route had no usable server when the Worker was deployed. The operator must set `base_url` or `server_variables` under [sources.{}], or deploy again", source.name)
    })?;
    // A URL parser drops spaces at the end, which would name another resource.
    let url = Url::parse(&format!("{}{}", base.as_str(), relative.replace(' ', "%20")))
        .map_err(|_| outside())?;
    base.path_within(&url).ok_or_else(outside)?;
    Ok(url)
}

fn check_segments(path: &str) -> Result<(), String> {
    if path.contains("//") {
        return Err("`path` has an empty segment (//). Is a variable empty?".into());
    }
    if path.contains('\\') {
        return Err("`path` has a backslash. Use encodeURIComponent on each value".into());
    }
    for segment in path.split('/') {
        if segment.contains('{') && segment.contains('}') {
            return Err(format!(
                "`path` still has the placeholder {segment}. Put the real value there"
            ));
        }
        if matches!(segment, "undefined" | "null" | "NaN") || segment.contains("[object ") {
            return Err(format!(
                "`path` has the segment {segment:?}, so a variable in it has no usable value"
            ));
        }
    }
    if climbs(path) { Err("`path` has a . or .. segment".into()) } else { Ok(()) }
}

/// Whether a server that decodes the path, even twice, could find a dot segment in it.
pub(super) fn climbs(path: &str) -> bool {
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    twice.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leaves_the_base_url() {
        let base_url = "https://api.example.com/v1".to_owned().try_into().unwrap();
        let source =
            Source { servers: crate::config::Servers::configured(base_url), ..Source::default() };
        let pieces = [
            "/",
            "/",
            "/",
            "..",
            ".",
            "%2e",
            "%2E",
            "%252e",
            "%2f",
            "%5c",
            "\\",
            "@",
            "?",
            "#",
            "\t",
            " ",
            ";",
            "a",
            "é",
            ":",
            "https://api.example.com/v1",
            "https://other.example",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let path: String =
                (0..random.usize(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(url) = url_of(&source, None, &Method::GET, &path) {
                assert!(
                    url.as_str().starts_with("https://api.example.com/v1/"),
                    "{path:?} gave {url}"
                );
                assert!(!climbs(url.path()), "{path:?} gave {url}");
                accepted += 1;
            }
        }
        assert!(accepted > 500);
    }
}
