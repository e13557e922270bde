//! Fast paths for string methods that searches call thousands of times. `None` means "not mine".

use std::cmp::Ordering;

use rquickjs::{CString, Result};

/// Handles text in which only ASCII letters are in upper case, which is nearly all of a description.
pub(super) fn lower_case(text: rquickjs::String<'_>) -> Result<Option<rquickjs::String<'_>>> {
    let ctx = text.ctx().clone();
    let bytes = CString::from_string(text)?;
    let Ok(lower) = String::from_utf8(bytes.as_bytes().to_ascii_lowercase()) else {
        return Ok(None);
    };
    let mut rest = lower.as_str();
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.ceil_char_boundary(64));
        if !chunk.is_ascii()
            && !chunk.chars().all(|character| character.to_lowercase().eq([character]))
        {
            return Ok(None);
        }
        rest = after;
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
