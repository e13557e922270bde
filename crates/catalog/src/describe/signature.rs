//! The parts of an operation, and their layout as a call to `request`.

use super::printer::{Direction, Member, Printer, TooLong};
use super::shape::{Schemas, Shape};
use super::text::{quoted, remark};
use crate::Operation;
use crate::graph::Value;
use crate::operation::preferred_content;

const RESULT_DEPTH: usize = 2;

/// Each option of `request` that holds parameters, with OpenAPI's name for their location.
pub(super) const PARAMETER_GROUPS: [(&str, &str); 3] =
    [("path", "path"), ("query", "query"), ("headers", "header")];

pub(super) struct Signature<'a> {
    pub operation: Operation<'a>,
    /// `None` if a success has no body.
    pub result: Option<Schemas<'a>>,
}

fn result_schemas(operation: Operation<'_>, enveloped: bool) -> Option<Schemas<'_>> {
    let (_, schema) = operation.success()?;
    let mut shape = Shape::of(&[schema]);
    // Some replies are a union of envelopes, of which the first is the success.
    if shape.properties.is_empty()
        && let Some(union) = shape.unions.first()
    {
        shape = Shape::of(&union[..1]);
    }
    if enveloped && shape.properties.contains_key("success") {
        let is_bare =
            shape.properties.keys().all(|key| ["success", "errors", "messages"].contains(key));
        if let Some(result) = shape.properties.swap_remove("result") {
            return Some(most_specific(result));
        } else if is_bare {
            return Some(Vec::new());
        }
    }
    Some(vec![schema])
}

/// An envelope's own `result` is often a loose union, which would only blur the real one.
fn most_specific(mut schemas: Schemas<'_>) -> Schemas<'_> {
    let is_loose = |schema: &Value<'_>| {
        let shape = Shape::of(&[*schema]);
        let mut members = shape.unions.iter().flatten();
        shape.properties.is_empty()
            && members.all(|member| Shape::of(&[*member]).properties.is_empty())
    };
    if schemas.len() > 1 && is_loose(&schemas[0]) {
        schemas.remove(0);
    }
    schemas
}

impl<'a> Signature<'a> {
    pub fn of(operation: Operation<'a>, enveloped: bool) -> Self {
        Self { operation, result: result_schemas(operation, enveloped) }
    }

    pub fn parameters(&self, location: &'a str) -> Vec<Member<'a>> {
        let members = self.operation.parameters(location).map(|parameter| {
            let schema = parameter.get("schema").or_else(|| Some(preferred_content(parameter)?.1));
            // The parameter itself comes first for its `description` and `deprecated`.
            let schemas = [parameter].into_iter().chain(schema).collect();
            Member { name: parameter.text("name"), required: parameter.flag("required"), schemas }
        });
        members.collect()
    }

    pub fn print(&self, printer: &mut Printer<'a>, source: &str) -> Result<(), TooLong> {
        let operation = self.operation;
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
