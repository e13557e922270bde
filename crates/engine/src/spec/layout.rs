//! What QuickJS knows about an object and has no function for.
//!
//! This mirrors the start of `JSObject` in the version that `Cargo.toml` pins. The test below
//! fails if an upgrade moves anything.

use std::ffi::c_void;

use rquickjs::qjs::{self, JSValue};

#[repr(C)]
struct Object {
    gc_links: [*const c_void; 2],
    /// Among them `extensible`, `fast_array` and `is_prototype`.
    flags: u8,
    more_flags: u8,
    class: u16,
    /// Shared by objects with the same prototype and the same own properties.
    shape: *const c_void,
    properties: *const c_void,
    first_weak_reference: *const c_void,
    array_capacity: usize,
    array_items: *const JSValue,
    array_length: u32,
}

unsafe fn object(value: JSValue) -> *const Object {
    qjs::JS_VALUE_GET_PTR(value).cast()
}

/// Whether `value` is an object of `sample`'s class, with its prototype, properties and flags.
pub(super) unsafe fn is_like(value: JSValue, sample: JSValue) -> bool {
    let form = |value| ((*object(value)).class, (*object(value)).shape, (*object(value)).flags);
    qjs::JS_IsObject(value) && form(value) == form(sample)
}

/// Whether nothing but its one holder knows of an object, not even a `WeakMap`.
pub(super) unsafe fn is_unshared(value: JSValue) -> bool {
    // The count is the last word of the allocator's header, just before the object.
    let references = *object(value).cast::<i32>().sub(1);
    references == 1 && (*object(value)).first_weak_reference.is_null()
}

/// The items of an ordinary array with no holes, valid until JavaScript next runs.
pub(super) unsafe fn dense_items<'a>(
    ctx: *mut qjs::JSContext,
    value: JSValue,
) -> Option<&'a [JSValue]> {
    if !is_like(value, super::pristine().array) {
        return None;
    }
    let (items, count) = ((*object(value)).array_items, (*object(value)).array_length);
    let mut length = 0;
    qjs::JS_GetLength(ctx, value, &raw mut length);
    match count {
        _ if length != i64::from(count) => None,
        0 => Some(&[]),
        _ => Some(std::slice::from_raw_parts(items, count as usize)),
    }
}

#[cfg(test)]
mod tests {
    use rquickjs::{Context, Runtime, Value};

    use super::*;

    #[test]
    fn mirrors_quickjs() {
        let context = Box::leak(Box::new(Context::full(&Runtime::new().unwrap()).unwrap()));
        context.with(|ctx| {
            crate::spec::install(&ctx);
            let inspect = |source: &str| {
                let value: Value = ctx.eval(source).unwrap();
                // SAFETY: `value` is a live object.
                unsafe {
                    let items = dense_items(ctx.as_raw().as_ptr(), value.as_raw());
                    let numbers = items.map(|items| {
                        items.iter().map(|&item| qjs::JS_VALUE_GET_INT(item)).collect()
                    });
                    (numbers, is_unshared(value.as_raw()))
                }
            };
            assert_eq!(inspect("[7, 8]"), (Some(vec![7, 8]), true));
            assert_eq!(inspect("globalThis.kept = []"), (Some(vec![]), false));
            assert_eq!(
                inspect("(a => (globalThis.weak = new WeakSet([a]), a))([])"),
                (Some(vec![]), false)
            );
            for changed in [
                "Object.preventExtensions([1])",
                "Object.assign([1], {x: 1})",
                "Object.assign([1], {length: 2})",
                "[1, , 2]",
                "Object.setPrototypeOf([], null)",
                "({})",
            ] {
                assert_eq!(inspect(changed).0, None, "{changed}");
            }
        });
    }
}
