//! A waiting program's memory, kept as its differences from a new engine's.
//!
//! It is in small pieces, as large ones of many sizes would leave gaps in the Worker's own memory.

use super::Machine;

const CELL_BYTES: usize = 512;
const PIECE_BYTES: usize = CELL_BYTES * u128::BITS as usize;

struct Piece {
    /// A bit for each cell that differs.
    changed: u128,
    cells: Box<[u8]>,
}

pub(super) struct Image {
    /// Of the memory.
    pub length: usize,
    pieces: Vec<Piece>,
}

/// A new engine's memory, in whole pieces.
pub(super) struct Baseline(Box<[u8]>);

impl Image {
    pub fn kept_bytes(&self) -> usize {
        self.pieces.iter().map(|piece| size_of::<Piece>() + piece.cells.len()).sum()
    }
}

impl Baseline {
    pub fn of(machine: &dyn Machine) -> Self {
        let length = machine.used_bytes();
        let mut bytes = vec![0; length.next_multiple_of(PIECE_BYTES)];
        machine.read(0, &mut bytes[..length]);
        Self(bytes.into())
    }

    /// The least that `save` would keep.
    pub fn least_bytes(&self, machine: &dyn Machine) -> usize {
        machine.used_bytes().saturating_sub(self.0.len())
    }

    pub fn save(&self, machine: &dyn Machine) -> Image {
        let (length, mut buffer) = (machine.used_bytes(), vec![0; PIECE_BYTES]);
        let pieces = (0..length).step_by(PIECE_BYTES).map(|start| {
            let used = PIECE_BYTES.min(length - start);
            machine.read(start, &mut buffer[..used]);
            let (mut changed, mut kept) = (0, 0);
            for (index, at) in (0..used).step_by(CELL_BYTES).enumerate() {
                let original = self.0.get(start + at..start + at + CELL_BYTES);
                if original.is_none_or(|original| differ(original, &buffer[at..at + CELL_BYTES])) {
                    buffer.copy_within(at..at + CELL_BYTES, kept);
                    (changed, kept) = (changed | 1 << index, kept + CELL_BYTES);
                }
            }
            Piece { changed, cells: buffer[..kept].into() }
        });
        Image { length, pieces: pieces.collect() }
    }

    /// With no image, the machine is a new engine.
    pub fn load(&self, machine: &dyn Machine, image: Option<&Image>) {
        let Some(Image { length, pieces }) = image else { return machine.reset(None) };
        machine.reset(Some(*length));
        let mut buffer = vec![0; PIECE_BYTES];
        for (start, Piece { changed, cells }) in (0..).step_by(PIECE_BYTES).zip(pieces) {
            if let Some(original) = self.0.get(start..start + PIECE_BYTES) {
                buffer.copy_from_slice(original);
            }
            let places = buffer.chunks_mut(CELL_BYTES).enumerate();
            let places = places.filter(|(index, _)| changed >> index & 1 == 1);
            places
                .zip(cells.chunks(CELL_BYTES))
                .for_each(|((_, place), cell)| place.copy_from_slice(cell));
            machine.write(start, &buffer[..PIECE_BYTES.min(length - start)]);
        }
    }
}

/// In wasm, `!=` on slices goes byte by byte, and this is compiled to SIMD.
fn differ(a: &[u8], b: &[u8]) -> bool {
    a.iter().zip(b).fold(0, |found, (a, b)| found | a ^ b) != 0
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{Messenger, Trap};

    struct Memory(RefCell<Vec<u8>>);

    impl Machine for Memory {
        fn reset(&self, length: Option<usize>) {
            self.0.replace(vec![0xee; length.unwrap()]);
        }

        fn used_bytes(&self) -> usize {
            self.0.borrow().len()
        }

        fn read(&self, start: usize, bytes: &mut [u8]) {
            bytes.copy_from_slice(&self.0.borrow()[start..start + bytes.len()]);
        }

        fn write(&self, start: usize, bytes: &[u8]) {
            self.0.borrow_mut()[start..start + bytes.len()].copy_from_slice(bytes);
        }

        fn step(&self, _: &[u8], _: &[u8], _: u64, _: &mut dyn Messenger) -> Result<(), Trap> {
            unreachable!()
        }

        fn fuel(&self) -> u64 {
            0
        }
    }

    #[test]
    fn memory_comes_back_as_it_was_and_only_changes_are_kept() {
        let mut random = fastrand::Rng::with_seed(1);
        let original: Vec<_> = (0..150_000).map(|_| random.u8(..)).collect();
        let baseline = Baseline::of(&Memory(original.clone().into()));
        for _ in 0..30 {
            let mut bytes = original.clone();
            bytes.resize(random.usize(1..300_000), 7);
            for _ in 0..10 {
                let at = random.usize(..bytes.len());
                bytes[at] ^= 1;
            }
            let machine = Memory(bytes.clone().into());
            let image = baseline.save(&machine);
            let most = bytes.len().saturating_sub(original.len()) + 14 * CELL_BYTES;
            assert!((baseline.least_bytes(&machine)..most).contains(&image.kept_bytes()));
            baseline.load(&machine, Some(&image));
            assert!(machine.0.take() == bytes);
        }
    }
}
