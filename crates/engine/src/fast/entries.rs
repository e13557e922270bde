//! `Object.keys`, `values` and `entries` of a document's objects, by position and not key by key.

use rquickjs::qjs::{self, JSContext, JSValue};

use crate::raw::new_array;
use crate::spec::lazy::{self, Lazy};

unsafe fn list(
    ctx: *mut JSContext,
    object: JSValue,
    item: impl Fn(*mut Lazy, usize) -> JSValue,
) -> Option<JSValue> {
    let lazy = lazy::unedited(object)?;
    let items: Vec<_> = (0..(*lazy).object().len()).map(|position| item(lazy, position)).collect();
    Some(new_array(ctx, &items))
}

unsafe fn key(ctx: *mut JSContext, lazy: *mut Lazy, position: usize) -> JSValue {
    qjs::JS_AtomToString(ctx, (*lazy).document.atom(ctx, (*lazy).object().key(position)))
}

pub(super) unsafe fn keys(ctx: *mut JSContext, _: JSValue, given: &[JSValue]) -> Option<JSValue> {
    list(ctx, given[0], |lazy, position| key(ctx, lazy, position))
}

pub(super) unsafe fn values(ctx: *mut JSContext, _: JSValue, given: &[JSValue]) -> Option<JSValue> {
    list(ctx, given[0], |lazy, position| lazy::child(ctx, lazy, position))
}

pub(super) unsafe fn entries(
    ctx: *mut JSContext,
    _: JSValue,
    given: &[JSValue],
) -> Option<JSValue> {
    list(ctx, given[0], |lazy, position| {
        new_array(ctx, &[key(ctx, lazy, position), lazy::child(ctx, lazy, position)])
    })
}
