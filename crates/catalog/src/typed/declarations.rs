//! The module's named types. Each is written as soon as it is known, and no two share a name.

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::FxHashMap;

use crate::text::type_name;

/// The global types that the module's own text uses.
const GLOBALS: &str = "Array ArrayBuffer ArrayBufferView AsyncGenerator AsyncIterable BigInt Blob Error File \
FormData Headers Promise Record RequestInit Response TextDecoder Uint8Array CodemodeBytes CodemodeCloudflareReply \
CodemodeError CodemodeFetch CodemodeProgress CodemodeReply";
/// What follows a member's stem in the names of its types.
const ENDINGS: [&str; 3] = ["Input", "Output", "Event"];

pub(super) struct Declarations<'w> {
    write: &'w mut dyn FnMut(&str),
    /// How many times each name has been wanted.
    taken: FxHashMap<String, usize>,
    /// By the hash of its text, as keeping the texts would take as much room as the module.
    declared: FxHashMap<u64, String>,
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}

impl<'w> Declarations<'w> {
    pub fn new(write: &'w mut dyn FnMut(&str)) -> Self {
        let taken = GLOBALS.split(' ').map(|name| (name.to_owned(), 1)).collect();
        Self { write, taken, declared: FxHashMap::default() }
    }

    /// The start of each member's type names. Those that would collide end in a hash of the member's name.
    pub fn claim_stems<'n>(&mut self, members: impl Iterator<Item = &'n str>) -> Vec<String> {
        let stems: Vec<_> = members.map(|name| (name, type_name(name))).collect();
        let mut counts = FxHashMap::<&str, usize>::default();
        stems.iter().for_each(|(_, stem)| *counts.entry(stem).or_default() += 1);
        let claimed = stems.iter().map(|(name, stem)| {
            let stem = self.claim(match counts[&**stem] {
                1 => stem.clone(),
                _ => format!("{stem}_{:08x}", crc32fast::hash(name.as_bytes())),
            });
            self.taken.extend(ENDINGS.map(|ending| (format!("{stem}{ending}"), 1)));
            stem
        });
        claimed.collect()
    }

    /// `wanted`, numbered if it is taken. No wanted name ends in `_` and a small number.
    pub fn claim(&mut self, wanted: String) -> String {
        let count = self.taken.entry(wanted.clone()).or_default();
        *count += 1;
        if *count == 1 { wanted } else { format!("{wanted}_{count}") }
    }

    /// `name` has been claimed.
    pub fn declare(&mut self, name: &str, text: &str) {
        self.declared.entry(hash(text)).or_insert_with(|| name.to_owned());
        (self.write)(&format!("\nexport type {name} = {text};\n"));
    }

    /// `text` is one object type.
    pub fn declare_interface(&mut self, name: &str, text: &str) {
        (self.write)(&format!("\nexport interface {name} {text}\n"));
    }

    /// The name of a type with this text, which is declared if there is none yet.
    pub fn name_for(&mut self, text: &str, wanted: &str) -> String {
        if let Some(name) = self.declared.get(&hash(text)) {
            return name.clone();
        }
        let name = self.claim(wanted.to_owned());
        self.declare(&name, text);
        name
    }
}
