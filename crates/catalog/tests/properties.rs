//! Seeded property tests of the compiler and the reader.

use codemode_catalog::{
    Catalog, CompileOptions, Compiler, DescribeOptions, FormatError, Text, compile,
};
use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 14] = [
    "type",
    "properties",
    "items",
    "allOf",
    "oneOf",
    "enum",
    "required",
    "title",
    "nullable",
    "additionalProperties",
    "a",
    "é\"\n",
    "",
    "$circular",
];

fn random_value(random: &mut Rng, depth: usize, with_references: bool) -> Value {
    let length = [0, 1, 2, 3, if depth == 1 { 30 } else { 4 }][random.usize(..5)];
    match random.usize(..if depth == 0 { 5 } else { 10 }) {
        0 => json!([None, Some(true), Some(false)][random.usize(..3)]),
        1 => json!([0, 7, -1, 1_i64 << 29, 1 << 40][random.usize(..5)]),
        2 => json!([0.5, -1.25e-7][random.usize(..2)]),
        3 if with_references => {
            json!({ "$ref": format!("#/components/schemas/s{}{}", random.u8(..5), ["", "", "/items", "/0"][random.usize(..4)]) })
        }
        3 | 4 => json!(["object", "array", "string", "🚀\\", ""][random.usize(..5)]),
        5 | 6 => (0..length).map(|_| random_value(random, depth - 1, with_references)).collect(),
        _ => {
            let member = |index| {
                let key = if index > 4 {
                    format!("k{index}")
                } else {
                    KEYS[random.usize(..KEYS.len())].to_owned()
                };
                (key, random_value(random, depth - 1, with_references))
            };
            Value::Object((0..length).map(member).collect())
        }
    }
}

fn compiled(document: &Value) -> Vec<u8> {
    compile(&document.to_string(), CompileOptions::default()).unwrap().bytes
}

fn random_description(random: &mut Rng) -> Value {
    let mut schema = || random_value(random, 4, true);
    let schemas: Map<_, _> = (0..4).map(|index| (format!("s{index}"), schema())).collect();
    let content = |schema| json!({ "content": { "application/json": { "schema": schema } } });
    let operation = json!({
        "summary": "Create a thing",
        "parameters": [{ "name": "q", "in": "query", "schema": schema() }, schema()],
        "requestBody": content(schema()),
        "responses": { "200": content(schema()) },
    });
    json!({ "openapi": "3.0.0", "paths": { "/things/{id}": { "post": operation }, "/}{": schema() }, "components": { "schemas": schemas } })
}

/// Returns how many operations it found.
fn exercise(catalog: &Catalog) -> usize {
    catalog.search("create thing a", 5);
    catalog.nearest_route("GET", "/thing/é/1");
    let most_bytes = 10_000 + 100 * catalog.as_bytes().len();
    assert!(catalog.to_module("api", "https://example.com").len() < most_bytes);
    for operation in catalog.operations() {
        let schema = catalog.input_schema(operation, &[]);
        assert!(schema.len() < most_bytes);
        for field in [None, Some("body"), Some("body.a.a"), Some("result.Option1")] {
            let described = catalog
                .describe(operation, DescribeOptions { source: "api", enveloped: true, field });
            assert!(described.unwrap_or_default().len() < 24_000);
        }
    }
    catalog.operations().count()
}

#[test]
fn a_document_reads_back_as_it_was_written() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let data = random_value(&mut random, 4, false);
        let catalog =
            Catalog::open(compiled(&json!({ "openapi": "3.0.0", "data": data }))).unwrap();
        let read = catalog.document().at("data");
        assert_eq!(read.to_json(), data.to_string());
        for (key, value) in data.as_object().into_iter().flatten() {
            assert_eq!(read.get(key).unwrap().to_json(), value.to_string());
        }
    }
}

#[test]
fn any_tangle_of_references_compiles_the_same_way_twice() {
    let mut random = Rng::with_seed(2);
    for _ in 0..300 {
        let description = random_description(&mut random);
        let bytes = compiled(&description);
        assert_eq!(bytes, compiled(&description));
        assert!(exercise(&Catalog::open(bytes).unwrap()) >= 1);
    }
}

#[test]
fn json_and_yaml_give_one_catalog_whether_whole_or_streamed() {
    let mut random = Rng::with_seed(4);
    for _ in 0..15 {
        let description = random_description(&mut random);
        for start in ["", "\u{feff}\r\n", "---\n", "\u{feff}# YAML\r\n"] {
            let text = format!("{start}{description:#}");
            for text in [Text::Whole(&text), Text::Stream(&mut text.as_bytes())] {
                let compiler = Compiler::new("file:///a".parse().unwrap(), text).unwrap();
                assert!(
                    compiler.finish(CompileOptions::default()).unwrap().bytes
                        == compiled(&description)
                );
            }
        }
    }
}

