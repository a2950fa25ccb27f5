//! The reasons why a comparison cannot be judged, whatever its interval says.

use super::arms::Analysis;
use super::cells::CellResult;
use super::comparison::{Comparison, Floor, Reason};
use crate::augment::rows_at;
use crate::protocol::rounds::tested;
use crate::results::{Origin, Trial};
use crate::stats::decision::Decision;
use crate::stats::mean;
use crate::stats::sequence::MIN_ROUNDS;
use crate::stats::verdict::Verdict;
use crate::study::Metric;

/// An arm has not been tried if less than this share of its rows reached training.
const FEWEST_ROWS: f64 = 0.5;
/// In points.
const LEAST_LEARNT: f64 = 1.0;

/// Makes each comparison that has no grounds undecided.
pub fn withhold(analysis: &Analysis<'_>, comparison: Comparison) -> Comparison {
    let reason = reason(analysis, &comparison);
    match reason {
        None => comparison,
        Some(_) if analysis.is_rounds() => {
            Comparison { reason, decision: Decision::Undecided, verdict: Verdict::CannotTell, ..comparison }
        }
        Some(_) => Comparison { reason, decision: Decision::Undecided, ..comparison },
    }
}

fn reason(analysis: &Analysis<'_>, comparison: &Comparison) -> Option<Reason> {
    let cells = [analysis.cell(&comparison.cell)?, analysis.cell(&comparison.cell.with_arm(&comparison.baseline))?];
    let is_early = comparison.rounds.as_ref().is_some_and(|rounds| rounds.last.rounds < MIN_ROUNDS);
    let floors = cells.map(|result| unbeaten_floor(analysis, result, is_early));
    let learnt_nothing = floors[0].and(floors[1]).map(Reason::LearntNothing);
    let few_rows = || cells.into_iter().filter(|_| analysis.origin() == Origin::Measured).find_map(few_rows);
    learnt_nothing.or_else(few_rows).or(is_early.then_some(Reason::TooFewRounds))
}

fn few_rows(result: &CellResult<'_>) -> Option<Reason> {
    let rows = |trial: &&Trial| {
        let examples = trial.examples? as usize;
        Some((
            (trial.train_rows? as usize).saturating_sub(examples) as f64,
            rows_at(examples, trial.config.dose?) as f64,
        ))
    };
    let (added, asked): (Vec<f64>, Vec<f64>) = result.kept().iter().filter_map(rows).unzip();
    let [added, asked] = [added, asked].map(|counts| mean(&counts));
    (added < FEWEST_ROWS * asked)
        .then(|| Reason::FewRows { added: added.round() as usize, asked: asked.round() as usize })
}

/// What a model scores without reading its input, unless the cell is above that by more than [`LEAST_LEARNT`], and by more
/// than its standard error. That error says little if it `is_early`, and is then left out.
fn unbeaten_floor(analysis: &Analysis<'_>, result: &CellResult<'_>, is_early: bool) -> Option<Floor> {
    let (floor, level) = (floor(analysis, result)?, || result.level(analysis.results, &result.kept()));
    let error = match analysis.is_rounds() {
        true => result.score.half_width.filter(|_| !is_early),
        false => level().half_width,
    };
    (result.score.mean - (error.unwrap_or(0.0) / 2.0).max(LEAST_LEARNT) <= floor.score + 1e-9).then_some(floor)
}

/// The best that the kept trials could score on average without reading their inputs, if the results say enough.
fn floor(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Option<Floor> {
    let (facts, metric) = (analysis.results.extras.datasets.get(&result.cell.dataset)?, result.metric()?);
    if !matches!(metric, Metric::Accuracy | Metric::MacroF1 | Metric::Matthews) {
        return Some(Floor { score: facts.constant_score.unwrap_or(0.0), is_commonest_class: false });
    }
    let golds: Vec<Vec<f64>> =
        result.kept().iter().map(|trial| Some(tested(&facts.test_gold, trial)?.0)).collect::<Option<_>>()?;
    let constant = mean(&golds.iter().map(|gold| metric.of_best_constant(gold)).collect::<Vec<_>>());
    // Guessing each class as often as it occurs gives it an F1 of its share, and those shares add up to one.
    let guessing = if metric == Metric::MacroF1 { 100.0 / facts.classes.len().max(2) as f64 } else { 0.0 };
    let is_commonest_class = constant >= guessing || result.score.mean <= constant + 1e-9;
    (!golds.is_empty())
        .then_some(Floor { score: if is_commonest_class { constant } else { guessing }, is_commonest_class })
}
