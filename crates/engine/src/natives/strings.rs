//! Fast paths for string methods that searches call thousands of times. `None` means "not mine".

use std::cmp::Ordering;

use rquickjs::{CString, Result};

/// Handles text in which only ASCII letters have a case, which is nearly all of a description.
pub(super) fn lower_case(text: rquickjs::String<'_>) -> Result<Option<rquickjs::String<'_>>> {
    let ctx = text.ctx().clone();
    let bytes = CString::from_string(text)?;
    let Ok(lower) = String::from_utf8(bytes.as_bytes().to_ascii_lowercase()) else {
        return Ok(None);
    };
    for chunk in lower.as_bytes().chunks(64).filter(|chunk| !chunk.is_ascii()) {
        // By lead byte: U+2000 to U+20FF are punctuation, and U+3000 to U+9FFF are CJK.
        let is_caseless = |(index, &byte): (usize, &u8)| match byte {
            ..0xc0 | 0xe3..=0xe9 => true,
            0xe2 => chunk.get(index + 1).is_some_and(|second| (0x80..=0x83).contains(second)),
            _ => false,
        };
        if !chunk.iter().enumerate().all(is_caseless) {
            return Ok(None);
        }
    }
    rquickjs::String::from_str(ctx, &lower).map(Some)
}

/// Printable ASCII in the order of Unicode's root collation, each letter in lower case only.
const COLLATED: &[u8] = b" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

const RANKS: [u8; 256] = {
    let mut ranks = [0; 256];
    let mut index = 0;
    while index < COLLATED.len() {
        ranks[COLLATED[index] as usize] = index as u8 + 1;
        ranks[COLLATED[index].to_ascii_uppercase() as usize] = index as u8 + 1;
        index += 1;
    }
    ranks
};

/// `a.localeCompare(b)` for printable ASCII.
pub(super) fn compare_ascii<'js>(
    a: rquickjs::String<'js>,
    b: rquickjs::String<'js>,
) -> Result<Option<i8>> {
    let (a, b) = (CString::from_string(a)?, CString::from_string(b)?);
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let rank = |&byte: &u8| RANKS[usize::from(byte)];
    if a.iter().chain(b).any(|byte| rank(byte) == 0) {
        return Ok(None);
    }
    // Case only breaks a tie, and lower case comes first.
    let order: Ordering = a.iter().map(rank).cmp(b.iter().map(rank)).then_with(|| b.cmp(a));
    Ok(Some(order as i8))
}
