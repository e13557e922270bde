//! Values that an isolate keeps for a while, each loaded by one request however many want it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use crate::Platform;

/// The loading request may be cancelled without a word, so others wait only this long.
const LOAD_MS: u64 = 10_000;

struct Entry<V> {
    /// `None` while it is being loaded.
    value: Option<V>,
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
    pub async fn get(
        &self,
        platform: &dyn Platform,
        key: K,
        load: impl Future<Output = (V, u64)>,
    ) -> V {
        let look = || match self.entries.borrow().get(&key) {
            Some(entry) if platform.now_ms() < entry.expires_ms => entry.value.clone().map(Some),
            _ => Some(None),
        };
        if let Some(Some(value)) = platform.poll_until(u64::MAX, look).await {
            return value;
        }
        let began_ms = platform.now_ms();
        self.insert(key.clone(), Entry { value: None, expires_ms: began_ms + LOAD_MS });
        let (value, lifetime_ms) = load.await;
        let expires_ms = began_ms.saturating_add(lifetime_ms);
        self.insert(key, Entry { value: Some(value.clone()), expires_ms });
        value
    }

    fn insert(&self, key: K, entry: Entry<V>) {
        let mut entries = self.entries.borrow_mut();
        entries.insert(key, entry);
        if entries.len() > self.capacity {
            let soonest = entries.iter().min_by_key(|(_, entry)| entry.expires_ms);
            let soonest = soonest.map(|(key, _)| key.clone()).expect("it is not empty");
            entries.remove(&soonest);
        }
    }
}