#[test]
fn moving_the_schemas_to_another_file_changes_no_operation() {
    let mut random = Rng::with_seed(5);
    let mut compared = 0;
    for _ in 0..300 {
        let mut description = random_description(&mut random);
        let paths = |bytes| Catalog::open(bytes).unwrap().document().at("paths").to_json();
        let whole = paths(compiled(&description));
        let part = json!({ "components": description["components"].take() }).to_string();
        let main = description.to_string().replace("\"#/", "\"a%20b/c~d.json#/");
        let mut compiler =
            Compiler::new("file:///main".parse().unwrap(), Text::Whole(&main)).unwrap();
        while let Some(location) = compiler.next_part().unwrap() {
            compiler.add_part(&location, &location, Text::Whole(&part)).unwrap();
        }
        let split = paths(compiler.finish(CompileOptions::default()).unwrap().bytes);
        // A reference that stays is spelt in another way.
        if !whole.contains("#/") {
            assert_eq!(split, whole);
            compared += 1;
        }
    }
    assert!(compared > 20, "{compared}");
}

#[test]
fn damage_is_detected_and_cannot_crash_the_reader() {
    let mut random = Rng::with_seed(3);
    for _ in 0..300 {
        let mut bytes = compiled(&random_description(&mut random));
        assert!(Catalog::open(bytes[..random.usize(..bytes.len())].to_vec()).is_err());
        for _ in 0..8 {
            let at = random.usize(24..bytes.len());
            bytes[at] = bytes[at].wrapping_add(random.u8(1..16));
        }
        assert_eq!(Catalog::open(bytes.clone()).err(), Some(FormatError::Damaged));

        // Whoever can write to KV can also mend the checksum.
        let checksum = crc32fast::hash(&bytes[12..]);
        bytes[8..12].copy_from_slice(&checksum.to_le_bytes());
        exercise(&Catalog::open(bytes).unwrap());
    }
}

#[test]
fn a_long_chain_that_doubles_at_each_link_stays_small() {
    let link = |index: usize| {
        let next = json!({ "$ref": format!("#/components/schemas/s{}", index + 1) });
        (format!("s{index}"), json!({ "allOf": [next], "properties": { "a": next, "b": next } }))
    };
    let schemas: Map<_, _> = (0..5000).map(link).collect();
    let body = json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/s0" } } } });
    let description = json!({ "openapi": "3.0.0", "paths": { "/a": { "post": { "requestBody": body } } }, "components": { "schemas": schemas } });
    let compiled = compile(&description.to_string(), CompileOptions::default()).unwrap();
    assert!(compiled.bytes.len() < description.to_string().len());
    assert_eq!(
        compiled.warnings,
        [
            r##"#/components/schemas/s4999/allOf/0: $ref "#/components/schemas/s5000" names nothing that could be read"##
        ]
    );
    assert_eq!(exercise(&Catalog::open(compiled.bytes).unwrap()), 1);
}

fn with_body(schemas: Map<String, Value>) -> Catalog {
    let body = json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/s0" } } } });
    let description = json!({ "openapi": "3.0.0", "paths": { "/a": { "post": { "requestBody": body } } }, "components": { "schemas": schemas } });
    Catalog::open(compiled(&description)).unwrap()
}

#[test]
fn intersections_with_exponentially_many_combinations_are_cut_short() {
    const DEPTH: usize = 30;
    let to = |name: String| json!({ "$ref": format!("#/components/schemas/{name}") });
    // Each `a` adds a marker that lasts, so every path has its own set of schemas.
    let link = |index: usize| {
        let (next, marker) = (to(format!("s{}", index + 1)), to(format!("m{index}_{index}")));
        let properties = json!({ "a": { "allOf": [next, marker] }, "b": next });
        (format!("s{index}"), json!({ "properties": properties }))
    };
    let marker = |(own, level): (usize, usize)| {
        let next = to(format!("m{own}_{}", level + 1));
        let properties = json!({ "a": next, "b": next, format!("p{own}"): {} });
        (format!("m{own}_{level}"), json!({ "properties": properties }))
    };
    let markers = (0..DEPTH).flat_map(|own| (own..DEPTH).map(move |level| (own, level)));
    assert_eq!(exercise(&with_body((0..DEPTH).map(link).chain(markers.map(marker)).collect())), 1);
}

#[test]
fn an_input_schema_allows_null_and_never_requires_what_is_read_only() {
    let properties =
        json!({ "id": { "readOnly": true }, "kind": { "enum": ["a"], "nullable": true } });
    let schema = json!({ "allOf": [{ "properties": properties }, { "required": ["id", "kind"] }] });
    let catalog = with_body(Map::from_iter([("s0".into(), schema)]));
    let input = catalog.input_schema(catalog.operations().next().unwrap(), &[]);
    let kind = json!({ "anyOf": [{ "type": "null" }, { "enum": ["a"] }] });
    assert_eq!(
        serde_json::from_str::<Value>(&input).unwrap()["properties"]["body"]["allOf"],
        json!([{ "properties": { "kind": kind } }, { "required": ["kind"] }])
    );
}
