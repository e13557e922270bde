//! A value as a tree that is read on demand, so that each getter and `toJSON` runs once at most.

use std::rc::Rc;

use rquickjs::convert::Coerced;
use rquickjs::{Atom, Error, Function, Object, Result, Type, Value, qjs};

use super::width;
use crate::text::well_formed;

const MAX_DEPTH: usize = 128;

pub(super) enum Item<'js> {
    /// JSON that cannot be cut.
    Scalar(String),
    /// A string of `length` characters, of which `head` has as many as could be printed.
    Text {
        head: String,
        length: usize,
    },
    Container(Container<'js>),
    /// Deeper than is printed.
    TooDeep,
}

pub(super) struct Container<'js> {
    lineage: Rc<Lineage<'js>>,
    source: Object<'js>,
    /// `None` for an array.
    keys: Option<Vec<Atom<'js>>>,
    /// How many members it has at the most: an object's `undefined` ones are found as they are read.
    pub length: usize,
    next: usize,
    pub members: Vec<Member<'js>>,
}

pub(super) struct Member<'js> {
    /// As JSON with its colon, or empty in an array.
    pub label: String,
    pub item: Item<'js>,
}

pub(super) struct Lineage<'js> {
    value: Value<'js>,
    depth: usize,
    parent: Option<Rc<Lineage<'js>>>,
}

pub(super) struct Reader<'js> {
    pub present: Function<'js>,
    pub limit: usize,
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An array's or a string's `length`, which `rquickjs` gives only for arrays below 2^31.
fn length_of(value: &Value<'_>) -> Result<usize> {
    let mut length = 0;
    // SAFETY: the context and the value are live, and `length` outlives the call.
    let status = unsafe {
        qjs::JS_GetLength(value.ctx().as_raw().as_ptr(), value.as_raw(), &raw mut length)
    };
    if status < 0 {
        Err(Error::Exception)
    } else {
        Ok(usize::try_from(length).unwrap_or(usize::MAX))
    }
}

impl<'js> Reader<'js> {
    pub fn item(&self, value: Value<'js>, parent: Option<&Rc<Lineage<'js>>>) -> Result<Item<'js>> {
        if !value.is_object() && !value.is_symbol() {
            return self.primitive(value);
        }
        let mut ancestors = std::iter::successors(parent, |lineage| lineage.parent.as_ref());
        if ancestors.any(|lineage| lineage.value == value) {
            return Ok(Item::Scalar(quoted("[Circular]")));
        }
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        if depth == MAX_DEPTH {
            return Ok(Item::TooDeep);
        }
        let presented: Value = self.present.call((value.clone(), self.limit))?;
        let Some(source) = presented.as_object().cloned() else { return self.primitive(presented) };
        let keys = (!presented.is_array())
            .then(|| source.keys().collect::<Result<Vec<_>>>())
            .transpose()?;
        let length = keys.as_ref().map_or_else(|| length_of(&presented), |keys| Ok(keys.len()))?;
        let lineage = Rc::new(Lineage { value, depth, parent: parent.cloned() });
        Ok(Item::Container(Container {
            lineage,
            source,
            keys,
            length,
            next: 0,
            members: Vec::new(),
        }))
    }

    fn primitive(&self, value: Value<'js>) -> Result<Item<'js>> {
        let is_finite = value.as_number().is_some_and(f64::is_finite);
        Ok(match value.type_of() {
            Type::String => {
                let length = length_of(&value)?;
                let head: Value = if length > self.limit {
                    self.present.call((value, self.limit))?
                } else {
                    value
                };
                let head = well_formed(&head.get()?)?;
                Item::Text { head, length }
            }
            kind if is_finite || matches!(kind, Type::Bool | Type::BigInt) => {
                Item::Scalar(value.get::<Coerced<String>>()?.0)
            }
            _ => Item::Scalar("null".into()),
        })
    }

    /// The member at `index`, reading up to it.
    pub fn member<'c>(
        &self,
        container: &'c mut Container<'js>,
        index: usize,
    ) -> Result<Option<&'c mut Member<'js>>> {
        while container.members.len() <= index && container.members.len() < container.length {
            let key = container.keys.as_ref().map(|keys| keys[container.next].clone());
            let read: Result<Value> = match &key {
                Some(key) => container.source.get(key.clone()),
                None => container.source.get(container.next as u32),
            };
            container.next += 1;
            // One getter that throws must not cost the whole result.
            let value = read.unwrap_or_else(|_| container.source.ctx().catch());
            if key.is_some() && value.is_undefined() {
                container.length -= 1;
                continue;
            }
            let label = key
                .map(|key| well_formed(&key.to_js_string()?))
                .transpose()?
                .map(|key| quoted(&key) + ":");
            let item = self.item(value, Some(&container.lineage))?;
            container.members.push(Member { label: label.unwrap_or_default(), item });
        }
        Ok(container.members.get_mut(index))
    }

    /// The length of an item's whole JSON, if that is at most `limit`.
    pub fn size(&self, item: &mut Item<'js>, limit: usize) -> Result<Option<usize>> {
        let size = match item {
            Item::Scalar(json) => width(json),
            Item::Text { length, .. } if *length > limit => return Ok(None),
            Item::Text { head, .. } => 2 + head.chars().map(escaped_width).sum::<usize>(),
            Item::TooDeep => TOO_DEEP.len(),
            Item::Container(container) => {
                // Each member pays for the comma or bracket after it.
                let (mut size, mut index) = (1, 0);
                while let Some(member) = self.member(container, index)? {
                    size += width(&member.label) + 1;
                    let Some(room) = limit.checked_sub(size) else { return Ok(None) };
                    let Some(inner) = self.size(&mut member.item, room)? else { return Ok(None) };
                    size += inner;
                    index += 1;
                }
                size.max(2)
            }
        };
        Ok((size <= limit).then_some(size))
    }
}

pub(super) const TOO_DEEP: &str = "\"[nested too deeply]\"";

impl Container<'_> {
    pub fn is_array(&self) -> bool {
        self.keys.is_none()
    }
}

pub(super) fn escaped_width(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..' ' => 6,
        _ => character.len_utf16(),
    }
}
