//! A fast `JSON.stringify(value)` that copies untouched parts of a document from the graph.
//!
//! It handles plain data only, and runs no JavaScript. On meeting anything else it gives up, and
//! the caller starts again with QuickJS's own, so the two cannot differ in what they do.

use std::ffi::c_int;
use std::io::Write;

use codemode_catalog::graph::write_json_string;
use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Result, Value};

use super::{Pristine, layout, lazy, new_string, owned, pristine, with_bytes};

const MAX_DEPTH: usize = 100;

/// `None` if the value is not plain data.
pub(crate) fn stringify<'js>(value: &Value<'js>) -> Result<Option<rquickjs::String<'js>>> {
    let ctx = value.ctx().as_raw().as_ptr();
    let mut writer = Writer { ctx, pristine: pristine(), out: Vec::new(), ancestors: Vec::new() };
    // SAFETY: `value` is live, and as no JavaScript runs, so is all that it holds.
    unsafe {
        if writer.inherits_to_json() || writer.value(value.as_raw()).is_none() {
            return Ok(None);
        }
        writer.out.shrink_to_fit();
        Ok(owned(value.ctx(), new_string(ctx, &writer.out))?.into_string())
    }
}

struct Writer {
    ctx: *mut JSContext,
    pristine: Pristine,
    out: Vec<u8>,
    ancestors: Vec<*mut std::ffi::c_void>,
}

impl Writer {
    unsafe fn has_ordinary_prototype(&self, object: JSValue) -> bool {
        let prototype = qjs::JS_GetPrototype(self.ctx, object);
        let is_ordinary =
            qjs::JS_IsStrictEqual(self.ctx, prototype, self.pristine.object_prototype);
        qjs::JS_FreeValue(self.ctx, prototype);
        is_ordinary
    }

    unsafe fn inherits_to_json(&self) -> bool {
        let array_prototype = qjs::JS_GetPrototype(self.ctx, self.pristine.array);
        let inherits = !self.has_ordinary_prototype(array_prototype)
            || qjs::JS_HasProperty(self.ctx, array_prototype, self.pristine.to_json) != 0;
        qjs::JS_FreeValue(self.ctx, array_prototype);
        inherits
    }

    unsafe fn value(&mut self, value: JSValue) -> Option<()> {
        match qjs::JS_VALUE_GET_NORM_TAG(value) {
            qjs::JS_TAG_NULL => self.out.extend_from_slice(b"null"),
            qjs::JS_TAG_BOOL => write!(self.out, "{}", qjs::JS_VALUE_GET_BOOL(value)).ok()?,
            qjs::JS_TAG_INT => write!(self.out, "{}", qjs::JS_VALUE_GET_INT(value)).ok()?,
            qjs::JS_TAG_FLOAT64 => {
                let (number, mut buffer) =
                    (qjs::JS_VALUE_GET_FLOAT64(value), ryu_js::Buffer::new());
                let text = if number.is_finite() { buffer.format_finite(number) } else { "null" };
                self.out.extend_from_slice(text.as_bytes());
            }
            qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => {
                let write = |bytes: &[u8]| {
                    str::from_utf8(bytes).map(|text| write_json_string(text, &mut self.out))
                };
                with_bytes(self.ctx, value, write).ok()?;
            }
            qjs::JS_TAG_OBJECT => {
                let address = qjs::JS_VALUE_GET_PTR(value);
                if self.ancestors.len() == MAX_DEPTH || self.ancestors.contains(&address) {
                    return None;
                }
                self.ancestors.push(address);
                self.container(value)?;
                self.ancestors.pop();
            }
            _ => return None,
        }
        Some(())
    }

    unsafe fn container(&mut self, value: JSValue) -> Option<()> {
        if let Some(items) = layout::dense_items(self.ctx, value) {
            self.out.push(b'[');
            for &item in items {
                self.value(if qjs::JS_IsUndefined(item) { qjs::JS_NULL } else { item })?;
                self.out.push(b',');
            }
            self.close(b']');
            return Some(());
        }
        if layout::is_like(value, self.pristine.lazy) && (*lazy::of(value)).edited.is_none() {
            return self.unedited(&*lazy::of(value));
        }
        let class = qjs::JS_GetClassID(value);
        let is_plain = class == self.pristine.class
            || class == qjs::JS_GetClassID(self.pristine.object_prototype);
        if is_plain && self.has_ordinary_prototype(value) { self.ordinary(value) } else { None }
    }

    /// Ends a container, in place of the comma after its last member.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    unsafe fn unedited(&mut self, lazy: &lazy::Lazy) -> Option<()> {
        self.out.push(b'{');
        for (position, (key, original)) in lazy.object().iter().enumerate() {
            original.graph().write_json_string(key, &mut self.out);
            self.out.push(b':');
            match lazy.children.get(position) {
                Some(&child) if qjs::JS_IsObject(child) => self.value(child)?,
                _ => original.write_json(&mut self.out),
            }
            self.out.push(b',');
        }
        self.close(b'}');
        Some(())
    }

    unsafe fn ordinary(&mut self, object: JSValue) -> Option<()> {
        let (mut names, mut count) = (std::ptr::null_mut(), 0);
        let flags = qjs::JS_GPN_STRING_MASK as c_int;
        if qjs::JS_GetOwnPropertyNames(self.ctx, &raw mut names, &raw mut count, object, flags) < 0
        {
            return None;
        }
        self.out.push(b'{');
        let written = (0..count as usize)
            .try_for_each(|index| self.property(object, (*names.add(index)).atom));
        qjs::JS_FreePropertyEnum(self.ctx, names, count);
        self.close(b'}');
        written
    }

    unsafe fn property(&mut self, object: JSValue, atom: qjs::JSAtom) -> Option<()> {
        let mut descriptor = std::mem::MaybeUninit::<qjs::JSPropertyDescriptor>::uninit();
        if atom == self.pristine.to_json
            || qjs::JS_GetOwnProperty(self.ctx, descriptor.as_mut_ptr(), object, atom) != 1
        {
            return None;
        }
        let qjs::JSPropertyDescriptor { flags, value, getter, setter } = descriptor.assume_init();
        let key = qjs::JS_AtomToString(self.ctx, atom);
        let written = if flags as u32 & qjs::JS_PROP_GETSET != 0 {
            None
        } else if flags as u32 & qjs::JS_PROP_ENUMERABLE == 0 || qjs::JS_IsUndefined(value) {
            Some(())
        } else {
            self.member(key, value)
        };
        [key, value, getter, setter]
            .into_iter()
            .for_each(|value| qjs::JS_FreeValue(self.ctx, value));
        written
    }

    unsafe fn member(&mut self, key: JSValue, value: JSValue) -> Option<()> {
        self.value(key)?;
        self.out.push(b':');
        self.value(value)?;
        self.out.push(b',');
        Some(())
    }
}
