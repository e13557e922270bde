//! Values that an isolate keeps for a while, each loaded by one request however many want it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use crate::Platform;

/// The loading request may be cancelled without a word, so others wait only this long.
const LOAD_MS: u64 = 12_000;

#[derive(Clone)]
struct Entry<V> {
    /// Empty while it is being loaded.
    value: Rc<OnceCell<V>>,
    expires_ms: u64,
}

pub(crate) struct Memo<K, V> {
    entries: RefCell<HashMap<K, Entry<V>>>,
    capacity: usize,
}

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: RefCell::default(), capacity }
    }

    /// `load` gives a value and its lifetime in milliseconds, which counts from when it began.
    /// Those who ask while it runs get that value, even if its lifetime is zero.
    pub async fn get(
        &self,
        platform: &dyn Platform,
        key: K,
        load: impl Future<Output = (V, u64)>,
    ) -> V {
        let current = || {
            self.entries
                .borrow()
                .get(&key)
                .filter(|entry| platform.now_ms() < entry.expires_ms)
                .cloned()
        };
        while let Some(entry) = current() {
            if let Some(value) =
                platform.poll_until(entry.expires_ms, || entry.value.get().cloned()).await
            {
                return value;
            }
        }
        let (began_ms, cell) = (platform.now_ms(), Rc::new(OnceCell::new()));
        self.insert(key.clone(), Entry { value: Rc::clone(&cell), expires_ms: began_ms + LOAD_MS });
        let (value, lifetime_ms) = load.await;
        if let Some(entry) =
            self.entries.borrow_mut().get_mut(&key).filter(|entry| Rc::ptr_eq(&entry.value, &cell))
        {
            entry.expires_ms = began_ms.saturating_add(lifetime_ms);
        }
        cell.get_or_init(|| value).clone()
    }

    pub fn forget_if(&self, key: &K, is_stale: impl FnOnce(&V) -> bool) {
        let mut entries = self.entries.borrow_mut();
        if entries.get(key).and_then(|entry| entry.value.get()).is_some_and(is_stale) {
            entries.remove(key);
        }
    }

    /// What is being loaded is not kept either.
    pub fn clear(&self) {
        self.entries.borrow_mut().clear();
    }

    fn insert(&self, key: K, entry: Entry<V>) {
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= self.capacity {
            let soonest = entries
                .iter()
                .min_by_key(|(_, entry)| (entry.value.get().is_none(), entry.expires_ms));
            let soonest = soonest.map(|(key, _)| key.clone()).expect("it is not empty");
            entries.remove(&soonest);
        }
        entries.insert(key, entry);
    }
}
