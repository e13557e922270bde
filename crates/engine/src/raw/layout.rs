//! What QuickJS knows about a value and has no function for.
//!
//! This mirrors its structures in the version that `Cargo.toml` pins. The tests below fail if an
//! upgrade moves anything.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};

use super::pristine;

/// The bit that makes an atom an array index.
const INDEX_ATOM: JSAtom = 1 << 31;
/// The bit of a length that says that each unit has 16 bits.
const WIDE: u32 = 1 << 31;
const SCRIPT_FUNCTION_CLASS: u16 = 13;

#[repr(C)]
struct Object {
    gc_links: [*const c_void; 2],
    /// Among them `extensible`, `fast_array` and `is_prototype`.
    flags: u8,
    more_flags: u8,
    class: u16,
    /// Shared by objects with the same prototype and the same own properties.
    shape: *mut Shape,
    properties: *mut JSValue,
    first_weak_reference: *const c_void,
    array_capacity: usize,
    array_items: *mut JSValue,
    array_length: u32,
}

/// Its hash table follows it, and its keys follow that.
#[repr(C)]
struct Shape {
    gc_links: [*const c_void; 2],
    /// The lowest bit says whether objects may share it.
    is_hashed_and_seed: u32,
    hash: u32,
    hash_mask: u32,
    capacity: u32,
    count: u32,
    deleted: u32,
    next: *const c_void,
    prototype: *const Object,
}

#[repr(C)]
pub(crate) struct Key {
    next_and_flags: u32,
    /// Null if the property was deleted.
    pub atom: JSAtom,
}

/// Its characters follow it, unless it is a slice of another.
#[repr(C)]
struct Text {
    length: u32,
    hash_and_kind: u32,
    next: u32,
    first_weak_reference: *const c_void,
}

impl Key {
    fn flags(&self) -> u32 {
        self.next_and_flags >> 26
    }

    pub fn is_enumerable(&self) -> bool {
        self.flags() & qjs::JS_PROP_ENUMERABLE != 0
    }

    /// Whether its slot holds a value, and not a getter or the like.
    pub fn has_value(&self) -> bool {
        self.flags() & qjs::JS_PROP_TMASK == 0
    }
}

unsafe fn object(value: JSValue) -> *mut Object {
    qjs::JS_VALUE_GET_PTR(value).cast()
}

/// The count is the last word of the allocator's header, just before what it counts.
unsafe fn references<T>(counted: *mut T) -> *mut i32 {
    counted.cast::<i32>().sub(1)
}

/// Whether `value` is an object of `sample`'s class, with its prototype, properties and flags.
pub(crate) unsafe fn is_like(value: JSValue, sample: JSValue) -> bool {
    let form = |value| ((*object(value)).class, (*object(value)).shape, (*object(value)).flags);
    qjs::JS_IsObject(value) && form(value) == form(sample)
}

/// Whether `value` is an object of `sample`'s class, with its prototype.
pub(crate) unsafe fn is_kin(value: JSValue, sample: JSValue) -> bool {
    qjs::JS_IsObject(value)
        && (*object(value)).class == (*object(sample)).class
        && inherits_as(value, sample)
}

/// Whether two objects have one prototype.
pub(crate) unsafe fn inherits_as(value: JSValue, sample: JSValue) -> bool {
    (*(*object(value)).shape).prototype == (*(*object(sample)).shape).prototype
}

/// Whether a function is written in JavaScript, and is neither bound nor a proxy.
pub(crate) unsafe fn is_script_function(value: JSValue) -> bool {
    qjs::JS_IsObject(value) && (*object(value)).class == SCRIPT_FUNCTION_CLASS
}

/// Whether nothing but its one holder knows of an object, not even a `WeakMap`.
pub(crate) unsafe fn is_unshared(value: JSValue) -> bool {
    *references(object(value)) == 1 && (*object(value)).first_weak_reference.is_null()
}

/// An object's own properties in the order of their making, valid until JavaScript next runs.
pub(crate) unsafe fn properties<'a>(value: JSValue) -> impl Iterator<Item = (&'a Key, JSValue)> {
    let Object { shape, properties, .. } = *object(value);
    let keys = shape.add(1).cast::<u32>().add((*shape).hash_mask as usize + 1).cast::<Key>();
    let keys = from_raw_parts(keys, (*shape).count as usize).iter().enumerate();
    let kept = keys.filter(|(_, key)| key.atom != qjs::JS_ATOM_NULL);
    kept.map(move |(position, key)| (key, *properties.add(position)))
}

/// A plain object's own value, or a dense array's item or length. It is borrowed.
pub(crate) unsafe fn own_value(holder: JSValue, atom: JSAtom) -> Option<JSValue> {
    match dense_items(holder) {
        Some(items) if atom & INDEX_ATOM != 0 => {
            return items.get((atom ^ INDEX_ATOM) as usize).copied();
        }
        None if !is_kin(holder, pristine().object) => return None,
        _ => {}
    }
    properties(holder).find(|(key, _)| key.atom == atom && key.has_value()).map(|(_, value)| value)
}

/// The items of an ordinary array with no holes, valid until JavaScript next runs.
pub(crate) unsafe fn dense_items<'a>(value: JSValue) -> Option<&'a [JSValue]> {
    if !is_like(value, pristine().array) {
        return None;
    }
    let Object { array_items, array_length, properties, .. } = *object(value);
    let is_int = qjs::JS_VALUE_GET_NORM_TAG(*properties) == qjs::JS_TAG_INT;
    match array_length {
        _ if !is_int || qjs::JS_VALUE_GET_INT(*properties) as u32 != array_length => None,
        0 => Some(&[]),
        _ => Some(from_raw_parts(array_items, array_length as usize)),
    }
}

