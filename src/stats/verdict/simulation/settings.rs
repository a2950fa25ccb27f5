//! The worlds that the verdict is tried in.

use super::world::World;
use crate::stats::random::{Rng, Stream};
use crate::study::{Kind, Protocol, Strategy, Study};

fn seeds_alone() -> World {
    World {
        protocol: Protocol::default(),
        failures: [0.0; 2],
        failures_vary: false,
        seed_in_common: 0.3,
        configs: [0.0; 2],
        alike: 0.5,
        plateau: false,
        test_set: 0.0,
        sample: 0.0,
    }
}

pub fn all_three() -> World {
    World { failures: [0.1; 2], configs: [1.0; 2], test_set: 0.7, ..seeds_alone() }
}

fn failing(chance: f64) -> World {
    World { failures: [chance; 2], ..seeds_alone() }
}

fn configs(deviation: f64) -> World {
    World { configs: [deviation; 2], ..seeds_alone() }
}

fn repeated(repeats: u32, sample: f64) -> World {
    World { protocol: Protocol { repeats, ..Protocol::default() }, sample, ..all_three() }
}

fn halving() -> Protocol {
    Protocol { search: Strategy::Halving, ..Protocol::default() }
}

fn quick() -> Protocol {
    Study::quickstart().with_protocol(Kind::Paper).unwrap().protocol
}

/// Those in which the verdict has the power that it aims for.
pub fn powerful() -> Vec<(&'static str, World)> {
    let sixty = Protocol { configs: 60, ..Protocol::default() };
    vec![
        ("Seeds alone", seeds_alone()),
        ("10% of runs fail", failing(0.1)),
        ("30% of runs fail", failing(0.3)),
        ("45% of runs fail", failing(0.45)),
        ("30% fail, by config", World { failures_vary: true, ..failing(0.3) }),
        ("55% fail, against 10%", World { failures: [0.55, 0.1], ..seeds_alone() }),
        ("Configs 0.25", configs(0.25)),
        ("Configs 0.5", configs(0.5)),
        ("Configs 1", configs(1.0)),
        ("Configs 3", configs(3.0)),
        ("Configs 1, against 0", World { configs: [1.0, 0.0], ..seeds_alone() }),
        ("Configs 0.5, seeds alike", World { seed_in_common: 0.65, ..configs(0.5) }),
        ("Configs 3, 0% alike", World { alike: 0.0, ..configs(3.0) }),
        ("Configs 3, 80% alike", World { alike: 0.8, ..configs(3.0) }),
        ("Configs 3, 95% alike", World { alike: 0.95, ..configs(3.0) }),
        ("Configs 3, 90% alike, K = 60", World { alike: 0.9, protocol: sixty, ..configs(3.0) }),
        ("Configs 1, plateau", World { plateau: true, ..configs(1.0) }),
        ("Configs 3, plateau", World { plateau: true, ..configs(3.0) }),
        ("Test set 0.5", World { test_set: 0.5, ..seeds_alone() }),
        ("Test set 1.5", World { test_set: 1.5, ..seeds_alone() }),
        ("All three", all_three()),
        ("All three, halving", World { protocol: halving(), ..all_three() }),
        ("All three, quickstart budget", World { protocol: quick(), ..all_three() }),
        ("3 repeats, sample 0.5, test set 1.5", World { test_set: 1.5, ..repeated(3, 0.5) }),
        ("5 repeats, sample 0", repeated(5, 0.0)),
        ("5 repeats, sample 1", repeated(5, 1.0)),
        ("10 repeats, sample 3", repeated(10, 3.0)),
    ]
}

/// Those in which it has less.
pub fn weak() -> Vec<(&'static str, World)> {
    let two_seeds = Protocol { configs: 1, search_seeds: 1, final_seeds: 2, keep: 2, ..Protocol::default() };
    vec![
        ("5 repeats, sample 3", repeated(5, 3.0)),
        ("3 repeats, sample 0", repeated(3, 0.0)),
        ("3 repeats, sample 1", repeated(3, 1.0)),
        ("3 repeats, sample 3", repeated(3, 3.0)),
        ("2 repeats, sample 3", repeated(2, 3.0)),
        ("One config, 2 seeds, test set 0.3", World { protocol: two_seeds, test_set: 0.3, ..seeds_alone() }),
        ("20% of runs fail", failing(0.2)),
        ("30% fail, halving", World { protocol: halving(), ..failing(0.3) }),
        ("30% fail, quickstart budget", World { protocol: quick(), ..failing(0.3) }),
        ("Configs 3, 90% alike, quickstart budget", World { alike: 0.9, protocol: quick(), ..configs(3.0) }),
        ("Configs 10, 99% alike", World { alike: 0.99, ..configs(10.0) }),
    ]
}

/// One of a series on which no constant was chosen.
pub fn drawn(nth: usize) -> World {
    fn one_of<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
        *rng.choose(items).unwrap()
    }
    let rng = &mut Stream::new(3).child("setting").child(nth).rng();
    let (configs, search_seeds, final_seeds, keep) =
        one_of(rng, &[(30, 3, 20, 10), (30, 3, 20, 10), (15, 2, 10, 5), (6, 2, 8, 4), (10, 1, 5, 5), (1, 1, 10, 3)]);
    let search = one_of(rng, &[Strategy::Random, Strategy::Random, Strategy::Random, Strategy::Halving]);
    let repeats = one_of(rng, &[1, 1, 1, 1, 1, 2, 3, 5]);
    let (failures, spread) = (one_of(rng, &[0.0, 0.5]) * rng.unit(), 0.15 * 30f64.powf(rng.unit()));
    // One config is a fixed setting: there is no search to be lucky in.
    let spread = if configs > 1 { spread } else { 0.0 };
    World {
        protocol: Protocol { configs, search_seeds, final_seeds, keep, repeats, search, ..Protocol::default() },
        failures: [failures, failures * one_of(rng, &[1.0, 1.0, 0.3])],
        failures_vary: one_of(rng, &[false, true]),
        seed_in_common: 0.65 * rng.unit(),
        configs: [spread, spread * one_of(rng, &[1.0, 1.0, 0.5])],
        alike: 0.95 * rng.unit(),
        plateau: one_of(rng, &[false, true]),
        test_set: one_of(rng, &[0.0, 1.5]) * rng.unit(),
        sample: if repeats > 1 { 3.0 * rng.unit() } else { 0.0 },
    }
}
