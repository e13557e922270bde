//! One call of an operation or a tool by its flat name, with no program around it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use codemode_catalog::split_flat_name;
use codemode_wire::{Call, CallFunction, Encoding};
use http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use super::relay::{Relay, frame};
use super::{RESULT_HEADER, input};
use crate::Body;
use crate::audit::CallLog;
use crate::body::Held;
use crate::config::Source;
use crate::gate::Admitted;
use crate::mcp::{Code, RpcError};
use crate::run::Allowance;
use crate::upstream::{Blame, Delivery, Failure, Resolution, Upstream};
use crate::web::{self, Response, WithHeader};

pub(crate) struct Called<'a> {
    pub outcome: Result<(&'a Source, Resolution), Failure>,
    /// The challenge, if it failed for want of consent.
    pub step_up: Option<String>,
}

pub(crate) async fn call<'a>(
    request: &Admitted<'a>,
    allowance: &Allowance,
    name: &str,
    input: Held,
    delivery: Delivery<'_>,
) -> Called<'a> {
    let Admitted { scope, caller, .. } = request;
    let log = CallLog::new(*scope, caller, name);
    let upstream = Upstream::new(&log, allowance, delivery);
    let work = async {
        let manifest = &scope.server.manifest;
        let unknown =
            || Failure::new("There is no operation or tool of that name.").blaming(Blame::Name);
        let (source, identifier) =
            split_flat_name(name, manifest.source_names()).ok_or_else(unknown)?;
        let source = manifest.source(source).ok_or_else(unknown)?;
        Ok((source, perform(&upstream, source, identifier, input).await?))
    };
    let outcome = scope.platform.before(allowance.deadline_ms, work).await.unwrap_or_else(|| {
        let (seconds, writes) =
            (scope.server.manifest.limits.wall_seconds, upstream.record_of_writes());
        let message = format!("Wall time limit of {seconds} s exceeded (`wall_seconds`). {writes}");
        Err(Failure::new(message.trim_end()).blaming(Blame::Source))
    });
    log.end(outcome.is_ok());
    Called {
        step_up: outcome.is_err().then(|| request.step_up(&upstream.step_up())).flatten(),
        outcome,
    }
}

async fn perform(
    upstream: &Upstream<'_>,
    source: &Source,
    identifier: &str,
    mut payload: Held,
) -> Result<Resolution, Failure> {
    let not_sent = |cause: &dyn std::fmt::Display| Failure::new(format!("Not sent: {cause}"));
    let function = CallFunction::Member(identifier.into());
    let mut call = Call {
        id: 0,
        source: source.name.clone(),
        function,
        options: serde_json::Value::Null,
        body: None,
    };
    let mut catalog = None;
    if !source.has_tools() {
        let json: &RawValue =
            serde_json::from_slice(&payload.bytes).map_err(|error| not_sent(&error))?;
        let bytes;
        (call.options, call.body, bytes) = input::split(json).map_err(|cause| not_sent(&cause))?;
        payload.replace(bytes).map_err(|busy| not_sent(&busy))?;
        if upstream.caller.may_see(source) {
            catalog = Some(
                upstream
                    .load_catalog(source)
                    .await
                    .map_err(|cause| not_sent(&cause).blaming(Blame::Source))?,
            );
        }
    }
    upstream.perform(upstream.prepare(call, payload, catalog)?).await
}

impl Resolution {
    /// What a program would be given, with bytes as `{$base64}`.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.result().len() + 1024);
        if let Some(fields) = &self.fields {
            json.extend_from_slice(fields.get().trim_end_matches(char::is_whitespace).as_bytes());
            json.pop();
            json.extend_from_slice(br#","result":"#);
        }
        match self.encoding {
            Encoding::Null => json.extend_from_slice(b"null"),
            Encoding::Json => json.extend_from_slice(self.result()),
            Encoding::Text => {
                serde_json::to_writer(&mut json, &String::from_utf8_lossy(self.result()))
                    .expect("it is memory")
            }
            Encoding::Bytes => {
                let encoded = STANDARD.encode(self.result());
                [br#"{"$base64":""#, encoded.as_bytes(), br#""}"#]
                    .iter()
                    .for_each(|part| json.extend_from_slice(part));
            }
        }
        json.extend(self.fields.is_some().then_some(b'}'));
        json
    }
}

/// `POST /call/{name}`.
pub(crate) async fn serve(request: &Admitted<'_>, body: Body) -> Result<Response, RpcError> {
    request.count_call()?;
    let limit = request.scope.server.manifest.limits.request_bytes;
    let mut input = request.read(body, limit, || " (`request_bytes`)".into()).await?;
    match input.bytes.trim_ascii() {
        b"" | b"null" => input.bytes = b"{}".into(),
        _ => {
            let invalid =
                |error| RpcError::new(Code::Parse, format!("The body is not JSON: {error}"));
            serde_json::from_slice::<&RawValue>(&input.bytes).map_err(invalid)?;
            input.bytes.drain(..input.bytes.len() - input.bytes.trim_ascii_start().len());
        }
    }
    let name = percent_decode_str(&request.head.uri.path()["/call/".len()..]).decode_utf8_lossy();
    // A write that has gone out must reach the log.
    request.scope.platform.outlive_client();
    let (relay, allowance) = (Relay::new(request), Allowance::new(request.scope));
    let Called { outcome, step_up } =
        call(request, &allowance, &name, input, Delivery::Relayed(&relay)).await;
    let failure = match outcome {
        Ok((_, resolution)) if resolution.is_stream => {
            return Ok(Relay::head().map(|_| frame("", b"[DONE]")));
        }
        Ok((_, resolution)) => {
            let response = web::respond(StatusCode::OK, "application/json", resolution.to_json());
            let is_bytes = resolution.encoding == Encoding::Bytes;
            return Ok(if is_bytes { response.with(RESULT_HEADER, "bytes") } else { response });
        }
        Err(failure) => failure,
    };
    let status = match failure.blame {
        _ if step_up.is_some() => StatusCode::FORBIDDEN,
        Blame::Input => StatusCode::BAD_REQUEST,
        Blame::Name => StatusCode::NOT_FOUND,
        Blame::Policy => StatusCode::FORBIDDEN,
        // Not 502, whose body Cloudflare replaces with a page of its own.
        Blame::Source => StatusCode::FAILED_DEPENDENCY,
    };
    let error = format!(r#"{{"error":{}}}"#, failure.into_fields()).into_bytes();
    if relay.is_open() {
        return Ok(Relay::head().map(|_| frame("event: error\n", &error)));
    }
    let response = web::respond(status, "application/json", error);
    Ok(step_up
        .into_iter()
        .fold(response, |response, challenge| response.with(header::WWW_AUTHENTICATE, challenge)))
}
