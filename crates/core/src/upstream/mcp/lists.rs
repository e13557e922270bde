//! Getting a server's tools: from this isolate, else from KV, else from the server.
//!
//! A list that has outlived its lifetime is fetched again, and serves on if that fails.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use codemode_catalog::{Catalog, FORMAT_VERSION};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::list::Fetched;
use super::{Client, Fault};
use crate::catalogs::Loaded;
use crate::config::Source;
use crate::mcp::Era;
use crate::memo::Memo;
use crate::oauth::{self, Connection};
use crate::upstream::Upstream;

const MAX_HELD_BYTES: usize = 12 << 20;
const KV_LIFETIME_SECONDS: u64 = 7 * 24 * 60 * 60;
/// Many servers say 0, which would have every search ask every one of them.
const MIN_LIFETIME_MS: u64 = 60_000;
/// How long a look-up in all sources waits for one of them, and until when it asks more of them.
const PATIENCE_MS: u64 = 5000;
const ROUND_MS: u64 = 10_000;
/// How long such look-ups then leave a failed server alone. It doubles, up to the second.
const SETBACK_MS: (u64, u64) = (15_000, 300_000);
const MAX_SETBACKS: usize = 2000;
/// A probe, a handshake of two, and one page.
const CALLS_PER_LIST: usize = 4;
pub(crate) const NOT_LOADED_YET: &str = "it is not loaded yet, as one call can load only so many. Search again, or name it with {source}.";

pub(in crate::upstream) struct Listing {
    pub catalog: Rc<Catalog>,
    pub(super) key: String,
    pub(super) era: Era,
    fetched_ms: u64,
    fresh_until_ms: Cell<u64>,
    /// When the copy in KV was fetched.
    stored_ms: u64,
    used_ms: Cell<u64>,
}

#[derive(Clone)]
struct Setback {
    message: String,
    pause_ms: u64,
    until_ms: u64,
}

/// Each is by KV key.
pub(super) struct Lists {
    held: RefCell<HashMap<String, Rc<Listing>>>,
    fetching: Memo<String, Result<Rc<Listing>, Fault>>,
    setbacks: RefCell<HashMap<String, Setback>>,
}

impl Listing {
    /// The catalog, and then three 64-bit words.
    fn to_bytes(&self) -> Vec<u8> {
        let words = [self.fetched_ms, self.fresh_until_ms.get(), (self.era == Era::Modern).into()];
        [self.catalog.as_bytes(), words.map(u64::to_le_bytes).as_flattened()].concat()
    }

    fn from_bytes(key: &str, mut bytes: Vec<u8>) -> Option<Self> {
        let words: &[[u8; 8]; 3] = bytes.last_chunk::<24>()?.as_chunks().0.try_into().ok()?;
        let [fetched_ms, fresh_until_ms, is_modern] = words.map(u64::from_le_bytes);
        bytes.truncate(bytes.len() - 24);
        Some(Self {
            catalog: Rc::new(Catalog::open(bytes).ok()?),
            key: key.to_owned(),
            era: if is_modern == 1 { Era::Modern } else { Era::Legacy },
            fetched_ms,
            fresh_until_ms: fresh_until_ms.into(),
            stored_ms: fetched_ms,
            used_ms: 0.into(),
        })
    }
}

impl Lists {
    pub fn new() -> Self {
        Self {
            held: RefCell::default(),
            fetching: Memo::new(MAX_SETBACKS),
            setbacks: RefCell::default(),
        }
    }

    fn get(&self, key: &str, now_ms: u64) -> Option<Rc<Listing>> {
        self.held.borrow().get(key).inspect(|listing| listing.used_ms.set(now_ms)).cloned()
    }

    fn hold(&self, listing: Listing, now_ms: u64) -> Rc<Listing> {
        let (listing, mut held) = (Rc::new(listing), self.held.borrow_mut());
        listing.used_ms.set(now_ms);
        held.insert(listing.key.clone(), Rc::clone(&listing));
        while held.values().map(|held| held.catalog.as_bytes().len()).sum::<usize>()
            > MAX_HELD_BYTES
        {
            let oldest =
                held.values().min_by_key(|held| held.used_ms.get()).map(|held| held.key.clone());
            held.remove(&oldest.expect("it is not empty"));
        }
        listing
    }

    /// What a look-up in all sources uses without asking the server, if anything.
    fn settled(&self, key: &str, now_ms: u64) -> Option<Loaded> {
        let held = self.get(key, now_ms);
        let setbacks = self.setbacks.borrow();
        match (held, setbacks.get(key).filter(|setback| now_ms < setback.until_ms)) {
            (Some(held), setback) if setback.is_some() || now_ms < held.fresh_until_ms.get() => {
                Some(Ok(Rc::clone(&held.catalog)))
            }
            (_, setback) => setback.map(|setback| Err(setback.message.clone())),
        }
    }

