//! Turning each `$ref` into an edge, or into `{$circular}` where both of its ends lie on one cycle.
//!
//! Equal subtrees share a node, so a node does not say where it stands. Cycles are therefore
//! found among *places*: the positions in the document that references lead to or through.

use indexmap::{IndexMap, IndexSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex as PlaceId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{parts, pointer};
use crate::graph::{Builder, Node, StringId, Value};

/// How many references one pointer may pass through on its way.
const MAX_DETOURS: usize = 32;
const SCHEMAS: &str = "#/components/schemas/";

struct Place {
    raw: Node,
    is_target: bool,
    /// Its strongly connected component.
    component: usize,
    resolved: Option<Node>,
}

struct Resolver<'b> {
    builder: &'b mut Builder,
    /// An edge runs from each target to the targets of the references inside it.
    places: DiGraph<Place, ()>,
    root: PlaceId,
    /// The place at a position among another place's children.
    inner_places: FxHashMap<(PlaceId, usize), PlaceId>,
    /// By the text of a reference. `None` if it leads nowhere.
    targets: FxHashMap<Node, Option<PlaceId>>,
    holds_reference: FxHashMap<Node, bool>,
    /// By node, and by the component of the target that it stands in.
    resolved: FxHashMap<(Node, usize), Node>,
    is_swagger: bool,
    /// The targets of cycles in other files, or in sections that only Swagger has, by the names that `components.schemas` gives them.
    adopted: IndexMap<String, PlaceId>,
}

/// Returns the document without its other files, and the references that lead nowhere.
pub(super) fn resolve(
    builder: &mut Builder,
    document: Node,
    is_swagger: bool,
) -> (Node, Vec<String>) {
    let mut places = DiGraph::new();
    let root = places.add_node(Place::new(document));
    let mut resolver = Resolver {
        builder,
        places,
        root,
        inner_places: FxHashMap::default(),
        targets: FxHashMap::default(),
        holds_reference: FxHashMap::default(),
        resolved: FxHashMap::default(),
        is_swagger,
        adopted: IndexMap::new(),
    };
    resolver.find_targets(document);
    resolver.link_targets();

    // Components come out with their dependencies first, so no recursion follows a reference.
    let components = kosaraju_scc(&resolver.places);
    for (component, members) in components.iter().enumerate() {
        members.iter().for_each(|&place| resolver.places[place].component = component);
    }
    for place in components.into_iter().flatten() {
        if resolver.places[place].is_target {
            resolver.resolve_place(place, usize::MAX);
        }
    }
    let resolved = resolver.resolve_place(root, usize::MAX);
    let resolved = resolver.without_parts(resolved);

    let mut warnings = Vec::new();
    if resolver.targets.values().any(Option::is_none) {
        let document = resolver.builder.value(document);
        resolver.report_dangling(document, "#", &mut FxHashSet::default(), &mut warnings);
    }
    (resolved, warnings)
}

impl Place {
    fn new(raw: Node) -> Self {
        Self { raw, is_target: false, component: 0, resolved: None }
    }
}

