//! The linker's `--wrap=lre_exec` sends every match of a regular expression through here.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use crate::fast::regex;

unsafe extern "C" {
    fn __real_lre_exec(
        captures: *mut *mut u8,
        bytecode: *const u8,
        text: *const u8,
        from: usize,
        length: usize,
        is_wide: i32,
        context: *mut c_void,
    ) -> i32;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_lre_exec(
    captures: *mut *mut u8,
    bytecode: *const u8,
    text: *const u8,
    from: usize,
    length: usize,
    is_wide: i32,
    context: *mut c_void,
) -> i32 {
    // SAFETY: these are QuickJS's own arguments, and the bytecode is its own or a part of that.
    unsafe {
        let run = |bytecode: &[u8], from| {
            __real_lre_exec(captures, bytecode.as_ptr(), text, from, length, is_wide, context)
        };
        let bytecode = regex::bytecode(bytecode);
        match is_wide {
            0 => regex::search(bytecode, from_raw_parts(text, length), from, run),
            _ => regex::search(bytecode, from_raw_parts(text.cast::<u16>(), length), from, run),
        }
    }
}
