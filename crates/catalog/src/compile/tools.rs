//! From an MCP server's list of tools to a catalog's bytes.
//!
//! Its document is `{tools, schemas}`: the tools as they were listed, and their resolved schemas.

use rustc_hash::FxHashSet;
use url::Url;

use super::parts::Parts;
use super::{CompileError, Compiled, Text, assemble, parse, references};
use crate::graph::{Builder, Node, Value};
use crate::{Operation, names};

const HEADER_KEYWORD: &str = "x-mcp-header";
const MAX_NAME_BYTES: usize = 256;
/// Of one tool, and of the names that lead to one of their arguments.
const MAX_HEADERS: usize = 64;
const MAX_PATH_BYTES: usize = 1024;
/// Each of a tool's schemas, and what ends its key in `schemas`.
const SCHEMAS: [(&str, &str); 2] = [("inputSchema", "arguments"), ("outputSchema", "result")];

#[derive(Clone, Copy, Default)]
pub struct ToolOptions<'a> {
    /// Whether `x-mcp-header` applies, as it does from 2026-07-28.
    pub mirrors_headers: bool,
    /// Whether a tool is left out.
    pub hides: Option<&'a dyn Fn(Operation<'_>) -> bool>,
}

/// Compiles tools as MCP defines them. No reference leads out of its own schema.
#[derive(Default)]
pub struct ToolCompiler {
    builder: Builder,
    tools: Vec<Node>,
}

impl ToolCompiler {
    /// `page` is the result of `tools/list`: a JSON object with `tools`.
    pub fn add_page(&mut self, page: &str) -> Result<(), CompileError> {
        let nowhere = Url::parse("about:blank").expect("it is a URL");
        let parts = &mut Parts::new(nowhere.clone());
        let page = parse::file(&mut self.builder, parts, &nowhere, Text::Whole(page))?;
        let tools = self.builder.value(page).at("tools").as_array().ok_or(CompileError::NoTools)?;
        self.tools.extend(tools.iter().map(Value::node));
        Ok(())
    }

    /// The warnings are about tools that cannot be used, and have been left out.
    pub fn finish(self, options: ToolOptions<'_>) -> Result<Compiled, CompileError> {
        let Self { mut builder, tools } = self;
        let (mut seen, mut warnings) = (FxHashSet::default(), Vec::new());
        let named = tools.iter().map(|&tool| Operation::of_tool(builder.value(tool)));
        let named: Vec<_> = named
            .filter(|tool| {
                (1..=MAX_NAME_BYTES).contains(&tool.path.len()) && seen.insert(tool.path)
            })
            .collect();
        if named.len() < tools.len() {
            warnings.push("a tool has no usable name, or that of another".to_owned());
        }
        let mut kept = Vec::new();
        // Hidden tools are named too, so that a rule changes no other tool's identifier.
        for (&tool, identifier) in named.iter().zip(names::identifiers(&named)) {
            let mut headers = Vec::new();
            let schema = tool.definition.at("inputSchema");
            if options.mirrors_headers && !find_headers(schema, Some(&[]), &mut headers) {
                warnings
                    .push(format!("{:?} has an `{HEADER_KEYWORD}` that is not valid", tool.path));
            } else if !options
                .hides
                .is_some_and(|hides| hides(Operation { identifier: &identifier, ..tool }))
            {
                kept.push((tool.definition.node(), identifier, headers));
            }
        }
        drop(seen);

        let mut schemas = Vec::new();
        for (tool, identifier, _) in &kept {
            for (member, ending) in SCHEMAS {
                let (key, schema) =
                    (format!("{identifier}_{ending}"), builder.member(*tool, member));
                let rebased = rebase(&mut builder, schema, &format!("#/schemas/{key}"));
                schemas.push((builder.string(&key), rebased));
            }
        }
        let schemas = builder.object(&mut schemas);
        let document = builder.record(&[("schemas", schemas)]);
        let (document, _) = references::resolve(&mut builder, document, false);

        let mut rows = Vec::new();
        for (tool, identifier, headers) in &kept {
            let mut definition = *tool;
            for (member, ending) in SCHEMAS {
                let schemas = builder.member(document, "schemas");
                let schema = builder.member(schemas, &format!("{identifier}_{ending}"));
                definition = builder.with_member(definition, member, schema);
            }
            let headers: Vec<_> = headers.iter().map(|texts| builder.texts(texts)).collect();
            let headers = builder.array(&headers);
            definition = builder.with_member(definition, "headers", headers);
            let (method, name) = (builder.text(""), builder.member(*tool, "name"));
            rows.push(([method, name, definition], identifier.clone()));
        }
        let listed = builder.array(&kept.iter().map(|(tool, ..)| *tool).collect::<Vec<_>>());
        let document = builder.with_member(document, "tools", listed);
        Ok(Compiled { bytes: assemble(builder, document, rows, Node::NULL)?, warnings })
    }
}

/// Makes a schema's references to its own parts start at `base`.
fn rebase(builder: &mut Builder, node: Node, base: &str) -> Node {
    if builder.value(node).as_array().is_some() {
        let items = builder.items(node).into_iter().map(|item| rebase(builder, item, base));
        let items: Vec<_> = items.collect();
        return builder.array(&items);
    }
    if !node.is_container() {
        return node;
    }
    let rebased = builder.map_members(node, |builder, member| rebase(builder, member, base));
    match builder.value(node).text("$ref").strip_prefix('#').map(|rest| format!("{base}{rest}")) {
        Some(reference) => {
            let reference = builder.text(&reference);
            builder.with_member(rebased, "$ref", reference)
        }
        None => rebased,
    }
}

/// Collects each header's name, followed by its argument's path. Returns whether all are valid.
/// `path` is `None` once anything but `properties` has led to `schema`.
fn find_headers(schema: Value<'_>, path: Option<&[&str]>, found: &mut Vec<Vec<String>>) -> bool {
    let is_valid = |(keyword, value): (&str, Value<'_>)| match keyword {
        HEADER_KEYWORD => {
            let name = value.as_str().unwrap_or_default();
            let is_token =
                |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            let given = schema.at("type");
            let types = given.items().chain([given]).filter_map(Value::as_str);
            let mut types = types.filter(|&name| name != "null").peekable();
            let is_usable = (1..=MAX_NAME_BYTES).contains(&name.len())
                && found.len() < MAX_HEADERS
                && name.bytes().all(is_token)
                && types.peek().is_some()
                && types.all(|name| matches!(name, "string" | "integer" | "boolean"))
                && found.iter().all(|other| !other[0].eq_ignore_ascii_case(name));
            let path = path.filter(|path| is_usable && !path.is_empty());
            path.inspect(|path| {
                found.push([name].iter().chain(*path).map(|&text| text.into()).collect())
            })
            .is_some()
        }
        "properties" => value.entries().all(|(name, property)| {
            let path = path.map(|path| [path, &[name]].concat());
            let is_short =
                |path: &&[&str]| path.iter().map(|key| key.len()).sum::<usize>() <= MAX_PATH_BYTES;
            find_headers(property, path.as_deref().filter(is_short), found)
        }),
        "const" | "default" | "enum" | "examples" => true,
        _ => find_headers(value, None, found),
    };
    schema.entries().all(is_valid) && schema.items().all(|item| find_headers(item, None, found))
}
