//! `GET /sources`: how each source that the caller may see is doing.

use futures_util::future::join_all;
use http::{StatusCode, header};
use serde_json::json;

use crate::audit::{CallLog, Outcome};
use crate::config::{Kind, Source};
use crate::gate::Admitted;
use crate::mcp::RpcError;
use crate::oauth;
use crate::run::Allowance;
use crate::upstream::{self, Delivery, Upstream};
use crate::web::{self, Response, WithHeader};

pub(crate) async fn serve(request: &Admitted<'_>, _: crate::Body) -> Result<Response, RpcError> {
    let Admitted { scope, caller, .. } = request;
    request.count_call()?;
    let (log, allowance) = (CallLog::new(*scope, caller, ""), Allowance::new(*scope));
    log.outcome.set(Outcome::NoCall);
    let upstream = Upstream::new(&log, &allowance, Delivery::Program);
    let sources: Vec<&Source> = caller.visible(&scope.server.manifest).collect();
    let catalogs = upstream.load_catalogs(&sources, 0).await;
    let statuses =
        join_all(sources.iter().map(|source| scope.server.catalogs.status(scope.platform, source)))
            .await;
    let rows = sources.iter().zip(catalogs).zip(statuses).map(|((source, catalog), status)| {
        let (kind, refreshed_ms) = match source.kind {
            Kind::OpenApi => ("openapi", status.as_ref().map(|status| status.checked_ms)),
            Kind::Mcp(_) => ("mcp", upstream.tools_fetched_ms(source)),
            Kind::Functions => ("functions", None),
        };
        let permitted = upstream::permitted(caller, source);
        // A refresh's own error may name a private URL.
        let failed = status
            .and_then(|status| status.error)
            .map(|_| "its last refresh failed. See the Worker's logs.".into());
        let unset = upstream::check_secrets(*scope, source).err();
        json!({
            "name": source.name,
            "kind": kind,
            "profile": source.profile,
            "host": source.host(),
            "access": permitted.as_ref().map_or("search", |permission| permission.as_str()),
            "operations": catalog.as_ref().ok().map(|catalog| catalog.operation_count()),
            "bytes": catalog.as_ref().ok().map(|catalog| catalog.as_bytes().len()),
            "refreshed_ms": refreshed_ms,
            "connect": (source.is_personal() && upstream.tools_fetched_ms(source).is_none()).then(|| oauth::connection_link(caller, source, None)),
            "problem": unset.or(catalog.err()).or(failed).or(permitted.err()),
        })
    });
    Ok(web::json(StatusCode::OK, &rows.collect::<Vec<_>>()).with(header::CACHE_CONTROL, "no-store"))
}
