//! The trials that each run of Algorithm 1 chose, as the report and the verdict read them.

use std::collections::HashMap;

use polars::prelude::DataFrame;

use super::query::Query;
use super::scores::long_frame;
use super::search::Searches;
use super::select_best::select_best;
use crate::results::Trial;
use crate::stats::objective::Objective;
use crate::stats::order::grouped;
use crate::stats::variance;
use crate::stats::verdict::{Run, Scores};
use crate::study::Cell;

/// What SELECTBEST made of one cell.
pub struct Selection<'a> {
    /// The mean test score of the kept trials, over all the runs.
    pub mean: f64,
    /// One for each finished repeat.
    pub runs: Vec<Selected<'a>>,
}

/// Applies SELECTBEST to `searches`, and finds the trials behind the rows of its frames.
pub fn select<'a>(trials: &'a [Trial], scores: &DataFrame, searches: &Searches) -> HashMap<&'a Cell, Selection<'a>> {
    let best = select_best(&searches.finals, scores);
    let searched = searches.searched.places("run").into_iter().zip(searches.searched.places("trial"));
    let searched: HashMap<usize, Vec<(usize, usize)>> = grouped(searched, |&(run, _)| run).into_iter().collect();
    let means = best.cells.places("cell").into_iter().zip(best.cells.numbers("mean").into_iter().flatten());
    let mut cells: HashMap<&Cell, Selection<'a>> =
        means.map(|(cell, mean)| (&trials[cell].key.cell, Selection { mean, runs: Vec::new() })).collect();

    let [trial, run, keep, configs] = ["trial", "run", "keep", "configs"].map(|column| best.ranked.places(column));
    for rows in best.ranked.groups(&["run"]) {
        let (first, finals) = (rows[0], rows.iter().map(|&row| &trials[trial[row]]).collect::<Vec<_>>());
        let (key, search) = (&finals[0].key, searched.get(&run[first]).into_iter().flatten());
        let selected = Selected {
            repeat: key.repeat,
            config: key.slot.config,
            configs: configs[first],
            search: grouped(search.map(|&(_, trial)| &trials[trial]), |trial| trial.key.slot.config),
            keep: keep[first].min(finals.len()),
            finals,
        };
        cells.entry(&key.cell).and_modify(|cell| cell.runs.push(selected));
    }
    cells
}

/// The same for trials that were run elsewhere. They are in the order of their keys.
pub fn select_imported<'a, 'b>(
    trials: &'a [Trial],
    keep: u32,
    objective: impl Fn(&str) -> &'b Objective,
) -> HashMap<&'a Cell, Selection<'a>> {
    let scores = long_frame(trials);
    select(trials, &scores, &Searches::imported(trials, &scores, keep, objective))
}

/// One finished run of Algorithm 1. Under rounds a cell has one, whose final seeds are its rounds, all kept.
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

impl<'a> Selected<'a> {
    pub fn kept(&self) -> &[&'a Trial] {
        &self.finals[..self.keep]
    }

    /// What a validation score is multiplied by to be in the units of the test score. Where they are two metrics, such
    /// as a loss and accuracy, it is the ratio of their deviations.
    fn validation_scale(&self, objective: &Objective) -> f64 {
        if objective.validation.as_ref().is_none_or(|validation| validation.has_units_of(&objective.test)) {
            return 1.0;
        }
        let losers = self.search.iter().filter(|(config, _)| *config != self.config).flat_map(|(_, seeds)| seeds);
        let tested: Vec<&Trial> = losers.chain(&self.finals).copied().filter(|trial| trial.test.is_some()).collect();
        let spreads = [test_of(&tested), validation_of(&tested)].map(|scores| variance(&scores).unwrap_or(0.0));
        if spreads.contains(&0.0) { 1.0 } else { (spreads[0] / spreads[1]).sqrt() }
    }

    /// The scores as the verdict takes them: in points, with higher being better. `point` is the change in the test
    /// score that counts as one point better. `contributions` gives each test example's part in a trial's score.
    pub fn scores(&self, objective: &Objective, point: f64, contributions: impl Fn(&Trial) -> Option<Vec<f64>>) -> Run {
        let rate = self.validation_scale(objective) / point.abs();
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
