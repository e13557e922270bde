//! The identifiers by which programs call operations and tools.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Operation;

/// With a source's name before it, that is within the 128 characters of an MCP tool's name.
const MAX_BYTES: usize = 86;
const SUFFIX_BYTES: usize = "_0123abcd".len();
/// JavaScript itself asks any object for these.
const RESERVED: [&str; 6] = ["then", "toJSON", "toString", "valueOf", "constructor", "__proto__"];

/// `add-numbers` is `add_numbers`.
fn identifier(name: &str) -> String {
    let mut text = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !text.starts_with(|first: char| !first.is_ascii_digit()) {
        text.insert(0, '_');
    }
    if RESERVED.contains(&&*text) { text + "_" } else { text }
}

fn own_name(operation: &Operation<'_>) -> String {
    match operation.definition.text("operationId") {
        _ if operation.is_tool() => operation.path.to_owned(),
        "" => {
            let words = operation.path.split(['/', '{', '}']).filter(|word| !word.is_empty());
            [operation.method].into_iter().chain(words).collect::<Vec<_>>().join("_")
        }
        id => id.to_owned(),
    }
}

/// One for each, and all distinct. Of names that would collide, one that is an identifier already
/// stays as it is, and the others end in a hash of their ids. So their order does not matter.
pub(crate) fn identifiers(operations: &[Operation<'_>]) -> Vec<String> {
    let names: Vec<_> = operations.iter().map(own_name).collect();
    let plain: Vec<_> = names.iter().map(|name| identifier(name)).collect();
    // How many have each identifier, and how many have it as their own name.
    let mut claims = FxHashMap::<&str, [usize; 2]>::default();
    for (name, plain) in names.iter().zip(&plain) {
        let [all, own] = claims.entry(plain).or_default();
        (*all, *own) = (*all + 1, *own + usize::from(name == plain));
    }
    let mut hashed = FxHashSet::default();
    let distinct = operations.iter().zip(&names).zip(&plain).map(|((operation, name), plain)| {
        let [all, own] = claims[&**plain];
        if plain.len() <= MAX_BYTES && (all == 1 || own == 1 && name == plain) {
            return plain.clone();
        }
        let start = &plain[..plain.len().min(MAX_BYTES - SUFFIX_BYTES)];
        let hash = crc32fast::hash(operation.id().as_bytes());
        (0..)
            .map(|attempt| format!("{start}_{:08x}", hash.wrapping_add(attempt)))
            .find(|name| !claims.contains_key(&**name) && hashed.insert(name.clone()))
            .expect("they do not end")
    });
    distinct.collect()
}

/// `SOURCE_IDENTIFIER`, or `SOURCE$IDENTIFIER` where that would read as a name in another of `sources`.
pub fn flat_name<'a>(
    source: &str,
    identifier: &str,
    sources: impl IntoIterator<Item = &'a str>,
) -> String {
    let name = format!("{source}_{identifier}");
    match split_flat_name(&name, sources) {
        Some((other, _)) if other != source => format!("{source}${identifier}"),
        _ => name,
    }
}

/// The source and the identifier. A dot can stand for the `$`, which MCP does not allow in a name.
pub fn split_flat_name<'a, 'n>(
    name: &'n str,
    sources: impl IntoIterator<Item = &'a str>,
) -> Option<(&'a str, &'n str)> {
    let joints: &[char] = if name.contains(['$', '.']) { &['$', '.'] } else { &['_'] };
    let readings = sources
        .into_iter()
        .filter_map(|source| Some((source, name.strip_prefix(source)?.strip_prefix(joints)?)));
    readings.max_by_key(|(source, _)| source.len())
}
