//! From one `[sources.NAME]` table to its entry in the manifest, and its catalog.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Error, Result, bail, ensure};
use codemode_catalog::Catalog;
use codemode_core::config::{Deployed, Limits, Plan, Servers, Source, SourceConfig, is_cleartext};
use codemode_core::{Built, MAX_REFRESHED_CATALOG_BYTES, build_catalog, without_credentials};
use sha2::{Digest, Sha256};

use crate::description::{self, Reader};

const MAX_WARNINGS: usize = 20;

/// Changes with the source's configuration and with `content`, so that no deployment reads an older one's.
fn deployment_id(source: &Source, content: &[u8]) -> Result<String> {
    // Deploying must also replace what a refresh has stored, even with an unchanged description.
    let built_at = source.refresh_from.as_ref().map(|_| SystemTime::now());
    let hash = Sha256::new_with_prefix(serde_json::to_vec(&(source, built_at))?)
        .chain_update(content)
        .finalize();
    Ok(format!("{hash:.24x}"))
}

/// Its tools are not known until the Worker runs.
pub fn with_tools(source: &mut Source) -> Result<()> {
    source.deployed.id = deployment_id(source, env!("CARGO_PKG_VERSION").as_bytes())?;
    match source.mcp() {
        Some(server) => {
            println!("{}: the MCP server at {}", source.name, without_credentials(&server.url))
        }
        None => println!("{}: the Worker's own functions", source.name),
    }
    Ok(())
}

/// Fills in what `source` takes from its description, which is at `given`.
pub fn compile(
    source: &mut Source,
    config: &SourceConfig,
    given: &str,
    folder: &Path,
    plan: Plan,
    limits: &Limits,
) -> Result<Catalog> {
    let name = source.name.clone();
    let report = |line: &str| println!("{name}: {line}");
    let location = description::locate(given, folder)?;
    let is_remote = description::is_remote(&location);
    report(&format!(
        "{} {}",
        if is_remote { "downloading" } else { "reading" },
        description::shown(given)
    ));
    let compiler = Reader::new(limits.description_bytes, &report).read_all(&location)?;
    let found = compiler.location();
    let Built { catalog, warnings, idle_rules } =
        build_catalog(source, compiler).map_err(Error::msg)?;
    warnings.iter().take(MAX_WARNINGS).for_each(|warning| report(&format!("warning: {warning}")));
    if warnings.len() > MAX_WARNINGS {
        report(&format!("warning: and {} more", warnings.len() - MAX_WARNINGS));
    }

    check_variables(config.server_variables.keys(), config.base_url.is_some(), &catalog)?;
    source.servers = match config.base_url.clone() {
        Some(base_url) => Servers::configured(base_url),
        None => Servers::described(&catalog, &found, &config.server_variables),
    };
    check_servers(source)?;
    check_rules(source, &catalog)?;
    for rule in idle_rules {
        report(&format!("warning: the rule {rule:?} matches no operation. Is it mistyped?"));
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
    } else if config.refresh == Some(true) {
        report("warning: only a URL is refreshed, and only with plan = \"paid\"");
    }
    source.deployed = Deployed {
        id: deployment_id(source, catalog.as_bytes())?,
        bytes,
        operations: catalog.operation_count(),
        dangling_references: warnings.len(),
    };
    summarise(source, &catalog, report);
    Ok(catalog)
}

/// A mistyped name would leave the default, which is often the live server.
fn check_variables<'a>(
    names: impl Iterator<Item = &'a String>,
    has_base_url: bool,
    catalog: &Catalog,
) -> Result<()> {
    for name in names {
        ensure!(!has_base_url, "`base_url` replaces the servers, so `server_variables` has no use");
        let holders = [catalog.document()]
            .into_iter()
            .chain(catalog.operations().map(|operation| operation.definition));
        let mut servers = holders.flat_map(|holder| holder.at("servers").items());
        ensure!(
            servers.any(|server| server.text("url").contains(&format!("{{{name}}}"))),
            "no server has the variable `{name}`"
        );
    }
    Ok(())
}

fn check_servers(source: &Source) -> Result<()> {
    ensure!(
        source.servers.main.is_some() || !source.is_cloudflare(),
        "it names no usable server. Set `base_url`"
    );
    if let Some(server) = source.servers.all().find(|server| is_cleartext(server.url())) {
        ensure!(
            !source.has_secret() && !source.is_cloudflare(),
            "a credential would go unencrypted to {}. Set `base_url` to an https:// URL",
            server.as_str()
        );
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
    match source.rules.patterns().find(|rule| starts_so(rule.path())) {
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
    let plural = if operations == 1 { "" } else { "s" };
    report(&format!("{operations} operation{plural}, {kilobytes} kB{at}{refreshed}"));
    if operations == 0 {
        report("warning: it has no operations under `paths` that its rules allow");
    }
    if source.servers.main.is_none() {
        report(
            "warning: it names no usable server, so it can be searched and not called. Set `base_url`",
        );
    }
}
