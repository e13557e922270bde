//! From a call of an operation by its flat name to the options of `request`.

use codemode_catalog::{Operation, Streaming};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const INPUTS: [&str; 5] = ["path", "query", "headers", "body", "contentType"];
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'@').remove(b':');

pub(super) fn into_request(operation: Operation<'_>, options: &mut Value) -> Result<(), String> {
    let input = options.as_object_mut().ok_or("the input must be an object")?;
    if let Some(unknown) = input.keys().find(|name| !INPUTS.contains(&name.as_str())) {
        return Err(format!("there is no input `{unknown}`. The inputs are {}", INPUTS.join(", ")));
    }
    let path = fill(operation, input.get("path").unwrap_or(&Value::Null))?;
    input.extend([("method".into(), operation.method.into()), ("path".into(), path.into())]);
    if operation.streaming() == Streaming::Always
        && let Some(headers) =
            input.entry("headers").or_insert(serde_json::json!({})).as_object_mut()
        && headers.keys().all(|name| !name.eq_ignore_ascii_case("accept"))
    {
        headers
            .insert("accept".into(), "text/event-stream, application/x-ndjson, */*;q=0.1".into());
    }
    Ok(())
}

fn fill(operation: Operation<'_>, values: &Value) -> Result<String, String> {
    let mut given = values.as_object().into_iter().flat_map(|values| values.keys());
    if !values.is_null() && !values.is_object()
        || given.any(|name| operation.placeholders().all(|wanted| wanted != name))
    {
        return Err(format!(
            "`path` must be an object with only the parameters of {}",
            operation.path
        ));
    }
    // Some descriptions tell operations apart by a fragment.
    let mut path = operation.path.split('#').next().unwrap_or_default().to_owned();
    for name in operation.placeholders() {
        let missing = || format!("`path.{name}` must be a string or a number, and not empty");
        let items =
            values[name].as_array().map_or(std::slice::from_ref(&values[name]), Vec::as_slice);
        let texts = items.iter().map(|item| match item {
            Value::String(text) if !text.is_empty() => {
                Some(utf8_percent_encode(text, ENCODED).to_string())
            }
            Value::Number(_) | Value::Bool(_) => Some(item.to_string()),
            _ => None,
        });
        let texts = texts.collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty());
        path = path.replace(&format!("{{{name}}}"), &texts.ok_or_else(missing)?.join(","));
    }
    Ok(path)
}
