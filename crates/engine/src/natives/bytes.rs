//! Between strings and bytes.

use rquickjs::{Ctx, Exception, Result, TypedArray, Value};
use sha2::Digest;

use crate::text::well_formed;

/// Lends out a `Uint8Array`'s bytes, or a string's as UTF-8. Anything else is empty.
pub(super) fn with_bytes<T>(value: Option<&Value<'_>>, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
    if let Some(text) = value.and_then(Value::as_string) {
        return Ok(read(well_formed(text)?.as_bytes()));
    }
    let array = value.and_then(Value::as_object).and_then(|object| object.as_typed_array::<u8>());
    // SAFETY: no `read` runs JavaScript, which alone could detach or resize the buffer.
    Ok(read(array.and_then(|array| unsafe { array.as_bytes() }).unwrap_or_default()))
}

pub(super) fn encode_utf8<'js>(
    ctx: Ctx<'js>,
    text: rquickjs::String<'js>,
) -> Result<TypedArray<'js, u8>> {
    TypedArray::new(ctx, well_formed(&text)?.into_bytes())
}

/// `None` if `fatal` is set and the bytes are not UTF-8.
pub(super) fn decode_utf8(bytes: Value<'_>, fatal: bool) -> Result<Option<String>> {
    with_bytes(Some(&bytes), |bytes| {
        (!fatal || str::from_utf8(bytes).is_ok())
            .then(|| String::from_utf8_lossy(bytes).into_owned())
    })
}

pub(super) fn digest<'js>(
    ctx: Ctx<'js>,
    algorithm: String,
    bytes: Value<'js>,
) -> Result<TypedArray<'js, u8>> {
    let hash: fn(&[u8]) -> Vec<u8> = match algorithm.as_str() {
        "SHA-1" => |bytes| sha1::Sha1::digest(bytes).to_vec(),
        "SHA-256" => |bytes| sha2::Sha256::digest(bytes).to_vec(),
        "SHA-384" => |bytes| sha2::Sha384::digest(bytes).to_vec(),
        "SHA-512" => |bytes| sha2::Sha512::digest(bytes).to_vec(),
        _ => {
            return Err(Exception::throw_type(
                &ctx,
                "the digests are SHA-1, SHA-256, SHA-384 and SHA-512",
            ));
        }
    };
    TypedArray::new(ctx, with_bytes(Some(&bytes), hash)?)
}
