//! Each cell's result: SELECTBEST's test mean and its interval.

use std::collections::HashMap;

use polars::prelude::{DataFrame, IdxSize};

use super::selection::{Selected, test_of, validation_of};
use crate::results::{Origin, Results, Status, Trial, frame};
use crate::stats::{Estimate, mean};
use crate::study::{Cell, Metric, Split};
use crate::system::error::Result;

pub struct CellResult<'a> {
    pub cell: &'a Cell,
    /// Of the kept trials' test scores, over all repeats. A published cell has only what was printed.
    pub score: Estimate,
    /// One for each repeat; none in a published cell.
    pub runs: Vec<Selected<'a>>,
    /// Every stored trial of the cell, used or not.
    pub trials: Vec<&'a Trial>,
}

/// The trials of each cell, by repeat.
fn partition(trials: &[Trial]) -> Result<HashMap<&Cell, Vec<Vec<&Trial>>>> {
    let keys: DataFrame = frame!(trials, |trial| {
        "model" => trial.key.cell.model.as_str(),
        "dataset" => trial.key.cell.dataset.as_str(),
        "size" => trial.key.cell.size.to_string(),
        "augmentation" => trial.key.cell.augmentation.as_str(),
        "repeat" => trial.key.repeat,
    })?;
    let mut cells: HashMap<&Cell, Vec<Vec<&Trial>>> = HashMap::new();
    if !trials.is_empty() {
        let groups = keys.group_by_stable(["model", "dataset", "size", "augmentation", "repeat"])?;
        for group in groups.get_groups().iter() {
            let rows: Vec<IdxSize> = match group {
                polars::prelude::GroupsIndicator::Idx((_, rows)) => rows.to_vec(),
                polars::prelude::GroupsIndicator::Slice([first, count]) => (first..first + count).collect(),
            };
            let run: Vec<&Trial> = rows.into_iter().map(|row| &trials[row as usize]).collect();
            cells.entry(&run[0].key.cell).or_default().push(run);
        }
    }
    Ok(cells)
}

/// The finished cells, and the others.
pub fn all(results: &Results) -> Result<(Vec<CellResult<'_>>, Vec<&Cell>)> {
    let (design, origin) = (&results.manifest.study, results.manifest.origin);
    let (protocol, mut stored) = (&design.protocol, partition(&results.trials)?);
    let published: HashMap<&Cell, _> = results.published.iter().map(|published| (&published.cell, published)).collect();
    let (mut finished, mut unfinished) = (Vec::new(), Vec::new());
    for cell in &design.cells {
        let repeats = stored.remove(cell).unwrap_or_default();
        let runs: Vec<Selected<'_>> = match origin {
            Origin::Imported => {
                let (keep, objective) = (protocol.keep as usize, results.objective(&cell.dataset));
                repeats.iter().filter_map(|trials| Selected::imported(trials, keep, objective)).collect()
            }
            _ => {
                let planned = repeats.iter().filter(|trials| trials[0].key.repeat < protocol.repeats);
                planned.filter_map(|trials| Selected::measured(trials, protocol)).collect()
            }
        };
        let kept: Vec<f64> = runs.iter().flat_map(|run| test_of(run.kept())).collect();
        let score = match published.get(cell) {
            Some(printed) => Estimate { mean: printed.mean, deviation: None, half_width: printed.printed_interval },
            None if runs.len() == protocol.repeats as usize || origin == Origin::Imported && !runs.is_empty() => {
                Estimate::of(&kept)
            }
            None => {
                unfinished.push(cell);
                continue;
            }
        };
        finished.push(CellResult { cell, score, runs, trials: repeats.concat() });
    }
    Ok((finished, unfinished))
}

impl<'a> CellResult<'a> {
    pub fn kept(&self) -> Vec<&'a Trial> {
        self.runs.iter().flat_map(|run| run.kept().iter().copied()).collect()
    }

    pub fn finals(&self) -> Vec<&'a Trial> {
        self.runs.iter().flat_map(|run| run.finals.iter().copied()).collect()
    }

    /// The kept trials' mean validation score.
    pub fn validation(&self) -> Option<f64> {
        Some(validation_of(&self.kept())).filter(|scores| !scores.is_empty()).map(|scores| mean(&scores))
    }

    /// The metric's name, if the trials give one.
    pub fn metric_name(&self) -> Option<&'a str> {
        self.trials.first().map(|trial| trial.metric.as_str())
    }

    pub fn metric(&self) -> Option<Metric> {
        serde_json::from_value(self.metric_name()?.into()).ok()
    }

    /// The share of the final seeds that diverged or, where the gold labels are known, did no better on validation
    /// than the best constant.
    pub fn failed_share(&self, results: &Results) -> Option<f64> {
        let gold = results
            .extras
            .datasets
            .get(&self.cell.dataset)
            .map(|facts| &facts.validation_gold)
            .filter(|gold| !gold.is_empty());
        let floor = gold.zip(self.metric()).map_or(f64::NEG_INFINITY, |(gold, metric)| metric.of_best_constant(gold));
        let finals = self.finals();
        let failed = finals
            .iter()
            .filter(|trial| trial.status == Status::Diverged || trial.validation.is_some_and(|score| score <= floor));
        (!finals.is_empty()).then(|| failed.count() as f64 / finals.len() as f64)
    }

    /// How many of the kept trials give every test example the same class or value.
    pub fn constant_trials(&self) -> usize {
        let is_constant = |trial: &&Trial| {
            trial.test_predictions().is_some_and(|all| all.len() > 1 && all.iter().all(|one| *one == all[0]))
        };
        self.kept().into_iter().filter(is_constant).count()
    }

    /// The kept trials' further scores on a test set, by domain and metric.
    pub fn further_scores(&self) -> Vec<((Option<&'a str>, &'a str), Estimate)> {
        let scores = self.kept().into_iter().flat_map(|trial| &trial.scores).filter(|score| score.split == Split::Test);
        let groups = crate::stats::order::grouped(scores, |&score| (score.domain.as_deref(), score.metric.as_str()));
        groups
            .into_iter()
            .map(|(key, scores)| (key, Estimate::of(&scores.iter().map(|score| score.value).collect::<Vec<_>>())))
            .collect()
    }
}
