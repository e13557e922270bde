//! Skipping the places at which a regular expression cannot match.
//!
//! QuickJS tries every place in turn. From its bytecode, this works out which characters can be the
//! first four of a match, and has QuickJS try only the places that have them. It errs towards trying.

use std::cell::RefCell;
use std::rc::Rc;

const DEPTH: usize = 4;
/// Each way through an expression has one of these bits at each depth. Further ways share them.
const LANES: usize = 16;
const ALL_LANES: u64 = (1 << LANES) - 1;
const MAX_STEPS: usize = 1000;
const MAX_BYTECODE: usize = 4096;
const MAX_REMEMBERED: usize = 16;
/// A filter is made for an expression's eighth use, or for a text so long.
const WARM_UP_USES: usize = 8;
const LONG_UNITS: usize = 1 << 16;

// From `libregexp.c` and `libregexp-opcode.h`. The tests of generated expressions fail if they change.
const HEADER_BYTES: usize = 8;
const UNICODE_FLAGS: u16 = 1 << 4 | 1 << 8;
/// The loop over all places, with which every expression starts that is not sticky.
const SEARCH_LOOP: [u8; 11] = [14, 6, 0, 0, 0, 6, 13, 245, 255, 255, 255];

unsafe extern "C" {
    safe fn lre_canonicalize(character: u32, is_unicode: bool) -> u32;
}

fn word(code: &[u8], at: usize, bytes: usize) -> Option<u32> {
    Some(code.get(at..at + bytes)?.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)))
}

enum Step {
    /// Takes one character, which if it is ASCII is in this set.
    Take(u128, usize),
    Go(usize),
    Fork(usize, usize),
    /// A match, or something after which the characters are not known.
    End,
}

fn decode(code: &[u8], at: usize, is_unicode: bool) -> Option<Step> {
    let opcode = *code.get(at)?;
    let target =
        |size: usize| (at + size).checked_add_signed(word(code, at + size - 4, 4)? as i32 as isize);
    let set = |ignores_case: bool, accepts: &dyn Fn(u32) -> bool| {
        let folded = |unit| if ignores_case { lre_canonicalize(unit, is_unicode) } else { unit };
        (0..128).filter(|&unit| accepts(folded(unit))).fold(0u128, |set, unit| set | 1 << unit)
    };
    Some(match opcode {
        // A character.
        1 | 2 => {
            let wanted = word(code, at + 1, 2)?;
            Step::Take(set(opcode == 2, &|unit| unit == wanted), at + 3)
        }
        // `.`, `\s` and `\S`.
        5..=8 => Step::Take(!0, at + 1),
        // A class.
        36..=39 => {
            let width = if opcode < 38 { 2 } else { 4 };
            let end = at + 3 + 2 * width * word(code, at + 1, 2)? as usize;
            let ranges = code.get(at + 3..end)?.chunks(2 * width);
            let ranges =
                ranges.map(|range| Some(word(range, 0, width)?..=word(range, width, width)?));
            let ranges: Vec<_> =
                ranges.flatten().take_while(|range| *range.start() < 128).collect();
            Step::Take(
                set(opcode % 2 == 1, &|unit| ranges.iter().any(|range| range.contains(&unit))),
                end,
            )
        }
        // Anchors and word boundaries, and the keeping of groups and counters.
        9..=12 | 28..=31 => Step::Go(at + 1),
        19 | 20 | 42 | 43 => Step::Go(at + 2),
        21 => Step::Go(at + 3),
        27 => Step::Go(at + 6),
        // A jump, or a look-around to jump over.
        13 | 40 | 41 => Step::Go(target(5)?),
        14 | 15 => Step::Fork(at + 5, target(5)?),
        22 => Step::Fork(at + 6, target(6)?),
        23..=26 => Step::Fork(at + 10, target(10)?),
        _ => Step::End,
    })
}

struct Filter {
    /// The expression without its search loop.
    sticky: Vec<u8>,
    /// For each ASCII character, the lanes that it fits at each depth.
    fits: [u64; 128],
    /// The same for the end of the text.
    end_fits: u64,
}

