//! The catalogs that one program sees. Each is loaded when it is first needed, and then stays the same.
//!
//! A step cannot wait for one. So the first step, which has had no effect yet, is run again once
//! what it missed is there. Before any later step, whatever the program's text may need is loaded.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use codemode_catalog::Catalog;
use futures_util::future::join_all;

use crate::access::Caller;
use crate::catalogs::Loaded;
use crate::config::Source;
use crate::server::Scope;

struct Slot<'a> {
    source: &'a Source,
    loaded: OnceCell<Loaded>,
    is_missed: Cell<bool>,
}

pub(super) struct Shelf<'a> {
    scope: Scope<'a>,
    /// The sources that the caller may see, in the configuration's order.
    slots: Vec<Slot<'a>>,
    /// The size of the catalogs that were last selected, to charge for reading them.
    pub selected_bytes: Cell<usize>,
}

impl<'a> Shelf<'a> {
    pub fn new(scope: Scope<'a>, caller: &Caller) -> Self {
        let visible = scope.server.manifest.sources.iter().filter(|source| caller.may_see(source));
        let slots = visible.map(|source| Slot {
            source,
            loaded: OnceCell::new(),
            is_missed: Cell::new(false),
        });
        Self { scope, slots: slots.collect(), selected_bytes: Cell::new(0) }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.slots.iter().map(|slot| slot.source.name.as_str())
    }

    /// One source by name, or else all of them.
    pub fn select(&self, name: Option<&str>) -> Result<Vec<(&'a Source, &Rc<Catalog>)>, String> {
        let slots =
            || self.slots.iter().filter(|slot| name.is_none_or(|name| slot.source.name == name));
        for slot in slots().filter(|slot| slot.loaded.get().is_none()) {
            match self.scope.server.catalogs.held(slot.source, self.scope.platform.now_ms()) {
                Some(catalog) => drop(slot.loaded.set(Ok(catalog))),
                None => slot.is_missed.set(true),
            }
        }
        let selected = slots().map(|slot| match slot.loaded.get() {
            Some(loaded) => Ok((slot.source, loaded.as_ref().map_err(ToString::to_string)?)),
            None => Err("The catalog is not loaded, as the program's text does not name `codemode` or `spec`.".into()),
        });
        let selected: Vec<_> = selected.collect::<Result<_, String>>()?;
        self.selected_bytes.set(selected.iter().map(|(_, catalog)| catalog.as_bytes().len()).sum());
        if !selected.is_empty() {
            return Ok(selected);
        }
        match self.names().collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Err("No source is open to this caller.".into()),
            names => {
                Err(format!("No such source is open to this caller. The sources are: {names}."))
            }
        }
    }

    pub fn catalog(&self, name: &str) -> Result<Rc<Catalog>, String> {
        Ok(Rc::clone(self.select(Some(name))?[0].1))
    }

    pub fn has_missed(&self) -> bool {
        self.slots.iter().any(|slot| slot.is_missed.get() && slot.loaded.get().is_none())
    }

    pub async fn load_missed(&self) {
        join_all(self.slots.iter().filter(|slot| slot.is_missed.get()).map(|slot| self.load(slot)))
            .await;
    }

    pub async fn load_named_in(&self, code: &str) {
        let count =
            if code.contains("codemode") { usize::MAX } else { code.contains("spec").into() };
        join_all(self.slots.iter().take(count).map(|slot| self.load(slot))).await;
    }

    /// `None` for a source that is closed to the caller.
    pub async fn load_for_call(&self, name: &str) -> Option<Loaded> {
        Some(self.load(self.slots.iter().find(|slot| slot.source.name == name)?).await)
    }

    async fn load(&self, slot: &Slot<'_>) -> Loaded {
        if let Some(loaded) = slot.loaded.get() {
            return loaded.clone();
        }
        let loaded = self.scope.server.catalogs.get(self.scope.platform, slot.source).await;
        slot.loaded.get_or_init(|| loaded).clone()
    }
}
