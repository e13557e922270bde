//! Setting QuickJS up, and running one step of a program.

use std::rc::Rc;

use codemode_wire::{Encoding, Event, STACK_BYTES};
use rquickjs::{CatchResultExt, Context, Function, Object, Persistent, Result, Runtime};

use crate::host::{self, Host, Packet};
use crate::natives;

/// Most programs end before they have used one part in so many of their memory, and never pay for a collection.
const FIRST_COLLECTION_SHARE: usize = 4;

pub struct Engine {
    context: Context,
    /// What `js/runtime.js` returns.
    runtime: Persistent<Object<'static>>,
}

impl Engine {
    /// Leaked, as is everything in it: see the crate's documentation.
    pub fn new(host: Rc<dyn Host>) -> &'static Self {
        let quickjs = Runtime::new().expect("there is memory for a runtime");
        quickjs.set_max_stack_size(STACK_BYTES);
        let context = Context::full(&quickjs).expect("there is memory for a context");
        let runtime = context.with(|ctx| {
            let runtime = natives::load_runtime(&ctx, host).catch(&ctx);
            Persistent::save(&ctx, runtime.expect("the runtime's own JavaScript loads"))
        });
        let tracked = runtime.clone();
        quickjs.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, handled| {
                let track = || -> Result<()> {
                    let track: Function = tracked.clone().restore(&ctx)?.get("track")?;
                    track.call((promise, reason, handled))
                };
                // With no stack left to call it, one rejection goes unreported.
                if track().is_err() {
                    ctx.catch();
                }
            },
        )));
        quickjs.run_gc();
        Box::leak(Box::new(Self { context, runtime }))
    }

    /// Delivers an `Event`, and runs until the program has nothing to do but wait.
    pub fn step(&self, event: Packet) {
        let encoding = match serde_json::from_slice(&event.header).expect("the host sends an event")
        {
            Event::Start { memory_bytes, .. } => {
                self.context.runtime().set_gc_threshold(memory_bytes / FIRST_COLLECTION_SHARE);
                Encoding::Text
            }
            Event::Resolve { payload, .. } => payload,
            Event::Timer {} | Event::Reject { .. } => Encoding::Null,
        };
        self.context.with(|ctx| {
            let step = || -> Result<()> {
                let runtime = self.runtime.clone().restore(&ctx)?;
                let header = ctx.json_parse(event.header)?;
                // A reply can be too deep for this parser, which the program must hear of.
                let (payload, is_readable) = match host::decode(&ctx, encoding, event.payload) {
                    Ok(payload) => (payload, true),
                    Err(_) => (ctx.catch(), false),
                };
                runtime.get::<_, Function>("receive")?.call::<_, ()>((
                    header,
                    payload,
                    is_readable,
                ))?;
                while ctx.drain_jobs().is_err() {
                    ctx.catch();
                }
                runtime.get::<_, Function>("rest")?.call(())
            };
            // Only a program that has broken the built-ins gets here. The host sees no `Idle`.
            if step().is_err() {
                ctx.catch();
            }
        });
    }
}
