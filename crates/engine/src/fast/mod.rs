//! Faster ways through the built-ins that programs spend their time in.
//!
//! Each handles plain data only, and runs none of the program's JavaScript. On meeting anything
//! else it gives `None` with nothing changed, and QuickJS's own function starts again. So the two
//! cannot differ in what they do. [`crate::raw`] has the rule for `unsafe fn`.
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line calls C")]

mod entries;
mod forms;
mod parse;
#[cfg(target_arch = "wasm32")]
pub(crate) mod regex;
mod sort;
mod stringify;
mod strings;

use std::ffi::{CString, c_int};

use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Ctx, Function, Object, Result};

pub(crate) use parse::parse_json;
pub(crate) use strings::compare_ascii;

use crate::raw::owned;

/// It is given `this`, and at least as many arguments as the built-in's `length`.
type Shortcut = unsafe fn(*mut JSContext, JSValue, &[JSValue]) -> Option<JSValue>;

const SHORTCUTS: [(&str, &str, Shortcut); 7] = [
    ("Object", "keys", entries::keys),
    ("Object", "values", entries::values),
    ("Object", "entries", entries::entries),
    ("JSON", "parse", parse::parse),
    ("JSON", "stringify", stringify::stringify),
    ("Array.prototype", "sort", sort::sort),
    ("String.prototype", "toLowerCase", strings::to_lower_case),
];

pub(crate) fn install(ctx: &Ctx<'_>) -> Result<()> {
    for (index, (holder, name, _)) in SHORTCUTS.into_iter().enumerate() {
        let holder: Object<'_> = ctx.eval(holder)?;
        let original: Function<'_> = holder.get(name)?;
        let (length, c_name): (c_int, _) = (original.get("length")?, CString::new(name)?);
        let mut data = [original.as_raw(), qjs::JS_MKVAL(qjs::JS_TAG_INT, length)];
        // SAFETY: `ctx` is live, and QuickJS takes its own references to `data`.
        let replacement = unsafe {
            let (raw, name) = (ctx.as_raw().as_ptr(), c_name.as_ptr());
            owned(
                ctx,
                qjs::JS_NewCFunctionData2(
                    raw,
                    Some(call),
                    name,
                    length,
                    index as c_int,
                    2,
                    data.as_mut_ptr(),
                ),
            )?
        };
        holder.set(name, replacement)?;
    }
    Ok(())
}

unsafe extern "C" fn call(
    ctx: *mut JSContext,
    this: JSValue,
    count: c_int,
    arguments: *mut JSValue,
    index: c_int,
    data: *mut JSValue,
) -> JSValue {
    let (original, length) = (*data, qjs::JS_VALUE_GET_INT(*data.add(1)));
    // QuickJS pads the arguments to the length.
    let padded = match count.max(length) {
        0 => &[],
        count => std::slice::from_raw_parts(arguments, count as usize),
    };
    SHORTCUTS[index as usize].2(ctx, this, padded)
        .unwrap_or_else(|| qjs::JS_Call(ctx, original, this, count, arguments))
}
