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

/// Lets those who wait load for themselves if the loading is dropped, as at a timeout.
struct Loading<'a, K: Clone + Eq + Hash, V: Clone> {
    memo: &'a Memo<K, V>,
    key: &'a K,
    cell: &'a Rc<OnceCell<V>>,
}

impl<K: Clone + Eq + Hash, V: Clone> Drop for Loading<'_, K, V> {
    fn drop(&mut self) {
        if self.cell.get().is_none() && self.memo.is_entry(self.key, self.cell) {
            self.memo.entries.borrow_mut().remove(self.key);
        }
    }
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
        while let Some(entry) = self.current(&key, platform.now_ms()) {
            let is_given_up = || !self.is_entry(&key, &entry.value);
            let outcome =
                || entry.value.get().cloned().map(Some).or_else(|| is_given_up().then_some(None));
            if let Some(Some(value)) = platform.poll_until(entry.expires_ms, outcome).await {
                return value;
            }
        }
        let (began_ms, cell) = (platform.now_ms(), Rc::new(OnceCell::new()));
        self.insert(key.clone(), Entry { value: Rc::clone(&cell), expires_ms: began_ms + LOAD_MS });
        let _loading = Loading { memo: self, key: &key, cell: &cell };
        let (value, lifetime_ms) = load.await;
        if let Some(entry) =
            self.entries.borrow_mut().get_mut(&key).filter(|entry| Rc::ptr_eq(&entry.value, &cell))
        {
            entry.expires_ms = began_ms.saturating_add(lifetime_ms);
        }
        cell.get_or_init(|| value).clone()
    }

    fn current(&self, key: &K, now_ms: u64) -> Option<Entry<V>> {
        self.entries.borrow().get(key).filter(|entry| now_ms < entry.expires_ms).cloned()
    }

    fn is_entry(&self, key: &K, cell: &Rc<OnceCell<V>>) -> bool {
        self.entries.borrow().get(key).is_some_and(|entry| Rc::ptr_eq(&entry.value, cell))
    }

    /// A value that needs no waiting.
    pub fn peek(&self, key: &K, now_ms: u64) -> Option<V> {
        self.current(key, now_ms)?.value.get().cloned()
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
