//! Reclaiming what a request holds after its client has gone.
//!
//! The runtime then drops the request's promises without a word, so its future is never polled
//! again and never dropped. Each future is therefore also listed here with a time by which it
//! would have ended, and a later request drops it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use futures_util::FutureExt;
use worker::Date;

type Reclaim = Box<dyn FnOnce()>;

thread_local! {
    /// By expiry, and then by a serial number.
    static LISTED: RefCell<BTreeMap<(u64, u64), Reclaim>> = RefCell::default();
    static SERIAL: Cell<u64> = const { Cell::new(0) };
    static RECLAIMING: Cell<bool> = const { Cell::new(false) };
}

/// `None` if `work` outlived `lifetime_ms` and was reclaimed.
pub async fn reclaimable<T: 'static>(
    lifetime_ms: u64,
    work: impl Future<Output = T> + 'static,
) -> Option<T> {
    let now_ms = Date::now().as_millis();
    reclaim_expired(now_ms);

    let slot = Rc::new(RefCell::new(Some(work.boxed_local())));
    let key = (now_ms + lifetime_ms, SERIAL.replace(SERIAL.get() + 1));
    let listed = Rc::clone(&slot);
    // It is still borrowed if the runtime ended it in mid-poll, and then cannot be dropped safely.
    let reclaim = move || drop(listed.try_borrow_mut().map(|mut work| work.take()));
    LISTED.with_borrow_mut(|all| all.insert(key, Box::new(reclaim)));
    let result = poll_fn(|context| match &mut *slot.borrow_mut() {
        Some(work) => work.poll_unpin(context).map(Some),
        None => Poll::Ready(None),
    })
    .await;
    LISTED.with_borrow_mut(|all| all.remove(&key));
    result
}

fn reclaim_expired(now_ms: u64) {
    let take_expired = |all: &mut BTreeMap<(u64, u64), Reclaim>| {
        all.first_entry().filter(|entry| entry.key().0 < now_ms).map(|entry| entry.remove())
    };
    while let Some(reclaim) = LISTED.with_borrow_mut(take_expired) {
        RECLAIMING.set(true);
        reclaim();
        RECLAIMING.set(false);
    }
}

/// Something that only its own request may drop. Timer ids, for one, are numbered per request, so
/// clearing another request's timer would cancel one of this request's.
pub struct OwnRequestOnly<T>(Option<T>);

impl<T> OwnRequestOnly<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("only this and `drop` take it")
    }

    pub fn get(&mut self) -> &mut T {
        self.0.as_mut().expect("only `into_inner` and `drop` take it")
    }
}

impl<T> Drop for OwnRequestOnly<T> {
    fn drop(&mut self) {
        if RECLAIMING.get() {
            std::mem::forget(self.0.take());
        }
    }
}