    fn set_back(&self, key: &str, message: String, now_ms: u64) {
        let mut setbacks = self.setbacks.borrow_mut();
        let pause_ms = match setbacks.get(key) {
            Some(last) if now_ms < last.until_ms => last.pause_ms,
            last => last.map_or(SETBACK_MS.0, |last| SETBACK_MS.1.min(2 * last.pause_ms)),
        };
        if setbacks.len() == MAX_SETBACKS {
            setbacks.clear();
        }
        setbacks.insert(key.to_owned(), Setback { message, pause_ms, until_ms: now_ms + pause_ms });
    }
}

/// A list that was fetched with one person's credential has their connection's random id in its key.
fn key_of(source: &Source, connection: Option<Connection>) -> String {
    let owner = connection.map_or_else(|| "shared".into(), |connection| connection.id);
    format!("tools:v{FORMAT_VERSION}:{}:{}:{owner}", source.name, source.deployed.id)
}

impl Client<'_> {
    /// `None` if that takes asking which account the person has connected.
    fn known_key(&self) -> Option<String> {
        let connection = match self.source.is_personal() {
            true => Some(oauth::known_connection(
                self.upstream.scope,
                self.upstream.caller,
                self.source,
            )?),
            false => None,
        };
        Some(key_of(self.source, connection))
    }

    /// Also reads KV, unless this isolate has a fresh list.
    async fn recall(&self) -> Result<(String, Option<Rc<Listing>>), Fault> {
        let (Upstream { scope, caller, .. }, lists) = (self.upstream, &self.portal().lists);
        let connection = match self.source.is_personal() {
            true => Some(
                oauth::connection(*scope, caller, self.source).await.map_err(Fault::unconnected)?,
            ),
            false => None,
        };
        let key = key_of(self.source, connection);
        let mut held = lists.get(&key, self.now_ms());
        if held.as_ref().is_none_or(|held| held.fresh_until_ms.get() <= self.now_ms()) {
            // Without KV, the server is asked.
            let stored = scope.platform.read_kv(&key).await.ok().flatten();
            let stored = stored.and_then(|bytes| Listing::from_bytes(&key, bytes));
            let newer = stored.filter(|stored| {
                held.as_ref().is_none_or(|held| held.fetched_ms < stored.fetched_ms)
            });
            held = newer.map(|stored| lists.hold(stored, self.now_ms())).or(held);
        }
        Ok((key, held))
    }

    /// For a call or a look-up that names this server. A list from before `not_before_ms` is fetched again.
    pub(in crate::upstream) async fn listing(
        &self,
        not_before_ms: u64,
    ) -> Result<Rc<Listing>, Fault> {
        match self.recall().await? {
            (_, Some(held))
                if self.now_ms() < held.fresh_until_ms.get()
                    && held.fetched_ms >= not_before_ms =>
            {
                Ok(held)
            }
            (key, None) => self.renew(key, None).await,
            // The old list will do, so the call keeps most of its time.
            (key, held) => {
                let patience_ms =
                    PATIENCE_MS.min(self.deadline_ms.saturating_sub(self.now_ms()) / 2);
                self.upstream.client(self.source, patience_ms).renew(key, held).await
            }
        }
    }

    async fn renew(&self, key: String, old: Option<Rc<Listing>>) -> Result<Rc<Listing>, Fault> {
        let lists = &self.portal().lists;
        let fetch = async {
            let fetched = self.fetch_list(&key, old.as_ref().map(|old| old.era)).await;
            (fetched.map(|fetched| self.keep(&key, fetched, old.as_deref())), 0)
        };
        match self
            .in_time(lists.fetching.get(self.upstream.scope.platform, key.clone(), fetch))
            .await
        {
            Err(fault) if !fault.needs_connection => {
                if !fault.is_ours {
                    lists.set_back(&key, fault.message.clone(), self.now_ms());
                }
                old.ok_or(fault)
            }
            outcome => outcome.inspect(|_| drop(lists.setbacks.borrow_mut().remove(&key))),
        }
    }

    fn keep(
        &self,
        key: &str,
        Fetched { catalog, era, lifetime_ms }: Fetched,
        old: Option<&Listing>,
    ) -> Rc<Listing> {
        let (scope, now_ms) = (self.upstream.scope, self.now_ms());
        let longest_ms = scope.server.manifest.limits.tool_list_seconds * 1000;
        let lifetime_ms =
            lifetime_ms.map_or(longest_ms, |given| given.max(MIN_LIFETIME_MS).min(longest_ms));
        // The Free plan has few writes, so a short lifetime alone causes none.
        let stored = old.filter(|old| {
            old.era == era
                && old.catalog.as_bytes() == catalog.as_bytes()
                && now_ms < old.stored_ms + longest_ms
        });
        let listing = Listing {
            catalog: Rc::new(catalog),
            key: key.to_owned(),
            era,
            fetched_ms: now_ms,
            fresh_until_ms: (now_ms + lifetime_ms).into(),
            stored_ms: stored.map_or(now_ms, |old| old.stored_ms),
            used_ms: now_ms.into(),
        };
        if stored.is_none() {
            scope.platform.write_kv_later(key, &listing.to_bytes(), KV_LIFETIME_SECONDS);
        }
        self.portal().lists.hold(listing, now_ms)
    }

    pub(super) fn expire_list(&self) {
        let held = self.known_key().and_then(|key| self.portal().lists.get(&key, self.now_ms()));
        held.inspect(|held| held.fresh_until_ms.set(0));
    }
}

