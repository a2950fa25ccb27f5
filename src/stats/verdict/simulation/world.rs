//! Made-up arms, put through the real protocol.

use super::super::{Run, Scores};
use crate::protocol::algorithm1::Validation;
use crate::stats::mean;
use crate::stats::random::{Rng, Stream};
use crate::study::{Protocol, Slot};

/// Test examples.
const UNITS: usize = 200;

/// Deviations in points. A seed's own is 1: 0.7 that shows on every split, and 0.7 on each split alone.
/// Each pair has the arm's value, then the baseline's.
#[derive(Debug, Clone, Copy)]
pub struct World {
    pub protocol: Protocol,
    /// The chance that a run ends 30 points lower.
    pub failures: [f64; 2],
    /// Each config has its own chance, from none to twice that.
    pub failures_vary: bool,
    /// The part of a seed's 0.7 that it has in every config and in both arms.
    pub seed_in_common: f64,
    /// Between configs, and the share of that variance which the arms have in common.
    pub configs: [f64; 2],
    pub alike: f64,
    /// Most configs are near the best and a few far below, in place of a normal spread.
    pub plateau: bool,
    /// Of the difference between the arms on one test set, and on one training sample.
    pub test_set: f64,
    pub sample: f64,
}

impl World {
    pub fn has_equal_arms(&self) -> bool {
        self.failures[0] == self.failures[1] && self.configs[0] == self.configs[1]
    }

    /// The arm's run and the baseline's, for each repeat.
    pub fn study(&self, stream: Stream) -> Vec<[Run; 2]> {
        let mut rng = stream.rng();
        let on_units = [(); 2].map(|()| {
            (0..UNITS).map(|_| self.test_set * (UNITS as f64 / 2.0).sqrt() * rng.normal()).collect::<Vec<_>>()
        });
        (0..self.protocol.repeats)
            .map(|repeat| [0, 1].map(|side| self.run(side, stream.child(repeat).rng(), &on_units[side], &mut rng)))
            .collect()
    }

    /// `shared` draws what the two arms have in common. `on_units` is how this arm fares on each test example.
    fn run(&self, side: usize, mut shared: Rng, on_units: &[f64], rng: &mut Rng) -> Run {
        let protocol = &self.protocol;
        let sample = self.sample * rng.normal() / 2f64.sqrt();
        let shape = |z: f64| if self.plateau { -z * z / 2f64.sqrt() } else { z };
        let quality: Vec<f64> = (0..protocol.configs)
            .map(|_| {
                self.configs[side]
                    * (self.alike.sqrt() * shape(shared.normal()) + (1.0 - self.alike).sqrt() * shape(rng.normal()))
            })
            .collect();
        let failures: Vec<f64> = (0..protocol.configs)
            .map(|_| self.failures[side] * if self.failures_vary { 2.0 * shared.unit() } else { 1.0 })
            .collect();
        let of_seed: Vec<f64> = (0..protocol.final_seeds).map(|_| self.seed_in_common * shared.normal()).collect();
        let on_test_set = mean(on_units);
        let of_trial = (0.7f64.powi(2) - self.seed_in_common.powi(2)).sqrt();

        let (mut validation, mut tests) = (Validation::new(), std::collections::BTreeMap::new());
        let selection = loop {
            let slots = match protocol.select(&validation) {
                Ok(selection) => break selection,
                Err(waiting) => waiting.0,
            };
            for slot in slots {
                let failed = if rng.unit() < failures[slot.config as usize] { -30.0 } else { 0.0 };
                let level = sample
                    + quality[slot.config as usize]
                    + of_seed[slot.seed as usize]
                    + of_trial * rng.normal()
                    + failed;
                validation.insert(slot, level + 0.7 * rng.normal());
                tests.insert(slot, level + on_test_set + 0.7 * rng.normal());
            }
        };
        let scores = |slot: &Slot| Scores { seed: slot.seed, validation: validation[slot], test: tests[slot] };
        let mut finals: Vec<Scores> = selection.finals.iter().map(scores).collect();
        finals.sort_by(|a, b| b.validation.total_cmp(&a.validation));
        let contributions = |kept: &Scores| {
            let values: Vec<f64> =
                on_units.iter().map(|unit| unit + 0.7 * (UNITS as f64).sqrt() * rng.normal()).collect();
            let shift = kept.test - mean(&values);
            values.into_iter().map(|value| value + shift).collect()
        };
        let searched = |config: u32| {
            let seeds: Vec<Scores> = (0..protocol.search_seeds)
                .map(|seed| Slot::new(config, seed))
                .filter(|slot| tests.contains_key(slot))
                .map(|slot| scores(&slot))
                .collect();
            (!seeds.is_empty()).then_some((config, seeds))
        };
        Run {
            search: (0..protocol.configs).filter_map(searched).collect(),
            contributions: finals[..protocol.keep as usize].iter().map(contributions).collect(),
            keep: protocol.keep as usize,
            finals,
        }
    }
}
