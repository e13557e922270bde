//! The engine's only way out.

use codemode_wire::{Answer, Encoding};
use rquickjs::{Ctx, Exception, Result, TypedArray, Value};

use crate::fast;
use crate::natives::scripts;

/// 2^53 has 16.
const UNSAFE_DIGITS: usize = 16;

/// A JSON header and its payload.
#[derive(Default)]
pub struct Packet {
    pub header: Vec<u8>,
    pub payload: Vec<u8>,
}

pub trait Host {
    /// Sends a `Message`, and returns its `Answer`.
    fn send(&self, header: &[u8], payload: &[u8]) -> Packet;

    /// Uses what the host's JavaScript has and QuickJS lacks, such as `Intl`. JSON both ways.
    fn borrow(&self, request: &[u8]) -> Vec<u8>;
}

/// Throws if the answer is an error.
pub(crate) fn ask(
    ctx: &Ctx<'_>,
    host: &dyn Host,
    header: &[u8],
    payload: &[u8],
) -> Result<(Encoding, Vec<u8>)> {
    let answer = host.send(header, payload);
    match serde_json::from_slice(&answer.header).expect("the host sends a valid answer") {
        Answer::Value(encoding) => Ok((encoding, answer.payload)),
        Answer::Error(message) => Err(Exception::throw_message(ctx, &message)),
    }
}

pub(crate) fn decode<'js>(
    ctx: &Ctx<'js>,
    encoding: Encoding,
    payload: Vec<u8>,
) -> Result<Value<'js>> {
    Ok(match encoding {
        Encoding::Null => Value::new_null(ctx.clone()),
        Encoding::Json if may_have_large_integer(&payload) => {
            let json = decode(ctx, Encoding::Text, payload)?;
            scripts::compile(ctx.clone(), "exact-json".into())?.call((json,))?
        }
        Encoding::Json => fast::parse_json(ctx, payload)?,
        Encoding::Text => {
            rquickjs::String::from_str(ctx.clone(), &String::from_utf8_lossy(&payload))?
                .into_value()
        }
        Encoding::Bytes => TypedArray::<u8>::new(ctx.clone(), payload)?.into_value(),
    })
}

/// Looks for a long run of digits where a value could start. Such a run covers one of every
/// sixteenth byte, so only those are examined at first.
fn may_have_large_integer(json: &[u8]) -> bool {
    let mut next = UNSAFE_DIGITS - 1;
    while next < json.len() {
        let (before, after) = json.split_at(next);
        let digits_after = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits_before = before.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let lead = before[..next - digits_before]
            .strip_suffix(b"-")
            .unwrap_or(&before[..next - digits_before]);
        let digits = &json[next - digits_before..next + digits_after];
        let is_unsafe =
            digits.len() > UNSAFE_DIGITS || digits.len() == UNSAFE_DIGITS && digits[0] == b'9';
        if is_unsafe && matches!(lead.trim_ascii_end().last(), None | Some(b':' | b',' | b'[')) {
            return true;
        }
        next += digits_after + UNSAFE_DIGITS;
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_a_large_integer_wherever_it_stands() {
        for padding in 0..40 {
            let found = |value: &str| {
                super::may_have_large_integer(
                    format!("{{\"{}\": {value}}}", "1".repeat(padding)).as_bytes(),
                )
            };
            assert!(found("9007199254740993") && found("[1,-12345678901234567890]"));
            assert!(
                !found("1700000000000000")
                    && !found("\"12345678901234567890\"")
                    && !found("0.12345678901234567")
            );
        }
    }
}
