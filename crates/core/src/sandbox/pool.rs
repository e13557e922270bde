//! Any number of programs on two instances of the engine.
//!
//! Wasm memory never shrinks, so an instance for each program would soon fill the isolate. But a
//! program needs one only during a step. While it waits, it stays in the main instance until
//! another wants that, and is then parked as an image of the memory that it uses.
//!
//! A program too large to park keeps the main instance. Others then step in a small spare one. A
//! step that outgrows the spare has changed nothing outside it, and is run again later.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use super::image::{Baseline, Image};
use super::{Machine, Trap};
use crate::room::{Lease, Room};

const SPARE_BYTES: usize = 10 << 20;
const PARKING_BYTES: usize = 8 << 20;
/// Catalogs past this size take their room from the parking, down to half of it.
const USUAL_CATALOG_BYTES: usize = 5 << 20;

struct Parked {
    image: Image,
    lease: Lease,
}

pub(crate) struct Pool {
    main: Box<dyn Machine>,
    main_bytes: usize,
    occupant: Cell<Option<u64>>,
    /// What parking it would take, if that has been tried since its last step.
    occupant_bytes: Cell<usize>,
    baseline: Baseline,
    spare: OnceCell<Box<dyn Machine>>,
    new_machine: fn(usize) -> Box<dyn Machine>,
    parked: RefCell<HashMap<u64, Parked>>,
    parking: Room,
    tickets: Cell<u64>,
    /// Still set afterwards only if the runtime ended a request in the middle of a step.
    is_stepping: Cell<bool>,
}

/// One program's claim on the pool. Dropping it forgets the program.
pub(crate) struct Ticket<'a> {
    pool: &'a Pool,
    id: u64,
    fits_spare: bool,
}

impl Pool {
    pub fn new(
        main_bytes: usize,
        catalog_bytes: usize,
        new_machine: fn(usize) -> Box<dyn Machine>,
    ) -> Self {
        let taken = catalog_bytes.saturating_sub(USUAL_CATALOG_BYTES).min(PARKING_BYTES / 2);
        let main = new_machine(main_bytes);
        Self {
            baseline: Baseline::of(&*main),
            occupant_bytes: Cell::new(0),
            main,
            main_bytes,
            occupant: Cell::new(None),
            spare: OnceCell::new(),
            new_machine,
            parked: RefCell::default(),
            parking: Room::new(PARKING_BYTES - taken),
            tickets: Cell::new(0),
            is_stepping: Cell::new(false),
        }
    }

    pub fn ticket(&self) -> Ticket<'_> {
        let id = self.tickets.replace(self.tickets.get() + 1);
        Ticket { pool: self, id, fits_spare: true }
    }

    fn is_main(&self, machine: &dyn Machine) -> bool {
        std::ptr::addr_eq(machine, &*self.main)
    }

    /// Parks `id`, which is in `machine`, in the room that `lease` has or can get.
    fn park(&self, id: u64, machine: &dyn Machine, mut lease: Lease) -> Result<(), Lease> {
        let known = if self.is_main(machine) { &self.occupant_bytes } else { &Cell::new(0) };
        if !lease.could_have(known.get().max(self.baseline.least_bytes(machine))) {
            return Err(lease);
        }
        let image = self.baseline.save(machine);
        known.set(image.kept_bytes());
        if lease.resize(known.get()).is_err() {
            return Err(lease);
        }
        self.parked.borrow_mut().insert(id, Parked { image, lease });
        Ok(())
    }
}

impl Ticket<'_> {
    /// Runs `step` with this program in a machine. `None` if there is no room for that now, in
    /// which case whatever `step` returned is void. `step` says whether the program goes on.
    pub fn try_step<T>(
        &mut self,
        step: impl FnOnce(&dyn Machine) -> (Result<bool, Trap>, T),
    ) -> Option<T> {
        let pool = self.pool;
        // Cloudflare's own CPU limit does that. The program is gone, and its memory is not worth keeping.
        if pool.is_stepping.get() {
            pool.is_stepping.set(false);
            pool.occupant.set(None);
        }
        let step = |machine: &dyn Machine| {
            pool.is_stepping.set(pool.is_main(machine));
            if pool.is_main(machine) {
                pool.occupant_bytes.set(0);
            }
            let stepped = step(machine);
            pool.is_stepping.set(false);
            stepped
        };
        if pool.occupant.get() == Some(self.id) {
            return Some(step(&*pool.main).1);
        }
        let (image, lease) = match pool.parked.borrow_mut().remove(&self.id) {
            Some(Parked { image, lease }) => (Some(image), lease),
            None => (None, pool.parking.empty_lease()),
        };
        // This program's place in the parking can go to the one that it displaces.
        let vacated = pool.occupant.get().map(|occupant| pool.park(occupant, &*pool.main, lease));
        let Some(Err(mut lease)) = vacated else {
            pool.occupant.set(Some(self.id));
            pool.baseline.load(&*pool.main, image.as_ref());
            drop(image);
            return Some(step(&*pool.main).1);
        };

        // With the parking full of small programs, waiting is better than running a step in vain.
        let is_blocked = pool.main.used_bytes() > PARKING_BYTES / 4;
        let spare_bytes = SPARE_BYTES.min(pool.main_bytes);
        self.fits_spare &=
            image.as_ref().is_none_or(|image| image.length < spare_bytes - (1 << 20));
        if is_blocked && self.fits_spare {
            let spare = &**pool.spare.get_or_init(|| (pool.new_machine)(spare_bytes));
            pool.baseline.load(spare, image.as_ref());
            match step(spare) {
                (Err(Trap::OutOfMemory), _) => {}
                (Ok(true), result) => match pool.park(self.id, spare, lease) {
                    Ok(()) => return Some(result),
                    Err(kept) => lease = kept,
                },
                (_, result) => return Some(result),
            }
            self.fits_spare = false;
        }
        if let Some(image) = image {
            pool.parked.borrow_mut().insert(self.id, Parked { image, lease });
        }
        None
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.pool.parked.borrow_mut().remove(&self.id);
        if self.pool.occupant.get() == Some(self.id) {
            self.pool.occupant.set(None);
        }
    }
}