/// `items` are a dense array's own, in another order.
pub(crate) unsafe fn reorder(array: JSValue, items: &[JSValue]) {
    (*object(array)).array_items.copy_from_nonoverlapping(items.as_ptr(), items.len());
}

/// Whether a new plain object has `count` properties, and a shape that others can share.
pub(crate) unsafe fn can_be_model(value: JSValue, count: usize) -> bool {
    let shape = &*(*object(value)).shape;
    shape.is_hashed_and_seed & 1 == 1 && shape.count as usize == count
}

/// An object with the keys of one that `can_be_model`. It takes `values` over.
pub(crate) unsafe fn new_object_like(
    ctx: *mut JSContext,
    model: JSValue,
    values: &[JSValue],
) -> JSValue {
    let value = qjs::JS_NewObject(ctx);
    let (new, shape) = (&mut *object(value), (*object(model)).shape);
    assert!(*references(new.shape) > 1, "the pristine object keeps the empty shape");
    *references(new.shape) -= 1;
    *references(shape) += 1;
    let bytes = size_of::<JSValue>() * (*shape).capacity as usize;
    (new.shape, new.properties) =
        (shape, qjs::js_realloc(ctx, new.properties.cast(), bytes as _).cast());
    new.properties.copy_from_nonoverlapping(values.as_ptr(), values.len());
    value
}

pub(crate) enum Units<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

/// `None` unless `value` is a string in one piece of its own.
pub(crate) unsafe fn units<'a>(value: JSValue) -> Option<Units<'a>> {
    let text = qjs::JS_VALUE_GET_PTR(value).cast::<Text>();
    if qjs::JS_VALUE_GET_NORM_TAG(value) != qjs::JS_TAG_STRING
        || (*text).hash_and_kind >> 28 & 3 != 0
    {
        return None;
    }
    let length = ((*text).length & !WIDE) as usize;
    Some(match (*text).length & WIDE {
        0 => Units::Latin1(from_raw_parts(text.add(1).cast(), length)),
        _ => Units::Utf16(from_raw_parts(text.add(1).cast(), length)),
    })
}

/// A string of `u8`s or `u16`s. `fill` is given room for `capacity`, and returns how many it wrote.
pub(crate) unsafe fn new_text<Unit: Default>(
    ctx: *mut JSContext,
    capacity: usize,
    fill: impl FnOnce(&mut [Unit]) -> usize,
) -> JSValue {
    // The narrow kind ends in a zero.
    let bytes = |units: usize| (size_of::<Text>() + size_of::<Unit>() * (units + 1)) as _;
    let mut text = qjs::js_malloc(ctx, bytes(capacity)).cast::<Text>();
    let length = fill(std::slice::from_raw_parts_mut(text.add(1).cast(), capacity));
    if length < capacity {
        text = qjs::js_realloc(ctx, text.cast(), bytes(length)).cast();
    }
    text.add(1).cast::<Unit>().add(length).write(Unit::default());
    let length = length as u32 | if size_of::<Unit>() == 2 { WIDE } else { 0 };
    text.write(Text { length, hash_and_kind: 0, next: 0, first_weak_reference: std::ptr::null() });
    *references(text) = 1;
    qjs::JS_MKPTR(qjs::JS_TAG_STRING, text.cast())
}

#[cfg(test)]
mod tests {
    use rquickjs::{Context, Runtime, Value};

    use super::*;

    #[test]
    fn mirrors_quickjs() {
        let context = Box::leak(Box::new(Context::full(&Runtime::new().unwrap()).unwrap()));
        context.with(|ctx| {
            crate::raw::install(&ctx).unwrap();
            let inspect = |source: &str| {
                let value: Value = ctx.eval(source).unwrap();
                // SAFETY: `value` is a live object.
                unsafe {
                    let items = dense_items(value.as_raw());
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

            let values: Vec<Value> = ctx
                .eval("[{a: 7, get b() {}}, {a: 1, b: 2, c: 3}, 'é', '東', () => 1, (() => 1).bind()]")
                .unwrap();
            let [getter, model, narrow, wide, arrow, bound] = std::array::from_fn(|at| values[at].as_raw());
            // SAFETY: they are live.
            unsafe {
                let raw = ctx.as_raw().as_ptr();
                let own = |key| own_value(getter, crate::raw::new_atom(raw, key));
                assert_eq!(own(b"a").map(|value| qjs::JS_VALUE_GET_INT(value)), Some(7));
                assert!(own(b"b").is_none());
                assert!(can_be_model(model, 3) && !can_be_model(model, 2));
                let like = new_object_like(raw, model, &[qjs::JS_NULL, qjs::JS_TRUE, qjs::JS_FALSE]);
                let json = ctx.json_stringify(Value::from_raw(ctx.clone(), like)).unwrap().unwrap();
                assert_eq!(json.to_string().unwrap(), r#"{"a":null,"b":true,"c":false}"#);
                assert!(matches!(units(narrow), Some(Units::Latin1([0xe9]))));
                assert!(matches!(units(wide), Some(Units::Utf16([0x6771]))));
                for (text, same) in [("é", narrow), ("東", wide)] {
                    let made = crate::raw::new_string(raw, text.as_bytes());
                    assert!(qjs::JS_IsStrictEqual(raw, made, same));
                }
                assert!(is_script_function(arrow) && !is_script_function(bound));
            }
        });
    }
}
