//! Printing schemas as TypeScript types, at a chosen level of detail.

use crate::Catalog;
use crate::graph::Value;
use crate::shape::{Direction, Member, Shape, says_something};
use crate::text::{property_key, remark, type_name};

/// A union is listed by name if it has more objects than this, with more properties in all than this.
const MAX_INLINE_OBJECTS: usize = 4;
const MAX_INLINE_PROPERTIES: usize = 8;
/// In a union longer than this, even a list of literals goes by its name, if it has one.
const MAX_INLINE_MEMBERS: usize = 12;
/// Arrays and unions nest without costing depth, so they need a bound of their own.
const MAX_NESTING: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// How many levels of objects are opened.
    pub depth: usize,
    /// The length of a property's comment. Zero leaves comments out.
    pub comment_bytes: usize,
    /// How many properties, literals or union members are listed.
    pub width: usize,
}

/// The text has outgrown its budget, and a lower level of detail must be tried.
pub(super) struct TooLong;

pub(super) struct Printer<'a> {
    catalog: &'a Catalog,
    pub detail: Detail,
    pub direction: Direction,
    pub text: String,
    /// The `field` path of what is being printed.
    pub path: Vec<String>,
    /// The path of the first thing that was left closed.
    pub first_closed: Option<String>,
    max_bytes: usize,
    nesting: usize,
    indent: usize,
}

/// The name by which a union's member is listed and opened.
fn member_name(catalog: &Catalog, schema: Value<'_>, position: usize) -> String {
    let shape = Shape::of(&[schema]);
    let title = schema.get("title").and_then(Value::as_str);
    let reference = shape.circular.first().and_then(|reference| reference.rsplit('/').next());
    let name = title.or(reference).or_else(|| shape.discriminant()).or(catalog.schema_name(schema));
    name.map_or_else(|| format!("Option{}", position + 1), type_name)
}

