//! The `native` object that the runtime's JavaScript is given. `js/native.d.ts` has its types.

mod bytes;
pub(crate) mod scripts;

use std::cell::OnceCell;
use std::rc::Rc;

use codemode_wire::{Message, STACK_BYTES};
use rquickjs::function::Opt;
use rquickjs::prelude::Func;
use rquickjs::{Ctx, Exception, Function, Object, Result, Value};

use crate::host::{self, Host};
use crate::program::Program;
use crate::text::well_formed;
use crate::{fast, output, raw, spec};

/// Runs `js/runtime.js`, and returns its `Runtime`.
pub(crate) fn load_runtime<'js>(ctx: &Ctx<'js>, host: Rc<dyn Host>) -> Result<Object<'js>> {
    raw::install(ctx)?;
    fast::install(ctx)?;
    let native = Object::new(ctx.clone())?;
    native.set("stackBytes", STACK_BYTES)?;
    native.set("script", Func::from(scripts::compile))?;
    native.set("print", Func::from(print))?;
    native.set("encodeUtf8", Func::from(bytes::encode_utf8))?;
    native.set("decodeUtf8", Func::from(bytes::decode_utf8))?;
    native.set("digest", Func::from(bytes::digest))?;
    native.set("compareAscii", Func::from(fast::compare_ascii))?;
    native.set("heapBound", Func::from(raw::collection_threshold))?;
    add_host_functions(&native, host)?;
    add_program_functions(&native)?;
    scripts::compile(ctx.clone(), "runtime".into())?.call((native,))
}

fn add_host_functions<'js>(native: &Object<'js>, host: Rc<dyn Host>) -> Result<()> {
    let (sender, lender) = (host.clone(), host.clone());
    let send =
        move |ctx: Ctx<'js>, header: rquickjs::String<'js>, Opt(payload): Opt<Value<'js>>| {
            let header = well_formed(&header)?;
            let ask = |payload: &[u8]| host::ask(&ctx, &*sender, header.as_bytes(), payload);
            let (encoding, answer) = bytes::with_bytes(payload.as_ref(), ask)??;
            host::decode(&ctx, encoding, answer)
        };
    let borrow =
        move |ctx: Ctx<'js>, request: String| ctx.json_parse(lender.borrow(request.as_bytes()));
    let open_spec = move |ctx: Ctx<'js>, source: String| {
        let header = serde_json::to_vec(&Message::Catalog { source }).expect("a message is JSON");
        spec::open(&ctx, host::ask(&ctx, &*host, &header, &[])?.1)
    };
    native.set("send", Func::from(send))?;
    native.set("borrow", Func::from(borrow))?;
    native.set("openSpec", Func::from(open_spec))
}

fn add_program_functions<'js>(native: &Object<'js>) -> Result<()> {
    let program = Rc::new(OnceCell::new());
    let compiled = program.clone();
    let compile = move |ctx: Ctx<'js>, text: String| -> Result<Function<'js>> {
        // Not `throw_syntax`, which cuts its message short.
        let prepared = Program::prepare(text).map_err(|flaw| {
            match ctx
                .globals()
                .get::<_, Function>("SyntaxError")
                .and_then(|make| make.call((flaw,)))
            {
                Ok(error) => ctx.throw(error),
                Err(_) => Exception::throw_syntax(&ctx, "the program does not parse"),
            }
        })?;
        scripts::evaluate(&ctx, "program", &compiled.get_or_init(|| prepared).javascript, false)
    };
    let locate =
        move |line: usize, column: usize| program.get().map(|program| program.locate(line, column));
    native.set("compile", Func::from(compile))?;
    native.set("locate", Func::from(locate))
}

fn print<'js>(
    ctx: Ctx<'js>,
    value: Value<'js>,
    limit: usize,
    present: Function<'js>,
) -> Result<Object<'js>> {
    let printed = output::print(value, limit, present)?;
    let result = Object::new_proto(ctx, None)?;
    result.set("text", printed.text)?;
    result.set("cuts", printed.cuts)?;
    Ok(result)
}
