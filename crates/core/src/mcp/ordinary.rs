//! `/mcp?codemode=false`: one ordinary tool for each operation, for clients that run Code Mode themselves.

use codemode_catalog::Operation;
use serde_json::json;
use serde_json::value::RawValue;

use super::rpc::{Code, Params, RpcError};
use super::{Era, Post};
use crate::access::Permission;
use crate::body::Held;
use crate::direct::{self, Called, Usable};
use crate::upstream::json::Members;
use crate::upstream::{self, Blame, Delivery};
use crate::web::{Fields, raw};

/// Cloudflare's API then takes under the 64 pages at which the official client stops.
const PAGE_TOOLS: usize = 200;
const PAGE_BYTES: usize = 512 * 1024;
const DESCRIPTION_BYTES: usize = 2000;

fn definition(usable: &Usable<'_>, name: &str, operation: Operation<'_>) -> Box<RawValue> {
    let own = operation.definition.text("description");
    let description = match operation.is_tool() {
        true => own.to_owned(),
        false => {
            let summary = Some(operation.definition.text("summary"))
                .filter(|summary| !own.starts_with(summary));
            let own = &own[..own.floor_char_boundary(DESCRIPTION_BYTES)];
            [Some(&*operation.id()), summary, Some(own)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n")
        }
    };
    let schema = usable.catalog.input_schema(operation, &upstream::supplied_names(usable.source));
    let only_reads = upstream::needed_for(usable.source, operation) == Permission::Read;
    raw(Fields::from([
        ("name".into(), raw(name.replace('$', "."))),
        ("description".into(), raw(description.trim_end())),
        ("inputSchema".into(), RawValue::from_string(schema).expect("it has been written as JSON")),
        ("annotations".into(), raw(json!({ "readOnlyHint": only_reads }))),
    ]))
}

/// A cursor is the name of the page's first tool, so it holds when the catalog changes.
pub(super) async fn list(post: &Post<'_>, cursor: Option<&str>) -> Result<Fields, RpcError> {
    let manifest = &post.request.scope.server.manifest;
    let mut sources: Vec<_> = post.request.caller.visible(manifest).collect();
    let start = cursor.map(|cursor| {
        let (source, name) = cursor.split_once('/')?;
        sources.drain(..sources.iter().position(|visible| visible.name == source)?);
        Some(name)
    });
    let mut start = start
        .map(|start| start.ok_or_else(|| RpcError::new(Code::InvalidParams, "Unknown cursor.")))
        .transpose()?;
    let (mut tools, mut bytes, mut next, mut missing) = (Vec::new(), 0, None, Fields::new());
    for (position, (source, loaded)) in
        sources.iter().zip(Usable::load(post.request, &post.allowance, &sources).await).enumerate()
    {
        let first = start.take().unwrap_or_default();
        let usable = match loaded {
            Ok(usable) => usable,
            // The next page's request has calls of its own to load it with.
            Err(cause) if position > 0 && cause == upstream::NOT_LOADED_YET => {
                next = Some(format!("{}/", source.name));
                break;
            }
            Err(cause) => {
                missing.insert(source.name.clone(), raw(cause));
                continue;
            }
        };
        let mut members = usable.members(manifest);
        members.retain(|(name, _)| **name >= *first);
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, operation) in members {
            if tools.len() == PAGE_TOOLS || bytes > PAGE_BYTES {
                next = Some(format!("{}/{name}", source.name));
                break;
            }
            tools.push(definition(&usable, &name, operation));
            bytes += tools[tools.len() - 1].get().len();
        }
        if next.is_some() {
            break;
        }
    }
    let meta = (!missing.is_empty())
        .then(|| ("_meta".into(), raw(Fields::from([("codemode/missing".into(), raw(missing))]))));
    Ok([("tools".into(), raw(tools))]
        .into_iter()
        .chain(next.map(|next| ("nextCursor".into(), raw(next))))
        .chain(meta)
        .collect())
}

pub(super) async fn call(
    post: &Post<'_>,
    era: Era,
    params: &Params<'_>,
) -> Result<Fields, RpcError> {
    let (request, name) = (post.request, params.name.as_deref().unwrap_or_default());
    let arguments = params.arguments.map_or("{}", RawValue::get);
    let input =
        Held::adopt(&request.scope.server.traffic, arguments.into()).map_err(RpcError::busy)?;
    request.scope.platform.outlive_client();
    let Called { outcome, step_up } =
        direct::call(request, &post.allowance, name, input, Delivery::Verbatim).await;
    let (text, failed) = match outcome {
        Ok((source, resolution)) if source.mcp().is_some() => {
            let members = Members::of(str::from_utf8(resolution.result()).unwrap_or_default())
                .unwrap_or_default();
            let kept = members.0.into_iter().filter(|(name, json)| match &**name {
                "structuredContent" => era == Era::Modern || json.get().starts_with('{'),
                name => matches!(name, "content" | "isError"),
            });
            let kept = kept.map(|(name, json)| (name, json.to_owned()));
            return Ok([("content".into(), raw([(); 0]))].into_iter().chain(kept).collect());
        }
        Ok((_, resolution)) => (String::from_utf8_lossy(&resolution.to_json()).into_owned(), false),
        Err(failure) if failure.blame == Blame::Name => {
            return Err(RpcError::new(Code::InvalidParams, failure.message));
        }
        Err(failure) => (failure.message, true),
    };
    let meta = post.step_up_meta(step_up, &text)?;
    let result =
        [("content", raw([json!({ "type": "text", "text": text })])), ("isError", raw(failed))];
    let meta = (!meta.is_empty()).then(|| ("_meta", raw(meta)));
    Ok(result.into_iter().chain(meta).map(|(name, json)| (name.into(), json)).collect())
}
