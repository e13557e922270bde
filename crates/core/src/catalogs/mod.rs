//! Getting a source's catalog: from this isolate, else from KV, else from the deployed copy.

mod compile;
mod download;
mod refresh;
mod status;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use codemode_catalog::Catalog;

pub(crate) use compile::build_tool_catalog;
pub use compile::{Built, build_catalog, without_credentials};
pub use refresh::MAX_REFRESHED_CATALOG_BYTES;
pub(crate) use refresh::refresh;

use crate::config::Source;
use crate::memo::Memo;
use crate::{Platform, PlatformError};
pub(crate) use status::Status;

/// So that the keys of earlier deployments go away. One that is in use is written again.
const KV_LIFETIME_SECONDS: u64 = 30 * 24 * 60 * 60;
/// How often an isolate looks for the result of a refresh. KV's own cache lasts as long.
const RECHECK_MS: u64 = 60_000;

/// The error says why there is none, in a sentence that starts in lower case.
pub(crate) type Loaded = Result<Rc<Catalog>, String>;

/// Each is by source.
pub(crate) struct Catalogs {
    /// With the time until which it counts as current.
    held: RefCell<HashMap<String, (Rc<Catalog>, u64)>>,
    loading: Memo<String, Result<(), String>>,
    statuses: Memo<String, Option<Status>>,
}

impl Catalogs {
    pub fn new() -> Self {
        Self {
            held: RefCell::default(),
            loading: Memo::new(usize::MAX),
            statuses: Memo::new(usize::MAX),
        }
    }

    /// What this isolate has, unless it was due for a check before `now_ms`.
    pub fn held(&self, source: &Source, now_ms: u64) -> Option<Rc<Catalog>> {
        let (catalog, until_ms) = self.held.borrow().get(&source.name)?.clone();
        (now_ms < until_ms).then_some(catalog)
    }

    /// What this isolate has, however old.
    pub fn last(&self, source: &Source) -> Option<Rc<Catalog>> {
        self.held.borrow().get(&source.name).map(|(catalog, _)| Rc::clone(catalog))
    }

    /// For a catalog that is made at start-up.
    pub fn hold_for_good(&self, source: &Source, catalog: Catalog) {
        self.held.borrow_mut().insert(source.name.clone(), (Rc::new(catalog), u64::MAX));
    }

    fn hold(&self, platform: &dyn Platform, source: &Source, catalog: Rc<Catalog>) {
        let until_ms =
            if source.refresh_from.is_some() { platform.now_ms() + RECHECK_MS } else { u64::MAX };
        self.held.borrow_mut().insert(source.name.clone(), (catalog, until_ms));
    }

    pub async fn get(&self, platform: &dyn Platform, source: &Source) -> Loaded {
        if let Some(catalog) = self.held(source, platform.now_ms()) {
            return Ok(catalog);
        }
        let load = async {
            let loaded = self
                .newest(platform, source)
                .await
                .map(|catalog| self.hold(platform, source, catalog));
            (
                loaded
                    .map_err(|cause| format!("its catalog cannot be loaded: {cause}. Try again.")),
                0,
            )
        };
        self.loading.get(platform, source.name.clone(), load).await?;
        Ok(self.last(source).expect("it has been loaded"))
    }

    async fn newest(
        &self,
        platform: &dyn Platform,
        source: &Source,
    ) -> Result<Rc<Catalog>, String> {
        let old = self.last(source);
        if let Some(old) = &old {
            let status = Status::read(platform, source).await.ok().flatten();
            if status.is_none_or(|status| status.checksum == old.checksum()) {
                return Ok(Rc::clone(old));
            }
        }
        let stored = stored(platform, source).await;
        let stored = stored.inspect_err(|error| {
            platform.log_error(&format!("Cannot read {} from KV: {error}", source.catalog_key()))
        });
        match (stored, old) {
            (Ok(Some(catalog)), _) => Ok(Rc::new(catalog)),
            (_, Some(old)) => Ok(old),
            (stored, None) => {
                let catalog = deployed(platform, source).await?;
                // After an error, KV may well hold a newer one.
                if stored.is_ok() {
                    platform.write_kv_later(
                        &source.catalog_key(),
                        catalog.as_bytes(),
                        KV_LIFETIME_SECONDS,
                    );
                }
                Ok(Rc::new(catalog))
            }
        }
    }

    /// How its last refresh went, if it has had one.
    pub async fn status(&self, platform: &dyn Platform, source: &Source) -> Option<Status> {
        source.refresh_from.as_ref()?;
        let read = async { (Status::read(platform, source).await.ok().flatten(), RECHECK_MS) };
        self.statuses.get(platform, source.name.clone(), read).await
    }
}

/// `None` if KV has none, or a damaged one.
async fn stored(
    platform: &dyn Platform,
    source: &Source,
) -> Result<Option<Catalog>, PlatformError> {
    let key = source.catalog_key();
    Ok(platform.read_kv(&key).await?.and_then(|bytes| {
        Catalog::open(bytes)
            .inspect_err(|flaw| platform.log_error(&format!("Replacing {key} in KV: {flaw}")))
            .ok()
    }))
}

async fn deployed(platform: &dyn Platform, source: &Source) -> Result<Catalog, String> {
    let bytes = platform.read_asset(&source.catalog_asset()).await.map_err(|error| error.0)?;
    Catalog::open(bytes).map_err(|flaw| flaw.to_string())
}
