//! The two tools as they are listed. Their size does not depend on the catalogs.

use serde_json::{Value, json};

use crate::access::Caller;
use crate::config::{Manifest, Source};

/// Claude Code cuts a description at 2 KB, and every name costs each conversation tokens.
const MAX_NAMES_BYTES: usize = 160;

fn names(sources: &[&Source]) -> String {
    let mut bytes = 0;
    let named = sources.iter().map(|source| &*source.name).take_while(|name| {
        bytes += name.len() + 2;
        bytes <= MAX_NAMES_BYTES
    });
    let named: Vec<_> = named.collect();
    match sources.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub(super) fn list(manifest: &Manifest, caller: &Caller) -> Value {
    let (servers, apis): (Vec<_>, Vec<_>) =
        caller.visible(manifest).partition(|source| source.has_tools());
    let cloudflare = apis.iter().find(|source| source.is_cloudflare());
    let (has_apis, has_tools) = (!apis.is_empty() || servers.is_empty(), !servers.is_empty());
    // A line that starts with a condition in brackets is there only if that holds.
    let text = |template: &str| {
        let lines = template.lines().filter_map(|line| {
            let Some((condition, line)) =
                line.strip_prefix('[').and_then(|line| line.split_once("] "))
            else {
                return Some(line);
            };
            let holds = match condition {
                "apis" => has_apis,
                "cloudflare" => cloudflare.is_some(),
                "other" => has_apis && cloudflare.is_none(),
                "several" => apis.len() > 1,
                "tools" => has_tools,
                "readonly" => caller.is_read_only,
                _ => unreachable!("the descriptions have no other"),
            };
            holds.then_some(line)
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    let task = if cloudflare.is_some() { "create dns record" } else { "list items" };
    let search = text(include_str!("descriptions/search.txt")).replace("<TASK>", task);
    let execute = text(include_str!("descriptions/execute.txt"))
        .replace("<SOURCE>", cloudflare.or(apis.first()).map_or("source", |source| &source.name))
        .replace("<CALLS>", &manifest.limits.upstream_calls.to_string())
        .replace("<APIS>", &names(&apis))
        .replace("<SERVERS>", &names(&servers));

    let schema = |properties: Value| json!({ "type": "object", "properties": properties, "required": ["code"] });
    let string = || json!({ "type": "string" });
    let mut execute_properties = json!({ "code": string() });
    if cloudflare.is_some() {
        execute_properties["account_id"] = string();
    }
    json!([
        {
            "name": "search",
            "description": search,
            "inputSchema": schema(json!({ "code": string() })),
            "annotations": { "title": "Search the API", "readOnlyHint": true, "openWorldHint": false },
        },
        {
            "name": "execute",
            "description": execute,
            "inputSchema": schema(execute_properties),
            "annotations": { "title": "Call the API", "readOnlyHint": caller.is_read_only, "destructiveHint": !caller.is_read_only, "openWorldHint": true },
        },
    ])
}
