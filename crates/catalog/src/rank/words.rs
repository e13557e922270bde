//! From text to index terms, the same way for descriptions and for queries.

use rust_stemmers::{Algorithm, Stemmer};

/// Longer runs are hashes and encoded data, which nobody searches for.
const MAX_WORD_BYTES: usize = 40;

/// Splits at punctuation and at the humps of `camelCase`. `DDoS` and `IPv6` stay whole.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    runs.flat_map(|mut run| {
        std::iter::from_fn(move || {
            let bytes = run.as_bytes();
            let is_lower = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_lowercase);
            let starts_word = |&index: &usize| {
                bytes[index].is_ascii_uppercase()
                    && (is_lower(index - 1) && is_lower(index - 2)
                        || is_lower(index + 1) && is_lower(index + 2))
            };
            let (word, rest) =
                run.split_at((2..bytes.len()).find(starts_word).unwrap_or(run.len()));
            run = rest;
            (!word.is_empty()).then_some(word)
        })
    })
    .filter(|word| word.len() <= MAX_WORD_BYTES)
}

/// `word` is in lower case.
pub(super) fn stem(word: &str) -> String {
    // The stemmer leaves the plural of an acronym, such as `ips`, as it is.
    match word.strip_suffix('s') {
        Some(singular @ ("ip" | "id" | "db" | "vm" | "pr" | "cidr" | "ttl")) => singular.to_owned(),
        _ => Stemmer::create(Algorithm::English).stem(word).into_owned(),
    }
}

/// The term for two stems that stand side by side.
pub(super) fn phrase(first: &str, second: &str) -> String {
    format!("{first} {second}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_identifiers_but_not_acronyms() {
        let words: Vec<_> = super::split("getDNSRecords ddos_l7/DDoS IPv6 OAuth é-x").collect();
        assert_eq!(words.join(" "), "get DNS Records ddos l7 DDoS IPv6 OAuth é x");
    }
}
