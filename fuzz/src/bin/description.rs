//! Any text is refused, or compiles to a catalog that opens and can be read.
#![no_main]

use codemode_catalog::{Catalog, CompileOptions, ToolCompiler, ToolOptions, compile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let as_api =
        compile(text, CompileOptions { cloudflare: text.len().is_multiple_of(2), hides: None });
    let mut tools = ToolCompiler::default();
    let options = ToolOptions { mirrors_headers: true, hides: None };
    let as_tools = tools.add_page(text).and_then(|()| tools.finish(options));
    for compiled in [as_api, as_tools].into_iter().flatten() {
        let catalog = Catalog::open(compiled.bytes).expect("it has just been written");
        codemode_fuzz::read_all(&catalog);
        for operation in catalog.operations().take(20) {
            let schema = catalog.input_schema(operation, &[]);
            serde_json::from_str::<serde_json::Value>(&schema).expect("a schema is JSON");
        }
    }
});
