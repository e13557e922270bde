//! The class of a document's objects.
//!
//! One reads its properties from the graph until a program changes it. From then on it passes
//! everything to an ordinary object that holds them all.

use std::cell::Cell;
use std::ffi::c_int;

use codemode_catalog::graph::{Node, Object};
use rquickjs::qjs::{
    self, JSAtom, JSContext, JSPropertyDescriptor, JSPropertyEnum, JSRuntime, JSValue,
};

use super::{Document, sweep};
use crate::raw::{layout, pristine, with_bytes};

/// Up to here, comparing every key's atom is faster than a search by text.
const SCANNED_KEYS: usize = 24;

pub(crate) struct Lazy {
    pub document: &'static Document,
    pub node: Node,
    /// By position: the objects and arrays that have been handed out, and `undefined` elsewhere.
    /// The cycle collector is not told of them, and so takes them for roots.
    pub children: Box<[JSValue]>,
    /// Its position in the sweep's list, while it has children.
    pub listed_at: usize,
    /// The ordinary object, once there is one.
    pub edited: Option<JSValue>,
    /// Where the last look-up ended, because most of them come in order.
    cursor: Cell<usize>,
}

pub(crate) unsafe fn register_class(ctx: *mut JSContext, prototype: JSValue) -> qjs::JSClassID {
    let exotic = Box::leak(Box::new(qjs::JSClassExoticMethods {
        get_own_property: Some(get_own_property),
        get_own_property_names: Some(get_own_property_names),
        delete_property: Some(delete_property),
        define_own_property: Some(define_own_property),
        has_property: None,
        get_property: None,
        set_property: None,
    }));
    let class_name = c"Object".as_ptr();
    let definition = qjs::JSClassDef {
        class_name,
        finalizer: Some(finalize),
        gc_mark: None,
        call: None,
        exotic,
    };
    let (runtime, mut class) = (qjs::JS_GetRuntime(ctx), 0);
    qjs::JS_NewClassID(runtime, &raw mut class);
    qjs::JS_NewClass(runtime, class, &raw const definition);
    qjs::JS_SetClassProto(ctx, class, qjs::JS_DupValue(ctx, prototype));
    class
}

pub(super) unsafe fn new(ctx: *mut JSContext, document: &'static Document, node: Node) -> JSValue {
    let object = qjs::JS_NewObjectClass(ctx, pristine().lazy_class);
    let lazy = Lazy {
        document,
        node,
        children: Box::default(),
        listed_at: 0,
        edited: None,
        cursor: Cell::new(0),
    };
    qjs::JS_SetOpaque(object, Box::into_raw(Box::new(lazy)).cast());
    object
}

/// `None` unless `value` is a document's object that is as it was made.
pub(crate) unsafe fn unedited(value: JSValue) -> Option<*mut Lazy> {
    let lazy = layout::is_like(value, pristine().lazy).then(|| of(value));
    lazy.filter(|&lazy| (*lazy).edited.is_none())
}

/// Null if `value` is of another class.
pub(crate) unsafe fn of(value: JSValue) -> *mut Lazy {
    qjs::JS_GetOpaque(value, pristine().lazy_class).cast()
}

impl Lazy {
    pub fn object(&self) -> Object<'static> {
        self.document.graph.value(self.node).as_object().expect("only objects are lazy")
    }

    unsafe fn position(&self, ctx: *mut JSContext, atom: JSAtom) -> Option<usize> {
        let object = self.object();
        let is_wanted = |&position: &usize| self.document.atom(ctx, object.key(position)) == atom;
        if object.len() <= SCANNED_KEYS {
            return (0..object.len()).find(is_wanted);
        }
        let cursor = self.cursor.get();
        let position = (cursor..object.len().min(cursor + 2)).find(is_wanted).or_else(|| {
            let key = qjs::JS_AtomToString(ctx, atom);
            let position = with_bytes(ctx, key, |key| object.position(key));
            qjs::JS_FreeValue(ctx, key);
            // A symbol can have a key's text as its description.
            position.filter(is_wanted)
        })?;
        self.cursor.set(position);
        Some(position)
    }
}

