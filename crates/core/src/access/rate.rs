//! Counting each principal's calls, in this isolate.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Principal;

const WINDOW_MS: u64 = 60_000;

#[derive(Default)]
pub(crate) struct RateLimiter {
    /// When each principal's minute ends, and its calls so far.
    windows: RefCell<HashMap<Principal, (u64, u32)>>,
}

impl RateLimiter {
    /// The error is the seconds to wait.
    pub fn count(&self, principal: Principal, per_minute: u32, now_ms: u64) -> Result<(), u64> {
        let mut windows = self.windows.borrow_mut();
        if windows.get(&principal).is_none_or(|&(ends_ms, _)| ends_ms <= now_ms) {
            windows.retain(|_, &mut (ends_ms, _)| ends_ms > now_ms);
        }
        let (ends_ms, calls) = windows.entry(principal).or_insert((now_ms + WINDOW_MS, 0));
        if *calls >= per_minute {
            return Err((*ends_ms - now_ms).div_ceil(1000));
        }
        *calls += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_principal_for_a_minute() {
        let limiter = RateLimiter::default();
        let count = |principal, now_ms| limiter.count(principal, 2, now_ms);
        assert_eq!([count(Principal::Key, 0), count(Principal::Key, 10)], [Ok(()), Ok(())]);
        assert_eq!(count(Principal::Key, 20_500), Err(40));
        assert_eq!(count(Principal::User("other".into()), 20_500), Ok(()));
        assert_eq!(count(Principal::Key, 60_000), Ok(()));
    }
}
