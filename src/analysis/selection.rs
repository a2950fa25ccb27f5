//! The trials that Algorithm 1 chose, found again from the stored validation scores.

use std::collections::BTreeMap;

use crate::results::Trial;
use crate::stats::objective::Objective;
use crate::stats::verdict::{Run, Scores};
use crate::stats::{mean, variance};
use crate::study::protocol::{Validation, best_first};
use crate::study::{Protocol, Slot};

/// One finished run of Algorithm 1.
pub struct Selected<'a> {
    pub repeat: u32,
    pub config: u32,
    /// How many configs were drawn.
    pub configs: usize,
    /// The search seeds of each config that was trained in full.
    pub search: Vec<(u32, Vec<&'a Trial>)>,
    /// All the seeds of the chosen config, best by validation first. Each has a test score.
    pub finals: Vec<&'a Trial>,
    pub keep: usize,
}

pub fn validation_of(trials: &[&Trial]) -> Vec<f64> {
    trials.iter().filter_map(|trial| trial.validation).collect()
}

pub fn test_of(trials: &[&Trial]) -> Vec<f64> {
    trials.iter().filter_map(|trial| trial.test).collect()
}

/// A trial's validation score, turned so that higher is better. Trials that have none are all tied.
fn merit(trial: &Trial, objective: &Objective) -> f64 {
    trial.validation.map_or(0.0, |score| score * objective.validation_sign())
}

fn merits(trials: &[&Trial], objective: &Objective) -> Vec<f64> {
    trials.iter().map(|trial| merit(trial, objective)).collect()
}

fn by_config<'a>(trials: impl Iterator<Item = &'a Trial>) -> BTreeMap<u32, Vec<&'a Trial>> {
    let mut configs: BTreeMap<u32, Vec<&Trial>> = BTreeMap::new();
    trials
        .filter(|trial| trial.is_result())
        .for_each(|trial| configs.entry(trial.key.slot.config).or_default().push(trial));
    configs.values_mut().for_each(|seeds| seeds.sort_by_key(|trial| trial.key.slot));
    configs
}

impl<'a> Selected<'a> {
    /// `None` while the protocol still waits for a trial.
    pub fn measured(trials: &[&'a Trial], protocol: &Protocol) -> Option<Self> {
        let by_slot: BTreeMap<Slot, &Trial> = trials.iter().map(|&trial| (trial.key.slot, trial)).collect();
        let scores: Validation =
            trials.iter().filter_map(|trial| Some((trial.key.slot, trial.usable_validation()?))).collect();
        let selection = protocol.select(&scores).ok()?;
        let searched = protocol.used(&scores).into_iter().filter(|slot| slot.seed < protocol.search_seeds);
        let finals = Self::ranked(selection.finals.iter().map(|slot| by_slot[slot]), Objective::POINTS);
        (finals.len() == selection.finals.len()).then(|| Self {
            repeat: trials[0].key.repeat,
            config: selection.config,
            configs: protocol.configs as usize,
            search: by_config(searched.map(|slot| by_slot[&slot])).into_iter().collect(),
            finals,
            keep: selection.kept.len(),
        })
    }

    /// Trials run elsewhere may have any budget. Configs are compared on as many seeds as most of them have, lowest
    /// first, so that the winner's further seeds do not count towards choosing it. Without validation scores there
    /// is one config, and all its seeds are kept.
    pub fn imported(trials: &[&'a Trial], keep: usize, objective: &Objective) -> Option<Self> {
        let configs = by_config(trials.iter().copied());
        let mut counts: Vec<usize> = configs.values().map(Vec::len).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let seeds = counts.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?[0];
        let search: Vec<(u32, Vec<&Trial>)> =
            configs.iter().map(|(&config, all)| (config, all[..all.len().min(seeds)].to_vec())).collect();
        let config = best_first(search.iter().map(|(config, seeds)| (*config, mean(&merits(seeds, objective)))), 1)[0];
        let finals = Self::ranked(configs[&config].iter().copied(), objective);
        let keep = if objective.validation.is_some() { keep.min(finals.len()) } else { finals.len() };
        let repeat = trials[0].key.repeat;
        (!finals.is_empty()).then_some(Self { repeat, config, configs: configs.len(), search, finals, keep })
    }

    /// `trials` are in the order of their seeds.
    fn ranked(trials: impl Iterator<Item = &'a Trial>, objective: &Objective) -> Vec<&'a Trial> {
        let trials: Vec<&Trial> = trials.filter(|trial| trial.test.is_some()).collect();
        best_first(merits(&trials, objective).into_iter().enumerate(), trials.len())
            .into_iter()
            .map(|place| trials[place])
            .collect()
    }

    pub fn kept(&self) -> &[&'a Trial] {
        &self.finals[..self.keep]
    }

    /// How many units of the test score one of the validation score stands for. Where they are two metrics, such as a
    /// loss and accuracy, it is the ratio of their deviations.
    fn exchange_rate(&self, objective: &Objective) -> f64 {
        if objective.validation.as_ref().is_none_or(|validation| validation.has_units_of(&objective.test)) {
            return 1.0;
        }
        let losers = self.search.iter().filter(|(config, _)| *config != self.config).flat_map(|(_, seeds)| seeds);
        let tested: Vec<&Trial> = losers.chain(&self.finals).copied().filter(|trial| trial.test.is_some()).collect();
        let spreads = [test_of(&tested), validation_of(&tested)].map(|scores| variance(&scores).unwrap_or(0.0));
        if spreads.contains(&0.0) { 1.0 } else { (spreads[0] / spreads[1]).sqrt() }
    }

    /// The scores as the verdict takes them: in points, of which higher is better. `point` is what the test score
    /// changes by when it gets one point better. `contributions` gives a trial's test examples' shares of its score, if
    /// they are known.
    pub fn scores(&self, objective: &Objective, point: f64, contributions: impl Fn(&Trial) -> Option<Vec<f64>>) -> Run {
        let rate = self.exchange_rate(objective) / point.abs();
        // A search that was run elsewhere may not have been scored on the test set.
        let tested = self.search.iter().flat_map(|(_, seeds)| seeds).all(|trial| trial.test.is_some());
        let scores = |trials: &[&Trial], tested: bool| {
            let scores = |trial: &&Trial| {
                let validation = merit(trial, objective) * rate;
                let test = if tested { trial.test? / point } else { validation };
                Some(Scores { seed: trial.key.slot.seed, validation, test })
            };
            trials.iter().filter_map(scores).collect()
        };
        Run {
            search: self.search.iter().map(|(config, seeds)| (*config, scores(seeds, tested))).collect(),
            finals: scores(&self.finals, true),
            keep: self.keep,
            contributions: self
                .kept()
                .iter()
                .map(|trial| contributions(trial))
                .collect::<Option<_>>()
                .unwrap_or_default(),
        }
    }
}
