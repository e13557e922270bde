//! `JSON.parse(text)`, and the parsing of replies, with `serde_json`.
//!
//! What that refuses is QuickJS's to report, or to accept: a lone surrogate, `1e999`, deep nesting.

use std::borrow::Cow;

use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Ctx, Value};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::forms::{Form, Forms};
use crate::raw::{new_array, new_atom, new_string, owned, with_bytes};

/// A shorter text has too few objects to repay their forms.
const MIN_BYTES: usize = 1024;
/// `serde_json` can misround a number with more.
const MAX_DIGITS: usize = 768;
/// An array's items are held twice at its end, so a longer one needs less memory with QuickJS.
const MAX_HELD_VALUES: usize = 1 << 18;
/// Less than what any object or array takes.
const CONTAINER_BYTES: usize = 64;

pub(crate) fn parse_json<'js>(ctx: &Ctx<'js>, json: Vec<u8>) -> rquickjs::Result<Value<'js>> {
    // SAFETY: `ctx` is live, and the new value is handed over to the wrapper.
    let parsed = unsafe { from_bytes(ctx.as_raw().as_ptr(), &json).map(|value| owned(ctx, value)) };
    parsed.unwrap_or_else(|| ctx.json_parse(json))
}

pub(super) unsafe fn parse(ctx: *mut JSContext, _: JSValue, given: &[JSValue]) -> Option<JSValue> {
    let is_plain = qjs::JS_IsString(given[0]) && !qjs::JS_IsObject(given[1]);
    is_plain.then(|| with_bytes(ctx, given[0], |json| from_bytes(ctx, json)))?
}

unsafe fn from_bytes(ctx: *mut JSContext, json: &[u8]) -> Option<JSValue> {
    let json = str::from_utf8(Some(json).filter(|json| json.len() >= MIN_BYTES)?).ok()?;
    if json
        .as_bytes()
        .chunks_exact(MAX_DIGITS / 2)
        .any(|chunk| chunk.iter().all(u8::is_ascii_digit))
    {
        return None;
    }
    // Only the making of an object starts a collection that is due.
    qjs::JS_FreeValue(ctx, qjs::JS_NewObject(ctx));
    // Parsing makes no garbage, so a collection would only walk what it has made so far.
    let runtime = qjs::JS_GetRuntime(ctx);
    let threshold = qjs::JS_GetGCThreshold(runtime);
    qjs::JS_SetGCThreshold(runtime, !0);
    let mut parser = Parser { ctx, stack: Vec::new(), forms: Forms::new(ctx), made_bytes: 0 };
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let outcome = parser.deserialize(&mut deserializer).and_then(|()| deserializer.end());
    let value = outcome.ok().and_then(|()| parser.stack.pop());
    parser.stack.iter().for_each(|&left| qjs::JS_FreeValue(ctx, left));
    // No later than the next one would come, had there just been one.
    qjs::JS_SetGCThreshold(runtime, threshold.max((parser.made_bytes / 2 * 3) as _));
    value
}

/// Its methods are safe to call as long as `ctx` is live, which it is within `from_bytes`.
struct Parser<'t> {
    ctx: *mut JSContext,
    /// Each parsed value is pushed here, until its container takes it.
    stack: Vec<JSValue>,
    forms: Forms<'t>,
    made_bytes: usize,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'t>(#[serde(borrow)] Cow<'t, str>);

impl Parser<'_> {
    fn push<E>(&mut self, value: JSValue) -> Result<(), E> {
        self.stack.push(value);
        Ok(())
    }

    /// `container` has taken over the values from `start` on.
    fn fold(&mut self, start: usize, container: JSValue) {
        self.made_bytes += CONTAINER_BYTES + size_of_val(&self.stack[start..]);
        self.stack.truncate(start);
        self.stack.push(container);
    }
}

impl<'t> DeserializeSeed<'t> for &mut Parser<'t> {
    type Value = ();

    fn deserialize<D: Deserializer<'t>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

#[allow(clippy::undocumented_unsafe_blocks, reason = "see `Parser`")]
impl<'t> Visitor<'t> for &mut Parser<'t> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(qjs::JS_NULL)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.push(if flag { qjs::JS_TRUE } else { qjs::JS_FALSE })
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.push(unsafe { qjs::JS_NewNumber(self.ctx, number) })
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.made_bytes += text.len();
        self.push(unsafe { new_string(self.ctx, text.as_bytes()) })
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        let start = self.stack.len();
        while items.next_element_seed(&mut *self)?.is_some() {
            if self.stack.len() >= MAX_HELD_VALUES {
                return Err(serde::de::Error::custom("too many items"));
            }
        }
        self.fold(start, unsafe { new_array(self.ctx, &self.stack[start..]) });
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut members: A) -> Result<(), A::Error> {
        let (start, mut form) = (self.stack.len(), Form::default());
        let mut key = members.next_key()?;
        while let Some(Key(Cow::Borrowed(text))) = key
            && let Some(longer) = unsafe { self.forms.with_key(form, text) }
        {
            members.next_value_seed(&mut *self)?;
            (form, key) = (longer, members.next_key()?);
        }
        let object = match key {
            None => unsafe { self.forms.finished(form, &self.stack[start..]) },
            Some(_) => unsafe { self.forms.unfinished(form, &self.stack[start..]) },
        };
        self.fold(start, object);
        while let Some(Key(text)) = key {
            members.next_value_seed(&mut *self)?;
            let value = self.stack.pop().expect("it has just been pushed");
            unsafe {
                let atom = new_atom(self.ctx, text.as_bytes());
                qjs::JS_DefinePropertyValue(self.ctx, object, atom, value, qjs::JS_PROP_C_W_E as _);
                qjs::JS_FreeAtom(self.ctx, atom);
            }
            key = members.next_key()?;
        }
        Ok(())
    }
}
