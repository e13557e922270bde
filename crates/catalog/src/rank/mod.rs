//! Ranked search over operations: BM25F, with a query's verb read as an HTTP method.

mod document;
mod index;
mod query;
mod score;
mod vocabulary;
mod words;

pub(crate) use index::build as build_index;
pub use score::Hit;

/// A posting has 17 bits for its operation.
pub(crate) const MAX_OPERATIONS: usize = 1 << 17;

/// How one term bears on one operation. Packed, it fits a graph's integer.
#[derive(Clone, Copy)]
struct Posting {
    operation: usize,
    /// The term's saturated frequency over all fields, from 0 to 1.
    strength: f32,
    /// How much of what names the operation (its summary and path) the term is, from 0 to 1.
    share: f32,
}

impl Posting {
    const STEPS: f32 = 63.0;

    fn pack(self) -> u32 {
        let strength = (self.strength * Self::STEPS).ceil().min(Self::STEPS) as u32;
        let share = (self.share * Self::STEPS).round().min(Self::STEPS) as u32;
        (self.operation as u32) << 12 | strength << 6 | share
    }

    fn unpack(packed: u32) -> Self {
        Self {
            operation: (packed >> 12) as usize,
            strength: (packed >> 6 & 63) as f32 / Self::STEPS,
            share: (packed & 63) as f32 / Self::STEPS,
        }
    }
}

/// BM25's inverse document frequency.
fn rarity(operations_with_term: usize, operations: usize) -> f32 {
    let (with, all) = (operations_with_term as f32, operations as f32);
    (1.0 + (all - with + 0.5).max(0.5) / (with + 0.5)).ln()
}
