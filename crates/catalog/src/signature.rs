//! What an operation takes and gives, as `describe`, the typed module and the tool list all see it.

use crate::Operation;
use crate::graph::Value;
use crate::operation::preferred_content;
use crate::shape::{Member, Schemas, Shape};

/// Each option of a call that holds parameters, with OpenAPI's name for their location.
pub(crate) const PARAMETER_GROUPS: [(&str, &str); 3] =
    [("path", "path"), ("query", "query"), ("headers", "header")];

impl<'a> Operation<'a> {
    /// The parameters in one location. Those that are `supplied` are never required, and those of
    /// the path are its template's, whatever is described.
    pub(crate) fn arguments(&self, location: &'a str, supplied: &[&str]) -> Vec<Member<'a>> {
        let described = self.parameters(location).map(|parameter| {
            let schema = parameter.get("schema").or_else(|| Some(preferred_content(parameter)?.1));
            let name = parameter.text("name");
            let is_supplied = supplied.iter().any(|other| other.eq_ignore_ascii_case(name));
            // The parameter itself comes first for its `description` and `deprecated`.
            let schemas = [parameter].into_iter().chain(schema).collect();
            Member { name, required: parameter.flag("required") && !is_supplied, schemas }
        });
        let mut members: Vec<Member<'_>> = described.collect();
        if location == "path" {
            let placeholders = self.placeholders().map(|name| {
                let described = members.iter().find(|member| member.name == name);
                let schemas = described.map(|member| member.schemas.clone()).unwrap_or_default();
                Member { name, required: true, schemas }
            });
            members = placeholders.collect();
        }
        let mut seen = rustc_hash::FxHashSet::default();
        members.retain(|member| seen.insert(member.name));
        members
    }
}

/// The schemas of a reply's `result`, given that of its body.
pub(crate) fn unwrapped(schema: Value<'_>, enveloped: bool) -> Schemas<'_> {
    if !enveloped {
        return vec![schema];
    }
    let mut shape = Shape::of(&[schema]);
    // Some replies are a union of envelopes, of which the first is the success.
    if shape.properties.is_empty()
        && let Some(union) = shape.unions.first()
    {
        shape = Shape::of(&union[..1]);
    }
    if shape.properties.contains_key("success") {
        let is_bare =
            shape.properties.keys().all(|key| ["success", "errors", "messages"].contains(key));
        if let Some(result) = shape.properties.swap_remove("result") {
            return most_specific(result);
        } else if is_bare {
            return Vec::new();
        }
    }
    vec![schema]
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
