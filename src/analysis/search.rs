//! Which config won each search, found again from the stored validation scores.

use std::collections::BTreeMap;

use polars::prelude::DataFrame;

use super::query::{Query, for_ranking, table};
use super::scores::on_split;
use crate::protocol::algorithm1::Validation;
use crate::results::Trial;
use crate::stats::mean;
use crate::stats::objective::Objective;
use crate::study::{Protocol, Slot, Split};

/// The searches that are finished. A `trial` is a place in the list of trials. A `cell` or a `run` is the place of the
/// first trial of that cell, or of that repeat of it.
pub struct Searches {
    /// The trials by which the configs were compared: `trial` and `run`.
    pub searched: DataFrame,
    /// Every seed of each winner: `trial`, `cell`, `run`, `keep`, `sign`, and how many `configs` were drawn.
    pub finals: DataFrame,
}

/// One finished search, as places in the list of trials.
pub struct Search {
    /// Of the run's first trial.
    pub run: usize,
    pub searched: Vec<usize>,
    pub finals: Vec<usize>,
    pub keep: u32,
    pub configs: u32,
}

/// The trials of each repeat of each cell, with the place of the first. `trials` are in the order of their keys.
pub fn runs(trials: &[Trial]) -> impl Iterator<Item = (usize, &[Trial])> {
    let runs = trials.chunk_by(|a, b| (&a.key.cell, a.key.repeat) == (&b.key.cell, b.key.repeat));
    runs.scan(0, |next, run| Some((std::mem::replace(next, *next + run.len()), run)))
}

fn cell_of(trials: &[Trial], run: usize) -> u32 {
    trials.partition_point(|trial| trial.key.cell < trials[run].key.cell) as u32
}

impl Searches {
    pub fn listed(trials: &[Trial], searches: &[Search]) -> Self {
        let rows = |part: fn(&Search) -> &[usize]| -> Vec<(u32, &Search)> {
            searches.iter().flat_map(|search| part(search).iter().map(move |&trial| (trial as u32, search))).collect()
        };
        Self {
            searched: table!(rows(|search| &search.searched), |(trial, search)| {
                "trial" => *trial,
                "run" => search.run as u32,
            }),
            finals: table!(rows(|search| &search.finals), |(trial, search)| {
                "trial" => *trial,
                "cell" => cell_of(trials, search.run),
                "run" => search.run as u32,
                "keep" => search.keep,
                "sign" => 1.0,
                "configs" => search.configs,
            }),
        }
    }

    /// The protocol is asked, as it was when it chose the trials to run.
    pub fn measured(trials: &[Trial], protocol: &Protocol) -> Self {
        let search = |(run, own): (usize, &[Trial])| {
            let places: BTreeMap<Slot, usize> = own.iter().map(|trial| trial.key.slot).zip(run..).collect();
            let scores: Validation =
                own.iter().filter_map(|trial| Some((trial.key.slot, trial.usable_validation()?))).collect();
            let finals: Vec<usize> = protocol.select(&scores).ok()?.finals.iter().map(|slot| places[slot]).collect();
            let searched = protocol.used(&scores).into_iter().filter(|slot| slot.seed < protocol.search_seeds);
            let searched = searched.map(|slot| places[&slot]).filter(|&place| trials[place].is_result()).collect();
            let is_tested = finals.iter().all(|&place| trials[place].test.is_some());
            is_tested.then_some(Search { run, searched, finals, keep: protocol.keep, configs: protocol.configs })
        };
        let planned = runs(trials).filter(|(_, own)| own[0].key.repeat < protocol.repeats);
        Self::listed(trials, &planned.filter_map(search).collect::<Vec<_>>())
    }

    /// Trials run elsewhere may have any budget. Configs are compared on as many seeds as most of them have, lowest
    /// first, so that the winner's further seeds do not count towards choosing it. Without validation scores there
    /// is one config, and all its seeds are kept.
    pub fn imported<'a>(
        trials: &[Trial],
        scores: &DataFrame,
        keep: u32,
        objective: impl Fn(&str) -> &'a Objective,
    ) -> Self {
        let mut rows = Vec::new();
        for (run, own) in runs(trials) {
            let (cell, objective) = (cell_of(trials, run), objective(&own[0].key.cell.dataset));
            let finished = own.iter().zip(run as u32..).filter(|(trial, _)| trial.is_result());
            rows.extend(finished.map(|(trial, place)| (place, cell, run as u32, trial.key.slot.config, objective)));
        }
        let finished = table!(&rows, |&(trial, cell, run, config, objective)| {
            "trial" => trial,
            "cell" => cell,
            "run" => run,
            "config" => config,
            "keep" => if objective.validation.is_some() { keep } else { u32::MAX },
            "sign" => objective.validation_sign(),
        });
        let count = |values: &[f64]| values.len() as f64;
        let configs = finished.reduce_by(&["run", "config"], "trial", "seeds", count);
        let usual_seeds = configs
            .reduce_by(&["run", "seeds"], "config", "often", count)
            .sorted(&["run", "-often", "seeds"])
            .first_by(&["run"]);
        let searched = finished.joined(&usual_seeds, &["run"]).head_by(&["run", "config"], "seeds");
        let winners = searched
            .left_joined(&on_split(scores, Split::Validation), &["trial"])
            .with("merit", ["validation", "sign"], |[score, sign]| Some(score.unwrap_or(0.0) * sign?))
            .reduce_by(&["run", "config"], "merit", "mean", |merits| for_ranking(mean(merits)))
            .sorted(&["run", "-mean", "config"])
            .first_by(&["run"])
            .joined(&configs.reduce_by(&["run"], "config", "configs", count), &["run"]);
        Self { searched, finals: finished.joined(&winners, &["run", "config"]) }
    }
}
