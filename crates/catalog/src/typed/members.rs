//! The `…Input` and `…Output` types of one operation or tool.

use super::types::{Rest, Types, UNKNOWN, union_of};
use crate::operation::preferred_content;
use crate::shape::{Direction, Shape};
use crate::signature::{PARAMETER_GROUPS, unwrapped};
use crate::{Operation, Streaming};

impl<'a> Types<'a, '_, '_> {
    /// Returns whether the input has anything that must be given.
    pub fn declare_member(&mut self, operation: Operation<'a>, stem: &str) -> bool {
        (self.direction, self.takes_bytes) = (Direction::Request, !operation.is_tool());
        let needs_input = match operation.body().filter(|_| operation.is_tool()) {
            Some((_, schema)) => self.tool_input(Shape::of(&[schema]), operation, stem),
            None => self.request_input(operation, stem),
        };
        self.direction = Direction::Response;
        let output = match operation.streaming() {
            Streaming::Always => self.event(operation, stem),
            Streaming::Never => self.reply(operation, stem),
            Streaming::OnRequest => {
                let event = self.event(operation, stem);
                self.declarations.declare(&format!("{stem}Event"), &event);
                self.reply(operation, stem)
            }
        };
        self.declarations.declare(&format!("{stem}Output"), &output);
        self.declare_deferred();
        needs_input
    }

    fn tool_input(&mut self, shape: Shape<'a>, tool: Operation<'a>, stem: &str) -> bool {
        let name = format!("{stem}Input");
        if shape.unions.is_empty() && shape.circular.is_empty() {
            let text = self.object(&shape, stem);
            self.declarations.declare_interface(&name, &text);
            return !shape.required.is_empty();
        }
        let text = self.spelled_out(&[tool.definition.at("inputSchema")], stem);
        self.declarations.declare(&name, &text);
        true
    }

    fn request_input(&mut self, operation: Operation<'a>, stem: &str) -> bool {
        let (mut lines, mut needs_input) = (Vec::new(), false);
        let mut add = |name: &str, required: bool, text: &str| {
            needs_input |= required;
            let mark = if required { "" } else { "?" };
            lines.push(format!("  {name}{mark}: {};\n", text.replace('\n', "\n  ")));
        };
        let body = operation.definition.at("requestBody");
        if operation.body().is_some() {
            add("body", body.flag("required"), &self.body(operation, stem));
            add("contentType", false, "string");
        }
        for (group, location) in [PARAMETER_GROUPS[2], PARAMETER_GROUPS[0], PARAMETER_GROUPS[1]] {
            let members = operation.arguments(location, &self.source.supplied);
            let required = members.iter().any(|member| member.required);
            // Descriptions leave out headers such as `Accept`.
            let rest = if location == "header" { Rest::Of("string".into()) } else { Rest::Nothing };
            if !members.is_empty() || location == "header" {
                add(group, required, &self.members(members, rest, stem));
            }
        }
        self.declarations
            .declare_interface(&format!("{stem}Input"), &format!("{{\n{}}}", lines.concat()));
        needs_input
    }

    fn body(&mut self, operation: Operation<'a>, stem: &str) -> String {
        let hint = format!("{stem}Body");
        let content = operation.definition.at("requestBody").at("content").entries();
        let types = content.map(|(media_type, media)| match media_type {
            _ if media_type.starts_with("multipart/") => {
                union_of([self.of(&[media.at("schema")], &hint), "FormData".into()])
            }
            // Kubernetes describes it as an object.
            "application/json-patch+json" if media.at("schema").text("type") != "array" => {
                "Array<unknown>".into()
            }
            _ if media_type.contains("ndjson") || media_type.contains("jsonl") => {
                "string | CodemodeBytes | Array<unknown>".into()
            }
            _ if media_type.contains("json")
                || media_type.contains("urlencoded")
                || media_type == "*/*" =>
            {
                self.of(&[media.at("schema")], &hint)
            }
            _ => "string | CodemodeBytes".into(),
        });
        union_of(types.collect::<Vec<_>>())
    }

    fn reply(&mut self, operation: Operation<'a>, stem: &str) -> String {
        let (hint, enveloped) = (format!("{stem}Result"), self.source.enveloped);
        if operation.is_tool() {
            return self.of(&[operation.definition.at("outputSchema")], &hint);
        }
        let results = operation.successes().map(|response| match preferred_content(response) {
            None => "null".into(),
            Some((media_type, schema)) if media_type.contains("json") || media_type == "*/*" => {
                self.of(&unwrapped(schema, enveloped), &hint)
            }
            Some(_) => "string | Uint8Array".into(),
        });
        let reply = if enveloped { "CodemodeCloudflareReply" } else { "CodemodeReply" };
        format!("{reply}<{}>", union_of(results.collect::<Vec<_>>()))
    }

    fn event(&mut self, operation: Operation<'a>, stem: &str) -> String {
        if operation.is_tool() {
            return union_of([self.reply(operation, stem), "CodemodeProgress".into()]);
        }
        let schema = operation.event_schema();
        let hint = format!("{stem}Item");
        schema.map_or(UNKNOWN.into(), |schema| self.of(&[schema], &hint))
    }
}
