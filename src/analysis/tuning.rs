//! How a cell's search went.

use super::arms::Analysis;
use super::cells::CellResult;
use super::selection::validation_of;
use crate::results::Trial;
use crate::stats::sequence::MIN_ROUNDS;
use crate::stats::{expected_best, mean};
use crate::study::{Cell, Config, Dimension, Search};

/// The share of a range, at either end, that counts as its edge.
const EDGE: f64 = 0.1;

/// Each fully trained config of the first repeat, its mean validation score, and whether it was chosen.
pub fn configs<'a>(result: &CellResult<'a>) -> Vec<(&'a Config, f64, bool)> {
    let run = result.runs.first();
    let searched = run.iter().flat_map(|run| run.search.iter().map(|(config, seeds)| (seeds, *config == run.config)));
    let validated = searched.filter(|(seeds, _)| seeds[0].validation.is_some());
    validated.map(|(seeds, chosen)| (&seeds[0].config, mean(&validation_of(seeds)), chosen)).collect()
}

/// The expected best validation score after 1, 2, ... configs (Dodge et al. 2019), at no more than about a hundred
/// numbers of configs. It is empty if halving dropped some.
pub fn expected_by_budget(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Vec<(usize, f64)> {
    let sign = analysis.objective(&result.cell.dataset).validation_sign();
    let scores: Vec<f64> = configs(result).into_iter().map(|(_, score, _)| sign * score).collect();
    let whole = result.runs.first().is_some_and(|run| run.configs == scores.len());
    let step = scores.len().div_ceil(100);
    let shown = (1..=scores.len()).filter(|&draws| whole && (draws % step == 0 || draws == 1 || draws == scores.len()));
    shown.map(|draws| (draws, sign * expected_best(&scores, draws))).collect()
}

/// The seconds of one core or GPU that the setting of `baseline` still needs for its first intervals, roughly.
pub fn seconds_to_first_answer(analysis: &Analysis<'_>, baseline: &Cell) -> Option<f64> {
    let (_, search) = analysis.searches.iter().find(|(cell, _)| cell == baseline)?;
    let arms = analysis.axis(|cell| &cell.augmentation).into_iter().map(|arm| baseline.with_arm(arm));
    let rounds =
        arms.map(|cell| MIN_ROUNDS.saturating_sub(analysis.cell(&cell).map_or(0, |result| result.kept().len())));
    let seconds = |trials: Vec<&Trial>| trials.into_iter().filter_map(|trial| trial.seconds).collect::<Vec<_>>();
    let each = match analysis.cell(baseline) {
        Some(result) => mean(&seconds(result.kept())),
        // The search has yet to end, so its longest trial is the best guess.
        None => {
            let searched = analysis.results.trials.iter().filter(|trial| search.used.contains(&trial.key));
            seconds(searched.collect()).into_iter().reduce(f64::max)?
        }
    };
    Some(
        each * search.growth.unwrap_or(1.0).max(1.0) * (rounds.sum::<usize>() + search.due.len() + search.later) as f64,
    )
}

/// What the cell searched, if the results say.
pub fn space(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Option<Search> {
    let setup = analysis.results.manifest.study.setup.as_ref()?;
    let model = setup.models.iter().find(|model| model.name == result.cell.model)?;
    Some(setup.arms.iter().find(|arm| arm.name == result.cell.augmentation)?.space(&model.search))
}

/// The settings of the chosen config that sit at an edge of their range, each with whether that is the upper one.
/// Dropout is left out: the paper's range for it is too narrow to matter.
pub fn edges(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Vec<(String, bool)> {
    let (Some(space), Some(run)) = (space(analysis, result), result.runs.first()) else { return Vec::new() };
    let edge = |(name, dimension): (String, Dimension)| {
        let scale = |value: f64| if name == "learning_rate" { value.ln() } else { value };
        let (low, high) = dimension
            .values()
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(scale(x)), high.max(scale(x))));
        let place = (scale(run.finals[0].config.get(&name)?) - low) / (high - low);
        (name != "dropout" && high > low && (place <= EDGE || place >= 1.0 - EDGE)).then_some((name, place > 0.5))
    };
    space.0.into_iter().filter_map(edge).collect()
}
