//! From `codemode.toml` to all that is deployed: the modules, a manifest, the pages' assets and the catalogs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use codemode_core::config::{Config, Manifest, SecretName, Source};
use serde_json::json;

use crate::{description, source};

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../", $folder, "/", $name)))),*]
    };
}

const ENTRY: &[(&str, &str)] = &files!("site": "entry.js", "bundle.js");
const ASSETS: &[(&str, &str)] = &files!("assets": "icon.svg", "pages.css", "pages.js", "playground.css",
    "playground.js", "playground-client.js", "playground-examples.js");

fn manifest_of(config: Config, sources: Vec<Source>) -> Result<Manifest> {
    let limits = config.limits.resolve(config.plan)?;
    Ok(Manifest { access: config.access, sign_in: config.sign_in, limits, sources })
}

pub fn check(config_path: &Path) -> Result<()> {
    let config = read_config(config_path).with_context(|| config_path.display().to_string())?;
    let sources =
        config.sources.iter().map(|(name, table)| table.to_source(&name.to_string())).collect();
    let manifest = manifest_of(config, sources)?;
    let has = |is_such: fn(&Source) -> bool| manifest.sources.iter().any(is_such);
    let needs = json!({
        "named": manifest.secrets().collect::<Vec<_>>(),
        "generated": Vec::from_iter(has(Source::is_personal).then_some(SecretName::CONNECTIONS_KEY)),
        "admitsOthers": !manifest.access.allow.is_empty(),
        "actsAsCaller": has(Source::acts_as_caller),
    });
    println!("{needs}");
    Ok(())
}

pub fn write(config_path: &Path, out: &Path, worker: &Path, engine: &Path) -> Result<()> {
    let config = read_config(config_path).with_context(|| config_path.display().to_string())?;
    let limits = config.limits.resolve(config.plan)?;
    let (folder, assets) = (config_path.parent().unwrap_or(Path::new("")), out.join("assets"));
    fs::create_dir_all(&assets)?;
    // Emptied and not removed, because `wrangler dev` watches it.
    for stale in fs::read_dir(&assets)? {
        let path = stale?.path();
        if path.extension().is_some_and(|extension| extension == "catalog") {
            fs::remove_file(path)?;
        }
    }

    let mut sources = Vec::new();
    for (name, table) in &config.sources {
        let mut source = table.to_source(&name.to_string());
        match &table.openapi {
            Some(location) => {
                let catalog =
                    source::compile(&mut source, table, location, folder, config.plan, &limits)
                        .with_context(|| {
                            format!("sources.{name}: cannot use {}", description::shown(location))
                        })?;
                fs::write(assets.join(source.catalog_asset()), catalog.as_bytes())?;
            }
            None => source::with_tools(&mut source)?,
        }
        sources.push(source);
    }

    for (folder, files) in [(out, ENTRY), (&assets, ASSETS)] {
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    }
    let modules = ["index.js", "index_bg.wasm"].map(|name| (worker.join(name), name));
    for (from, name) in modules.into_iter().chain([(engine.to_owned(), "engine.wasm")]) {
        fs::copy(&from, out.join(name))
            .with_context(|| format!("{} has not been built", from.display()))?;
    }
    Ok(fs::write(out.join("manifest.txt"), serde_json::to_vec(&manifest_of(config, sources)?)?)?)
}

fn read_config(path: &Path) -> Result<Config> {
    let text = String::from_utf8(fs::read(path)?)
        .ok()
        .context("it is not UTF-8 text. Save it as UTF-8")?;
    // Not toml's own report, which quotes the line: that may hold a credential put there by mistake.
    let config: Config = toml::from_str(&text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let before = &text[..span.start];
        let message = match error.message() {
            "duplicate key" => format!("`{}` is there twice", &text[span]),
            message => message.to_owned(),
        };
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        anyhow!("line {}, column {column}: {message}", before.matches('\n').count() + 1)
    })?;
    config.check()?;
    Ok(config)
}
