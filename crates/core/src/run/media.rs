//! Images and sounds in a program's result, which go to the client as blocks of their own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

const MAX_COUNT: usize = 16;
/// Of base64, for all together.
const MAX_BYTES: usize = 5 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Media {
    #[serde(rename = "type")]
    kind: String,
    data: String,
    mime_type: String,
}

/// Returns its number, from 1.
pub(super) fn attach(
    all: &mut Vec<Media>,
    mime_type: &str,
    data: Option<Vec<u8>>,
) -> Result<usize, String> {
    let used: usize = all.iter().map(|media| media.data.len()).sum();
    let data = data.filter(|data| all.len() < MAX_COUNT && used + data.len() <= MAX_BYTES);
    let data = data.ok_or_else(|| {
        format!("a result has at most {MAX_COUNT} of them, with {MAX_BYTES} bytes of base64 in all")
    })?;
    let parsed = mime_type.parse::<mime::Mime>().ok().filter(|_| mime_type.len() <= 100);
    let parsed = parsed.filter(|parsed| matches!(parsed.type_(), mime::IMAGE | mime::AUDIO));
    let parsed = parsed.ok_or("its `mimeType` is not that of an image or a sound")?;
    // A client would refuse the whole result.
    let data = String::from_utf8(data)
        .ok()
        .filter(|data| !data.is_empty() && STANDARD.decode(data).is_ok());
    let data = data.ok_or("its `data` is not base64")?;
    all.push(Media {
        kind: parsed.type_().to_string(),
        data,
        mime_type: parsed.essence_str().into(),
    });
    Ok(all.len())
}
