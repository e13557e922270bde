//! From `codemode.toml` to what is deployed beside the Worker: a manifest, and a catalog for each source.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use codemode_core::config::{Config, Manifest};

use crate::{description, source};

pub fn write(config_path: &Path, out: &Path) -> Result<()> {
    let config = read_config(config_path).with_context(|| config_path.display().to_string())?;
    let limits = config.limits.resolve(config.plan)?;
    let folder = config_path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(out.join("assets"))?;
    let mut sources = Vec::new();
    for (name, table) in config.sources {
        let location = description::shown(&table.openapi);
        let (source, catalog) =
            source::build(&name.to_string(), table, folder, config.plan, &limits)
                .with_context(|| format!("sources.{name}: cannot use {location}"))?;
        fs::write(out.join("assets").join(source.catalog_asset()), catalog.as_bytes())?;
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
    let text = String::from_utf8(fs::read(path)?)
        .ok()
        .context("it is not UTF-8 text. Save it as UTF-8")?;
    // Not toml's own report, which quotes the line: that may hold a credential put there by mistake.
    let config: Config = toml::from_str(&text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        anyhow!("line {}, column {column}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    config.check()?;
    Ok(config)
}