/// As `member_name` for each member, numbering those whose names would be the same.
pub(super) fn member_names(catalog: &Catalog, union: &[Value<'_>]) -> Vec<String> {
    let mut taken = rustc_hash::FxHashSet::default();
    let names = union.iter().enumerate().map(|(position, &schema)| {
        let name = member_name(catalog, schema, position);
        if taken.insert(name.clone()) { name } else { format!("{name}_{}", position + 1) }
    });
    names.collect()
}

impl<'a> Printer<'a> {
    pub fn new(catalog: &'a Catalog, detail: Detail, max_bytes: usize) -> Self {
        let (direction, text) = (Direction::Request, String::new());
        let (path, first_closed) = (Vec::new(), None);
        Self {
            catalog,
            detail,
            direction,
            text,
            path,
            first_closed,
            max_bytes,
            nesting: 0,
            indent: 0,
        }
    }

    pub fn document(&self) -> Value<'a> {
        self.catalog.document()
    }

    pub fn put(&mut self, text: &str) -> Result<(), TooLong> {
        self.text.push_str(text);
        if self.text.len() > self.max_bytes { Err(TooLong) } else { Ok(()) }
    }

    pub fn line(&mut self, text: &str) -> Result<(), TooLong> {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n(' ', self.indent));
        self.put(text)
    }

    pub fn indented(
        &mut self,
        print: impl FnOnce(&mut Self) -> Result<(), TooLong>,
    ) -> Result<(), TooLong> {
        self.indent += 1;
        print(self)?;
        self.indent -= 1;
        Ok(())
    }

    pub fn shape(&mut self, shape: &Shape<'a>, depth: usize) -> Result<(), TooLong> {
        if self.nesting == MAX_NESTING {
            return self.closed("unknown");
        }
        self.nesting += 1;
        self.non_null(shape, depth)?;
        self.nesting -= 1;
        let nullable = shape.flag("nullable") && !self.text.ends_with("null");
        if nullable { self.put(" | null") } else { Ok(()) }
    }

    /// Prints the part that `field` calls `name`.
    pub fn within(
        &mut self,
        name: &str,
        print: impl FnOnce(&mut Self) -> Result<(), TooLong>,
    ) -> Result<(), TooLong> {
        self.path.push(name.to_owned());
        print(self)?;
        self.path.pop();
        Ok(())
    }

    fn closed(&mut self, text: &str) -> Result<(), TooLong> {
        self.first_closed.get_or_insert_with(|| self.path.join("."));
        self.put(text)
    }

    fn non_null(&mut self, shape: &Shape<'a>, depth: usize) -> Result<(), TooLong> {
        if !shape.literals.is_empty() {
            return self.alternatives(&shape.literals, |printer, literal| {
                let is_data = literal.node().is_container();
                printer.put(&if is_data { "object".into() } else { literal.to_json() })
            });
        }
        let has_members = !shape.properties.is_empty() || !shape.additional.is_empty();
        let unions: Vec<_> = shape.unions.iter().filter(|union| says_something(union)).collect();
        let parts = usize::from(has_members) + unions.len() + shape.circular.len();
        if parts == 0 || shape.is_array() && !shape.items.is_empty() {
            return self.plain(shape, depth);
        }
        let mut separator = "";
        for reference in &shape.circular {
            self.put(std::mem::replace(&mut separator, " & "))?;
            self.closed(&type_name(reference.rsplit('/').next().unwrap_or_default()))?;
        }
        if has_members {
            self.put(std::mem::replace(&mut separator, " & "))?;
            self.object(shape, depth)?;
        }
        for union in unions {
            self.put(std::mem::replace(&mut separator, " & "))?;
            self.put(if parts > 1 { "(" } else { "" })?;
            self.union(union, depth)?;
            self.put(if parts > 1 { ")" } else { "" })?;
        }
        if shape.types.contains(&"null") { self.put(" | null") } else { Ok(()) }
    }

    fn plain(&mut self, shape: &Shape<'a>, depth: usize) -> Result<(), TooLong> {
        let inferred = [if shape.is_array() { "array" } else { "unknown" }];
        let types = if shape.types.is_empty() { &inferred[..] } else { &shape.types };
        self.alternatives(types, |printer, &name| match name {
            "array" => printer.array(&Shape::of(&shape.items), depth),
            "string" if shape.text("format") == "binary" => printer.put("Blob"),
            "integer" => printer.put("number"),
            "string" | "number" | "boolean" | "null" | "object" => printer.put(name),
            _ => printer.put("unknown"),
        })
    }

    fn array(&mut self, item: &Shape<'a>, depth: usize) -> Result<(), TooLong> {
        let is_compound = item.literals.len() > 1
            || item.types.len() > 1
            || !item.unions.is_empty()
            || !item.circular.is_empty() && !item.properties.is_empty()
            || item.flag("nullable");
        self.put(if is_compound { "(" } else { "" })?;
        self.shape(item, depth)?;
        self.put(if is_compound { ")[]" } else { "[]" })
    }

    fn alternatives<T>(
        &mut self,
        all: &[T],
        mut print: impl FnMut(&mut Self, &T) -> Result<(), TooLong>,
    ) -> Result<(), TooLong> {
        for (position, alternative) in all.iter().enumerate() {
            if position == self.detail.width {
                return self.closed(&format!(" /* and {} more */", all.len() - position));
            }
            self.put(if position > 0 { " | " } else { "" })?;
            print(self, alternative)?;
        }
        Ok(())
    }

    fn union(&mut self, union: &[Value<'a>], depth: usize) -> Result<(), TooLong> {
        let shapes: Vec<_> = union.iter().map(|&schema| Shape::of(&[schema])).collect();
        let is_object = |shape: &Shape<'_>| !shape.properties.is_empty();
        let objects = shapes.iter().filter(|shape| is_object(shape)).count();
        let properties: usize = shapes.iter().map(|shape| shape.properties.len()).sum();
        let is_long = union.len() > MAX_INLINE_MEMBERS;
        let by_name = is_long
            || objects > MAX_INLINE_OBJECTS && properties > MAX_INLINE_PROPERTIES
            || depth == 0 && objects > 1;
        let catalog = self.catalog;
        let goes_by_name = |position: usize| {
            is_object(&shapes[position])
                || is_long && catalog.schema_name(union[position]).is_some()
        };
        let names = if by_name { member_names(self.catalog, union) } else { Vec::new() };
        let members: Vec<_> = shapes.iter().enumerate().collect();
        self.alternatives(&members, |printer, &(position, shape)| match names.get(position) {
            Some(name) if goes_by_name(position) => {
                printer.within(name, |printer| printer.closed(name))
            }
            _ => printer.shape(shape, depth),
        })
    }

    fn object(&mut self, shape: &Shape<'a>, depth: usize) -> Result<(), TooLong> {
        if shape.properties.is_empty() {
            self.put("Record<string, ")?;
            self.shape(&Shape::of(&shape.additional), depth)?;
            return self.put(">");
        }
        if depth == 0 {
            return self.closed("{…}");
        }
        self.members(shape.members().collect(), depth)
    }

    /// An object type: a line for each member if there are comments, and else one line.
    pub fn members(&mut self, members: Vec<Member<'a>>, depth: usize) -> Result<(), TooLong> {
        let hidden = self.direction.hidden_by();
        let shapes = members.iter().map(|member| (member, Shape::of(&member.schemas)));
        let mut shown: Vec<_> = shapes.filter(|(_, shape)| !shape.flag(hidden)).collect();
        let left_out = shown.len().saturating_sub(self.detail.width);
        if left_out > 0 {
            shown.sort_by_key(|(member, _)| !member.required);
            shown.truncate(self.detail.width);
        }
        let comments: Vec<_> = shown.iter().map(|(_, shape)| self.comment(shape)).collect();
        let on_lines = comments.iter().any(|comment| !comment.is_empty());

        self.put("{")?;
        self.indented(|printer| {
            for (position, ((member, shape), comment)) in shown.iter().zip(&comments).enumerate() {
                if on_lines {
                    printer.line("")?;
                } else if position > 0 {
                    printer.put("; ")?;
                }
                printer.put(&property_key(member.name))?;
                printer.put(if member.required { ": " } else { "?: " })?;
                printer
                    .within(member.name, |printer| printer.shape(shape, depth.saturating_sub(1)))?;
                if !comment.is_empty() {
                    printer.put(&format!(" // {comment}"))?;
                }
            }
            Ok(())
        })?;
        if on_lines {
            self.line("")?;
        }
        if left_out > 0 {
            self.closed(&format!(" /* and {left_out} more */"))?;
        }
        self.put("}")
    }

    pub fn comment(&self, shape: &Shape<'a>) -> String {
        if self.detail.comment_bytes == 0 {
            return String::new();
        }
        let mut notes = vec![remark(shape.text("description"), self.detail.comment_bytes)];
        if shape.flag("deprecated") {
            notes.push("@deprecated".into());
        }
        if let format @ ("date" | "date-time" | "byte") = shape.text("format") {
            notes.push(format!("@format {format}"));
        }
        for (keyword, tag) in [("default", "default"), ("minimum", "min"), ("maximum", "max")] {
            if let Some(value) = shape.keyword(keyword).filter(|value| !value.node().is_container())
            {
                notes.push(format!("@{tag} {}", remark(&value.to_json(), 40)));
            }
        }
        notes.join(" ").trim().to_owned()
    }
}