/// A property that happens to be named `$ref` holds a schema, not a string.
fn reference_in(value: Value<'_>) -> Option<Value<'_>> {
    value.get("$ref").filter(|reference| reference.as_str().is_some())
}

impl Resolver<'_> {
    fn children(&self, node: Node) -> Vec<Node> {
        self.builder.value(node).children().map(Value::node).collect()
    }

    fn target_of(&self, value: Value<'_>) -> Option<PlaceId> {
        *self.targets.get(&reference_in(value)?.node())?
    }

    fn find_targets(&mut self, node: Node) -> bool {
        if !node.is_container() {
            return false;
        }
        if let Some(&known) = self.holds_reference.get(&node) {
            return known;
        }
        let reference = reference_in(self.builder.value(node)).map(Value::node);
        if let Some(reference) = reference.filter(|text| !self.targets.contains_key(text)) {
            let target = self.locate(reference, &mut 0);
            target.inspect(|&target| self.places[target].is_target = true);
            self.targets.insert(reference, target);
        }
        let mut holds = reference.is_some();
        for child in self.children(node) {
            holds |= self.find_targets(child);
        }
        self.holds_reference.insert(node, holds);
        holds
    }

    fn locate(&mut self, reference: Node, detours: &mut usize) -> Option<PlaceId> {
        let mut place = self.root;
        for key in pointer::keys(self.builder.value(reference).as_str()?)? {
            let (position, child) = loop {
                let parent = self.builder.value(self.places[place].raw);
                if let Some((position, child)) = pointer::child(parent, &key) {
                    break (position, child.node());
                }
                *detours += 1;
                let onward = reference_in(parent).filter(|_| *detours <= MAX_DETOURS)?;
                place = self.locate(onward.node(), detours)?;
            };
            let inner = self.inner_places.entry((place, position));
            place = *inner.or_insert_with(|| self.places.add_node(Place::new(child)));
        }
        Some(place)
    }

    fn link_targets(&mut self) {
        for place in self.places.node_indices() {
            if !self.places[place].is_target {
                continue;
            }
            let mut seen = FxHashSet::default();
            let mut unvisited = vec![self.builder.value(self.places[place].raw)];
            while let Some(value) = unvisited.pop() {
                if self.holds_reference.get(&value.node()) == Some(&true)
                    && seen.insert(value.node())
                {
                    if let Some(target) = self.target_of(value) {
                        self.places.add_edge(place, target, ());
                    }
                    unvisited.extend(value.children());
                }
            }
        }
    }

    fn resolve_place(&mut self, id: PlaceId, enclosing: usize) -> Node {
        let place = &self.places[id];
        // A target inside another one that is on a cycle must still cut that cycle.
        let alone = place.is_target && enclosing == usize::MAX;
        if let Some(resolved) = place.resolved.filter(|_| alone) {
            return resolved;
        }
        let component = if alone { place.component } else { enclosing };
        let resolved = self.rebuild(place.raw, Some(id), component);
        if alone {
            self.places[id].resolved = Some(resolved);
        }
        resolved
    }

    fn resolve_node(&mut self, node: Node, component: usize) -> Node {
        if let Some(&resolved) = self.resolved.get(&(node, component)) {
            return resolved;
        }
        let resolved = self.rebuild(node, None, component);
        self.resolved.insert((node, component), resolved);
        resolved
    }

    fn rebuild(&mut self, node: Node, place: Option<PlaceId>, component: usize) -> Node {
        let mut children = self.children(node);
        for (position, child) in children.iter_mut().enumerate() {
            if self.holds_reference.get(child) == Some(&true) {
                *child = match place.and_then(|place| self.inner_places.get(&(place, position))) {
                    Some(&inner) => self.resolve_place(inner, component),
                    None => self.resolve_node(*child, component),
                };
            }
        }
        let value = self.builder.value(node);
        let Some(object) = value.as_object() else {
            return if node.is_container() { self.builder.array(&children) } else { node };
        };
        let mut entries: Vec<_> = object.iter().map(|(key, _)| key).zip(children).collect();
        if let Some(id) = self.target_of(value)
            && let Some(position) = object.position(b"$ref")
        {
            let target = &self.places[id];
            if target.component == component {
                let reference = self.lasting_reference(entries[position].1, id);
                entries[position] = (self.builder.string("$circular"), reference);
            } else {
                let target = target.resolved.expect("its component was resolved earlier");
                if entries.len() == 1 || self.builder.value(target).as_object().is_none() {
                    return target;
                }
                // The reference's siblings come last, and so override the target's keys.
                entries.remove(position);
                for (key, own) in &mut entries {
                    *own = self.joined(target, *key, *own);
                }
                entries.splice(..0, self.builder.entries(target));
            }
        }
        self.builder.object(&mut entries)
    }

    /// A sibling that lists members adds to the target's list, as both apply.
    fn joined(&mut self, target: Node, key: StringId, own: Node) -> Node {
        let key = self.builder.graph().string(key);
        let theirs = self.builder.member(target, key);
        match key {
            _ if !theirs.is_container() || !own.is_container() => own,
            "properties" => self.builder.merged(theirs, own),
            "required" | "allOf" => {
                let all: IndexSet<_> =
                    [theirs, own].iter().flat_map(|&list| self.builder.items(list)).collect();
                self.builder.array(&Vec::from_iter(all))
            }
            _ => own,
        }
    }

    /// A reference that holds in the finished document, which has no other files or `definitions`.
    fn lasting_reference(&mut self, reference: Node, target: PlaceId) -> Node {
        let text = self.builder.value(reference).as_str().unwrap_or_default();
        let name = match (text.strip_prefix("#/definitions/"), parts::split(text)) {
            (Some(name), _) if self.is_swagger => name.to_owned(),
            (_, None) if self.is_swagger => self.adopt(target, text.to_owned(), false),
            (_, Some((file, within))) => {
                self.adopt(target, format!("{file}{within}"), within.is_empty())
            }
            _ => return reference,
        };
        self.builder.text(&format!("{SCHEMAS}{name}"))
    }

    fn adopt(&mut self, target: PlaceId, path: String, is_file: bool) -> String {
        let last = path.rsplit('/').next().unwrap_or_default();
        let stem = last.rsplit_once('.').filter(|_| is_file).map_or(last, |(stem, _)| stem);
        let stem = stem.replace(|c: char| !c.is_alphanumeric(), "_");
        let document = self.builder.value(self.places[self.root].raw);
        let own = document.get("definitions").unwrap_or(document.at("components").at("schemas"));
        let is_free = |name: &String| {
            own.get(name).is_none_or(|schema| self.target_of(schema) == Some(target))
                && self.adopted.get(name).is_none_or(|&other| other == target)
        };
        let mut names = [stem.clone()]
            .into_iter()
            .chain((target.index()..).map(|number| format!("{stem}_{number}")));
        let name = names.find(is_free).expect("they do not end");
        self.adopted.insert(name.clone(), target);
        name
    }

    fn without_parts(&mut self, document: Node) -> Node {
        let document = self.builder.only(document, |key| key != parts::KEY);
        if self.adopted.is_empty() {
            return document;
        }
        let adopted = self
            .adopted
            .iter()
            .filter_map(|(name, &place)| Some((&**name, self.places[place].resolved?)));
        let adopted = self.builder.record(&adopted.collect::<Vec<_>>());
        let components = self.builder.member(document, "components");
        let schemas = self.builder.merged(adopted, self.builder.member(components, "schemas"));
        let components = self.builder.with_member(components, "schemas", schemas);
        self.builder.with_member(document, "components", components)
    }

    fn report_dangling(
        &self,
        value: Value<'_>,
        location: &str,
        seen: &mut FxHashSet<Node>,
        warnings: &mut Vec<String>,
    ) {
        let is_relevant = self.holds_reference.get(&value.node()) == Some(&true);
        if !is_relevant || !seen.insert(value.node()) {
            return;
        }
        if let Some(reference) = reference_in(value).filter(|_| self.target_of(value).is_none()) {
            let [location, reference] =
                [location, reference.as_str().unwrap_or_default()].map(parts::as_written);
            warnings.push(format!(
                "{}: $ref {reference:?} names nothing that could be read",
                location.escape_debug()
            ));
        }
        let items = value.items().enumerate().map(|(index, item)| (index.to_string(), item));
        let members = value.entries().map(|(key, member)| (pointer::escape(key), member));
        // An example may hold a `$ref` as plain data.
        for (key, child) in items
            .chain(members)
            .filter(|(key, _)| key != "example" || location.ends_with("/properties"))
        {
            self.report_dangling(child, &format!("{location}/{key}"), seen, warnings);
        }
    }
}
