//! Algorithm 1 of Longpre et al. 2020, for one arm: a random search, more seeds of its winner, and SELECTBEST.
//!
//! It is a pure function of the validation scores so far. Test scores are not among its inputs, so they cannot choose
//! anything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Slot;
use crate::options::ProtocolKind as Kind;
use crate::system::error::Error;

/// The budget, which is the same for every arm.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Given")]
pub struct Protocol {
    #[serde(skip_serializing_if = "Kind::is_paper")]
    pub kind: Kind,
    /// Under rounds, an arm that has had so many stays undecided.
    #[serde(skip_serializing_if = "is_usual_max_rounds")]
    pub max_rounds: u32,
    /// K.
    pub configs: u32,
    /// T1.
    pub search_seeds: u32,
    /// T2, the search seeds among them.
    pub final_seeds: u32,
    /// How many of the final seeds SELECTBEST keeps.
    pub keep: u32,
    pub repeats: u32,
    /// The smallest difference worth having, in points.
    pub margin: f64,
    pub search: Strategy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Random,
    Halving,
}

const MAX_ROUNDS: u32 = 400;

fn is_usual_max_rounds(count: &u32) -> bool {
    *count == MAX_ROUNDS
}

impl Kind {
    fn is_paper(&self) -> bool {
        *self == Self::Paper
    }
}

/// `[protocol]` as it is written. The defaults depend on its `kind`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    kind: Option<Kind>,
    max_rounds: Option<u32>,
    configs: Option<u32>,
    search_seeds: Option<u32>,
    final_seeds: Option<u32>,
    keep: Option<u32>,
    repeats: Option<u32>,
    margin: Option<f64>,
    search: Option<Strategy>,
}

impl From<Given> for Protocol {
    fn from(given: Given) -> Self {
        let usual = if given.kind == Some(Kind::Rounds) { Self::of_rounds() } else { Self::default() };
        Self {
            kind: usual.kind,
            max_rounds: given.max_rounds.unwrap_or(usual.max_rounds),
            configs: given.configs.unwrap_or(usual.configs),
            search_seeds: given.search_seeds.unwrap_or(usual.search_seeds),
            final_seeds: given.final_seeds.unwrap_or(usual.final_seeds),
            keep: given.keep.unwrap_or(usual.keep),
            repeats: given.repeats.unwrap_or(usual.repeats),
            margin: given.margin.unwrap_or(usual.margin),
            search: given.search.unwrap_or(usual.search),
        }
    }
}

impl Protocol {
    /// Rounds spend their trials on the comparison, so their search is small.
    pub fn of_rounds() -> Self {
        Self { kind: Kind::Rounds, configs: 8, search_seeds: 2, ..Self::default() }
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            kind: Kind::Paper,
            max_rounds: MAX_ROUNDS,
            configs: 30,
            search_seeds: 3,
            final_seeds: 20,
            keep: 10,
            repeats: 1,
            margin: 1.0,
            search: Strategy::Random,
        }
    }
}

/// Each round of halving keeps one config in this many, and a short trial has this fraction of its config's epochs.
pub const HALVING_FACTOR: u32 = 3;

/// The validation score of each finished trial.
pub type Validation = BTreeMap<Slot, f64>;

/// The trials that must finish before the protocol can go on.
#[derive(Debug, PartialEq)]
pub struct Waiting(pub Vec<Slot>);

/// What the protocol chose.
#[derive(Debug, Clone, PartialEq)]
pub struct Selection {
    pub config: u32,
    /// All the seeds of that config.
    pub finals: Vec<Slot>,
    /// Those that SELECTBEST keeps, best first.
    pub kept: Vec<Slot>,
}

impl Protocol {
    /// Lines 5 to 12 of Algorithm 1.
    pub fn select(&self, scores: &Validation) -> Result<Selection, Waiting> {
        let config = self.best_config(scores)?;
        let finals: Vec<Slot> = (0..self.final_seeds).map(|seed| Slot::new(config, seed)).collect();
        require(scores, finals.iter().copied())?;
        let kept = best_first(finals.iter().map(|&slot| (slot, scores[&slot])), self.keep as usize);
        Ok(Selection { config, finals, kept })
    }

    /// RANDOMSEARCH: the config with the best mean validation score.
    pub fn best_config(&self, scores: &Validation) -> Result<u32, Waiting> {
        let mut configs: Vec<u32> = (0..self.configs).collect();
        for Round { seeds, short, survivors } in self.rounds() {
            let slots = |config: u32| (0..seeds).map(move |seed| Slot { config, seed, short });
            require(scores, configs.iter().flat_map(|&config| slots(config)))?;
            let mean = |config: u32| slots(config).map(|slot| scores[&slot]).sum::<f64>() / f64::from(seeds);
            configs = best_first(configs.iter().map(|&config| (config, mean(config))), survivors as usize);
        }
        Ok(configs[0])
    }

    fn rounds(&self) -> Vec<Round> {
        let last = Round { seeds: self.search_seeds, short: false, survivors: 1 };
        let fewer = |configs: u32| ((configs + 1) / HALVING_FACTOR).max(2).min(configs);
        match self.search {
            Strategy::Random => vec![last],
            Strategy::Halving => vec![
                Round { seeds: 1, short: true, survivors: fewer(self.configs) },
                Round { seeds: 1, short: false, survivors: fewer(fewer(self.configs)) },
                last,
            ],
        }
    }