impl<'a> Upstream<'a> {
    fn client(&'a self, source: &'a Source, patience_ms: u64) -> Client<'a> {
        Client::new(
            self,
            source,
            self.allowance.deadline_ms.min(self.scope.platform.now_ms() + patience_ms),
        )
    }

    /// What needs no waiting.
    pub(in crate::upstream) fn held_tools(&self, source: &Source) -> Option<Loaded> {
        self.scope
            .server
            .portal
            .lists
            .settled(&self.client(source, 0).known_key()?, self.scope.platform.now_ms())
    }

    /// When this isolate's list was fetched.
    pub fn tools_fetched_ms(&self, source: &Source) -> Option<u64> {
        let key = self.client(source, 0).known_key()?;
        self.scope.server.portal.lists.held.borrow().get(&key).map(|held| held.fetched_ms)
    }

    pub(in crate::upstream) async fn load_tools(&self, source: &Source) -> Loaded {
        let timeout_ms = source.mcp().map_or(0, |server| server.timeout_seconds * 1000);
        let listing = self.client(source, timeout_ms).listing(0).await;
        listing.map(|listing| Rc::clone(&listing.catalog)).map_err(|fault| fault.message)
    }

    /// Loads as many as can be had promptly, and leaves `spared_calls` for the program.
    pub(in crate::upstream) async fn load_many_tools(
        &self,
        sources: &[&Source],
        spared_calls: usize,
    ) -> Vec<Loaded> {
        let (lists, now_ms) = (&self.scope.server.portal.lists, || self.scope.platform.now_ms());
        let recalled =
            join_all(sources.iter().map(async |source| self.client(source, 0).recall().await))
                .await;
        let (mut loaded, mut wanted) = (Vec::new(), Vec::new());
        for (position, recalled) in recalled.into_iter().enumerate() {
            loaded.push(recalled.map_err(|fault| fault.message).and_then(|(key, old)| {
                lists.settled(&key, now_ms()).unwrap_or_else(|| {
                    wanted.push((position, key, old.clone()));
                    old.map(|old| Rc::clone(&old.catalog)).ok_or_else(|| NOT_LOADED_YET.into())
                })
            }));
        }
        // They are taken from the end: first those with no list at all, and then the oldest.
        wanted.sort_by_key(|(position, _, old)| {
            std::cmp::Reverse((old.as_ref().map(|old| old.fetched_ms), *position))
        });
        let (mut running, last_start_ms) = (FuturesUnordered::new(), now_ms() + ROUND_MS);
        loop {
            while running.len() < self.scope.server.manifest.limits.concurrent_calls
                && self.calls_left() >= spared_calls + CALLS_PER_LIST * (running.len() + 1)
                && now_ms() < last_start_ms
                && let Some((position, key, old)) = wanted.pop()
            {
                let timeout_ms =
                    sources[position].mcp().map_or(0, |server| server.timeout_seconds * 1000);
                let client = self.client(sources[position], PATIENCE_MS.min(timeout_ms));
                running.push(async move { (position, client.renew(key, old).await) });
            }
            let Some((position, listing)) = running.next().await else { return loaded };
            loaded[position] =
                listing.map(|listing| Rc::clone(&listing.catalog)).map_err(|fault| {
                    if fault.is_ours { NOT_LOADED_YET.into() } else { fault.message }
                });
        }
    }
}
