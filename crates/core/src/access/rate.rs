//! Counting events by the minute, in this isolate.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};

use http::HeaderMap;

const WINDOW_MS: u64 = 60_000;

pub(crate) struct RateLimiter<K> {
    /// When each key's minute ends, and its count so far.
    windows: RefCell<HashMap<K, (u64, u32)>>,
    next_sweep_ms: Cell<u64>,
}

impl<K> Default for RateLimiter<K> {
    fn default() -> Self {
        Self { windows: RefCell::default(), next_sweep_ms: Cell::new(0) }
    }
}

impl<K: Eq + Hash> RateLimiter<K> {
    /// The seconds to wait, if `key` has had its share.
    pub fn wait(&self, key: &K, per_minute: u32, now_ms: u64) -> Option<u64> {
        let (ends_ms, count) = *self.windows.borrow().get(key)?;
        (ends_ms > now_ms && count >= per_minute).then(|| (ends_ms - now_ms).div_ceil(1000))
    }

    pub fn add(&self, key: K, now_ms: u64) {
        let mut windows = self.windows.borrow_mut();
        if now_ms >= self.next_sweep_ms.get() {
            windows.retain(|_, &mut (ends_ms, _)| ends_ms > now_ms);
            self.next_sweep_ms.set(now_ms + WINDOW_MS);
        }
        let window = windows.entry(key).or_default();
        *window =
            if window.0 > now_ms { (window.0, window.1 + 1) } else { (now_ms + WINDOW_MS, 1) };
    }

    /// Undoes an `add`.
    pub fn refund(&self, key: &K) {
        if let Some((_, count)) = self.windows.borrow_mut().get_mut(key) {
            *count = count.saturating_sub(1);
        }
    }

    /// The error is the seconds to wait.
    pub fn count(&self, key: K, per_minute: u32, now_ms: u64) -> Result<(), u64> {
        self.wait(&key, per_minute, now_ms).map_or(Ok(()), Err)?;
        self.add(key, now_ms);
        Ok(())
    }
}

/// The client's address, as Cloudflare reports it. One machine has a whole /64 of IPv6.
pub(crate) fn address_of(headers: &HeaderMap) -> String {
    match headers.get("cf-connecting-ip").and_then(|address| address.to_str().ok()?.parse().ok()) {
        Some(IpAddr::V6(address)) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).to_string(),
        Some(address) => address.to_string(),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_key_for_a_minute() {
        let limiter = RateLimiter::default();
        let count = |key, now_ms| limiter.count(key, 2, now_ms);
        assert_eq!([count("a", 0), count("a", 10)], [Ok(()), Ok(())]);
        assert_eq!(count("a", 20_500), Err(40));
        assert_eq!(count("b", 20_500), Ok(()));
        assert_eq!(count("a", 60_000), Ok(()));
    }
}
