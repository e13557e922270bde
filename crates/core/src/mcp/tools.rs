//! Calling the two tools: their arguments, and their results.

use codemode_wire::Tool;
use serde::Deserialize;
use serde_json::json;

use super::Post;
use super::era::Era;
use super::rpc::{Code, Params, RpcError, read_object};
use crate::audit::CallLog;
use crate::gate::Admitted;
use crate::run::{self, Job, Report};
use crate::upstream::json::Members;
use crate::web::{Fields, raw};

/// In the `_meta` of the block of logs and writes, so that a portal in front does not take it for the value.
pub(crate) const NOTES_MARK: &str = "codemode/notes";
/// In a request's `_meta`, this asks for what the call has cost, under the same key of the result's.
const USAGE_KEY: &str = "codemode/usage";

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
) -> Result<Fields, RpcError> {
    let Admitted { scope, caller, .. } = post.request;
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
    // In the 2025 revisions a disconnection is no cancellation, and would leave writes half done.
    if tool == Tool::Execute && era == Era::Legacy {
        scope.platform.outlive_client();
    }
    let log = CallLog::new(*scope, caller, params.name.as_deref().unwrap_or_default());
    let report = match read_arguments(params) {
        Ok(Arguments { code, account_id }) => {
            run::run(&log, Job { tool, code, account_id, allowance: &post.allowance }).await
        }
        Err(cause) => {
            log.end(false);
            Report::failure(format!("Invalid arguments: {cause}."))
        }
    };
    let mut meta = post.step_up_meta(post.request.step_up(&report.step_up), &report.value)?;
    if params.meta.and_then(|meta| Members::of(meta.get())?.flag(USAGE_KEY)) == Some(true) {
        meta.insert(USAGE_KEY.into(), raw(log.usage()));
    }
    let value = raw(json!({ "type": "text", "text": report.value }));
    let notes = report
        .notes
        .map(|text| raw(json!({ "type": "text", "text": text, "_meta": { NOTES_MARK: true } })));
    let blocks: Vec<_> =
        [value].into_iter().chain(notes).chain(report.media.iter().map(raw)).collect();
    let mut result =
        Fields::from([("content".into(), raw(blocks)), ("isError".into(), raw(report.failed))]);
    result.extend((!meta.is_empty()).then(|| ("_meta".into(), raw(meta))));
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
