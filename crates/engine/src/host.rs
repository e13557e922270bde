//! The engine's only way out.

use codemode_wire::{Answer, Encoding};
use rquickjs::{Ctx, Exception, Result, TypedArray, Value};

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
        Encoding::Json => ctx.json_parse(payload)?,
        Encoding::Text => {
            rquickjs::String::from_str(ctx.clone(), &String::from_utf8_lossy(&payload))?
                .into_value()
        }
        Encoding::Bytes => TypedArray::<u8>::new(ctx.clone(), payload)?.into_value(),
    })
}
