//! The module's imports and exports. `sandbox/instance.js` in `codemode-sdk` is their other side.

mod heap;
mod regex;

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

use crate::{Engine, Host, Packet};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Both of these put their answer in the inbox before they return.
    safe fn send(
        header: *const u8,
        header_length: usize,
        payload: *const u8,
        payload_length: usize,
    );
    safe fn borrow(request: *const u8, length: usize);
}

thread_local! {
    static ENGINE: LazyCell<&'static Engine> = LazyCell::new(|| Engine::new(Rc::new(Imports)));
    static INBOX: RefCell<Packet> = RefCell::default();
}

struct Imports;

impl Host for Imports {
    fn send(&self, header: &[u8], payload: &[u8]) -> Packet {
        send(header.as_ptr(), header.len(), payload.as_ptr(), payload.len());
        INBOX.take()
    }

    fn borrow(&self, request: &[u8]) -> Vec<u8> {
        borrow(request.as_ptr(), request.len());
        INBOX.take().payload
    }
}

/// Sets QuickJS up. Returns the address of the heap's three-word status, for the host to read.
#[unsafe(no_mangle)]
extern "C" fn initialise() -> *const heap::Status {
    ENGINE.with(|engine| **engine);
    &raw const heap::STATUS
}

/// Returns where the host is to write the inbox's header, or else its payload.
#[unsafe(no_mangle)]
extern "C" fn reserve(is_payload: bool, length: usize) -> *mut u8 {
    INBOX.with_borrow_mut(|inbox| {
        let part = if is_payload { &mut inbox.payload } else { &mut inbox.header };
        // One spare byte, so that QuickJS's parser can have its terminator without a copy.
        *part = Vec::with_capacity(length + 1);
        // SAFETY: the host fills these bytes before anything in here runs again.
        unsafe { part.set_len(length) };
        part.as_mut_ptr()
    })
}

/// Runs one step on the event in the inbox.
#[unsafe(no_mangle)]
extern "C" fn step() {
    ENGINE.with(|engine| engine.step(INBOX.take()));
}
