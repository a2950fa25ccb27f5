//! The analysis of Longpre et al. 2020, as written.

use std::collections::HashMap;

use super::arms::Analysis;
use super::comparison::Comparison;
use super::pairs::{SETTING, cell_frame};
use super::query::{Query, for_ranking};
use super::rounds::paired;
use super::scores::long_frame;
use super::search::Searches;
use super::selection::select;
use crate::results::Origin;
pub use crate::stats::ALPHA;
use crate::stats::{mean, significant};
use crate::study::{BASELINE, CONTROL, Cell, Protocol, TrainSize};

/// Whose gain over the baseline is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice<'a> {
    Arm(&'a str),
    /// The augmenting arm with the better test score, as in Table 2. That is optimistic.
    ByTest,
    ByValidation,
}

pub fn is_augmenting(arm: &str) -> bool {
    arm != BASELINE && arm != CONTROL
}

pub fn is_mnli(dataset: &str) -> bool {
    dataset.eq_ignore_ascii_case("mnli")
}

/// For each model and size, the difference from the baseline, averaged over those of `datasets` that have the size.
/// There is no entry if any of them lacks a cell.
pub fn mean_gains<'a>(
    analysis: &Analysis<'a>,
    choice: Choice<'_>,
    datasets: impl Fn(&str) -> bool,
) -> HashMap<(&'a str, TrainSize), f64> {
    let cells =
        |arms: &dyn Fn(&str) -> bool| cell_frame(analysis, |cell| datasets(&cell.dataset) && arms(&cell.augmentation));
    let candidates = cells(&|arm| if let Choice::Arm(name) = choice { arm == name } else { is_augmenting(arm) });
    let candidates = match choice {
        Choice::ByValidation => candidates.with("merit", ["validation"], |[score]| score.map(for_ranking)),
        _ => candidates.with("merit", ["mean", "sign"], |[mean, sign]| Some(for_ranking(mean? * sign?))),
    };
    // A candidate without a score sorts first, and so leaves its setting without a gain.
    let chosen = candidates
        .sorted(&["-merit"])
        .first_by(&SETTING)
        .with("score", ["merit", "mean"], |[merit, mean]| merit.and(mean));
    let gains = cells(&|_| true)
        .first_by(&SETTING)
        .renamed(&["cell", "model", "dataset", "size"].map(|name| (name, name)))
        .left_joined(&cells(&|arm| arm == BASELINE), &SETTING)
        .left_joined(&chosen.renamed(&["model", "dataset", "size", "score"].map(|name| (name, name))), &SETTING)
        .with("gain", ["score", "mean"], |[score, baseline]| Some(score? - baseline?));
    let means = gains.reduce_by(&["model", "size"], "gain", "gain", mean).numbers("gain");
    let keys = gains.first_by(&["model", "size"]).places("cell").into_iter().map(|place| {
        let cell = &analysis.results.manifest.study.cells[place];
        (cell.model.as_str(), cell.size)
    });
    keys.zip(means).filter_map(|(key, gain)| Some((key, gain?))).collect()
}

/// One arm against another, over a model's settings.
pub struct HeadToHead {
    pub settings: usize,
    pub wins: usize,
    pub ties: usize,
    /// `None` if the datasets' scores are in different units.
    pub mean_difference: Option<f64>,
}

/// For each model and each ordered pair of augmenting arms.
pub fn head_to_head<'a>(analysis: &Analysis<'a>) -> HashMap<[&'a str; 3], HeadToHead> {
    let cells = cell_frame(analysis, |cell| is_augmenting(&cell.augmentation) && analysis.cell(cell).is_some());
    let pairs = cells
        .joined(&cells, &SETTING)
        .with("difference", ["mean", "mean_right"], |[first, second]| Some(first? - second?))
        .with("gain", ["difference", "sign"], |[difference, sign]| Some(difference? * sign?));
    let [first, second] = ["cell", "cell_right"].map(|column| pairs.places(column));
    let (mut columns, has_one_unit) =
        (["difference", "gain"].map(|column| pairs.numbers(column)), analysis.has_one_unit());
    for row in (0..first.len()).filter(|_| analysis.is_rounds()) {
        let cells = [first[row], second[row]].map(|place| &analysis.results.manifest.study.cells[place]);
        let both = analysis.cell(cells[0]).zip(analysis.cell(cells[1])).map(|both| paired(both.into()));
        let each: Vec<f64> =
            both.iter().flatten().filter_map(|[ours, theirs]| Some(ours.test? - theirs.test?)).collect();
        columns[0][row] = (!each.is_empty()).then(|| mean(&each));
        columns[1][row] = columns[0][row].map(|difference| difference * analysis.direction(&cells[0].dataset).sign());
    }
    let record = |rows: Vec<usize>| {
        let [first, second] = [&first, &second].map(|places| &analysis.results.manifest.study.cells[places[rows[0]]]);
        let [differences, gains] =
            columns.each_ref().map(|column| rows.iter().filter_map(|&row| column[row]).collect::<Vec<f64>>());
        let record = HeadToHead {
            settings: gains.len(),
            wins: gains.iter().filter(|&&gain| gain > 1e-9).count(),
            ties: gains.iter().filter(|gain| gain.abs() <= 1e-9).count(),
            mean_difference: has_one_unit.then(|| mean(&differences)),
        };
        ([&first.model, &first.augmentation, &second.augmentation].map(String::as_str), record)
    };
    pairs.groups(&["model", "arm", "arm_right"]).into_iter().map(record).collect()
}

/// The one-sided t-tests of a model's augmenting arms against the baseline.
pub struct Tests {
    pub comparisons: usize,
    /// Augmented means that are worse than their baseline's.
    pub below: usize,
    /// Comparisons that have a test, and those significant in each direction.
    pub tested: usize,
    pub better: usize,
    pub worse: usize,
}

pub fn tests(analysis: &Analysis<'_>, model: &str) -> Tests {
    let counted =
        |c: &&Comparison| c.cell.model == model && c.baseline == BASELINE && is_augmenting(&c.cell.augmentation);
    let comparisons = || analysis.comparisons.iter().filter(counted);
    let tests = || comparisons().filter_map(|comparison| Some((comparison.welch?, comparison.direction)));
    let [better, worse] = significant(tests());
    Tests {
        comparisons: comparisons().count(),
        below: comparisons().filter(|one| one.direction.sign() * one.effect.difference < -1e-9).count(),
        tested: tests().count(),
        better,
        worse,
    }
}

/// Each cell's score had the search stopped at the first half of its configs. That needs the final seeds of the winner
/// among those, which a study has if it was first run at half the budget, or if the winner is the same.
pub fn at_half_budget<'a>(analysis: &Analysis<'a>) -> HashMap<&'a Cell, f64> {
    let (half, trials) =
        (Protocol { configs: analysis.protocol().configs / 2, ..*analysis.protocol() }, &analysis.results.trials);
    if analysis.origin() != Origin::Measured || analysis.is_rounds() || half.configs == 0 {
        return HashMap::new();
    }
    let cells = select(trials, &long_frame(trials), &Searches::measured(trials, &half)).into_iter();
    cells.filter(|(_, own)| own.runs.len() == half.repeats as usize).map(|(cell, own)| (cell, own.mean)).collect()
}
