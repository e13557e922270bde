//! Laying an operation out as a call to `request`, and a tool as a call to itself.

use super::printer::{Printer, TooLong};
use crate::Operation;
use crate::shape::{Direction, Member, Schemas, Shape};
use crate::signature::{PARAMETER_GROUPS, unwrapped};
use crate::text::{quoted, remark};

/// A tool's description is often its only manual.
const TOOL_DESCRIPTION_BYTES: usize = 2500;
const RESULT_DEPTH: usize = 2;

pub(super) struct Signature<'a> {
    pub operation: Operation<'a>,
    /// `None` if a success has no body.
    pub result: Option<Schemas<'a>>,
}

impl<'a> Signature<'a> {
    pub fn of(operation: Operation<'a>, enveloped: bool) -> Self {
        Self {
            operation,
            result: operation.success().map(|(_, schema)| unwrapped(schema, enveloped)),
        }
    }

    pub fn parameters(&self, location: &'a str) -> Vec<Member<'a>> {
        self.operation.arguments(location, &[])
    }

    pub fn print(&self, printer: &mut Printer<'a>, source: &str) -> Result<(), TooLong> {
        let operation = self.operation;
        if operation.is_tool() {
            return self.print_tool(printer, source);
        }
        let deprecated = if operation.is_deprecated() { "@deprecated " } else { "" };
        let description = remark(operation.definition.text("description"), 300);
        let summary = Some(operation.summary(200))
            .filter(|summary| !description.starts_with(summary.trim_end_matches('…')))
            .unwrap_or(description.clone());
        printer.put(&format!("// {deprecated}{summary}"))?;
        if !summary.starts_with(description.trim_end_matches('.')) {
            printer.line(&format!("// {description}"))?;
        }
        if !operation.permissions().is_empty() {
            printer.line(&format!(
                "// Needs: {}",
                remark(&operation.permissions().join(" or "), 120)
            ))?;
        }
        printer.line(&format!("{source}.request({{"))?;
        printer.indented(|printer| self.inputs(printer))?;
        printer.line("}): Promise<{result: ")?;
        printer.within("result", |printer| self.output(printer))?;
        printer.put("}>")
    }

    fn print_tool(&self, printer: &mut Printer<'a>, source: &str) -> Result<(), TooLong> {
        let tool = self.operation;
        let description = tool.definition.text("description");
        let end = description.floor_char_boundary(TOOL_DESCRIPTION_BYTES);
        let lines = description[..end].lines().map(|line| remark(line, usize::MAX));
        let notes = [(end < description.len(), "…"), (tool.claims_read_only(), "@readonly")];
        let notes = notes.into_iter().filter(|note| note.0).map(|note| note.1.to_owned());
        for line in lines.filter(|line| !line.is_empty()).chain(notes) {
            printer.put(&format!("// {line}\n"))?;
        }
        printer.put(&format!("{source}.{}(", tool.identifier))?;
        let input = Shape::opened(&[tool.definition.at("inputSchema")], printer.document());
        printer.within("input", |printer| printer.shape(&input, printer.detail.depth))?;
        printer.put("): Promise<")?;
        printer.within("result", |printer| self.output(printer))?;
        printer.put(">")
    }

    fn inputs(&self, printer: &mut Printer<'a>) -> Result<(), TooLong> {
        let operation = self.operation;
        let depth = printer.detail.depth;
        printer.line(&format!("method: {}", quoted(&operation.method.to_ascii_uppercase())))?;
        printer.line(&format!("path: {}", quoted(operation.path)))?;
        // A path parameter is worth showing only if it is one of a few values.
        for member in self.parameters("path") {
            let shape = Shape::of(&member.schemas);
            if !shape.literals.is_empty() {
                printer.line(&format!("// {{{}}}: ", remark(member.name, 80)))?;
                printer
                    .within(&format!("path.{}", member.name), |printer| printer.shape(&shape, 0))?;
            }
        }
        for (group, location) in &PARAMETER_GROUPS[1..] {
            let members = self.parameters(location);
            if !members.is_empty() {
                let required = members.iter().any(|member| member.required);
                printer.line(&format!("{group}{}: ", if required { "" } else { "?" }))?;
                printer.within(group, |printer| printer.members(members, depth))?;
            }
        }
        if let Some((media_type, schema)) = operation.body() {
            let required = operation.definition.at("requestBody").flag("required");
            if media_type != "application/json" {
                printer.line(&format!("contentType: {}", quoted(media_type)))?;
            }
            printer.line(if required { "body: " } else { "body?: " })?;
            let shape = Shape::opened(&[schema], printer.document());
            printer.within("body", |printer| printer.shape(&shape, depth))?;
        }
        Ok(())
    }

    fn output(&self, printer: &mut Printer<'a>) -> Result<(), TooLong> {
        let (Some((media_type, _)), Some(result)) = (self.operation.success(), &self.result) else {
            return printer.put("null");
        };
        if !media_type.contains("json") {
            return printer.put("string | Uint8Array");
        }
        printer.direction = Direction::Response;
        printer.detail.comment_bytes = 0;
        let depth = printer.detail.depth.min(RESULT_DEPTH);
        printer.shape(&Shape::opened(result, printer.document()), depth)
    }
}
