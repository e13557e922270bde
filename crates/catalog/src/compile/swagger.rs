//! Swagger 2.0 in the form of OpenAPI 3.0, after its references have been resolved.

use crate::graph::{Builder, Node, Value};

/// What a 2.0 parameter keeps for itself. The rest describes its value, and becomes its schema.
const PARAMETER_KEYS: [&str; 5] = ["name", "in", "description", "required", "allowEmptyValue"];
const URL_ENCODED: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const JSON: &str = "application/json";

pub(super) fn document(builder: &mut Builder, old: Node) -> Node {
    let version = builder.text("3.0.3");
    let mut document = builder.record(&[("openapi", version)]);
    let gone = [
        "swagger",
        "host",
        "basePath",
        "schemes",
        "consumes",
        "produces",
        "definitions",
        "parameters",
        "responses",
        "securityDefinitions",
    ];
    let kept = builder.only(old, |key| !gone.contains(&key));
    document = builder.merged(document, kept);
    if let Some(url) = server_url(builder.value(old)) {
        let url = builder.text(&url);
        let server = builder.record(&[("url", url)]);
        let servers = builder.array(&[server]);
        document = builder.with_member(document, "servers", servers);
    }
    let [definitions, schemes, components] =
        ["definitions", "securityDefinitions", "components"].map(|key| builder.member(old, key));
    let from_parts = builder.member(components, "schemas");
    let schemas = builder.merged(definitions, from_parts);
    let schemes = builder.map_members(schemes, security_scheme);
    let components = builder.record(&[("schemas", schemas), ("securitySchemes", schemes)]);
    builder.with_member(document, "components", components)
}

fn server_url(document: Value<'_>) -> Option<String> {
    let (host, path) = (document.text("host"), document.text("basePath"));
    let schemes: Vec<_> = document.at("schemes").items().filter_map(Value::as_str).collect();
    let scheme =
        if schemes.contains(&"http") && !schemes.contains(&"https") { "http" } else { "https" };
    match (host, path) {
        ("", "") => None,
        ("", path) => Some(path.to_owned()),
        _ => Some(format!("{scheme}://{host}{path}")),
    }
}

fn security_scheme(builder: &mut Builder, old: Node) -> Node {
    let flow = match (builder.value(old).text("type"), builder.value(old).text("flow")) {
        ("basic", _) => {
            let [http, basic] = ["http", "basic"].map(|text| builder.text(text));
            let renamed = builder.record(&[("type", http), ("scheme", basic)]);
            return builder.merged(old, renamed);
        }
        ("oauth2", "application") => "clientCredentials",
        ("oauth2", "accessCode") => "authorizationCode",
        ("oauth2", "password") => "password",
        ("oauth2", _) => "implicit",
        _ => return old,
    };
    let of_flow = |key: &str| matches!(key, "authorizationUrl" | "tokenUrl" | "scopes");
    let details = builder.only(old, of_flow);
    let flows = builder.record(&[(flow, details)]);
    let scheme = builder.only(old, |key| !of_flow(key) && key != "flow");
    builder.with_member(scheme, "flows", flows)
}

/// `old` has its path's parameters already.
pub(super) fn operation(builder: &mut Builder, old: Node, document: Node) -> Node {
    let media_types = |key| {
        let listed = builder.value(old).get(key).unwrap_or(builder.value(document).at(key));
        let listed = listed.items().filter_map(Value::as_str);
        listed.map(|name| if name == "*/*" { JSON } else { name }.to_owned()).collect::<Vec<_>>()
    };
    let (consumes, produces) = (media_types("consumes"), media_types("produces"));
    let (mut parameters, mut fields, mut body) = (Vec::new(), Vec::new(), None);
    for given in builder.items(builder.member(old, "parameters")) {
        match builder.value(given).text("in") {
            "body" => body = Some(with_content(builder, given, &consumes)),
            "formData" => fields.push(given),
            "" => parameters.push(given),
            _ => parameters.push(parameter(builder, given)),
        }
    }

    let mut operation =
        builder.only(old, |key| !matches!(key, "consumes" | "produces" | "schemes" | "parameters"));
    if !parameters.is_empty() {
        let parameters = builder.array(&parameters);
        operation = builder.with_member(operation, "parameters", parameters);
    }
    let body = body.map(|body| builder.only(body, |key| !matches!(key, "name" | "in")));
    if let Some(body) =
        body.or_else(|| (!fields.is_empty()).then(|| form(builder, &fields, &consumes)))
    {
        operation = builder.with_member(operation, "requestBody", body);
    }
    let responses = builder.map_members(builder.member(old, "responses"), |builder, response| {
        let response = with_content(builder, response, &produces);
        match builder.member(response, "headers") {
            Node::NULL => response,
            headers => {
                let headers = builder.map_members(headers, parameter);
                builder.with_member(response, "headers", headers)
            }
        }
    });
    builder.with_member(operation, "responses", responses)
}

