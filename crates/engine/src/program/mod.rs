//! From a program in any form that a model writes to one async function in plain JavaScript.

mod edits;
mod fence;
mod locals;
mod names;
mod patterns;
mod result;
mod typescript;

use std::ops::Range;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use edits::Edits;
use names::Names;

const PREFIX: &str = "(async ($kept$) => {\n";
const SUFFIX: &str = "\n})";
/// How much of a line is quoted on each side of an error.
const EXCERPT_BYTES: usize = 60;

pub struct Program {
    /// What the agent sent.
    text: String,
    /// Where in `text` the parsed code starts. An added parenthesis puts it one byte earlier.
    origin: isize,
    edits: Edits,
    pub javascript: String,
}

struct Flaw {
    message: String,
    /// In the text that was parsed.
    offset: usize,
    /// The text parsed, so no other reading is wanted.
    is_final: bool,
}

impl Program {
    /// An error is the text of a `SyntaxError`, with its location.
    pub fn prepare(text: String) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let allocator = Allocator::default();
        let code = fence::code_in(&text, |offset| is_in_comment(&allocator, &text, offset))?;
        let end = text[..code.end].trim_end().len();
        let mut furthest: Option<(isize, String)> = None;
        for (candidate, origin) in candidates(&text, code) {
            for source_type in [SourceType::mjs(), SourceType::ts().with_module(true)] {
                match translate(&allocator, &candidate, source_type) {
                    Ok(edits) => {
                        let javascript = [PREFIX, &edits.apply(&candidate), SUFFIX].concat();
                        return Ok(Self { text, origin, edits, javascript });
                    }
                    // The reading that got furthest is most likely the one that was meant.
                    Err(Flaw { message, offset, is_final }) => {
                        let offset = origin + offset as isize;
                        let offset = offset.min(end as isize);
                        if is_final {
                            return Err(format!("{message}\n{}", location(&text, offset)));
                        }
                        if furthest.as_ref().is_none_or(|(known, _)| offset > *known) {
                            furthest = Some((offset, message));
                        }
                    }
                }
            }
        }
        let (offset, message) = furthest.expect("there is always a candidate");
        Err(format!("{message}\n{}", location(&text, offset)))
    }

    /// Says where a line and byte column of `javascript`, both from 1, are in the agent's text.
    pub fn locate(&self, line: usize, column: usize) -> String {
        let lines = self.javascript.split_inclusive('\n').take(line.saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + column.saturating_sub(1);
        let offset = self.edits.original_offset(offset.saturating_sub(PREFIX.len()));
        location(&self.text, self.origin + offset as isize)
    }
}

/// The code as statements, and as one expression: `async function () {}` is only the second.
fn candidates(text: &str, code: Range<usize>) -> [(String, isize); 2] {
    let (origin, code) = (code.start as isize, &text[code]);
    let expression = code.trim_end_matches(|last: char| last == ';' || last.is_whitespace());
    let mut candidates = [(code.to_owned(), origin), (format!("({expression}\n)"), origin - 1)];
    // `{ total: 1 }` is also a block with a label in it, which nobody means.
    if code.trim_start().starts_with('{') {
        candidates.reverse();
    }
    candidates
}

fn parse<'a>(
    allocator: &'a Allocator,
    code: &'a str,
    source_type: SourceType,
) -> oxc_parser::ParserReturn<'a> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    Parser::new(allocator, code, source_type).with_options(options).parse()
}

fn is_in_comment(allocator: &Allocator, text: &str, offset: usize) -> bool {
    let parsed = parse(allocator, text, SourceType::ts().with_module(true));
    let mut comments = parsed.program.comments.iter();
    comments.any(|comment| (comment.span.start..comment.span.end).contains(&(offset as u32)))
}

fn translate(allocator: &Allocator, code: &str, source_type: SourceType) -> Result<Edits, Flaw> {
    let parsed = parse(allocator, code, source_type);
    if let Some(error) = parsed.diagnostics.errors().next() {
        let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
        let offset = label.map_or(code.len(), |label| label.offset() as usize);
        return Err(Flaw { message: error.message.to_string(), offset, is_final: false });
    }
    let names = Names::of(&parsed.program);
    let mut edits = Edits::default();
    if source_type.is_typescript() {
        typescript::strip(&parsed.program, &mut edits);
    } else if names.has_type_argument() {
        return Err(Flaw { message: "this is TypeScript".into(), offset: 0, is_final: false });
    }
    locals::keep(&parsed.program, &mut edits);
    patterns::give_positions(&parsed.program, &mut edits);
    result::return_result(&parsed.program, &names, &mut edits)?;
    edits.sort();
    Ok(edits)
}

fn location(text: &str, offset: isize) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(offset.max(0) as usize));
    let line_start = before.rsplit('\n').next().unwrap_or_default();
    let line_end = after.split('\n').next().unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let column = line_start.chars().count() + 1;
    let excerpt = [
        &line_start
            [line_start.ceil_char_boundary(line_start.len().saturating_sub(EXCERPT_BYTES))..],
        &line_end[..line_end.floor_char_boundary(EXCERPT_BYTES)],
    ];
    format!("at line {line}, column {column}: {}", excerpt.concat().trim())
}

#[cfg(test)]
mod tests {
    use super::Program;

    #[test]
    fn any_text_gives_a_program_or_an_error_and_positions_map_back() {
        let pieces = [
            "const a: Array<string> = [];",
            "type T = {\n a: 1 };",
            "enum E { A = 1 }",
            "export default ",
            "async () => ",
            "f<T>(x as T)",
            "é!",
            "class C { private x?: T }",
            "\n",
            "\r\n",
            "\n```ts\n",
            "\n```",
            "(",
            ")",
            "{",
            "}",
            ";",
            "/* 🚀 */",
            "\nmarker",
            "; marker",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        let mut traced = 0;
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let Ok(program) = Program::prepare(text.clone()) else { continue };
            let Some(offset) =
                program.javascript.find("marker").filter(|_| text.matches("marker").count() == 1)
            else {
                continue;
            };
            let before = &program.javascript[..offset];
            let (line, column) =
                (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap().len() + 1);
            let expected = super::location(&text, text.find("marker").unwrap() as isize);
            assert_eq!(program.locate(line, column), expected, "{text:?}");
            traced += 1;
        }
        assert!(traced > 500, "{traced}");
    }
}