pub(crate) unsafe fn child(ctx: *mut JSContext, lazy: *mut Lazy, position: usize) -> JSValue {
    let (document, object) = ((*lazy).document, (*lazy).object());
    let value = object.values().item(position);
    if !value.node().is_container() {
        return document.make(ctx, value);
    }
    let children: &[JSValue] = &(*lazy).children;
    if let Some(&known) = children.get(position).filter(|&&known| qjs::JS_IsObject(known)) {
        return qjs::JS_DupValue(ctx, known);
    }
    sweep::before_making(ctx, value);
    let made = document.make(ctx, value);
    // The sweep may have just emptied them.
    let children: &[JSValue] = &(*lazy).children;
    if children.is_empty() {
        (*lazy).children = vec![qjs::JS_UNDEFINED; object.len()].into();
        sweep::list(lazy);
    }
    (*lazy).children[position] = qjs::JS_DupValue(ctx, made);
    made
}

pub(super) unsafe fn drop_children(runtime: *mut JSRuntime, lazy: *mut Lazy) {
    let children = std::mem::take(&mut (*lazy).children);
    if !children.is_empty() {
        sweep::unlist(lazy);
    }
    children.iter().for_each(|&child| qjs::JS_FreeValueRT(runtime, child));
}

/// Borrowed from `this`.
unsafe fn edited(ctx: *mut JSContext, this: JSValue) -> JSValue {
    let lazy = of(this);
    let ordinary = (*lazy).edited.unwrap_or_else(|| {
        let ordinary = qjs::JS_NewObjectProto(ctx, qjs::JS_NULL);
        for (position, (key, _)) in (*lazy).object().iter().enumerate() {
            let (atom, value) = ((*lazy).document.atom(ctx, key), child(ctx, lazy, position));
            qjs::JS_DefinePropertyValue(ctx, ordinary, atom, value, qjs::JS_PROP_C_W_E as c_int);
        }
        drop_children(qjs::JS_GetRuntime(ctx), lazy);
        *(*lazy).edited.insert(ordinary)
    });
    // `preventExtensions` has no hook, so it is passed on late.
    if qjs::JS_IsExtensible(ctx, this) == 0 {
        qjs::JS_PreventExtensions(ctx, ordinary);
    }
    ordinary
}

unsafe extern "C" fn get_own_property(
    ctx: *mut JSContext,
    descriptor: *mut JSPropertyDescriptor,
    this: JSValue,
    atom: JSAtom,
) -> c_int {
    let lazy = of(this);
    if let Some(ordinary) = (*lazy).edited {
        return qjs::JS_GetOwnProperty(ctx, descriptor, ordinary, atom);
    }
    let Some(position) = (*lazy).position(ctx, atom) else { return 0 };
    if !descriptor.is_null() {
        descriptor.write(JSPropertyDescriptor {
            flags: qjs::JS_PROP_C_W_E as c_int,
            value: child(ctx, lazy, position),
            getter: qjs::JS_UNDEFINED,
            setter: qjs::JS_UNDEFINED,
        });
    }
    1
}

unsafe extern "C" fn get_own_property_names(
    ctx: *mut JSContext,
    names: *mut *mut JSPropertyEnum,
    count: *mut u32,
    this: JSValue,
) -> c_int {
    let lazy = &*of(this);
    if let Some(ordinary) = lazy.edited {
        let every_key = qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_SYMBOL_MASK;
        return qjs::JS_GetOwnPropertyNames(ctx, names, count, ordinary, every_key as c_int);
    }
    let object = lazy.object();
    let bytes = size_of::<JSPropertyEnum>() * object.len().max(1);
    let table = qjs::js_malloc(ctx, bytes as _).cast::<JSPropertyEnum>();
    for position in 0..object.len() {
        let atom = qjs::JS_DupAtom(ctx, lazy.document.atom(ctx, object.key(position)));
        table.add(position).write(JSPropertyEnum { is_enumerable: true, atom });
    }
    (*names, *count) = (table, object.len() as u32);
    0
}

unsafe extern "C" fn delete_property(ctx: *mut JSContext, this: JSValue, atom: JSAtom) -> c_int {
    qjs::JS_DeleteProperty(ctx, edited(ctx, this), atom, 0)
}

unsafe extern "C" fn define_own_property(
    ctx: *mut JSContext,
    this: JSValue,
    atom: JSAtom,
    value: JSValue,
    getter: JSValue,
    setter: JSValue,
    flags: c_int,
) -> c_int {
    qjs::JS_DefineProperty(ctx, edited(ctx, this), atom, value, getter, setter, flags)
}

unsafe extern "C" fn finalize(runtime: *mut JSRuntime, this: JSValue) {
    let lazy = of(this);
    if !lazy.is_null() {
        drop_children(runtime, lazy);
        if let Some(ordinary) = Box::from_raw(lazy).edited {
            qjs::JS_FreeValueRT(runtime, ordinary);
        }
    }
}
