//! From `codemode.toml` to what is deployed beside the Worker: a manifest, and a catalog for each source.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use codemode_catalog::{Catalog, CompileOptions};
use codemode_core::config::{BaseUrl, Config, Limits, Manifest, Profile, Source, SourceConfig};
use sha2::{Digest, Sha256};
use url::Url;

use crate::description::Location;

/// The most that a KV value or a static asset can be.
const MAX_CATALOG_BYTES: usize = 25 << 20;

pub fn write(config_path: &Path, out: &Path) -> Result<()> {
    let config = read_config(config_path).with_context(|| config_path.display().to_string())?;
    let limits = config.limits.resolve(config.plan)?;
    let folder = config_path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(out.join("assets"))?;
    let mut sources = Vec::new();
    for (name, source) in config.sources {
        let location = Location::new(&source.openapi).to_string();
        let (source, catalog) = build_source(name.to_string(), source, folder, &limits)
            .with_context(|| format!("sources.{name}: cannot use {location}"))?;
        fs::write(out.join("assets").join(source.catalog_asset()), catalog.as_bytes())?;
        let (operations, kilobytes) =
            (catalog.operation_count(), catalog.as_bytes().len().div_ceil(1000));
        println!(
            "{name}: {operations} operations, {kilobytes} kB, at {}",
            source.base_url.as_str()
        );
        sources.push(source);
    }
    let manifest = Manifest { access: config.access, sign_in: config.sign_in, limits, sources };
    fs::write(
        out.join("secrets.json"),
        serde_json::to_vec(&manifest.secrets().collect::<Vec<_>>())?,
    )?;
    Ok(fs::write(out.join("manifest.txt"), serde_json::to_vec(&manifest)?)?)
}

fn read_config(path: &Path) -> Result<Config> {
    let text = fs::read_to_string(path)?;
    // Not toml's own report, which quotes the line: that may hold a credential put there by mistake.
    let config: Config = toml::from_str(&text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        anyhow!("line {}, column {column}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    config.check()?;
    Ok(config)
}

fn build_source(
    name: String,
    config: SourceConfig,
    folder: &Path,
    limits: &Limits,
) -> Result<(Source, Catalog)> {
    let location = Location::new(&config.openapi);
    if location.url.is_some() {
        println!("{name}: downloading {location}");
    }
    let description = location.read(folder, limits.description_bytes)?;
    let options =
        CompileOptions { cloudflare: config.profile == Some(Profile::Cloudflare), hides: None };
    let compiled = codemode_catalog::compile(&description, options)?;
    compiled.warnings.iter().for_each(|warning| println!("{name}: warning: {warning}"));
    let size = compiled.bytes.len();
    ensure!(
        size <= MAX_CATALOG_BYTES,
        "it compiles to {size} bytes, and KV's limit is {MAX_CATALOG_BYTES}"
    );
    let catalog = Catalog::open(compiled.bytes)?;
    ensure!(catalog.operation_count() > 0, "it has no operations under `paths`");

    let base_url = match config.base_url {
        Some(base_url) => base_url,
        None => described_base_url(&catalog, location.url.as_ref())?,
    };
    ensure!(
        !base_url.is_cleartext() || config.auth.is_none() && config.profile.is_none(),
        "a credential would go unencrypted to {}. Set `base_url` to an https:// URL",
        base_url.as_str()
    );
    let catalog_id =
        Sha256::digest(catalog.as_bytes())[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    let SourceConfig { profile, auth, allow, allow_read, reads, writes, .. } = config;
    Ok((
        Source { name, base_url, profile, auth, allow, allow_read, reads, writes, catalog_id },
        catalog,
    ))
}

/// The first server, with its variables' defaults. A relative one starts at the description's URL.
fn described_base_url(catalog: &Catalog, description_url: Option<&Url>) -> Result<BaseUrl> {
    let server = catalog.document().at("servers").items().next();
    let mut url = server.map_or("/", |server| server.text("url")).to_owned();
    for (name, variable) in server.into_iter().flat_map(|server| server.at("variables").entries()) {
        url =
            url.replace(&format!("{{{name}}}"), variable.at("default").to_json().trim_matches('"'));
    }
    let absolute =
        description_url.filter(|_| !url.contains('{')).and_then(|base| base.join(&url).ok());
    BaseUrl::try_from(absolute.map_or(url, String::from))
        .map_err(|_| anyhow!("it names no usable server. Set `base_url`"))
}
