//! Patterns for requests, such as `POST /indexes/*/query`, and for tools, such as `delete_*`.

use std::cell::LazyCell;

use codemode_catalog::{Operation, segments};
use http::Method;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// A method or `*`, and a path. A segment may have one `*` or `{name}`, and a last `**` is any rest.
/// Or a tool's name, in which each `*` is any text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RoutePattern(String);

impl TryFrom<String> for RoutePattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_method = |method: &str| {
            method == "*"
                || !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase())
        };
        let is_segment = |segment: &str| {
            let (before, after) = around_wildcard(segment).unwrap_or((segment, ""));
            !before.contains(['*', '{', '?', ' ']) && !after.contains(['*', '{', '?', ' '])
        };
        let is_path = |path: &str| {
            path.starts_with('/')
                && path.strip_suffix("/**").unwrap_or(path).split('/').all(is_segment)
        };
        match text.split_once(' ') {
            Some((method, path)) if is_method(method) && is_path(path) => Ok(Self(text)),
            None if !text.is_empty() && !text.starts_with('/') => Ok(Self(text)),
            _ => Err(Self::ROUTE_FORM),
        }
    }
}

impl RoutePattern {
    pub(super) const ROUTE_FORM: &str =
        "a route is a method and a path, such as \"POST /indexes/*/query\" or \"GET /admin/**\"";

    pub(super) fn is_for_tools(&self) -> bool {
        !self.0.contains(' ')
    }

    pub fn path(&self) -> &str {
        self.0.split_once(' ').unwrap_or_default().1
    }
}

impl AsRef<str> for RoutePattern {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

fn around_wildcard(segment: &str) -> Option<(&str, &str)> {
    let named = || {
        let (before, rest) = segment.split_once('{')?;
        Some((before, rest.split_once('}')?.1))
    };
    segment.split_once('*').or_else(named)
}

/// Many servers take `/a.json`, `/a.xml` and `/a` for one route.
fn without_format(path: &str) -> &str {
    [".json", ".xml", ".csv"].iter().find_map(|format| path.strip_suffix(format)).unwrap_or(path)
}

fn is_same(wanted: &str, segment: &str) -> bool {
    around_wildcard(wanted).map_or(wanted == segment, |(before, after)| {
        segment.strip_prefix(before).is_some_and(|rest| rest.ends_with(after))
    })
}

/// Both are in lower case.
fn is_alike(wanted: &str, segment: &str) -> bool {
    let segment = segment.split(';').next().unwrap_or(segment);
    is_same(wanted, segment) || is_same(without_format(wanted), without_format(segment))
}

/// Servers differ in how they read a path, so each use errs on its own safe side.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// For a pattern that permits: no server could take the request for another route.
    Strict,
    /// For a pattern that forbids: some server might take it for this route.
    Loose,
    /// For a path template: the pattern permits at least some of its requests.
    Template,
}

pub(crate) fn matches_any(
    patterns: &[impl AsRef<str>],
    method: &Method,
    path: &str,
    reading: Reading,
) -> bool {
    let mut templates = patterns.iter().filter_map(|pattern| {
        let (wanted, template) = pattern.as_ref().split_once(' ')?;
        let is_head_for_get =
            reading == Reading::Loose && wanted == "GET" && method == Method::HEAD;
        (wanted == "*" || wanted == method.as_str() || is_head_for_get).then_some(template)
    });
    match reading {
        Reading::Strict => {
            let decoded = percent_decode_str(path).decode_utf8_lossy();
            let is_ambiguous =
                decoded.matches(['/', '\\', ';']).count() != path.matches('/').count();
            !is_ambiguous
                && templates.any(|template| fits(segments(template), segments(path), is_same))
        }
        Reading::Template => templates.any(|template| {
            fits(segments(template), segments(path), |wanted, segment| {
                segment.contains('{') || is_same(wanted, segment)
            })
        }),
        Reading::Loose => is_like_any(templates, path),
    }
}

/// By its own name or its identifier. To a pattern that forbids, case does not matter, and `-` is `_`.
pub(crate) fn names_tool(patterns: &[RoutePattern], tool: Operation<'_>, reading: Reading) -> bool {
    let folded = |text: &str| {
        if reading == Reading::Loose {
            text.to_lowercase().replace('-', "_")
        } else {
            text.to_owned()
        }
    };
    patterns.iter().any(|pattern| {
        [tool.path, tool.identifier]
            .iter()
            .any(|name| is_glob_of(&folded(&pattern.0), &folded(name)))
    })
}

fn is_glob_of(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

/// Whether some server might take `path` for one of `templates`.
pub(crate) fn is_like_any<'t>(mut templates: impl Iterator<Item = &'t str>, path: &str) -> bool {
    let given = LazyCell::new(|| readings(path));
    templates.any(|template| {
        std::iter::zip(&readings(template), &*given).any(|(wanted, given)| {
            fits(wanted.iter().map(String::as_str), given.iter().map(String::as_str), is_alike)
        })
    })
}

/// A path's segments in lower case, for a server that splits it before decoding, and one that does so after.
fn readings(path: &str) -> [Vec<String>; 2] {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    [
        segments(path).map(decoded).collect(),
        segments(&decoded(path).replace('\\', "/")).map(str::to_owned).collect(),
    ]
}

fn fits<'a>(
    template: impl Iterator<Item = &'a str>,
    mut segments: impl Iterator<Item = &'a str>,
    is_same: impl Fn(&str, &str) -> bool,
) -> bool {
    for wanted in template {
        if wanted == "**" {
            return true;
        }
        if !segments.next().is_some_and(|segment| is_same(wanted, segment)) {
            return false;
        }
    }
    segments.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permits_narrowly_and_forbids_widely() {
        for (pattern, method, path, strict, loose) in [
            ("GET /a/*/b", Method::GET, "/a/1/b", true, true),
            ("GET /a/{id}/b", Method::HEAD, "/a/1/b", false, true),
            ("GET /a/*/b", Method::GET, "/a/1/%42;x/", false, true),
            ("GET /a/*/b", Method::GET, "/a/1%2Fc/b", false, true),
            ("GET /a/*/b", Method::GET, "/a%2F1%2Fb", false, true),
            ("* /admin.*", Method::POST, "/admin.users.list", true, true),
            ("* /admin.*", Method::POST, "/ADMIN%2Eusers", false, true),
            ("* /admin.*", Method::POST, "/users.admin", false, false),
            ("POST /a/{Sid}.json", Method::POST, "/a/1.xml", false, true),
            ("GET /a/*/b", Method::GET, "/a/g%2Fp/%62", false, true),
            ("* /a/g%2Fp/**", Method::GET, "/a/%67%2fp/x", false, true),
            ("* /a/**", Method::PUT, "/a/1/b", true, true),
            ("GET /a/*/b", Method::GET, "/a/1/b/c", false, false),
            ("GET /a/*/b", Method::POST, "/a/1/b", false, false),
        ] {
            let patterns = [RoutePattern::try_from(pattern.to_owned()).unwrap()];
            let found = [Reading::Strict, Reading::Loose]
                .map(|reading| matches_any(&patterns, &method, path, reading));
            assert_eq!(found, [strict, loose], "{pattern} on {method} {path}");
        }
    }
}
