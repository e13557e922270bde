//! QuickJS's C interface, as the lazy `spec` and the fast paths use it.
//!
//! Every `unsafe fn` here and in those two modules wants a live context and live values that
//! belong to it. A `JSValue` argument is borrowed, and one that is returned is owned.
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line calls C, under the one rule above")]

pub(crate) mod layout;

use std::cell::OnceCell;

use encoding_rs::mem;
use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};
use rquickjs::{Ctx, Error, Result, Value};

/// Values as they are before a program changes them, kept for comparison.
#[derive(Clone, Copy)]
pub(crate) struct Pristine {
    pub lazy_class: qjs::JSClassID,
    pub lazy: JSValue,
    pub object: JSValue,
    pub array: JSValue,
    pub to_json: JSAtom,
    pub function_to_string: JSValue,
}

thread_local! {
    static PRISTINE: OnceCell<Pristine> = const { OnceCell::new() };
}

pub(crate) fn pristine() -> Pristine {
    PRISTINE.with(|pristine| *pristine.get().expect("`install` has run"))
}

/// There can be one engine on a thread.
pub(crate) fn install(ctx: &Ctx<'_>) -> Result<()> {
    let to_string: Value<'_> = ctx.eval("Function.prototype.toString")?;
    let ctx = ctx.as_raw().as_ptr();
    // SAFETY: `ctx` is live, and the values are never freed.
    let pristine = unsafe {
        let object = qjs::JS_NewObject(ctx);
        let lazy_class = crate::spec::register_class(ctx, qjs::JS_GetPrototype(ctx, object));
        Pristine {
            lazy_class,
            lazy: qjs::JS_NewObjectClass(ctx, lazy_class),
            object,
            array: qjs::JS_NewArray(ctx),
            to_json: qjs::JS_NewAtom(ctx, c"toJSON".as_ptr()),
            function_to_string: qjs::JS_DupValue(ctx, to_string.as_raw()),
        }
    };
    assert!(PRISTINE.with(|cell| cell.set(pristine).is_ok()), "this thread has an engine already");
    Ok(())
}

pub(crate) fn collection_threshold(ctx: Ctx<'_>) -> f64 {
    // SAFETY: `ctx` is live.
    unsafe { qjs::JS_GetGCThreshold(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) as f64 }
}

/// Takes `value` over.
pub(crate) unsafe fn owned<'js>(ctx: &Ctx<'js>, value: JSValue) -> Result<Value<'js>> {
    if qjs::JS_IsException(value) {
        Err(Error::Exception)
    } else {
        Ok(Value::from_raw(ctx.clone(), value))
    }
}

/// QuickJS's own decoder goes over the text twice, byte by byte. What is not UTF-8 becomes U+FFFD.
pub(crate) unsafe fn new_string(ctx: *mut JSContext, utf8: &[u8]) -> JSValue {
    let size = utf8.len();
    if size == 0 {
        qjs::JS_AtomToString(ctx, qjs::JS_ATOM_empty_string as JSAtom)
    } else if utf8.is_ascii() {
        layout::new_text(ctx, size, |room: &mut [u8]| {
            room.copy_from_slice(utf8);
            size
        })
    } else if mem::is_utf8_latin1(utf8) {
        layout::new_text(ctx, size, |room| mem::convert_utf8_to_latin1_lossy(utf8, room))
    } else {
        layout::new_text(ctx, size + 1, |room| mem::convert_utf8_to_utf16(utf8, room))
    }
}

pub(crate) unsafe fn new_atom(ctx: *mut JSContext, utf8: &[u8]) -> JSAtom {
    // By way of a string: `JS_NewAtomLen` would match UTF-8 against existing Latin-1 atoms.
    let string = new_string(ctx, utf8);
    let atom = qjs::JS_ValueToAtom(ctx, string);
    qjs::JS_FreeValue(ctx, string);
    atom
}

/// Takes the items over.
pub(crate) unsafe fn new_array(ctx: *mut JSContext, items: &[JSValue]) -> JSValue {
    qjs::JS_NewArrayFrom(ctx, items.len() as _, items.as_ptr())
}

/// Lends a string's bytes to `read`. A lone surrogate makes them invalid UTF-8.
pub(crate) unsafe fn with_bytes<T>(
    ctx: *mut JSContext,
    string: JSValue,
    read: impl FnOnce(&[u8]) -> T,
) -> T {
    if let Some(layout::Units::Latin1(ascii)) = layout::units(string)
        && ascii.is_ascii()
    {
        return read(ascii);
    }
    let mut length = 0;
    let start = qjs::JS_ToCStringLen2(ctx, &raw mut length, string, false);
    assert!(!start.is_null(), "a string converts unless memory runs out, which traps");
    let result = read(std::slice::from_raw_parts(start.cast(), length as usize));
    qjs::JS_FreeCString(ctx, start);
    result
}
