//! Algorithm 1 of Longpre et al. 2020, for one arm: a random search, more seeds of its winner, and SELECTBEST.
//!
//! [`Protocol::select`] is the algorithm. It is a pure function of the validation scores so far. Test scores are not
//! among its inputs, so they cannot choose anything.

use std::collections::{BTreeMap, HashMap};

use super::planner::{Agenda, Extent, Job, Planner};
use crate::options::Phase;
use crate::results::Trial;
use crate::study::{Cell, Design, Protocol, Slot, Split, Strategy, TrialKey};

/// Each rung of halving keeps one config in this many, and a short trial has this fraction of its config's epochs.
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
        for Rung { seeds, short, survivors } in self.rungs() {
            let slots = |config: u32| (0..seeds).map(move |seed| Slot { config, seed, short });
            require(scores, configs.iter().flat_map(|&config| slots(config)))?;
            let mean = |config: u32| slots(config).map(|slot| scores[&slot]).sum::<f64>() / f64::from(seeds);
            configs = best_first(configs.iter().map(|&config| (config, mean(config))), survivors as usize);
        }
        Ok(configs[0])
    }

    fn rungs(&self) -> Vec<Rung> {
        let last = Rung { seeds: self.search_seeds, short: false, survivors: 1 };
        let fewer = |configs: u32| ((configs + 1) / HALVING_FACTOR).max(2).min(configs);
        match self.search {
            Strategy::Random => vec![last],
            Strategy::Halving => vec![
                Rung { seeds: 1, short: true, survivors: fewer(self.configs) },
                Rung { seeds: 1, short: false, survivors: fewer(fewer(self.configs)) },
                last,
            ],
        }
    }

    /// The trials of one search: 90 at the paper's settings.
    pub fn search_trials(&self) -> usize {
        let (mut configs, mut seeds_run, mut trials) = (self.configs as usize, 0, 0);
        for rung in self.rungs() {
            trials += configs * (rung.seeds - seeds_run) as usize;
            (configs, seeds_run) = (rung.survivors as usize, if rung.short { 0 } else { rung.seeds });
        }
        trials
    }

    /// The trials of one run of Algorithm 1: 107 at the paper's settings.
    pub fn trials(&self) -> usize {
        self.search_trials() + (self.final_seeds - self.search_seeds) as usize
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
}

/// A rung of the search: every config still in it runs `seeds` seeds, and the best `survivors` go on.
struct Rung {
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

/// The validation scores of one repeat of a cell. `trials` are in the order of their keys.
pub fn validation_of(trials: &[Trial], cell: &Cell, repeat: u32) -> Validation {
    let first = trials.partition_point(|trial| (&trial.key.cell, trial.key.repeat) < (cell, repeat));
    let own = trials[first..].iter().take_while(|trial| (&trial.key.cell, trial.key.repeat) == (cell, repeat));
    own.filter_map(|trial| Some((trial.key.slot, trial.usable_validation()?))).collect()
}

/// The algorithm for each repeat of each cell. A part is a cell.
pub struct Algorithm1 {
    protocol: Protocol,
    cells: Vec<Cell>,
    places: HashMap<Cell, usize>,
}

impl Algorithm1 {
    pub fn new(design: &Design) -> Self {
        let places = design.cells.iter().cloned().zip(0..).collect();
        Self { protocol: design.protocol, cells: design.cells.clone(), places }
    }

    fn job(&self, cell: &Cell, repeat: u32, slot: Slot) -> Job {
        let key = TrialKey { cell: cell.clone(), repeat, slot };
        match slot {
            Slot { short: true, .. } => Job { splits: &[Split::Validation], ..Job::new(key, Phase::Search, "short") },
            Slot { seed, .. } if seed < self.protocol.search_seeds => Job::new(key, Phase::Search, "search"),
            _ => Job::new(key, Phase::Final, "final"),
        }
    }
}

impl Planner for Algorithm1 {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Prepare, Phase::Search, Phase::Final]
    }

    fn extent(&self) -> Extent {
        Extent {
            cells: self.cells.len(),
            noun: "cell",
            most_trials_per_cell: self.protocol.trials().saturating_mul(self.protocol.repeats as usize),
            remedy: "lower `configs`, `repeats` or the seeds under [protocol], or split it into several studies",
            is_open_ended: false,
        }
    }

    fn parts(&self) -> usize {
        self.cells.len()
    }

    fn part_of(&self, key: &TrialKey) -> Option<usize> {
        self.places.get(&key.cell).copied()
    }

    fn cells(&self, part: usize) -> Vec<Cell> {
        vec![self.cells[part].clone()]
    }

    fn agenda(&self, part: usize, trials: &[Trial], _: usize) -> Agenda {
        let (cell, mut agenda) = (&self.cells[part], Agenda::default());
        for repeat in 0..self.protocol.repeats {
            let scores = validation_of(trials, cell, repeat);
            agenda.done += self.protocol.used(&scores).len();
            match self.protocol.select(&scores) {
                Err(Waiting(slots)) => agenda.due.extend(slots.into_iter().map(|slot| self.job(cell, repeat, slot))),
                Ok(selection) if repeat == 0 => agenda.best.push(self.job(cell, repeat, selection.kept[0])),
                Ok(_) => {}
            }
        }
        Agenda { later: self.extent().most_trials_per_cell - agenda.done - agenda.due.len(), ..agenda }
    }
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
