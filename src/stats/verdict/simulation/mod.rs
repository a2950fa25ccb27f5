//! The verdict's error rates on simulated studies, beside those of the paper's t-test.
//!
//! `cargo test --lib error_rates -- --ignored --nocapture` prints the tables in `docs/statistics.md`.

mod answers;
mod settings;
mod world;

use world::World;

use super::{Effect, Run, Verdict};
use crate::stats::random::Stream;
use crate::stats::{Welch, mean, variance};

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

impl Rates {
    /// A true effect only shifts an arm's scores, so one set of studies serves for every effect.
    fn of(name: &str, world: &World, studies: usize) -> Self {
        let study = |index: usize| {
            let runs = world.study(Stream::new(1).child(name).child(index));
            let pairs: Vec<(&Run, &Run)> = runs.iter().map(|[arm, baseline]| (arm, baseline)).collect();
            let kept = [0, 1].map(|side| runs.iter().flat_map(|pair| pair[side].kept()).collect::<Vec<f64>>());
            (Effect::between(&pairs, true), kept)
        };
        let (effects, kept): (Vec<Effect>, Vec<_>) = (0..studies).map(study).unzip();
        let differences: Vec<f64> = effects.iter().map(|effect| effect.difference).collect();
        let error = variance(&differences).unwrap().sqrt();
        // Arms that are made differently are shifted until they are equal on average.
        let offset = if world.has_equal_arms() { 0.0 } else { mean(&differences) };

        let percent = |count: usize| 100.0 * count as f64 / studies as f64;
        let rate = |effect: f64, margin: f64, verdicts: &[Verdict]| {
            let shifted =
                |found: &Effect| Effect { difference: found.difference - offset + effect * error, ..found.clone() };
            percent(effects.iter().filter(|found| verdicts.contains(&shifted(found).verdict(margin * error))).count())
        };
        let significant = |[arm, baseline]: &&[Vec<f64>; 2]| {
            let test = Welch::of(&arm.iter().map(|score| score - offset).collect::<Vec<_>>(), baseline).unwrap();
            test.p_greater().min(test.p_less()) < 0.05
        };
        let none = [Verdict::NoUsefulEffect];
        Self {
            false_effect: rate(0.0, 0.0, &[Verdict::Helps, Verdict::Hurts]),
            false_no_effect: rate(20.0, 20.0, &none).max(rate(-20.0, 20.0, &none)),
            finds_effect: rate(3.0, 2.0, &[Verdict::Helps]),
            finds_no_effect: rate(0.0, 4.0, &none),
            papers_false_effect: percent(kept.iter().filter(significant).count()),
        }
    }

    fn of_each<Name: AsRef<str> + Sync>(worlds: &[(Name, World)], studies: fn(&World) -> u32) -> Vec<Self> {
        let rates = crate::system::threads::each(worlds, |(name, world)| {
            Ok(Self::of(name.as_ref(), world, studies(world) as usize))
        });
        rates.unwrap()
    }

    fn columns(&self) -> [f64; 5] {
        [self.false_effect, self.false_no_effect, self.finds_effect, self.finds_no_effect, self.papers_false_effect]
    }
}

fn print_row(name: &str, [a, b, c, d, e]: [f64; 5]) {
    println!("| {name} | {a:.1} | {b:.1} | {c:.1} | {d:.1} | {e:.0} |");
}

#[test]
fn the_verdict_holds_its_level_where_the_papers_test_does_not() {
    let rates = Rates::of("All three", &settings::all_three(), 600);
    assert!(rates.false_effect < 7.0 && rates.finds_effect > 75.0 && rates.papers_false_effect > 30.0, "{rates:?}");
}

#[test]
#[ignore = "takes minutes"]
fn error_rates_in_every_setting() {
    let mut missed = Vec::new();
    for (worlds, power) in [(settings::powerful(), 75.0), (settings::weak(), 40.0)] {
        for ((name, world), rates) in
            worlds.iter().zip(Rates::of_each(&worlds, |world| (20_000 / world.protocol.repeats).max(4000)))
        {
            print_row(name, rates.columns());
            let one_degree_of_freedom = world.protocol.repeats == 2 || world.protocol.final_seeds == 2;
            let power = if one_degree_of_freedom { 15.0 } else { power };
            if rates.false_effect.max(rates.false_no_effect) > 6.0
                || rates.finds_effect.min(rates.finds_no_effect) < power
            {
                missed.push(*name);
            }
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
#[ignore = "takes minutes"]
fn error_rates_in_settings_drawn_at_random() {
    let worlds: Vec<(String, World)> = (0..100).map(|nth| (nth.to_string(), settings::drawn(nth))).collect();
    let rates = Rates::of_each(&worlds, |_| 2000);
    let sorted = |column: usize| {
        let mut values: Vec<f64> = rates.iter().map(|rates| rates.columns()[column]).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    for (name, rank) in [("Lowest", 0), ("Tenth lowest", 9), ("Median", 50), ("Tenth highest", 90), ("Highest", 99)] {
        print_row(name, std::array::from_fn(|column| sorted(column)[rank]));
    }
    for ((_, world), rates) in worlds.iter().zip(&rates) {
        if rates.false_effect > 6.0 || rates.finds_effect < 15.0 {
            println!("{rates:.1?} in {world:?}");
        }
    }
    assert!(sorted(0)[90] <= 6.0 && sorted(0)[99] <= 8.0 && sorted(1)[99] <= 6.0 && sorted(2)[50] >= 70.0);
}
