//! From one `[sources.NAME]` table to its entry in the manifest, and its catalog.

use std::path::Path;

use anyhow::{Error, Result, bail, ensure};
use codemode_catalog::Catalog;
use codemode_core::config::{Auth, Deployed, Limits, Plan, Rules, Servers, Source, SourceConfig};
use codemode_core::{Built, MAX_REFRESHED_CATALOG_BYTES, build_catalog};
use sha2::{Digest, Sha256};

use crate::description::{self, Reader};

const MAX_WARNINGS: usize = 20;

pub fn build(
    name: &str,
    config: SourceConfig,
    folder: &Path,
    plan: Plan,
    limits: &Limits,
) -> Result<(Source, Catalog)> {
    let report = |line: &str| println!("{name}: {line}");
    let location = description::locate(&config.openapi, folder)?;
    let is_remote = description::is_remote(&location);
    report(&format!(
        "{} {}",
        if is_remote { "downloading" } else { "reading" },
        description::shown(&config.openapi)
    ));
    let compiler = Reader::new(limits.description_bytes, &report).read_all(&location)?;

    let SourceConfig {
        profile,
        auth,
        headers,
        allow,
        allow_read,
        read_only,
        only,
        deny,
        reads,
        writes,
        ..
    } = config;
    let rules = Rules { read_only, only, deny, reads, writes };
    let mut source = Source {
        name: name.into(),
        profile,
        auth,
        headers,
        allow,
        allow_read,
        rules,
        ..Source::default()
    };
    let Built { catalog, warnings, paths_without_get } =
        build_catalog(&source, compiler).map_err(Error::msg)?;
    warnings.iter().take(MAX_WARNINGS).for_each(|warning| report(&format!("warning: {warning}")));
    if warnings.len() > MAX_WARNINGS {
        report(&format!("warning: and {} more", warnings.len() - MAX_WARNINGS));
    }

    source.servers = match config.base_url {
        Some(base_url) => Servers::configured(base_url),
        None => Servers::described(&catalog, &location, &config.server_variables),
    };
    check_servers(&source)?;
    check_rules(&source, &catalog)?;
    if !source.is_cloudflare() {
        source.rules.guard_against_get(&paths_without_get, &catalog);
    }
    let bytes = catalog.as_bytes().len();
    if is_remote && plan == Plan::Paid && config.refresh != Some(false) {
        if bytes <= MAX_REFRESHED_CATALOG_BYTES {
            source.refresh_from = Some(location);
        } else {
            report(
                "warning: it is too large to be refreshed inside the Worker. Deploy again to update it",
            );
        }
    }
    let hash = Sha256::new_with_prefix(serde_json::to_vec(&source)?)
        .chain_update(catalog.as_bytes())
        .finalize();
    let id = hash[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    source.deployed = Deployed { id, bytes, dangling_references: warnings.len() };
    summarise(&source, &catalog, report);
    Ok((source, catalog))
}

fn check_servers(source: &Source) -> Result<()> {
    ensure!(
        source.servers.main.is_some() || !source.is_cloudflare(),
        "it names no usable server. Set `base_url`"
    );
    if let Some(server) = source.servers.all().find(|server| server.is_cleartext()) {
        ensure!(
            !source.has_secret() && !source.is_cloudflare(),
            "a credential would go unencrypted to {}. Set `base_url` to an https:// URL",
            server.as_str()
        );
    }
    if let Some(Auth::ClientCredentials(client)) = &source.auth {
        ensure!(!client.token_url.is_cleartext(), "the secret would go unencrypted to `token_url`");
    }
    Ok(())
}

/// A rule that repeats the base URL's path would never match, and so let through what it names.
fn check_rules(source: &Source, catalog: &Catalog) -> Result<()> {
    let Some(base) = source.servers.main.as_ref().filter(|base| !base.path().is_empty()) else {
        return Ok(());
    };
    let starts_so =
        |path: &str| path.strip_prefix(base.path()).is_some_and(|rest| rest.starts_with('/'));
    let Rules { only, deny, reads, writes, .. } = &source.rules;
    let mut rules = only.iter().flatten().chain(deny).chain(reads).chain(writes);
    match rules.find(|rule| starts_so(rule.path())) {
        Some(rule) if !catalog.operations().any(|operation| starts_so(operation.path)) => {
            bail!(
                "the rule {:?} must leave out {}: paths start at the base URL",
                rule.as_ref(),
                base.path()
            )
        }
        _ => Ok(()),
    }
}

fn summarise(source: &Source, catalog: &Catalog, report: impl Fn(&str)) {
    let (operations, kilobytes) = (catalog.operation_count(), source.deployed.bytes.div_ceil(1000));
    let mut servers: Vec<_> = source.servers.all().map(|server| server.as_str()).collect();
    servers.dedup();
    let at =
        if servers.is_empty() { String::new() } else { format!(", at {}", servers.join(" and ")) };
    let refreshed =
        if source.refresh_from.is_some() { ", refreshed by the cron trigger" } else { "" };
    report(&format!("{operations} operations, {kilobytes} kB{at}{refreshed}"));
    if operations == 0 {
        report("warning: it has no operations under `paths` that its rules allow");
    }
    if source.servers.main.is_none() {
        report(
            "warning: it names no usable server, so it can be searched and not called. Set `base_url`",
        );
    }
}
