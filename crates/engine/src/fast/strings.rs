//! String methods that searches call thousands of times.

use std::cmp::Ordering;
use std::ops::BitOr;

use rquickjs::qjs::{JSContext, JSValue};
use rquickjs::{CString, Result};

use crate::raw::layout::{self, Units};

/// Handles text in which only ASCII letters are in upper case, which is nearly all of a description.
pub(super) unsafe fn to_lower_case(
    ctx: *mut JSContext,
    text: JSValue,
    _: &[JSValue],
) -> Option<JSValue> {
    match layout::units(text)? {
        Units::Latin1(units) => lowered(ctx, units),
        Units::Utf16(units) => lowered(ctx, units),
    }
}

unsafe fn lowered<Unit>(ctx: *mut JSContext, units: &[Unit]) -> Option<JSValue>
where
    Unit: Copy + Default + Into<u32> + From<u8> + BitOr<Output = Unit>,
{
    let is_ascii =
        |chunk: &[Unit]| chunk.iter().fold(Unit::default(), |all, &unit| all | unit).into() < 128;
    // The surrogates that are let through lead to emoji, which have no case.
    let stays = |&unit: &Unit| match char::from_u32(unit.into()) {
        Some(character) => character.is_ascii() || character.to_lowercase().eq([character]),
        None => matches!(unit.into(), 0xd83c..=0xd83e | 0xdc00..),
    };
    let is_simple = units.chunks(32).all(|chunk| is_ascii(chunk) || chunk.iter().all(stays));
    let fill = |room: &mut [Unit]| {
        for (lower, &unit) in room.iter_mut().zip(units) {
            *lower = unit | Unit::from(if (0x41..=0x5a).contains(&unit.into()) { 0x20 } else { 0 });
        }
        units.len()
    };
    is_simple.then(|| layout::new_text(ctx, units.len(), fill))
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
pub(crate) fn compare_ascii<'js>(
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
