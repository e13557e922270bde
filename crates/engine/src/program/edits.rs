//! Changes to a text, kept as a list so that a position in the result can be traced back.

use oxc_span::Span;

struct Edit {
    span: Span,
    replacement: String,
}

#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

impl Edits {
    pub fn replace(&mut self, start: u32, end: u32, replacement: impl Into<String>) {
        self.0.push(Edit { span: Span::new(start, end), replacement: replacement.into() });
    }

    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(at, at, text);
    }

    pub fn remove(&mut self, span: Span) {
        self.replace(span.start, span.end, "");
    }

    /// Puts them in order, and drops each that starts inside another.
    pub fn sort(&mut self) {
        self.0.sort_by_key(|edit| (edit.span.start, !edit.span.is_empty()));
        let mut end = 0;
        self.0.retain(|edit| {
            let is_free = edit.span.start >= end;
            end = if is_free { edit.span.end } else { end };
            is_free
        });
    }

    pub fn apply(&self, text: &str) -> String {
        let mut result = String::with_capacity(text.len());
        let mut copied = 0;
        for Edit { span, replacement } in &self.0 {
            result.extend([&text[copied..span.start as usize], replacement]);
            copied = span.end as usize;
        }
        result + &text[copied..]
    }

    pub fn original_offset(&self, mut offset: usize) -> usize {
        let mut copied = 0;
        for Edit { span, replacement } in &self.0 {
            let kept = span.start as usize - copied;
            if offset < kept + replacement.len() {
                return copied + offset.min(kept);
            }
            offset -= kept + replacement.len();
            copied = span.end as usize;
        }
        copied + offset
    }
}
