//! Chance that can be repeated.

use std::ops::Range;

use xtask::variant::SEEDS_VARIABLE;

/// The seeds that `STACK_E2E_SEEDS=FROM..TO` asks for, or else `usual`.
pub(crate) fn chosen(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var(SEEDS_VARIABLE) else {
        return usual;
    };
    let bounds = seeds.split_once("..");
    let range = bounds.and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    let range = range.filter(|range| !range.is_empty());
    range.unwrap_or_else(|| panic!("seeds are FROM..TO, such as 0..100, not {seeds:?}"))
}

/// SplitMix64, so that a seed means the same for ever.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = self.0;
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub(crate) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
