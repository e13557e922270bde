//! Getting a source's catalog: from this isolate, else from KV, else from the deployed copy.

use std::rc::Rc;

use codemode_catalog::Catalog;

use crate::Platform;
use crate::config::Source;
use crate::memo::Memo;

/// So that the keys of earlier deployments go away. One that is in use is filled again.
const KV_LIFETIME_SECONDS: u64 = 30 * 24 * 60 * 60;

#[derive(Clone, Debug, thiserror::Error)]
#[error("The catalog of `{source_name}` cannot be loaded: {cause}. Try again.")]
pub(crate) struct Unavailable {
    source_name: String,
    cause: String,
}

pub(crate) type Loaded = Result<Rc<Catalog>, Unavailable>;

pub(crate) struct Catalogs(Memo<String, Loaded>);

impl Catalogs {
    pub fn new() -> Self {
        Self(Memo::new(usize::MAX))
    }

    pub async fn get(&self, platform: &dyn Platform, source: &Source) -> Loaded {
        let load = async {
            let loaded = load(platform, source).await.map(Rc::new);
            let lifetime_ms = if loaded.is_ok() { u64::MAX } else { 0 };
            (
                loaded.map_err(|cause| Unavailable { source_name: source.name.clone(), cause }),
                lifetime_ms,
            )
        };
        self.0.get(platform, source.name.clone(), load).await
    }
}

async fn load(platform: &dyn Platform, source: &Source) -> Result<Catalog, String> {
    let key = source.catalog_key();
    match platform.read_kv(&key).await.map(|stored| stored.map(Catalog::open)) {
        Ok(Some(Ok(catalog))) => return Ok(catalog),
        Ok(None) => {}
        Ok(Some(Err(flaw))) => platform.log_error(&format!("Replacing {key} in KV: {flaw}")),
        Err(error) => platform.log_error(&format!("Cannot read {key} from KV: {error}")),
    }
    let bytes =
        platform.read_asset(&source.catalog_asset()).await.map_err(|error| error.to_string())?;
    let catalog = Catalog::open(bytes).map_err(|flaw| flaw.to_string())?;
    platform.write_kv_later(&key, catalog.as_bytes(), KV_LIFETIME_SECONDS);
    Ok(catalog)
}
