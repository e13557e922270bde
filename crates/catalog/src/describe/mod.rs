//! An operation as a compact TypeScript signature.

mod field;
mod printer;
mod signature;

pub use field::UnknownField;
use printer::{Detail, Printer, TooLong};
use signature::Signature;

use crate::shape::{Direction, Shape};
use crate::signature::PARAMETER_GROUPS;
use crate::text::{quoted, remark};
use crate::{Catalog, Operation};

/// Detail is given up until the text is this short.
const TARGET_BYTES: usize = 5000;
const FIELD_TARGET_BYTES: usize = 9000;
/// The least detail may run to this, which is still within the default output limit.
const MAX_BYTES: usize = 20_000;

/// From the most detail to the least.
const LEVELS: [Detail; 8] = [
    Detail { depth: 6, comment_bytes: 400, width: 1000 },
    Detail { depth: 4, comment_bytes: 110, width: 100 },
    Detail { depth: 3, comment_bytes: 80, width: 100 },
    Detail { depth: 2, comment_bytes: 80, width: 100 },
    Detail { depth: 1, comment_bytes: 80, width: 100 },
    Detail { depth: 2, comment_bytes: 0, width: 100 },
    Detail { depth: 1, comment_bytes: 0, width: 100 },
    Detail { depth: 1, comment_bytes: 0, width: 20 },
];
/// A signature leaves the fullest level to `field`.
const SIGNATURE_LEVELS: &[Detail] = LEVELS.split_at(1).1;

#[derive(Clone, Copy)]
pub struct DescribeOptions<'a> {
    /// The name of the object that has `request`.
    pub source: &'a str,
    /// Whether replies come in Cloudflare's `{success, result}`, which `request` takes off.
    pub enveloped: bool,
    /// One part to show in full, such as `body.rules`.
    pub field: Option<&'a str>,
}

impl Catalog {
    pub fn describe<'a>(
        &'a self,
        operation: Operation<'a>,
        options: DescribeOptions<'_>,
    ) -> Result<String, UnknownField> {
        let parts = Signature::of(operation, options.enveloped);
        match options.field.filter(|field| !field.is_empty()) {
            Some(field) => self.describe_field(&parts, field),
            None => Ok(self.fit(SIGNATURE_LEVELS, TARGET_BYTES, |printer| {
                parts.print(printer, options.source)
            })),
        }
    }

    fn describe_field<'a>(
        &'a self,
        parts: &Signature<'a>,
        path: &str,
    ) -> Result<String, UnknownField> {
        let fit = |print: &dyn Fn(&mut Printer<'a>) -> Result<(), TooLong>| {
            self.fit(&LEVELS, FIELD_TARGET_BYTES, |printer| printer.within(path, print))
        };
        let mut roots = vec![("result".to_owned(), parts.result.clone().unwrap_or_default())];
        let body = if parts.operation.is_tool() { "input" } else { "body" };
        roots.extend(parts.operation.body().map(|(_, schema)| (body.into(), vec![schema])));
        for (group, location) in PARAMETER_GROUPS {
            if path == group && !parts.operation.is_tool() {
                return Ok(fit(&|printer| {
                    printer.members(parts.parameters(location), printer.detail.depth)
                }));
            }
            let members = parts.parameters(location).into_iter();
            roots
                .extend(members.map(|member| (format!("{group}.{}", member.name), member.schemas)));
        }
        let matches =
            roots.iter().filter_map(|(name, schemas)| Some((field::after(path, name)?, schemas)));
        let found = match matches.min_by_key(|(rest, _)| rest.len()) {
            Some((rest, schemas)) => field::follow(self, schemas.clone(), rest)?,
            // A bare name most likely means a part of the body, or else of the result.
            None => [body, "result"]
                .iter()
                .filter_map(|wanted| roots.iter().find(|(name, _)| name == wanted))
                .find_map(|(_, schemas)| field::follow(self, schemas.clone(), path).ok())
                .ok_or_else(|| UnknownField {
                    name: path.to_owned(),
                    choices: roots.iter().map(|(name, _)| name.clone()).collect(),
                })?,
        };
        Ok(fit(&|printer| {
            if field::after(path, "result").is_some() {
                printer.direction = Direction::Response;
            }
            for (position, schemas) in found.iter().take(printer.detail.width).enumerate() {
                let shape = Shape::opened(schemas, self.document());
                printer.put(if position > 0 { "\n| " } else { "" })?;
                printer.shape(&shape, printer.detail.depth)?;
                let comment = printer.comment(&shape);
                if !comment.is_empty() {
                    printer.put(&format!(" // {comment}"))?;
                }
            }
            Ok(())
        }))
    }

    /// Prints at the first level that meets the target.
    fn fit<'a>(
        &'a self,
        levels: &[Detail],
        target_bytes: usize,
        print: impl Fn(&mut Printer<'a>) -> Result<(), TooLong>,
    ) -> String {
        let mut levels = levels.iter().peekable();
        let printer = loop {
            let detail = *levels.next().expect("the last level always ends the loop");
            let is_last = levels.peek().is_none();
            let mut printer =
                Printer::new(self, detail, if is_last { MAX_BYTES } else { target_bytes });
            match print(&mut printer) {
                Ok(()) => break printer,
                Err(TooLong) if is_last => {
                    printer.text.truncate(printer.text.floor_char_boundary(MAX_BYTES));
                    printer.text.push_str("… // cut here");
                    break printer;
                }
                Err(TooLong) => {}
            }
        };
        let Some(path) = printer.first_closed else { return printer.text };
        let example = quoted(&remark(&path, 200));
        format!(
            "{}\n// Open a {{…}} or a named type by its path: {{field: {example}}}",
            printer.text
        )
    }
}
