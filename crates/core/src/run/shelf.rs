//! The catalogs that one program sees. Each is loaded when it is first needed, and then stays the same.
//!
//! A step cannot wait for one. So the first step, which has had no effect yet, is run again once
//! what it missed is there. Before any later step, whatever the program's text may need is loaded.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use codemode_catalog::Catalog;
use codemode_wire::Tool;
use indexmap::IndexMap;

use crate::catalogs::Loaded;
use crate::config::Source;
use crate::upstream::Upstream;

const NO_SOURCE: &str = "No source is open to this caller.";

/// How a source that is not loaded has been asked for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Missed {
    Not,
    AmongAll,
    ByName,
}

struct Slot<'a> {
    source: &'a Source,
    loaded: OnceCell<Loaded>,
    missed: Cell<Missed>,
    /// Whether a look-up in all sources has gone without it.
    was_skipped: Cell<bool>,
}

pub(super) struct Shelf<'a> {
    upstream: &'a Upstream<'a>,
    tool: Tool,
    /// The sources that the caller may see, in the configuration's order.
    slots: Vec<Slot<'a>>,
    /// The size of the catalogs that were last selected, to charge for reading them.
    pub selected_bytes: Cell<usize>,
}

pub(super) type Selected<'s, 'a> = Vec<(&'a Source, &'s Rc<Catalog>)>;

impl<'a> Shelf<'a> {
    pub fn new(upstream: &'a Upstream<'a>, tool: Tool) -> Self {
        let slots = upstream.caller.visible(&upstream.scope.server.manifest).map(|source| Slot {
            source,
            loaded: OnceCell::new(),
            missed: Cell::new(Missed::Not),
            was_skipped: Cell::new(false),
        });
        Self { upstream, tool, slots: slots.collect(), selected_bytes: Cell::new(0) }
    }

    fn slot(&self, name: &str) -> Option<&Slot<'a>> {
        self.slots.iter().find(|slot| slot.source.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.slot(name).is_some()
    }

    fn read<'s>(&self, slot: &'s Slot<'a>, missed: Missed) -> Result<&'s Rc<Catalog>, &'s str> {
        if slot.loaded.get().is_none() {
            // A source that failed a moment ago is tried again for a look-up that names it.
            match self
                .upstream
                .held_catalog(slot.source)
                .filter(|held| held.is_ok() || missed == Missed::AmongAll)
            {
                Some(held) => drop(slot.loaded.set(held)),
                None if missed > slot.missed.get() => slot.missed.set(missed),
                None => {}
            }
        }
        let loaded = slot.loaded.get().ok_or(
            "its catalog is not loaded, as the program's text does not name this look-up.",
        )?;
        loaded.as_ref().map_err(String::as_str)
    }

    /// One source by name. Or else those that `is_wanted` and can be had: a notice names the rest.
    pub fn select(
        &self,
        name: Option<&str>,
        is_wanted: impl Fn(&Source) -> bool,
    ) -> Result<Selected<'_, 'a>, String> {
        let selected: Selected = match (name, &self.slots[..]) {
            (_, []) => return Err(NO_SOURCE.into()),
            (None, [only]) if is_wanted(only.source) => {
                vec![(only.source, self.catalog(&only.source.name)?)]
            }
            (Some(name), _) => vec![(self.source(name)?, self.catalog(name)?)],
            (None, slots) => {
                let found = slots.iter().filter(|slot| is_wanted(slot.source)).filter_map(|slot| {
                    let catalog = self.read(slot, Missed::AmongAll).ok();
                    slot.was_skipped.set(catalog.is_none());
                    Some((slot.source, catalog?))
                });
                found.collect()
            }
        };
        self.selected_bytes.set(selected.iter().map(|(_, catalog)| catalog.as_bytes().len()).sum());
        Ok(selected)
    }

    fn source(&self, name: &str) -> Result<&'a Source, String> {
        self.slot(name).map(|slot| slot.source).ok_or_else(|| {
            match Vec::from_iter(self.slots.iter().map(|slot| &*slot.source.name)).join(", ") {
                names if names.is_empty() => NO_SOURCE.into(),
                names => {
                    format!("No such source is open to this caller. The sources are: {names}.")
                }
            }
        })
    }

    pub fn catalog(&self, name: &str) -> Result<&Rc<Catalog>, String> {
        let slot = self.slot(&self.source(name)?.name).expect("it has been found");
        self.read(slot, Missed::ByName)
            .map_err(|cause| format!("`{name}` is not available: {cause}"))
    }

    /// Which sources the look-ups have gone without, and why.
    pub fn notices(&self) -> Vec<String> {
        let mut by_cause = IndexMap::<&str, Vec<String>>::new();
        for slot in self.slots.iter().filter(|slot| slot.was_skipped.get()) {
            if let Err(cause) = self.read(slot, Missed::AmongAll) {
                by_cause.entry(cause).or_default().push(format!("`{}`", slot.source.name));
            }
        }
        by_cause
            .into_iter()
            .map(|(cause, names)| {
                format!("Missing from the results: {}: {cause}", names.join(", "))
            })
            .collect()
    }

    fn missed(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.slots
            .iter()
            .filter(|slot| slot.missed.get() != Missed::Not && slot.loaded.get().is_none())
    }

    pub fn has_missed(&self) -> bool {
        self.missed().next().is_some()
    }

    pub async fn load_missed(&self) {
        let (named, others): (Vec<_>, Vec<_>) =
            self.missed().partition(|slot| slot.missed.get() == Missed::ByName);
        for slot in named {
            let _ = self.load(slot).await;
        }
        self.load_all(others).await;
    }

    pub async fn load_named_in(&self, code: &str) {
        let has = |wanted: &str| {
            let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
            code.match_indices(wanted).any(|(at, _)| {
                !code[..at].ends_with(is_in_word)
                    && !code[at + wanted.len()..].starts_with(is_in_word)
            })
        };
        let looks_up = has("codemode") && ["search", "describe", "tools"].into_iter().any(has);
        let apis = if has("spec") { if has("codemode") { usize::MAX } else { 1 } } else { 0 };
        let slots = match looks_up {
            true => self.slots.iter().collect(),
            false => self.slots.iter().filter(|slot| !slot.source.has_tools()).take(apis).collect(),
        };
        self.load_all(slots).await;
    }

    async fn load_all(&self, mut slots: Vec<&Slot<'a>>) {
        slots.retain(|slot| slot.loaded.get().is_none());
        let sources: Vec<_> = slots.iter().map(|slot| slot.source).collect();
        let limit = self.upstream.scope.server.manifest.limits.upstream_calls;
        let spared_calls = if self.tool == Tool::Execute { limit / 2 } else { 0 };
        for (slot, loaded) in
            slots.iter().zip(self.upstream.load_catalogs(&sources, spared_calls).await)
        {
            slot.loaded.get_or_init(|| loaded);
        }
    }

    /// `None` for a source that is closed to the caller, or whose calls find their tools themselves.
    pub async fn load_for_call(&self, name: &str) -> Option<Loaded> {
        Some(self.load(self.slot(name).filter(|slot| !slot.source.has_tools())?).await)
    }

    async fn load(&self, slot: &Slot<'_>) -> Loaded {
        if let Some(loaded) = slot.loaded.get() {
            return loaded.clone();
        }
        let loaded = self.upstream.load_catalog(slot.source).await;
        slot.loaded.get_or_init(|| loaded).clone()
    }
}