impl Filter {
    fn new(bytecode: &[u8], is_unicode: bool) -> Option<Self> {
        let (header, code) = bytecode.split_at(HEADER_BYTES);
        let code = code.strip_prefix(&SEARCH_LOOP)?;
        let mut filter = Self { sticky: [header, code].concat(), fits: [0; 128], end_fits: 0 };
        let (mut unfinished, mut ways) = (vec![(0, 0, [!0u128; DEPTH])], 0);
        for _ in 0..MAX_STEPS {
            let Some((at, depth, mut sets)) = unfinished.pop() else { return Some(filter) };
            match if depth == DEPTH { Step::End } else { decode(code, at, is_unicode)? } {
                Step::Take(set, next) => {
                    sets[depth] = set;
                    unfinished.push((next, depth + 1, sets));
                }
                Step::Go(next) => unfinished.push((next, depth, sets)),
                Step::Fork(a, b) => unfinished.extend([(a, depth, sets), (b, depth, sets)]),
                Step::End if depth == 0 => return None,
                Step::End => {
                    filter.add(ways % LANES, depth, sets);
                    ways += 1;
                }
            }
        }
        None
    }

    fn add(&mut self, lane: usize, length: usize, sets: [u128; DEPTH]) {
        for (depth, set) in sets.into_iter().enumerate() {
            let bit = depth * LANES + lane;
            self.end_fits |= u64::from(depth >= length) << bit;
            for (unit, fits) in self.fits.iter_mut().enumerate() {
                *fits |= ((set >> unit) as u64 & 1) << bit;
            }
        }
    }

    /// The first place at which a match could start.
    fn find<Unit: Copy + Into<usize>>(&self, text: &[Unit]) -> Option<usize> {
        let mut state = 0;
        let mut completes = |fits: u64| {
            state = (state << LANES | ALL_LANES) & fits;
            state >> ((DEPTH - 1) * LANES) != 0
        };
        let within =
            text.iter().position(|&unit| completes(*self.fits.get(unit.into()).unwrap_or(&!0)));
        let last = within
            .or_else(|| (text.len()..text.len() + DEPTH - 1).find(|_| completes(self.end_fits)));
        last.map(|last| last + 1 - DEPTH)
    }
}

struct Remembered {
    bytecode: Box<[u8]>,
    uses: usize,
    filter: Option<Rc<Filter>>,
}

thread_local! {
    static REMEMBERED: RefCell<Vec<Remembered>> = const { RefCell::new(Vec::new()) };
}

fn filter_for(bytecode: &[u8], is_unicode: bool, units: usize) -> Option<Rc<Filter>> {
    REMEMBERED.with_borrow_mut(|all| {
        let position =
            all.iter().position(|known| *known.bytecode == *bytecode).unwrap_or_else(|| {
                all.drain(..all.len().saturating_sub(MAX_REMEMBERED - 1));
                all.push(Remembered { bytecode: bytecode.into(), uses: 0, filter: None });
                all.len() - 1
            });
        let known = &mut all[position];
        if known.uses < WARM_UP_USES {
            known.uses += if units < LONG_UNITS { 1 } else { WARM_UP_USES };
            let is_due = known.uses >= WARM_UP_USES;
            known.filter = is_due.then(|| Filter::new(bytecode, is_unicode).map(Rc::new)).flatten();
        }
        known.filter.clone()
    })
}

/// The bytecode that starts at `start`.
pub(crate) unsafe fn bytecode<'a>(start: *const u8) -> &'a [u8] {
    std::slice::from_raw_parts(
        start,
        HEADER_BYTES + start.add(4).cast::<u32>().read_unaligned() as usize,
    )
}

/// `run` is QuickJS's matcher. It is given bytecode and a place, and gives 0 for no match.
pub(crate) fn search<Unit: Copy + Into<usize>>(
    bytecode: &[u8],
    text: &[Unit],
    mut from: usize,
    run: impl Fn(&[u8], usize) -> i32,
) -> i32 {
    let is_unicode = u16::from_le_bytes([bytecode[0], bytecode[1]]) & UNICODE_FLAGS != 0;
    // There, a character may be two units.
    let can_filter = bytecode.len() <= MAX_BYTECODE && !(is_unicode && size_of::<Unit>() == 2);
    let filter =
        can_filter.then(|| filter_for(bytecode, is_unicode, text.len().saturating_sub(from)));
    let Some(filter) = filter.flatten() else { return run(bytecode, from) };
    while let Some(gap) = text.get(from..).and_then(|rest| filter.find(rest)) {
        match run(&filter.sticky, from + gap) {
            0 => from += gap + 1,
            outcome => return outcome,
        }
    }
    0
}
