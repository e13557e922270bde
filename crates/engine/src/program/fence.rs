//! Finding the code in a text that may be Markdown.

use std::ops::Range;

const FENCE: &str = "```";
const LANGUAGES: [&str; 7] = ["javascript", "typescript", "mjs", "jsx", "tsx", "js", "ts"];

struct Block {
    is_javascript: bool,
    is_tagged: bool,
    code: Range<usize>,
}

/// In real JavaScript, a line can start with a fence only inside a comment.
pub(super) fn code_in(
    text: &str,
    is_in_comment: impl Fn(usize) -> bool,
) -> Result<Range<usize>, String> {
    let Some(first) = opening(text, 0).filter(|&offset| !is_in_comment(offset)) else {
        return Ok(0..text.len());
    };
    let mut blocks = Vec::new();
    let mut next = Some(first);
    while let Some(start) = next {
        let (block, end) = block(text, start);
        blocks.push(block);
        next = opening(text, end);
    }
    // Other blocks are taken to be samples of output.
    let any_javascript = blocks.iter().any(|block| block.is_javascript);
    blocks.retain(|block| if any_javascript { block.is_javascript } else { !block.is_tagged });
    match &blocks[..] {
        [only] => Ok(only.code.clone()),
        [] => Err("the code block is not JavaScript or TypeScript".into()),
        _ => Err(format!("there are {} code blocks. Send one program", blocks.len())),
    }
}

/// The offset of the next fence that starts a line, from the line that starts at `from`.
fn opening(text: &str, from: usize) -> Option<usize> {
    let mut offset = from;
    text[from..].split_inclusive('\n').find_map(|line| {
        offset += line.len();
        let content = line.trim_start();
        content.starts_with(FENCE).then(|| offset - content.len())
    })
}

/// The block whose fence is at `start`, and where it ends.
fn block(text: &str, start: usize) -> (Block, usize) {
    let opened = text[start..].trim_start_matches('`');
    let tag = opened.trim_start_matches(' ').split(|c: char| !c.is_ascii_alphanumeric()).next();
    let tag = tag.unwrap_or_default();
    let is_javascript = LANGUAGES.iter().any(|language| language.eq_ignore_ascii_case(tag));
    let first_line = opened.lines().next().unwrap_or_default();
    let is_tagged = is_javascript || !tag.is_empty() && first_line.trim() == tag;
    let code = if is_tagged { &opened.trim_start_matches(' ')[tag.len()..] } else { opened };
    let code_start = text.len() - code.len();

    let mut end = code_start;
    for line in code.split_inclusive('\n') {
        let line_start = end;
        end += line.len();
        // A fence that shares the code's last line closes the block only at the end of the text.
        let closes = || line.trim_start().starts_with(FENCE) || text[end..].trim_start().is_empty();
        if line.trim_end().ends_with(FENCE) && closes() {
            let code_end = line_start + line.trim_end().trim_end_matches('`').len();
            return (Block { is_javascript, is_tagged, code: code_start..code_end }, end);
        }
    }
    (Block { is_javascript, is_tagged, code: code_start..end }, end)
}
