//! The verdict's error rates on simulated studies, beside those of the paper's t-test.
//!
//! `cargo test --lib simulation -- --ignored --nocapture` prints the table in `docs/statistics.md`.

use super::{Effect, Run, Scores, Verdict};
use crate::random::{Rng, Stream};
use crate::stats::{Welch, mean, variance};
use crate::study::protocol::Validation;
use crate::study::{Protocol, Slot};

/// Groups of test examples.
const UNITS: usize = 40;

/// Deviations in points. A seed's own is 1: 0.7 that shows on every split, and 0.7 on each split alone.
#[derive(Clone, Copy)]
struct World {
    name: &'static str,
    protocol: Protocol,
    /// The chance that a run ends 30 points lower.
    failures: f64,
    /// Between configs, and the share of that variance which the arms have in common.
    configs: f64,
    alike: f64,
    /// Most configs are near the best and a few far below, in place of a normal spread.
    plateau: bool,
    /// Of the difference between the arms on one test set, and on one training sample.
    test_set: f64,
    sample: f64,
}

impl World {
    /// `shared` seeds what the two arms have in common. `on_units` is how this arm fares on each group of examples.
    fn run(&self, shared: &Rng, on_units: &[f64], rng: &mut Rng) -> Run {
        let (mut shared, protocol) = (shared.clone(), &self.protocol);
        let sample = self.sample * rng.normal() / 2f64.sqrt();
        let shape = |z: f64| if self.plateau { -z * z / 2f64.sqrt() } else { z };
        let quality: Vec<f64> = (0..protocol.configs)
            .map(|_| {
                self.configs
                    * (self.alike.sqrt() * shape(shared.normal()) + (1.0 - self.alike).sqrt() * shape(rng.normal()))
            })
            .collect();
        let luck: Vec<f64> = (0..protocol.final_seeds).map(|_| shared.normal()).collect();

        let (mut validation, mut tests) = (Validation::new(), std::collections::BTreeMap::new());
        let selection = loop {
            let slots = match protocol.select(&validation) {
                Ok(selection) => break selection,
                Err(waiting) => waiting.0,
            };
            for slot in slots {
                let failed = if rng.unit() < self.failures { -30.0 } else { 0.0 };
                let level = sample
                    + quality[slot.config as usize]
                    + 0.3 * luck[slot.seed as usize]
                    + 0.63 * rng.normal()
                    + failed;
                validation.insert(slot, level + 0.7 * rng.normal());
                tests.insert(slot, level + mean(on_units) + 0.7 * rng.normal());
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

    /// One study of two arms that are truly equal, and whether the paper's test sees a difference either way.
    fn study(&self, stream: Stream) -> (Effect, bool) {
        let mut rng = stream.rng();
        let on_units = [(); 2].map(|()| {
            (0..UNITS).map(|_| self.test_set * (UNITS as f64 / 2.0).sqrt() * rng.normal()).collect::<Vec<_>>()
        });
        let runs: Vec<[Run; 2]> = (0..self.protocol.repeats)
            .map(|repeat| on_units.each_ref().map(|units| self.run(&stream.child(repeat).rng(), units, &mut rng)))
            .collect();
        let kept = [0, 1].map(|arm| runs.iter().flat_map(|pair| pair[arm].kept()).collect::<Vec<f64>>());
        let test = Welch::of(&kept[0], &kept[1]).unwrap();
        let pairs: Vec<(&Run, &Run)> = runs.iter().map(|[arm, baseline]| (arm, baseline)).collect();
        (Effect::between(&pairs, true), test.p_greater().min(test.p_less()) < 0.05)
    }

    /// A true effect only shifts an arm's scores, so one set of studies serves for every effect.
    fn rates(&self, studies: usize) -> Rates {
        let all: Vec<(Effect, bool)> =
            (0..studies).map(|index| self.study(Stream::new(1).child(self.name).child(index))).collect();
        let error = variance(&all.iter().map(|(effect, _)| effect.difference).collect::<Vec<_>>()).unwrap().sqrt();
        let percent = |count: usize| 100.0 * count as f64 / studies as f64;
        let rate = |effect: f64, margin: f64, verdicts: &[Verdict]| {
            let verdict = |found: &Effect| {
                Effect { difference: found.difference + effect * error, ..found.clone() }.verdict(margin * error)
            };
            percent(all.iter().filter(|(found, _)| verdicts.contains(&verdict(found))).count())
        };
        Rates {
            false_effect: rate(0.0, 0.0, &[Verdict::Helps, Verdict::Hurts]),
            false_no_effect: rate(20.0, 20.0, &[Verdict::NoUsefulEffect]),
            finds_effect: rate(3.0, 2.0, &[Verdict::Helps]),
            finds_no_effect: rate(0.0, 4.0, &[Verdict::NoUsefulEffect]),
            papers_false_effect: percent(all.iter().filter(|(_, significant)| *significant).count()),
        }
    }
}

/// Percentages of studies. The margins are the least favourable for the two errors.
#[derive(Debug)]
struct Rates {
    false_effect: f64,
    false_no_effect: f64,
    /// At a true effect of three standard errors, and a margin of two.
    finds_effect: f64,
    /// At no effect, and a margin of four standard errors.
    finds_no_effect: f64,
    papers_false_effect: f64,
}

fn worlds() -> Vec<World> {
    let paper = Protocol::default();
    let seeds = World {
        name: "Seeds alone",
        protocol: paper,
        failures: 0.0,
        configs: 0.0,
        alike: 0.5,
        plateau: false,
        test_set: 0.0,
        sample: 0.0,
    };
    let all = World { name: "All three", failures: 0.1, configs: 1.0, test_set: 0.7, ..seeds };
    let repeated = |name, repeats, sample| World { name, protocol: Protocol { repeats, ..paper }, sample, ..all };
    vec![
        seeds,
        World { name: "10% of runs fail", failures: 0.1, ..seeds },
        World { name: "30% of runs fail", failures: 0.3, ..seeds },
        World { name: "45% of runs fail", failures: 0.45, ..seeds },
        World { name: "Configs 0.25", configs: 0.25, ..seeds },
        World { name: "Configs 0.5", configs: 0.5, ..seeds },
        World { name: "Configs 1", configs: 1.0, ..seeds },
        World { name: "Configs 3", configs: 3.0, ..seeds },
        World { name: "Configs 1, plateau", configs: 1.0, plateau: true, ..seeds },
        World { name: "Configs 3, alike", configs: 3.0, alike: 0.95, ..seeds },
        World { name: "Configs 3, plateau", configs: 3.0, plateau: true, ..seeds },
        World { name: "Test set 0.5", test_set: 0.5, ..seeds },
        World { name: "Test set 1.5", test_set: 1.5, ..seeds },
        all,
        World {
            name: "All three, halving",
            protocol: Protocol { search: crate::study::Strategy::Halving, ..paper },
            ..all
        },
        World { name: "All three, quickstart budget", protocol: crate::study::Study::quickstart().protocol, ..all },
        repeated("3 repeats, sample 0", 3, 0.0),
        repeated("3 repeats, sample 1", 3, 1.0),
        repeated("3 repeats, sample 3", 3, 3.0),
        repeated("5 repeats, sample 0", 5, 0.0),
        repeated("5 repeats, sample 1", 5, 1.0),
        repeated("5 repeats, sample 3", 5, 3.0),
    ]
}

#[test]
fn the_verdict_holds_its_level_where_the_papers_test_does_not() {
    let rates = worlds().iter().find(|world| world.name == "All three").unwrap().rates(600);
    assert!(rates.false_effect < 7.0 && rates.finds_effect > 65.0 && rates.papers_false_effect > 30.0, "{rates:?}");
}

#[test]
#[ignore = "takes two minutes"]
fn error_rates_in_every_world() {
    let all = worlds();
    let parts = all.chunks(all.len().div_ceil(crate::threads::cores()));
    let rates = crate::threads::each(parts, |part| Ok(part.iter().map(|world| world.rates(4000)).collect::<Vec<_>>()));
    let rates: Vec<Rates> = rates.unwrap().into_iter().flatten().collect();
    for (
        World { name, .. },
        Rates { false_effect, false_no_effect, finds_effect, finds_no_effect, papers_false_effect },
    ) in all.iter().zip(&rates)
    {
        println!(
            "| {name} | {false_effect:.1} | {false_no_effect:.1} | {finds_effect:.0} | {finds_no_effect:.0} | {papers_false_effect:.0} |"
        );
    }
    assert!(rates.iter().all(|rates| rates.false_effect <= 6.0 && rates.false_no_effect <= 6.0));
    // Power is short of that in the settings that docs/statistics.md names.
    let is_short =
        |world: &World| world.protocol.repeats == 3 || world.sample > 1.0 || world.configs == 0.0 || world.alike > 0.5;
    assert!(
        all.iter().zip(&rates).all(|(world, rates)| rates.finds_effect >= if is_short(world) { 40.0 } else { 70.0 })
    );
}
