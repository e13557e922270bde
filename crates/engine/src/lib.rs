//! The sandbox: QuickJS, with the globals that programs see.
//!
//! Built for wasm32 it is a module of its own, so that a program shares no memory with the Worker
//! and a trap ends only that program. Built natively, it is for tests. An [`Engine`] runs one
//! program and is never cleaned up: its host restores a snapshot of the memory instead.
#![allow(
    unsafe_code,
    reason = "the lazy `spec`, the fast paths and the module's ABI need QuickJS's C interface"
)]

mod engine;
mod fast;
mod host;
mod natives;
mod output;
mod program;
mod raw;
mod spec;
mod text;
#[cfg(target_arch = "wasm32")]
mod wasm;

pub use engine::Engine;
pub use host::{Host, Packet};
pub use program::Program;
