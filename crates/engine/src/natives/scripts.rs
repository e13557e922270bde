//! The runtime's JavaScript. Each file is one function, compiled when it is first wanted.

use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Exception, Function, Result};

macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../js/", $name, ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = &scripts![
    "runtime",
    "globals",
    "builtins",
    "calls",
    "body",
    "codemode",
    "console",
    "errors",
    "exact-json",
    "media",
    "present",
    "timers",
    "web/blob",
    "web/clone",
    "web/crypto",
    "web/encoding",
    "web/form-data",
    "web/headers",
    "web/intl",
    "web/pairs",
    "web/url",
];

pub(crate) fn compile<'js>(ctx: Ctx<'js>, name: String) -> Result<Function<'js>> {
    let script = SCRIPTS.iter().find(|(known, _)| *known == name);
    let (_, source) = script.ok_or_else(|| Exception::throw_message(&ctx, "no such script"))?;
    evaluate(&ctx, &name, &source.replacen("export default", "", 1), true)
}

pub(super) fn evaluate<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    source: &str,
    strict: bool,
) -> Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.strict = strict;
    options.filename = Some(name.to_owned());
    ctx.eval_with_options(source, options)
}
