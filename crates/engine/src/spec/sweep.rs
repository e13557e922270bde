//! Freeing the objects that a program has not changed and can no longer see.
//!
//! Expanded, Cloudflare's document has more objects than fit in the engine's memory. One that is
//! freed is made again on the next touch, which nothing can observe.

use std::cell::{Cell, RefCell};

use codemode_catalog::graph::{Kind, Value};
use rquickjs::qjs::{self, JSContext, JSValue};

use super::lazy::{self, Lazy};
use crate::raw::{layout, with_bytes};

/// How many values are made between sweeps, at the least. About 2 MB of them.
const PERIOD: usize = 16_000;

thread_local! {
    /// The objects that hold children, each after its parent. Null where one has gone.
    static HOLDERS: RefCell<Vec<*mut Lazy>> = const { RefCell::new(Vec::new()) };
    static UNTIL_NEXT: Cell<usize> = const { Cell::new(PERIOD) };
}

pub(super) unsafe fn list(lazy: *mut Lazy) {
    HOLDERS.with_borrow_mut(|holders| {
        (*lazy).listed_at = holders.len();
        holders.push(lazy);
    });
}

pub(super) unsafe fn unlist(lazy: *mut Lazy) {
    HOLDERS.with_borrow_mut(|holders| holders[(*lazy).listed_at] = std::ptr::null_mut());
}

pub(super) unsafe fn before_making(ctx: *mut JSContext, value: Value<'_>) {
    let count = 1 + value.as_array().map_or(0, |array| array.len());
    match UNTIL_NEXT.get().checked_sub(count) {
        Some(remaining) => UNTIL_NEXT.set(remaining),
        // Waiting in step with what survives keeps the total work linear.
        None => UNTIL_NEXT.set(PERIOD.max(sweep(ctx))),
    }
}

/// Returns how many children it looked at and had to keep.
unsafe fn sweep(ctx: *mut JSContext) -> usize {
    let mut kept = 0;
    // Children first, so that a whole subtree goes in one pass.
    for index in (0..HOLDERS.with_borrow(Vec::len)).rev() {
        let lazy = HOLDERS.with_borrow(|holders| holders[index]);
        if lazy.is_null() {
            continue;
        }
        let kept_before = kept;
        let originals = (*lazy).object().values().iter();
        for (child, original) in (*lazy).children.iter_mut().zip(originals) {
            if !qjs::JS_IsObject(*child) {
                continue;
            }
            if can_be_remade(ctx, *child, original) {
                qjs::JS_FreeValue(ctx, std::mem::replace(child, qjs::JS_UNDEFINED));
            } else {
                kept += 1;
            }
        }
        if kept == kept_before {
            lazy::drop_children(qjs::JS_GetRuntime(ctx), lazy);
        }
    }
    HOLDERS.take().into_iter().filter(|lazy| !lazy.is_null()).for_each(|lazy| list(lazy));
    kept
}

unsafe fn can_be_remade(ctx: *mut JSContext, value: JSValue, original: Value<'_>) -> bool {
    let tag = qjs::JS_VALUE_GET_NORM_TAG(value);
    match original.kind() {
        Kind::Null => tag == qjs::JS_TAG_NULL,
        Kind::Bool(flag) => tag == qjs::JS_TAG_BOOL && qjs::JS_VALUE_GET_BOOL(value) == flag,
        Kind::Integer(integer) => {
            tag == qjs::JS_TAG_INT && qjs::JS_VALUE_GET_INT(value) == integer as i32
        }
        Kind::Number(text) => {
            qjs::JS_IsNumber(value) && with_bytes(ctx, value, |now| now == text.as_bytes())
        }
        Kind::String(id) => {
            tag == qjs::JS_TAG_STRING
                && with_bytes(ctx, value, |now| now == original.graph().bytes(id))
        }
        Kind::Array(array) => layout::dense_items(value).is_some_and(|items| {
            layout::is_unshared(value)
                && items.len() == array.len()
                && items
                    .iter()
                    .zip(array.iter())
                    .all(|(&item, original)| can_be_remade(ctx, item, original))
        }),
        Kind::Object(_) => lazy::unedited(value).is_some_and(|lazy| {
            let lazy = &*lazy;
            layout::is_unshared(value)
                && lazy.node == original.node()
                && lazy.document.graph.is_same(original.graph())
                && lazy.children.is_empty()
        }),
    }
}
