//! An operation's or a tool's input as one self-contained JSON Schema 2020-12, for MCP's tool list.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::graph::{Node, Value, write_json_string};
use crate::shape::{Member, Shape, target_of};
use crate::signature::PARAMETER_GROUPS;
use crate::{Catalog, Operation};

/// A longer schema is written out once more at most, in `$defs`. So the text stays linear.
const MAX_REPEATED_BYTES: usize = 200;
const MAX_NESTING: usize = 24;
/// Each link of a chain of `allOf`s is searched for read-only properties, which would be quadratic.
const MAX_SEARCHED_PARTS: usize = 64;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const BYTES: &str = r#"{"anyOf":[{"type":"string"},{"type":"object","properties":{"$base64":{"type":"string"},"name":{"type":"string"},"type":{"type":"string"}},"required":["$base64"]}]}"#;

struct Writer<'a> {
    document: Value<'a>,
    out: Vec<u8>,
    /// A tool's arguments are plain JSON.
    takes_bytes: bool,
    /// The read-only properties of the `allOf` that is being written, which no part may require.
    unsent: Vec<&'a str>,
    long: FxHashSet<Node>,
    definitions: IndexSet<Node, FxBuildHasher>,
}

impl Catalog {
    /// Parameters that are `supplied`, as a key is, are never required.
    pub fn input_schema(&self, operation: Operation<'_>, supplied: &[&str]) -> String {
        let (unsent, long, definitions) = Default::default();
        let (document, takes_bytes) = (self.document(), !operation.is_tool());
        let mut writer =
            Writer { document, out: b"{".into(), takes_bytes, unsent, long, definitions };
        match operation.body().filter(|_| operation.is_tool()) {
            Some((_, schema)) => writer.keywords(writer.opened(schema), 0, &["type"]),
            None => writer.request(operation, supplied),
        }
        writer.put(r#""type":"object","#);
        if !writer.definitions.is_empty() {
            writer.put(r#""$defs":{"#);
            let mut index = 0;
            while let Some(&node) = writer.definitions.get_index(index) {
                writer.key(&index.to_string());
                writer.in_full(writer.document.graph().value(node), 0);
                index += 1;
            }
            writer.close('}');
        }
        writer.close('}');
        writer.out.pop();
        String::from_utf8_lossy(&writer.out).into_owned()
    }
}

/// Every value ends in a comma, which closing its container takes back.
impl<'a> Writer<'a> {
    fn put(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    fn key(&mut self, name: &str) {
        write_json_string(name, &mut self.out);
        self.put(":");
    }

    fn close(&mut self, bracket: char) {
        self.out.pop_if(|last| *last == b',');
        self.out.extend([bracket as u8, b',']);
    }

    fn strings<'s>(&mut self, key: &str, strings: impl Iterator<Item = &'s str>) {
        let distinct: IndexSet<_, FxBuildHasher> = strings.collect();
        if !distinct.is_empty() {
            self.key(key);
            serde_json::to_writer(&mut self.out, &Vec::from_iter(distinct)).expect("it is memory");
            self.put(",");
        }
    }

    fn opened(&self, schema: Value<'a>) -> Value<'a> {
        target_of(schema.text("$circular"), self.document).unwrap_or(schema)
    }

    fn request(&mut self, operation: Operation<'a>, supplied: &[&str]) {
        let mut required = Vec::new();
        self.put(r#""properties":{"#);
        for (group, location) in PARAMETER_GROUPS {
            let members = operation.arguments(location, supplied);
            if !members.is_empty() {
                required.extend(members.iter().any(|member| member.required).then_some(group));
                self.key(group);
                self.parameters(&members);
            }
        }
        if let Some((media_type, schema)) = operation.body() {
            required
                .extend(operation.definition.at("requestBody").flag("required").then_some("body"));
            self.key("body");
            self.schema(schema, 1);
            if media_type != "application/json" {
                self.put(r#""contentType":{"type":"string"},"#);
            }
        }
        self.close('}');
        self.strings("required", required.into_iter());
    }

    fn parameters(&mut self, members: &[Member<'a>]) {
        self.put(r#"{"type":"object","properties":{"#);
        for Member { name, schemas, .. } in members {
            self.key(name);
            self.put("{");
            let own = schemas.first().and_then(|parameter| parameter.entry("description"));
            own.into_iter().for_each(|(keyword, text)| self.keyword(text, keyword, text, 0));
            if let Some(&schema) = schemas.get(1) {
                self.keywords(schema, 1, if own.is_some() { &["description"] } else { &[] });
            }
            self.close('}');
        }
        self.close('}');
        self.strings(
            "required",
            members.iter().filter(|member| member.required).map(|member| member.name),
        );
        self.close('}');
    }

    fn reference(&mut self, schema: Value<'a>) {
        let (index, _) = self.definitions.insert_full(schema.node());
        self.put(&format!(r##""$ref":"#/$defs/{index}","##));
    }

    fn schema(&mut self, schema: Value<'a>, nesting: usize) {
        if self.long.contains(&schema.node()) || nesting > MAX_NESTING {
            self.put("{");
            self.reference(schema);
            return self.close('}');
        }
        let start = self.out.len();
        self.in_full(schema, nesting);
        if self.out.len() - start > MAX_REPEATED_BYTES {
            self.long.insert(schema.node());
        }
    }

    fn in_full(&mut self, schema: Value<'a>, nesting: usize) {
        if schema.node() == Node::FALSE {
            self.put("false,");
        } else if self.takes_bytes && schema.text("format") == "binary" {
            self.put(BYTES);
            self.put(",");
        } else if schema.flag("nullable")
            && ["enum", "allOf", "anyOf", "oneOf", "$circular"]
                .iter()
                .any(|key| schema.get(key).is_some())
        {
            self.put(r#"{"anyOf":[{"type":"null"},{"#);
            self.keywords(schema, nesting, &[]);
            self.close('}');
            self.close(']');
            self.close('}');
        } else {
            self.put("{");
            self.keywords(schema, nesting, &[]);
            self.close('}');
        }
    }

    fn keywords(&mut self, schema: Value<'a>, nesting: usize, left_out: &[&str]) {
        let outer = self.unsent.len();
        if schema.get("allOf").is_some() {
            let read_only = Shape::of_at_most(MAX_SEARCHED_PARTS, &[schema]).properties.into_iter();
            let read_only =
                read_only.filter(|(_, schemas)| Shape::annotations(schemas).flag("readOnly"));
            self.unsent.extend(read_only.map(|(name, _)| name));
        }
        for (keyword, value) in schema.entries().filter(|(keyword, _)| !left_out.contains(keyword))
        {
            self.keyword(schema, keyword, value, nesting + 1);
        }
        self.unsent.truncate(outer);
    }

    /// Leaves out what only OpenAPI has, and what is not valid in 2020-12.
    fn keyword(&mut self, schema: Value<'a>, keyword: &str, value: Value<'a>, nesting: usize) {
        let is_copied = match keyword {
            "$circular" => {
                let target =
                    value.as_str().and_then(|reference| target_of(reference, self.document));
                return target.into_iter().for_each(|target| self.reference(target));
            }
            "type" if value.as_array().is_some() || schema.flag("nullable") => {
                let given = value.items().chain([value]).filter_map(Value::as_str);
                let null = schema.flag("nullable").then_some("null");
                return self
                    .strings(keyword, given.filter(|name| TYPES.contains(name)).chain(null));
            }
            "required" => {
                let is_sent = |name: &&str| {
                    !schema.at("properties").at(name).flag("readOnly")
                        && !self.unsent.contains(name)
                };
                let names: Vec<_> =
                    value.items().filter_map(Value::as_str).filter(is_sent).collect();
                return self.strings(keyword, names.into_iter());
            }
            "properties" | "patternProperties" | "dependentSchemas" => {
                self.key(keyword);
                self.put("{");
                let outer = std::mem::take(&mut self.unsent);
                for (name, property) in
                    value.entries().filter(|(_, property)| !property.flag("readOnly"))
                {
                    self.key(name);
                    self.schema(property, nesting);
                }
                self.unsent = outer;
                return self.close('}');
            }
            "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items"
                if value.items().next().is_some() =>
            {
                self.key(if keyword == "items" { "prefixItems" } else { keyword });
                self.put("[");
                value.items().for_each(|item| self.schema(item, nesting));
                return self.close(']');
            }
            "items"
            | "additionalProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else" => {
                self.key(keyword);
                return self.schema(value, nesting);
            }
            "type" => value.as_str().is_some_and(|name| TYPES.contains(&name)),
            "description" | "title" | "format" | "pattern" => value.as_str().is_some(),
            "deprecated" | "uniqueItems" => value.node() == Node::TRUE,
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
                value.is_number()
            }
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
            | "maxProperties" => value.as_integer().is_some(),
            // Nested data could be a resolved reference, of any size.
            "const" | "default" => value.children().all(|child| !child.node().is_container()),
            "enum" => {
                value.items().next().is_some()
                    && value.items().all(|item| !item.node().is_container())
            }
            _ => false,
        };
        if is_copied {
            self.key(keyword);
            value.write_json(&mut self.out);
            self.put(",");
        }
    }
}
