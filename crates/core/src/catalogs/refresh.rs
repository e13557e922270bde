//! Replacing a source's catalog with that of its current description, unless that looks damaged.

use std::rc::Rc;

use codemode_catalog::{Catalog, Compiler};
use url::Url;

use super::download::{TOO_LARGE, Validators, download};
use super::{
    Built, KV_LIFETIME_SECONDS, Status, build_catalog, deployed, stored, without_credentials,
};
use crate::config::Source;
use crate::server::Scope;

/// Compiling takes several times a catalog's size, which a larger one would not leave the isolate.
pub const MAX_REFRESHED_CATALOG_BYTES: usize = 8 << 20;
const MAX_DESCRIPTION_BYTES: u64 = 32 << 20;
/// YAML that is cut short still parses, but leaves its references without their targets.
const NEW_DANGLING_TOLERATED: usize = 3;

/// After an error, the last good catalog stays.
pub(crate) async fn refresh(scope: Scope<'_>, source: &Source, url: &Url) -> Result<(), String> {
    let Scope { server, platform } = scope;
    let status = Status::read(platform, source).await.map_err(|error| error.0)?;
    let is_newest = |held: &Rc<Catalog>| {
        status.as_ref().is_some_and(|status| status.checksum == held.checksum())
    };
    let mut catalog = match server.catalogs.last(source).filter(is_newest) {
        Some(held) => held,
        None => Rc::new(match stored(platform, source).await.map_err(|error| error.0)? {
            Some(catalog) => catalog,
            None => deployed(platform, source).await?,
        }),
    };
    server.catalogs.hold(platform, source, Rc::clone(&catalog));
    let mut status =
        status.filter(|status| status.checksum == catalog.checksum()).unwrap_or_default();

    status.error = None;
    match fetch(scope, source, url, &status, &catalog).await {
        Ok(None) => {}
        Ok(Some((built, validators))) => {
            status.validators = validators;
            // Keeping the older of two equal ones leaves the compiler's room in one piece.
            if built.catalog.as_bytes() != catalog.as_bytes() {
                catalog = Rc::new(built.catalog);
            }
        }
        Err(cause) => {
            status.error = Some(format!("cannot use {}: {cause}", without_credentials(url)))
        }
    }
    // One value, so that a reader gets the old catalog or the new one. An unchanged one is written
    // too, as it would expire, and as an isolate that missed it may have put the deployed one back.
    let key = source.catalog_key();
    platform
        .write_kv(&key, catalog.as_bytes(), KV_LIFETIME_SECONDS)
        .await
        .map_err(|error| error.0)?;
    (status.checksum, status.checked_ms) = (catalog.checksum(), platform.now_ms());
    server.catalogs.hold(platform, source, catalog);
    status.write(platform, source).await.map_err(|error| error.0)?;
    server.catalogs.statuses.forget_if(&source.name, |_| true);
    status.error.map_or(Ok(()), Err)
}

async fn fetch(
    Scope { server, platform }: Scope<'_>,
    source: &Source,
    url: &Url,
    status: &Status,
    current: &Catalog,
) -> Result<Option<(Built, Validators)>, String> {
    let mut bytes_left = server.manifest.limits.description_bytes.min(MAX_DESCRIPTION_BYTES);
    let Some(main) = download(platform, url, &status.validators, bytes_left).await? else {
        return Ok(None);
    };
    let (mut validators, location) = (main.validators.clone(), main.location.clone());
    let mut compiler = main.unpack(&mut bytes_left, |text| Compiler::new(location, text))?;
    let mut failed_part = None;
    while let Some(location) = compiler.next_part().map_err(|error| error.to_string())? {
        // The main file's say nothing of the others.
        validators = Validators::default();
        let part = download(platform, &location, &validators, bytes_left).await;
        let added = part.and_then(|part| part.ok_or("it answered 304".into())).and_then(|part| {
            let found = part.location.clone();
            part.unpack(&mut bytes_left, |text| compiler.add_part(&location, &found, text))
        });
        failed_part = failed_part
            .or(added.err().map(|cause| format!("{}: {cause}", without_credentials(&location))));
    }

    let built = build_catalog(source, compiler)?;
    let (before, after) = (
        current.operation_count().max(source.deployed.operations),
        built.catalog.operation_count(),
    );
    let new_dangling = built.warnings.len().saturating_sub(source.deployed.dangling_references);
    let advice = "If that is right, deploy again";
    match failed_part {
        Some(cause) if new_dangling > 0 => Err(cause),
        _ if built.catalog.as_bytes().len() > MAX_REFRESHED_CATALOG_BYTES => Err(TOO_LARGE.into()),
        _ if 3 * after < 2 * before => {
            Err(format!("it has {after} operations, and had {before}. {advice}"))
        }
        _ if new_dangling > NEW_DANGLING_TOLERATED => {
            Err(format!("{new_dangling} more of its references lead nowhere. {advice}"))
        }
        _ => Ok(Some((built, validators))),
    }
}
