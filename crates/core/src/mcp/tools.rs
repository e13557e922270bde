//! The two tools: what is listed, and how a call's arguments are read.

use codemode_wire::Tool;
use http::{StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Post;
use super::era::Era;
use super::rpc::{Code, Params, RpcError, read_object};
use crate::access::Caller;
use crate::config::Manifest;
use crate::oauth;
use crate::run::{self, Job, Report};

/// Claude Code cuts a description at 2 KB, and every name costs each conversation tokens.
const MAX_SOURCES_NAMED: usize = 20;

pub(super) fn list(manifest: &Manifest, caller: &Caller) -> Value {
    let sources: Vec<_> = manifest.sources.iter().filter(|source| caller.may_see(source)).collect();
    let cloudflare = sources.iter().find(|source| source.is_cloudflare());
    let (task, example) = match cloudflare {
        Some(_) => ("create dns record", include_str!("descriptions/execute-cloudflare.txt")),
        None => ("list items", include_str!("descriptions/execute-other.txt")),
    };
    let search = include_str!("descriptions/search.txt").replace("<TASK>", task);
    let shown = cloudflare.or(sources.first()).map_or("source", |source| &source.name);
    let mut execute = [include_str!("descriptions/execute.txt"), example]
        .concat()
        .replace("<SOURCE>", shown)
        .replace("<CALLS>", &manifest.limits.upstream_calls.to_string());
    if caller.is_read_only {
        execute += "This connection can only read.\n";
    }
    if sources.len() > 1 {
        let names: Vec<_> =
            sources.iter().take(MAX_SOURCES_NAMED).map(|source| &*source.name).collect();
        let more = if sources.len() > names.len() { " and more" } else { "" };
        execute += &format!("Sources, each with these functions: {}{more}", names.join(", "));
    }
    let schema = |properties: Value| json!({ "type": "object", "properties": properties, "required": ["code"] });
    let string = || json!({ "type": "string" });
    let mut execute_properties = json!({ "code": string() });
    if cloudflare.is_some() {
        execute_properties["account_id"] = string();
    }
    json!([
        {
            "name": "search",
            "description": search.trim_end(),
            "inputSchema": schema(json!({ "code": string() })),
            "annotations": { "title": "Search the API", "readOnlyHint": true, "openWorldHint": false },
        },
        {
            "name": "execute",
            "description": execute.trim_end(),
            "inputSchema": schema(execute_properties),
            "annotations": { "title": "Call the API", "readOnlyHint": caller.is_read_only, "destructiveHint": !caller.is_read_only, "openWorldHint": true },
        },
    ])
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    code: String,
    account_id: Option<String>,
}

pub(super) async fn call(
    post: &Post<'_>,
    era: Era,
    params: &Params<'_>,
) -> Result<Value, RpcError> {
    let Post { scope, caller, allowance, .. } = post;
    let tool = match params.name.as_deref() {
        Some("search") => Tool::Search,
        Some("execute") => Tool::Execute,
        _ => {
            return Err(RpcError::new(
                Code::InvalidParams,
                "Unknown tool. The tools are `search` and `execute`.",
            ));
        }
    };
    let per_minute = scope.server.manifest.limits.calls_per_minute;
    scope.server.rate_limiter.count(caller.person.principal(), per_minute, scope.platform.now_ms()).map_err(|seconds| {
        let message = format!("Rate limit of {per_minute} calls a minute exceeded (`calls_per_minute`). Try again in {seconds} s.");
        RpcError::http(StatusCode::TOO_MANY_REQUESTS, message).retry_after(seconds)
    })?;

    // In the 2025 revisions a disconnection is no cancellation, and would leave writes half done.
    if tool == Tool::Execute && era == Era::Legacy {
        scope.platform.outlive_client();
    }
    let report = match read_arguments(params) {
        Ok(Arguments { code, account_id }) => {
            run::run(*scope, caller, Job { tool, code, account_id, allowance }).await
        }
        Err(cause) => Report::failure(format!("Invalid arguments: {cause}.")),
    };
    let mut result = json!({});
    if let Some(consent) = caller.consent.as_ref().filter(|_| !report.step_up.is_empty()) {
        let challenge = oauth::challenge(
            &post.head.uri,
            Some("insufficient_scope"),
            Some((consent, &report.step_up)),
        );
        // After a 403 a client repeats its whole request, and with it the rest of a batch.
        if !consent.steps_up_in_results && !post.is_batch {
            return Err(RpcError::http(StatusCode::FORBIDDEN, report.value)
                .with_header(header::WWW_AUTHENTICATE, challenge));
        }
        result["_meta"] = json!({ "mcp/www_authenticate": [challenge] });
    }
    let blocks = [Some(report.value), report.notes].into_iter().flatten();
    result["content"] = blocks.map(|text| json!({ "type": "text", "text": text })).collect();
    result["isError"] = report.failed.into();
    Ok(result)
}

fn read_arguments(params: &Params<'_>) -> Result<Arguments, String> {
    let mut arguments: Arguments = read_object(params.arguments.ok_or("missing field `code`")?)?;
    if arguments.code.trim().is_empty() {
        return Err("`code` is empty".into());
    }
    // Some clients send every optional argument, and leave it empty.
    arguments.account_id.take_if(|id| id.is_empty());
    let is_id = |id: &String| {
        id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    if !arguments.account_id.as_ref().is_none_or(is_id) {
        return Err("`account_id` must be an account's id, not its name".into());
    }
    Ok(arguments)
}
