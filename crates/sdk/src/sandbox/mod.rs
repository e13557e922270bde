//! The engine module as the core's `Machine`.

use codemode_core::{Machine, Messenger, Oversized, Trap};
use wasm_bindgen::prelude::*;
use worker::js_sys::Uint8Array;

#[wasm_bindgen(module = "/src/sandbox/instance.js")]
extern "C" {
    type Instance;

    #[wasm_bindgen(constructor)]
    fn new(module: &JsValue, max_bytes: usize, lend: &JsValue) -> Instance;

    #[wasm_bindgen(method)]
    fn reset(this: &Instance, length: Option<usize>);

    #[wasm_bindgen(method)]
    fn write(this: &Instance, start: usize, bytes: &[u8]);

    #[wasm_bindgen(method)]
    fn image(this: &Instance) -> Uint8Array;

    #[wasm_bindgen(method)]
    fn step(
        this: &Instance,
        header: &[u8],
        payload: &[u8],
        fuel: u64,
        answer: &mut dyn FnMut(Uint8Array, Uint8Array),
    ) -> u8;

    #[wasm_bindgen(method)]
    fn reply(this: &Instance, header: &[u8], payload: &[u8], cost: u64);

    #[wasm_bindgen(method)]
    fn fuel(this: &Instance) -> i64;
}

#[wasm_bindgen(module = "/src/sandbox/lent.js")]
extern "C" {
    #[wasm_bindgen(thread_local_v2, js_name = lend)]
    static LEND: JsValue;
}

#[wasm_bindgen]
extern "C" {
    /// Set by the site's `bundle.js`.
    #[wasm_bindgen(thread_local_v2, js_namespace = codemodeBundle, js_name = engine)]
    static ENGINE: JsValue;
}

/// By the number that `step` returns, in `instance.js`.
const TRAPS: [Option<Trap>; 6] = [
    None,
    Some(Trap::OutOfFuel),
    Some(Trap::OutOfMemory),
    Some(Trap::OutOfStack),
    Some(Trap::Halted),
    Some(Trap::Crashed),
];

struct Engine(Instance);

pub fn new_machine(max_bytes: usize) -> Box<dyn Machine> {
    Box::new(Engine(ENGINE.with(|module| LEND.with(|lend| Instance::new(module, max_bytes, lend)))))
}

impl Machine for Engine {
    fn reset(&self, length: Option<usize>) {
        self.0.reset(length);
    }

    fn used_bytes(&self) -> usize {
        self.0.image().length() as usize
    }

    fn read(&self, start: usize, bytes: &mut [u8]) {
        self.0.image().subarray(start as u32, (start + bytes.len()) as u32).copy_to(bytes);
    }

    fn write(&self, start: usize, bytes: &[u8]) {
        self.0.write(start, bytes);
    }

    fn step(
        &self,
        header: &[u8],
        payload: &[u8],
        fuel: u64,
        messenger: &mut dyn Messenger,
    ) -> Result<(), Trap> {
        let max_bytes = messenger.max_bytes();
        let copy = |view: Uint8Array| match view.length() as usize {
            length if length > max_bytes => Err(Oversized(length)),
            _ => Ok(view.to_vec()),
        };
        let mut answer = |header, payload| {
            if let Some(answered) = messenger.answer(copy(header), copy(payload)) {
                self.0.reply(&answered.header, answered.payload(), answered.cost);
            }
        };
        let ending = self.0.step(header, payload, fuel, &mut answer);
        TRAPS[usize::from(ending)].map_or(Ok(()), Err)
    }

    fn fuel(&self) -> u64 {
        self.0.fuel().max(0) as u64
    }
}
