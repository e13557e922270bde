//! Schemas as TypeScript types. Each is worked out once, and what is long or shared gets a name, so
//! the text grows no faster than the catalog. What is not understood is `unknown`.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::ModuleSource;
use super::declarations::Declarations;
use crate::graph::{Node, Value};
use crate::shape::{Direction, Member, Schemas, Shape, nodes, says_something, target_of};
use crate::text::{documentation, property_key, quoted, type_name};

pub(super) const UNKNOWN: &str = "unknown";
const MAX_INLINE_BYTES: usize = 140;
const MAX_NAME_BYTES: usize = 70;
const COMMENT_BYTES: usize = 300;
/// What is deeper is declared later, which bounds the recursion.
const MAX_NESTING: usize = 24;
/// TypeScript multiplies intersected unions out, and gives up on a large product.
const MAX_COMBINATIONS: usize = 2000;
/// Beside an `allOf` of one, these add nothing to the type.
const ANNOTATIONS: [&str; 9] = [
    "allOf",
    "description",
    "title",
    "example",
    "default",
    "deprecated",
    "readOnly",
    "writeOnly",
    "type",
];

/// What an object type allows beside its members.
pub(super) enum Rest {
    Nothing,
    Of(String),
}

pub(super) struct Types<'a, 'd, 'w> {
    pub source: &'a ModuleSource<'a>,
    pub declarations: &'d mut Declarations<'w>,
    pub direction: Direction,
    prefix: String,
    known: FxHashMap<(Vec<Node>, Direction), String>,
    /// Whether a schema's type can depend on the direction.
    directional: FxHashMap<Node, bool>,
    /// Types that have a name and no declaration yet.
    deferred: Vec<(String, Schemas<'a>, Direction)>,
    nesting: usize,
    /// How many more schemas may be merged. Merging `allOf`s can make exponentially many types.
    budget: usize,
    /// A tool's arguments are plain JSON.
    pub takes_bytes: bool,
}

pub(super) fn union_of(types: impl IntoIterator<Item = String>) -> String {
    let distinct: IndexSet<_, FxBuildHasher> = types.into_iter().collect();
    if distinct.is_empty() || distinct.contains(UNKNOWN) {
        return UNKNOWN.into();
    }
    Vec::from_iter(distinct).join(" | ")
}

impl<'a, 'd, 'w> Types<'a, 'd, 'w> {
    pub fn new(source: &'a ModuleSource<'a>, declarations: &'d mut Declarations<'w>) -> Self {
        Self {
            source,
            declarations,
            direction: Direction::Request,
            prefix: type_name(source.name),
            known: FxHashMap::default(),
            directional: FxHashMap::default(),
            deferred: Vec::new(),
            nesting: 0,
            budget: source.catalog.as_bytes().len(),
            takes_bytes: false,
        }
    }

    /// A name or a short type, for a value that all of `schemas` hold for. `hint` is a name for it.
    pub fn of(&mut self, schemas: &[Value<'a>], hint: &str) -> String {
        if let [only] = schemas
            && let Some(inner) = only.at("allOf").as_array().filter(|parts| parts.len() == 1)
            && only.entries().all(|(keyword, _)| ANNOTATIONS.contains(&keyword))
            && let Some(name) = self.source.catalog.schema_name(inner.item(0))
            && inner.item(0).get("properties").is_some()
        {
            return self.named(&[inner.item(0)], name, false);
        }
        let key = self.key(schemas);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let is_composite = |schema: Value<'_>| {
            ["properties", "allOf", "oneOf", "anyOf"].iter().any(|key| schema.get(key).is_some())
                || schema.at("enum").items().nth(1).is_some()
        };
        match schemas {
            &[only]
                if is_composite(only)
                    && let Some(name) = self.source.catalog.schema_name(only) =>
            {
                self.named(schemas, name, false)
            }
            _ if self.nesting >= MAX_NESTING => self.named(schemas, "nested", true),
            _ => {
                let mut text = self.spelled_out(schemas, hint);
                if text.len() > MAX_INLINE_BYTES || text.contains('\n') {
                    text = self.declarations.name_for(&text, hint);
                }
                self.known.entry(key).or_insert(text).clone()
            }
        }
    }

