//! A catalog's document as JavaScript values that are made when a program touches them.
//!
//! Objects are instances of an exotic class that reads the graph ([`lazy`]), and arrays are real
//! ones. Each position has its own object, as if the document had been parsed from expanded JSON.
//! Those that no program could tell from new ones are freed again ([`sweep`]), so that a walk over
//! the whole document needs little memory.
//!
//! [`crate::raw`] has the rule for `unsafe fn`.
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line calls C")]

pub(crate) mod lazy;
mod sweep;

use std::cell::Cell;

use codemode_catalog::graph::{self, Graph, Kind, StringId};
use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};
use rquickjs::{Ctx, Exception, Result, Value};

pub(crate) use lazy::register_class;

use crate::raw::{new_array, new_atom, new_string, owned};

pub(crate) struct Document {
    graph: Graph<'static>,
    /// By string, and made when first needed.
    atoms: Box<[Cell<JSAtom>]>,
}

pub(crate) fn open<'js>(ctx: &Ctx<'js>, catalog: Vec<u8>) -> Result<Value<'js>> {
    let root = codemode_catalog::document_of(catalog.leak()).map_err(|error| {
        Exception::throw_message(ctx, &format!("cannot read the catalog: {error}"))
    })?;
    let atoms = vec![Cell::new(qjs::JS_ATOM_NULL); root.graph().string_count()].into();
    let document = Box::leak(Box::new(Document { graph: root.graph(), atoms }));
    // SAFETY: `ctx` is live, and the new value is handed over to the wrapper.
    unsafe { owned(ctx, document.make(ctx.as_raw().as_ptr(), root)) }
}

impl Document {
    /// Borrowed: the document keeps it for good.
    pub unsafe fn atom(&self, ctx: *mut JSContext, id: StringId) -> JSAtom {
        let Some(atom) = self.atoms.get(id.index()) else {
            return qjs::JS_ATOM_empty_string as JSAtom;
        };
        if atom.get() == qjs::JS_ATOM_NULL {
            atom.set(new_atom(ctx, self.graph.bytes(id)));
        }
        atom.get()
    }

    unsafe fn make(&'static self, ctx: *mut JSContext, value: graph::Value<'static>) -> JSValue {
        match value.kind() {
            Kind::Null => qjs::JS_NULL,
            Kind::Bool(true) => qjs::JS_TRUE,
            Kind::Bool(false) => qjs::JS_FALSE,
            Kind::Integer(integer) => qjs::JS_MKVAL(qjs::JS_TAG_INT, integer as i32),
            Kind::Number(text) => qjs::JS_NewNumber(ctx, text.parse().unwrap_or(f64::NAN)),
            Kind::String(id) => new_string(ctx, self.graph.bytes(id)),
            Kind::Array(array) => {
                let items: Vec<_> = array.iter().map(|item| self.make(ctx, item)).collect();
                new_array(ctx, &items)
            }
            Kind::Object(_) => lazy::new(ctx, self, value.node()),
        }
    }
}
