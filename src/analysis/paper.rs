//! The analysis of Longpre et al. 2020, as written.

use super::selection::{Selected, test_of};
use super::{Analysis, CellResult, Comparison};
use crate::results::{Origin, Trial};
use crate::stats::objective::Direction;
use crate::stats::order::grouped;
use crate::stats::{Welch, mean};
use crate::study::{BASELINE, CONTROL, Protocol, TrainSize};

/// The paper's level of significance.
pub const ALPHA: f64 = 0.05;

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

/// The difference from the baseline, averaged over the `datasets` that have this size. `None` if any of them lacks it.
pub fn mean_gain(
    analysis: &Analysis<'_>,
    model: &str,
    size: TrainSize,
    choice: Choice<'_>,
    datasets: impl Fn(&str) -> bool,
) -> Option<f64> {
    let planned = analysis
        .results
        .manifest
        .study
        .cells
        .iter()
        .filter(|cell| cell.size == size && cell.model == model && datasets(&cell.dataset));
    let gain = |(_, cells): (_, Vec<&crate::study::Cell>)| {
        let baseline = analysis.cell(&cells[0].with_arm(BASELINE))?;
        let candidates =
            || cells.iter().filter(|cell| is_augmenting(&cell.augmentation)).map(|cell| analysis.cell(cell));
        let best = |by: &dyn Fn(&CellResult<'_>) -> Option<f64>| {
            let scored: Vec<(f64, f64)> =
                candidates().map(|result| Some((by(result?)?, result?.score.mean))).collect::<Option<_>>()?;
            scored
                .into_iter()
                .reduce(|best, next| if next.0 > best.0 + 1e-9 { next } else { best })
                .map(|(_, score)| score)
        };
        let objective = analysis.objective(&cells[0].dataset);
        let score = match choice {
            Choice::Arm(arm) => analysis.cell(&cells[0].with_arm(arm))?.score.mean,
            Choice::ByTest => best(&|result| Some(objective.test.direction.sign() * result.score.mean))?,
            Choice::ByValidation => best(&|result| Some(objective.validation_sign() * result.validation()?))?,
        };
        Some(score - baseline.score.mean)
    };
    let gains: Vec<f64> =
        grouped(planned, |cell| cell.dataset.as_str()).into_iter().map(gain).collect::<Option<_>>()?;
    (!gains.is_empty()).then(|| mean(&gains))
}

/// One arm against another, over a model's settings.
pub struct HeadToHead {
    pub settings: usize,
    pub wins: usize,
    pub ties: usize,
    /// `None` if the datasets' scores are in different units.
    pub mean_difference: Option<f64>,
}

pub fn head_to_head(analysis: &Analysis<'_>, model: &str, first: &str, second: &str) -> Option<HeadToHead> {
    let firsts = analysis.cells.iter().filter(|result| result.cell.model == model && result.cell.augmentation == first);
    let against = |result: &CellResult<'_>| {
        let difference = result.score.mean - analysis.cell(&result.cell.with_arm(second))?.score.mean;
        Some((difference, analysis.direction(&result.cell.dataset).sign() * difference))
    };
    let (differences, gains): (Vec<f64>, Vec<f64>) = firsts.filter_map(against).unzip();
    (!differences.is_empty()).then(|| HeadToHead {
        settings: differences.len(),
        wins: gains.iter().filter(|&&gain| gain > 1e-9).count(),
        ties: differences.iter().filter(|difference| difference.abs() <= 1e-9).count(),
        mean_difference: analysis.has_one_unit().then(|| mean(&differences)),
    })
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

/// How many of `tests` find the arm better, and how many worse.
pub fn significant(tests: impl Iterator<Item = (Welch, Direction)> + Clone) -> [usize; 2] {
    let turned = tests.map(|(test, direction)| Welch { t: direction.sign() * test.t, ..test });
    [Welch::p_greater, Welch::p_less].map(|p| turned.clone().filter(|&test| p(test) < ALPHA).count())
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

/// A cell's score had the search stopped at the first half of its configs. That needs the final seeds of the winner
/// among those, which a study has if it was first run at half the budget, or if the winner is the same.
pub fn at_half_budget(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Option<f64> {
    let half = Protocol { configs: analysis.protocol().configs / 2, ..*analysis.protocol() };
    if analysis.origin() != Origin::Measured || half.configs == 0 {
        return None;
    }
    let kept = |run: &Selected<'_>| {
        let trials: Vec<&Trial> =
            result.trials.iter().copied().filter(|trial| trial.key.repeat == run.repeat).collect();
        Selected::measured(&trials, &half).map(|run| test_of(run.kept()))
    };
    Some(mean(&result.runs.iter().map(kept).collect::<Option<Vec<_>>>()?.concat()))
}