    fn key(&mut self, schemas: &[Value<'a>]) -> (Vec<Node>, Direction) {
        let differs = self.direction == Direction::Request
            && schemas.iter().any(|&schema| self.is_directional(schema, 0));
        (nodes(schemas), if differs { Direction::Request } else { Direction::Response })
    }

    fn is_directional(&mut self, value: Value<'a>, depth: usize) -> bool {
        if !value.node().is_container() {
            return false;
        }
        if let Some(&known) = self.directional.get(&value.node()) {
            return known;
        }
        let found = depth > 4 * MAX_NESTING
            || value.flag("readOnly")
            || value.flag("writeOnly")
            || value.text("format") == "binary"
            || value.get("$circular").is_some()
            || value.children().any(|child| self.is_directional(child, depth + 1));
        self.directional.insert(value.node(), found);
        found
    }

    fn named(&mut self, schemas: &[Value<'a>], name: &str, defers: bool) -> String {
        let key = self.key(schemas);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let ending = if key.1 == Direction::Request { "Sent" } else { "" };
        let name = self.declarations.claim(format!("{}{}{ending}", self.prefix, type_name(name)));
        self.known.insert(key, name.clone());
        if defers || self.nesting >= MAX_NESTING {
            self.deferred.push((name.clone(), schemas.to_vec(), self.direction));
        } else {
            let text = self.spelled_out(schemas, &name);
            self.declarations.declare(&name, &text);
        }
        name
    }

    pub fn declare_deferred(&mut self) {
        while let Some((name, schemas, direction)) = self.deferred.pop() {
            self.direction = direction;
            let text = self.spelled_out(&schemas, &name);
            self.declarations.declare(&name, &text);
        }
    }

    pub fn spelled_out(&mut self, schemas: &[Value<'a>], hint: &str) -> String {
        if schemas.iter().any(|schema| schema.node() == Node::FALSE) {
            return "never".into();
        }
        if self.budget == 0 {
            return UNKNOWN.into();
        }
        let shape = Shape::of(schemas);
        self.budget = self.budget.saturating_sub(1 + schemas.len() + shape.properties.len());
        self.nesting += 1;
        let mut alternatives = self.alternatives(schemas, &shape, hint);
        self.nesting -= 1;
        let allows_null = shape.types.contains(&"null") && shape.literals.is_empty();
        alternatives.extend((shape.flag("nullable") || allows_null).then(|| "null".to_owned()));
        union_of(alternatives)
    }

    fn alternatives(
        &mut self,
        schemas: &[Value<'a>],
        shape: &Shape<'a>,
        hint: &str,
    ) -> Vec<String> {
        if !shape.literals.is_empty()
            && !shape.literals.iter().any(|value| value.node().is_container())
        {
            let literal =
                |value: &Value<'_>| value.as_str().map_or_else(|| value.to_json(), quoted);
            return shape.literals.iter().map(literal).collect();
        }
        let has_members = !shape.properties.is_empty() || !shape.additional.is_empty();
        let mut factors = self.factors(schemas, shape, hint);
        if factors.is_empty() || shape.is_array() && !shape.items.is_empty() {
            let inferred = [match () {
                () if shape.is_array() || shape.keyword("prefixItems").is_some() => "array",
                () if has_members => "object",
                () => UNKNOWN,
            }];
            let types = if shape.types.is_empty() { &inferred[..] } else { &shape.types };
            return types.iter().map(|name| self.plain(name, shape, hint)).collect();
        }
        if has_members || !shape.required.is_empty() && !shape.circular.is_empty() {
            factors.push(self.object(shape, hint));
        }
        if factors.len() > 1 {
            let grouped = factors.iter_mut().filter(|factor| factor.contains('|'));
            grouped.for_each(|factor| *factor = format!("({factor})"));
        }
        vec![factors.join(" & ")]
    }

    /// The references and unions that a shape intersects.
    fn factors(&mut self, schemas: &[Value<'a>], shape: &Shape<'a>, hint: &str) -> Vec<String> {
        let (document, mut factors) = (self.source.catalog.document(), Vec::new());
        for &reference in &shape.circular {
            let target = target_of(reference, document);
            if let Some(target) =
                target.filter(|&target| !self.leads_back(target, schemas, !is_choice(shape)))
            {
                let name = reference.rsplit('/').next().unwrap_or_default();
                factors.push(self.named(&[target], name, true));
            }
        }
        let mut combinations = 1usize;
        for union in shape.unions.iter().filter(|union| says_something(union)) {
            combinations = combinations.saturating_mul(union.len());
            if !factors.is_empty() && combinations > MAX_COMBINATIONS
                || union.iter().any(|&member| self.leads_back(member, schemas, false))
            {
                continue;
            }
            let members = union.iter().map(|&member| {
                let tag = Some(member.text("title")).filter(|title| !title.is_empty());
                let hint = self.hint(hint, tag.unwrap_or("option"));
                self.of(&[member], &hint)
            });
            factors
                .extend(Some(union_of(members.collect::<Vec<_>>())).filter(|text| text != UNKNOWN));
        }
        factors
    }

    /// Whether `start` is one of `schemas` again with no object or array between, which TypeScript
    /// refuses. Such a cycle is cut at an intersection if it has one, so that a base type keeps its variants.
    fn leads_back(&self, start: Value<'a>, schemas: &[Value<'a>], by_intersections: bool) -> bool {
        let (mut unvisited, mut seen) = (vec![start], FxHashSet::default());
        let has_edges = |schema: Value<'_>| {
            ["$circular", "allOf", "oneOf", "anyOf"].iter().any(|key| schema.get(key).is_some())
        };
        while let Some(schema) = unvisited.pop() {
            if schemas.iter().any(|own| own.node() == schema.node()) {
                return true;
            }
            if has_edges(schema) && seen.insert(schema.node()) {
                let shape = Shape::of(&[schema]);
                unvisited.extend(shape.unions.iter().flatten());
                let followed =
                    shape.circular.iter().filter(|_| by_intersections || is_choice(&shape));
                let document = self.source.catalog.document();
                unvisited.extend(followed.filter_map(|reference| target_of(reference, document)));
            }
        }
        false
    }

    fn plain(&mut self, name: &str, shape: &Shape<'a>, hint: &str) -> String {
        match name {
            "array" => self.array(shape, hint),
            "object" => self.object(shape, hint),
            "string"
                if shape.text("format") == "binary"
                    && self.direction == Direction::Request
                    && self.takes_bytes =>
            {
                "string | CodemodeBytes".into()
            }
            "string" if shape.text("format") == "int-or-string" => "string | number".into(),
            "integer" => "number".into(),
            "string" | "number" | "boolean" | "null" => name.into(),
            _ => UNKNOWN.into(),
        }
    }

    fn array(&mut self, shape: &Shape<'a>, hint: &str) -> String {
        let hint = self.hint(hint, "item");
        let first = shape.keyword("prefixItems").or(shape.keyword("items"));
        let rest = format!("Array<{}>", self.of(&shape.items, &hint));
        let Some(first) = first.and_then(Value::as_array) else { return rest };
        let least = shape.keyword("minItems").and_then(Value::as_integer).unwrap_or(0) as usize;
        let items = first.iter().enumerate().map(|(position, item)| {
            format!("({}){}, ", self.of(&[item], &hint), if position < least { "" } else { "?" })
        });
        let items: String = items.collect();
        let most = shape.keyword("maxItems").and_then(Value::as_integer);
        match most.is_some_and(|most| most as usize <= first.len()) || rest == "Array<never>" {
            true => format!("[{}]", items.trim_end_matches(", ")),
            false => format!("[{items}...{rest}]"),
        }
    }

    pub fn object(&mut self, shape: &Shape<'a>, hint: &str) -> String {
        let is_closed =
            shape.keyword("additionalProperties").is_some_and(|rest| rest.node() == Node::FALSE)
                && shape.keyword("patternProperties").is_none();
        let rest = match is_closed {
            true => Rest::Nothing,
            false => Rest::Of(self.of(&shape.additional, &self.hint(hint, "value"))),
        };
        self.members(shape.members_for(self.direction), rest, hint)
    }

    /// An object type.
    pub fn members(&mut self, mut members: Vec<Member<'a>>, rest: Rest, hint: &str) -> String {
        members.sort_by_key(|member| member.name);
        let (mut lines, mut types) = (Vec::new(), Vec::new());
        for Member { name, required, schemas } in members {
            let annotations = Shape::annotations(&schemas);
            let text = self.of(&schemas, &self.hint(hint, name));
            let comment = documentation(
                annotations.text("description"),
                COMMENT_BYTES,
                annotations.flag("deprecated"),
            );
            lines.extend(Some(comment).filter(|comment| !comment.is_empty()));
            lines.push(format!(
                "{}{}: {text};",
                property_key(name),
                if required { "" } else { "?" }
            ));
            types.extend([text].into_iter().chain((!required).then(|| "undefined".into())));
        }
        let is_commented = lines.iter().any(|line| line.starts_with('/'));
        match rest {
            // An index signature must cover the members too.
            Rest::Of(rest) => {
                lines.push(format!("[key: string]: {};", union_of([rest].into_iter().chain(types))))
            }
            Rest::Nothing if lines.is_empty() => lines.push("[key: string]: never;".into()),
            Rest::Nothing => {}
        }
        match lines.join(" ") {
            line if !is_commented && line.len() < MAX_INLINE_BYTES => format!("{{ {line} }}"),
            _ => format!("{{\n  {}\n}}", lines.join("\n  ")),
        }
    }

    /// A name for a part of `outer`.
    fn hint(&self, outer: &str, part: &str) -> String {
        let part = type_name(&part[..part.floor_char_boundary(MAX_NAME_BYTES)]);
        let outer = outer.split('_').next().unwrap_or(outer);
        [if outer.len() + part.len() > MAX_NAME_BYTES { &self.prefix } else { outer }, &part]
            .concat()
    }
}

/// Whether a shape is one reference or one union, and no intersection.
fn is_choice(shape: &Shape<'_>) -> bool {
    shape.properties.is_empty() && shape.circular.len() + shape.unions.len() == 1
}
