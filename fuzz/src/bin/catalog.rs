//! A damaged catalog whose checksum has been mended is refused, or can be read.
#![no_main]

use std::sync::LazyLock;

use codemode_catalog::{Catalog, CompileOptions, compile};

static INTACT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let description = include_str!("../../seeds/description.txt").split("\n====\n").next();
    compile(description.unwrap_or_default(), CompileOptions::default()).expect("it is valid").bytes
});

// Each three bytes are a place, and what to add there.
libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let mut bytes = INTACT.clone();
    for &[low, high, change] in edits.as_chunks().0.iter().take(30) {
        let place = 12 + usize::from(u16::from_le_bytes([low, high])) % (bytes.len() - 12);
        bytes[place] = bytes[place].wrapping_add(change);
    }
    let checksum = crc32fast::hash(&bytes[12..]);
    bytes[8..12].copy_from_slice(&checksum.to_le_bytes());
    Catalog::open(bytes).iter().for_each(codemode_fuzz::read_all);
});
