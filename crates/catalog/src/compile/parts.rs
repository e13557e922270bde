//! The other files of a description.
//!
//! They stand under one key of the main document while references are resolved, and a reference to
//! one is rewritten to point there. So the resolver knows of one document only.

use indexmap::IndexMap;
use url::Url;

use super::{CompileError, pointer};
use crate::graph::{Builder, Node};

pub(super) const MAX_PARTS: usize = 10_000;
/// No description has such a key.
pub(super) const KEY: &str = "$parts";
const PREFIX: &str = "#/$parts/";

pub(super) struct Parts {
    root: Url,
    /// Each one's name, and its content once it has been read.
    files: IndexMap<Url, (String, Option<Node>)>,
    asked: usize,
}

impl Parts {
    pub fn new(root: Url) -> Self {
        Self { root, files: IndexMap::new(), asked: 0 }
    }

    pub fn root(&self) -> Url {
        self.root.clone()
    }

    pub fn next(&mut self) -> Result<Option<Url>, CompileError> {
        if self.files.len() > MAX_PARTS {
            return Err(CompileError::TooManyParts);
        }
        let next = self.files.get_index(self.asked).map(|(location, _)| location.clone());
        self.asked += usize::from(next.is_some());
        Ok(next)
    }

    pub fn add(&mut self, location: &Url, content: Node) {
        if let Some((_, slot)) = self.files.get_mut(location) {
            *slot = Some(content);
        }
    }

    /// What a reference in the file at `from` becomes, unless it stays as it is.
    pub fn rewrite(&mut self, from: &Url, reference: &str) -> Option<String> {
        if reference.starts_with('#') && *from == self.root {
            return None;
        }
        let (file, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let location = from.join(file).ok().filter(|to| may_refer(from, to))?;
        if location == self.root {
            return Some(format!("#{fragment}"));
        }
        let (name, _) = self.files.entry(location).or_insert_with_key(|location| {
            (self.root.make_relative(location).unwrap_or_else(|| location.to_string()), None)
        });
        let anchor = if fragment.is_empty() || fragment.starts_with('/') { "" } else { "/#" };
        Some(format!("{PREFIX}{}{anchor}{fragment}", pointer::escape(name).replace('%', "%25")))
    }

    pub fn attach(&self, builder: &mut Builder, document: Node) -> Node {
        let read = self.files.values().filter_map(|(name, content)| Some((&**name, (*content)?)));
        let files = builder.record(&read.collect::<Vec<_>>());
        builder.with_member(document, KEY, files)
    }
}

/// A remote file reaches neither local files nor the plain-HTTP services of a private network.
pub(super) fn may_refer(from: &Url, to: &Url) -> bool {
    match (from.scheme(), to.scheme()) {
        ("file", "file") => to.host().is_none(),
        ("file", "http") | ("file" | "http" | "https", "https") => true,
        (_, scheme) => scheme == "http" && to.origin() == from.origin(),
    }
}

/// The file's name and the pointer within it, for a pointer into a part.
pub(super) fn split(pointer: &str) -> Option<(String, &str)> {
    let rest = pointer.strip_prefix(PREFIX)?;
    let (name, within) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((pointer::unescape(name).replace("%25", "%"), within))
}

/// A pointer as the description's author would write it.
pub(super) fn as_written(pointer: &str) -> String {
    match split(pointer) {
        Some((name, "")) => name,
        Some((name, within)) => format!("{name}#{within}"),
        None => pointer.to_owned(),
    }
}
