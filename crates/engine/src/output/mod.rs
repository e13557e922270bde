//! Printing any value as compact JSON within a number of characters, reading no more than that takes.

mod fit;
mod item;

use rquickjs::{Function, Result, Value};

use fit::Fitter;
use item::{Item, Reader};

/// Notices name this many cuts, and count the rest.
const CUTS_NAMED: usize = 5;

pub(crate) struct Printed {
    pub text: String,
    /// What was left out, if anything.
    pub cuts: Option<String>,
}

/// Characters are counted as JavaScript counts them.
fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// `present` is `js/present.js`, which turns a `Map`, an `Error` and the like into plain data.
pub(crate) fn print<'js>(
    value: Value<'js>,
    limit: usize,
    present: Function<'js>,
) -> Result<Printed> {
    let reader = Reader { present, limit };
    if value.is_undefined() {
        return Ok(Printed { text: "undefined".into(), cuts: None });
    }
    let is_string = value.is_string();
    let mut item = reader.item(value, None)?;
    if let (true, Item::Text { head, length }) = (is_string, &item) {
        return Ok(plain_text(head, *length, limit));
    }
    let mut fitter = Fitter::new(&reader);
    fitter.write(&mut item, limit)?;
    let more = fitter.cuts.len().saturating_sub(CUTS_NAMED);
    fitter.cuts.truncate(CUTS_NAMED);
    if more > 0 {
        fitter.cuts.push(format!("{more} more parts"));
    }
    Ok(Printed {
        text: fitter.out,
        cuts: (!fitter.cuts.is_empty()).then(|| fitter.cuts.join("; ")),
    })
}

/// The longest start of `text` whose characters cost no more than `budget`.
fn start_within(text: &str, budget: usize, cost: impl Fn(char) -> usize) -> &str {
    let mut spent = 0;
    let over = text.char_indices().find(|&(_, character)| {
        spent += cost(character);
        spent > budget
    });
    &text[..over.map_or(text.len(), |(at, _)| at)]
}

fn plain_text(head: &str, length: usize, limit: usize) -> Printed {
    if length <= limit {
        return Printed { text: head.to_owned(), cuts: None };
    }
    let kept = start_within(head, limit.saturating_sub(fit::MARKER), char::len_utf16);
    // At a line's end, unless one long line would cost most of the text.
    let kept = &kept[..kept.rfind('\n').filter(|&end| end >= kept.len() / 2).unwrap_or(kept.len())];
    let missing = length - width(kept);
    Printed {
        text: format!("{kept}\n… {missing} more characters"),
        cuts: Some(format!("the last {missing} of {length} characters")),
    }
}
