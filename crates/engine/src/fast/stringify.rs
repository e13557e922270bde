//! `JSON.stringify(value)`, which copies the untouched parts of a document from the graph.

use codemode_catalog::graph::{must_escape, write_json_string};
use rquickjs::qjs::{self, JSContext, JSValue};

use crate::raw::layout::{self, Units};
use crate::raw::{Pristine, new_string, pristine, with_bytes};
use crate::spec::lazy;

const MAX_DEPTH: usize = 100;
/// Most keys and values are shorter, and need only quotes.
const SHORT_BYTES: usize = 256;
/// The text is held twice at the end, so a longer one needs less memory with QuickJS.
const MAX_BYTES: usize = 8 << 20;

pub(super) unsafe fn stringify(
    ctx: *mut JSContext,
    _: JSValue,
    given: &[JSValue],
) -> Option<JSValue> {
    let mut writer = Writer { ctx, pristine: pristine(), out: Vec::new(), ancestors: Vec::new() };
    if qjs::JS_IsObject(given[1]) || !qjs::JS_IsUndefined(given[2]) || writer.inherits_to_json() {
        return None;
    }
    writer.value(given[0])?;
    writer.out.shrink_to_fit();
    Some(new_string(ctx, &writer.out))
}

struct Writer {
    ctx: *mut JSContext,
    pristine: Pristine,
    out: Vec<u8>,
    ancestors: Vec<*mut std::ffi::c_void>,
}

impl Writer {
    unsafe fn inherits_to_json(&self) -> bool {
        let array_prototype = qjs::JS_GetPrototype(self.ctx, self.pristine.array);
        let inherits = !layout::inherits_as(array_prototype, self.pristine.object)
            || qjs::JS_HasProperty(self.ctx, array_prototype, self.pristine.to_json) != 0;
        qjs::JS_FreeValue(self.ctx, array_prototype);
        inherits
    }

    unsafe fn value(&mut self, value: JSValue) -> Option<()> {
        match qjs::JS_VALUE_GET_NORM_TAG(value) {
            qjs::JS_TAG_NULL => self.out.extend_from_slice(b"null"),
            qjs::JS_TAG_BOOL => {
                serde_json::to_writer(&mut self.out, &qjs::JS_VALUE_GET_BOOL(value)).ok()?
            }
            qjs::JS_TAG_INT => {
                serde_json::to_writer(&mut self.out, &qjs::JS_VALUE_GET_INT(value)).ok()?
            }
            qjs::JS_TAG_FLOAT64 => {
                let (number, mut buffer) =
                    (qjs::JS_VALUE_GET_FLOAT64(value), ryu_js::Buffer::new());
                let text = if number.is_finite() { buffer.format_finite(number) } else { "null" };
                self.out.extend_from_slice(text.as_bytes());
            }
            qjs::JS_TAG_STRING
                if let Some(Units::Latin1(text)) = layout::units(value)
                    && text.len() < SHORT_BYTES
                    && text.iter().all(|&byte| byte.is_ascii() && !must_escape(byte)) =>
            {
                self.out.push(b'"');
                self.out.extend_from_slice(text);
                self.out.push(b'"');
            }
            qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => {
                let write = |bytes: &[u8]| {
                    let text = str::from_utf8(bytes).ok().filter(|text| text.len() < MAX_BYTES)?;
                    write_json_string(text, &mut self.out);
                    Some(())
                };
                with_bytes(self.ctx, value, write)?;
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
        (self.out.len() < MAX_BYTES).then_some(())
    }

    unsafe fn container(&mut self, value: JSValue) -> Option<()> {
        if let Some(items) = layout::dense_items(value) {
            self.out.push(b'[');
            for &item in items {
                self.value(if qjs::JS_IsUndefined(item) { qjs::JS_NULL } else { item })?;
                self.out.push(b',');
            }
            self.close(b']');
            return Some(());
        }
        if let Some(lazy) = lazy::unedited(value) {
            return self.unedited(&*lazy);
        }
        match layout::is_kin(value, self.pristine.lazy) {
            true => self.ordinary((*lazy::of(value)).edited?),
            false => self.ordinary(layout::is_kin(value, self.pristine.object).then_some(value)?),
        }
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
                _ => original.write_json_within(MAX_BYTES, &mut self.out)?,
            }
            self.out.push(b',');
        }
        self.close(b'}');
        Some(())
    }

    unsafe fn ordinary(&mut self, object: JSValue) -> Option<()> {
        self.out.push(b'{');
        for (key, value) in layout::properties(object) {
            if key.atom == self.pristine.to_json || !key.has_value() {
                return None;
            }
            if key.is_enumerable() && !qjs::JS_IsUndefined(value) {
                let name = qjs::JS_AtomToValue(self.ctx, key.atom);
                let written = self.member(name, value);
                qjs::JS_FreeValue(self.ctx, name);
                written?;
            }
        }
        self.close(b'}');
        Some(())
    }

    unsafe fn member(&mut self, key: JSValue, value: JSValue) -> Option<()> {
        let start = self.out.len();
        self.value(key)?;
        // A key that is an index belongs before the others.
        if self.out[start + 1].is_ascii_digit() {
            return None;
        }
        self.out.push(b':');
        self.value(value)?;
        self.out.push(b',');
        Some(())
    }
}