    /// The trials of one run of the protocol: 107 at the paper's settings.
    pub fn trials(&self) -> usize {
        let (mut configs, mut seeds_run, mut trials) = (self.configs as usize, 0, 0);
        for round in self.rounds() {
            trials += configs * (round.seeds - seeds_run) as usize;
            (configs, seeds_run) = (round.survivors as usize, if round.short { 0 } else { round.seeds });
        }
        trials + (self.final_seeds - seeds_run) as usize
    }

    /// The finished trials that the protocol, as far as it has got, makes use of.
    pub fn used(&self, scores: &Validation) -> Vec<Slot> {
        let mut known = Validation::new();
        while let Err(Waiting(slots)) = self.select(&known) {
            let before = known.len();
            known.extend(slots.iter().filter_map(|slot| Some((*slot, *scores.get(slot)?))));
            if known.len() - before < slots.len() {
                break;
            }
        }
        known.into_keys().collect()
    }

    pub fn check(&self) -> crate::Result<()> {
        let finals = self.final_seeds;
        let rules = [
            ("configs", (1..=100_000).contains(&self.configs), "from 1 to 100000".to_owned()),
            ("final_seeds", (1..=10_000).contains(&finals), "from 1 to 10000".into()),
            ("search_seeds", (1..=finals).contains(&self.search_seeds), format!("from 1 to final_seeds ({finals})")),
            ("keep", (1..=finals).contains(&self.keep), format!("from 1 to final_seeds ({finals})")),
            ("repeats", (1..=10_000).contains(&self.repeats), "from 1 to 10000".into()),
            ("margin", self.margin >= 0.0 && self.margin.is_finite(), "0 or more points".into()),
        ];
        match rules.iter().find(|(_, holds, _)| !holds) {
            Some((key, _, rule)) => {
                Err(Error::input(format!("`{key}` is out of range")).help(format!("set {key} {rule}")))
            }
            None => Ok(()),
        }
    }
}

/// A round of the search: every config still in it runs `seeds` seeds, and the best `survivors` go on.
struct Round {
    seeds: u32,
    short: bool,
    survivors: u32,
}

fn require(scores: &Validation, slots: impl Iterator<Item = Slot>) -> Result<(), Waiting> {
    let missing: Vec<Slot> = slots.filter(|slot| !scores.contains_key(slot)).collect();
    if missing.is_empty() { Ok(()) } else { Err(Waiting(missing)) }
}

/// The `count` items with the highest scores. Ties go to the lowest item; means that differ only by rounding are tied.
pub fn best_first<T: Ord>(scored: impl Iterator<Item = (T, f64)>, count: usize) -> Vec<T> {
    let mut ranked: Vec<(i64, T)> = scored.map(|(item, score)| ((-score * 1e9).round() as i64, item)).collect();
    ranked.sort_unstable();
    ranked.into_iter().take(count).map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(protocol: &Protocol, score: impl Fn(Slot) -> f64) -> (Selection, Validation) {
        let mut scores = Validation::new();
        loop {
            match protocol.select(&scores) {
                Ok(selection) => return (selection, scores),
                Err(Waiting(slots)) => scores.extend(slots.into_iter().map(|slot| (slot, score(slot)))),
            }
        }
    }

    #[test]
    fn the_papers_budget_is_107_trials() {
        let (selection, scores) =
            run(&Protocol::default(), |slot| f64::from(slot.seed) - f64::from(slot.config.abs_diff(7)));
        assert_eq!((scores.len(), Protocol::default().trials(), selection.config), (107, 107, 7));
        assert_eq!(
            selection.kept.iter().map(|slot| slot.seed).collect::<Vec<_>>(),
            [19, 18, 17, 16, 15, 14, 13, 12, 11, 10]
        );
    }

    #[test]
    fn the_count_of_trials_is_what_any_protocol_runs() {
        for search in [Strategy::Random, Strategy::Halving] {
            for (configs, search_seeds) in (1..32).flat_map(|configs| [(configs, 1), (configs, 3)]) {
                let protocol = Protocol { configs, search_seeds, search, ..Protocol::default() };
                let (selection, scores) = run(&protocol, |slot| f64::from(slot.config));
                assert_eq!((scores.len(), protocol.used(&scores).len()), (protocol.trials(), protocol.trials()));
                assert_eq!(selection.config, configs - 1);
            }
        }
    }

    #[test]
    fn ties_go_to_the_lowest_config_and_seed_whatever_the_rounding() {
        let protocol = Protocol { configs: 2, final_seeds: 5, keep: 2, ..Protocol::default() };
        let scores = [[0.3, 0.2, 0.1, 0.3, 0.3], [0.1, 0.2, 0.3, 9.0, 9.0]];
        assert!(scores[0][..3].iter().sum::<f64>() < scores[1][..3].iter().sum::<f64>());
        let (selection, _) = run(&protocol, |slot| scores[slot.config as usize][slot.seed as usize]);
        assert_eq!(selection.kept, [Slot::new(0, 0), Slot::new(0, 3)]);
    }

    #[test]
    fn the_final_seeds_of_an_earlier_winner_do_not_sway_a_larger_search() {
        let score = |slot: Slot| if slot.seed >= 3 { 99.0 } else { f64::from(slot.config) };
        let small = Protocol { configs: 2, ..Protocol::default() };
        let (large, (_, mut scores)) = (Protocol { configs: 3, ..small }, run(&small, score));
        scores.extend((0..3).map(|seed| (Slot::new(2, seed), 2.0)));
        assert_eq!(large.best_config(&scores), Ok(2));
        assert_eq!(large.used(&scores).len(), 9);
    }
}
