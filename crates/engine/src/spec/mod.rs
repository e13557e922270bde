//! A catalog's document as JavaScript values that are made when a program touches them.
//!
//! Objects are instances of an exotic class that reads the graph ([`lazy`]), and arrays are real
//! ones. Each position has its own object, as if the document had been parsed from expanded JSON.
//! Those that no program could tell from new ones are freed again ([`sweep`]), so that a walk over
//! the whole document needs little memory.
//!
//! Every `unsafe fn` here wants a live context and live values that belong to it. A `JSValue`
//! argument is borrowed, and one that is returned is owned.
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line calls C, under the one rule above")]

mod layout;
mod lazy;
mod stringify;
mod sweep;

use std::cell::{Cell, OnceCell};

use codemode_catalog::graph::{self, Graph, Kind, StringId};
use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};
use rquickjs::{Ctx, Error, Exception, Result, Value};

pub(crate) use stringify::stringify;

struct Document {
    graph: Graph<'static>,
    /// By string, and made when first needed.
    atoms: Box<[Cell<JSAtom>]>,
}

/// Values as they are before a program changes them, kept for comparison.
#[derive(Clone, Copy)]
struct Pristine {
    class: qjs::JSClassID,
    lazy: JSValue,
    array: JSValue,
    object_prototype: JSValue,
    to_json: JSAtom,
}

thread_local! {
    static PRISTINE: OnceCell<Pristine> = const { OnceCell::new() };
}

fn pristine() -> Pristine {
    PRISTINE.with(|pristine| *pristine.get().expect("`install` has run"))
}

/// There can be one engine on a thread.
pub(crate) fn install(ctx: &Ctx<'_>) {
    let ctx = ctx.as_raw().as_ptr();
    // SAFETY: `ctx` is live, and the values are never freed.
    let pristine = unsafe {
        let object_prototype = qjs::JS_GetPrototype(ctx, qjs::JS_NewObject(ctx));
        let class = lazy::register_class(ctx, object_prototype);
        let (lazy, array) = (qjs::JS_NewObjectClass(ctx, class), qjs::JS_NewArray(ctx));
        let to_json = qjs::JS_NewAtom(ctx, c"toJSON".as_ptr());
        Pristine { class, lazy, array, object_prototype, to_json }
    };
    assert!(PRISTINE.with(|cell| cell.set(pristine).is_ok()), "this thread has an engine already");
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

unsafe fn owned<'js>(ctx: &Ctx<'js>, value: JSValue) -> Result<Value<'js>> {
    if qjs::JS_IsException(value) {
        Err(Error::Exception)
    } else {
        Ok(Value::from_raw(ctx.clone(), value))
    }
}

unsafe fn new_string(ctx: *mut JSContext, utf8: &[u8]) -> JSValue {
    qjs::JS_NewStringLen(ctx, utf8.as_ptr().cast(), utf8.len() as _)
}

/// Lends a string's bytes to `read`. A lone surrogate makes them invalid UTF-8.
unsafe fn with_bytes<T>(ctx: *mut JSContext, string: JSValue, read: impl FnOnce(&[u8]) -> T) -> T {
    let mut length = 0;
    let start = qjs::JS_ToCStringLen2(ctx, &raw mut length, string, false);
    assert!(!start.is_null(), "a string converts unless memory runs out, which traps");
    let result = read(std::slice::from_raw_parts(start.cast(), length as usize));
    qjs::JS_FreeCString(ctx, start);
    result
}

impl Document {
    /// Borrowed: the document keeps it for good.
    unsafe fn atom(&self, ctx: *mut JSContext, id: StringId) -> JSAtom {
        let Some(atom) = self.atoms.get(id.index()) else {
            return qjs::JS_ATOM_empty_string as JSAtom;
        };
        if atom.get() == qjs::JS_ATOM_NULL {
            // By way of a string: `JS_NewAtomLen` would match UTF-8 against existing Latin-1 atoms.
            let string = new_string(ctx, self.graph.bytes(id));
            atom.set(qjs::JS_ValueToAtom(ctx, string));
            qjs::JS_FreeValue(ctx, string);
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
                qjs::JS_NewArrayFrom(ctx, items.len() as _, items.as_ptr())
            }
            Kind::Object(_) => lazy::new(ctx, self, value.node()),
        }
    }
}