/// Moves the `schema` and `examples` of a body or a response under each media type.
fn with_content(builder: &mut Builder, old: Node, media_types: &[String]) -> Node {
    let Some(schema) = builder.value(old).get("schema").map(Value::node) else { return old };
    let schema = without_file_type(builder, schema);
    let names =
        media_types.iter().map(String::as_str).chain(media_types.is_empty().then_some(JSON));
    let content = names.map(|name| {
        let example = builder.value(old).at("examples").get(name).map(Value::node);
        let members = [Some(("schema", schema)), example.map(|example| ("example", example))];
        (name, builder.record(&members.into_iter().flatten().collect::<Vec<_>>()))
    });
    let content: Vec<_> = content.collect();
    let content = builder.record(&content);
    let rest = builder.only(old, |key| !matches!(key, "schema" | "examples"));
    builder.with_member(rest, "content", content)
}

fn without_file_type(builder: &mut Builder, schema: Node) -> Node {
    if builder.value(schema).text("type") != "file" {
        return schema;
    }
    let [string, binary] = ["string", "binary"].map(|text| builder.text(text));
    let renamed = builder.record(&[("type", string), ("format", binary)]);
    builder.merged(schema, renamed)
}

fn is_of_value(key: &str) -> bool {
    !PARAMETER_KEYS.contains(&key) && key != "collectionFormat" && !key.starts_with("x-")
}

fn parameter(builder: &mut Builder, old: Node) -> Node {
    let schema = builder.only(old, is_of_value);
    let own = builder.only(old, |key| !is_of_value(key) && key != "collectionFormat");
    let parameter = builder.with_member(own, "schema", schema);
    match style(builder, old).filter(|_| builder.value(old).text("in") == "query") {
        Some(style) => builder.merged(parameter, style),
        None => parameter,
    }
}

/// An array's `style` and `explode`. The default differs from 3.0's, so it is always written.
fn style(builder: &mut Builder, parameter: Node) -> Option<Node> {
    let parameter = Some(builder.value(parameter)).filter(|value| value.text("type") == "array")?;
    let (style, explode) = match parameter.text("collectionFormat") {
        "multi" => ("form", Node::TRUE),
        "ssv" => ("spaceDelimited", Node::FALSE),
        "pipes" => ("pipeDelimited", Node::FALSE),
        "tsv" => ("tabDelimited", Node::FALSE),
        _ => ("form", Node::FALSE),
    };
    let style = builder.text(style);
    Some(builder.record(&[("style", style), ("explode", explode)]))
}

fn form(builder: &mut Builder, fields: &[Node], consumes: &[String]) -> Node {
    let (mut properties, mut encoding, mut required) = (Vec::new(), Vec::new(), Vec::new());
    for &field in fields {
        let name = builder.value(field).text("name").to_owned();
        let name = builder.string(&name);
        let schema = builder.only(field, |key| is_of_value(key) || key == "description");
        properties.push((name, without_file_type(builder, schema)));
        encoding.extend(style(builder, field).map(|style| (name, style)));
        required.extend(builder.value(field).flag("required").then_some(Node::from(name)));
    }
    let (object, properties) = (builder.text("object"), builder.object(&mut properties));
    let mut schema = builder.record(&[("type", object), ("properties", properties)]);
    if !required.is_empty() {
        let names = builder.array(&required);
        schema = builder.with_member(schema, "required", names);
    }
    let mut media = builder.record(&[("schema", schema)]);
    if !encoding.is_empty() {
        let encoding = builder.object(&mut encoding);
        media = builder.with_member(media, "encoding", encoding);
    }

    let has_file = fields.iter().any(|&field| builder.value(field).text("type") == "file");
    let is_listed = |name| consumes.iter().any(|listed| listed.starts_with(name));
    let is_multipart = has_file || is_listed(MULTIPART) && !is_listed(URL_ENCODED);
    let content = builder.record(&[(if is_multipart { MULTIPART } else { URL_ENCODED }, media)]);
    let is_required = if required.is_empty() { Node::FALSE } else { Node::TRUE };
    builder.record(&[("required", is_required), ("content", content)])
}
