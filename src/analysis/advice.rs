//! Which arm to go with in each setting, whether or not every comparison is decided.

use super::arms::Analysis;
use super::cells::CellResult;
use super::classes;
use super::comparison::Comparison;
use crate::stats::decision::Decision;
use crate::stats::order::grouped;
use crate::study::{BASELINE, Cell};

/// The advice for one model, dataset and size.
pub struct Advice<'a> {
    /// The cell of the arm to go with, which is the baseline if none is worth using.
    pub cell: Cell,
    /// That arm against the baseline.
    pub chosen: Option<&'a Comparison>,
    /// Every arm against the baseline.
    pub all: Vec<&'a Comparison>,
    /// The most by which another arm could be better, within the intervals. It is `None` if an arm has no interval.
    pub cost: Option<f64>,
    /// If no arm does better than always predicting the commonest class: the score of doing that. The advice then
    /// means nothing.
    pub constant: Option<f64>,
}

impl Advice<'_> {
    /// `Use` if an arm is shown to be worth using, and `Skip` if every arm is shown not to be.
    pub fn decision(&self) -> Decision {
        match self.chosen.map(|chosen| chosen.decision) {
            _ if self.constant.is_some() => Decision::Undecided,
            Some(decision) => decision,
            None if self.all.iter().all(|one| one.decision == Decision::Skip) => Decision::Skip,
            None => Decision::Undecided,
        }
    }
}

impl Analysis<'_> {
    /// For each setting that has a comparison with the baseline.
    pub fn advice(&self) -> Vec<Advice<'_>> {
        let plain = self.comparisons.iter().filter(|one| one.baseline == BASELINE);
        grouped(plain, |one| one.cell.with_arm(BASELINE))
            .into_iter()
            .map(|(cell, all)| advise(self, cell, all))
            .collect()
    }
}

/// The winner with the largest gain. Failing that, the undecided arm with the largest, if its gain is nearer to the
/// margin than to zero.
fn advise<'a>(analysis: &Analysis<'_>, baseline: Cell, all: Vec<&'a Comparison>) -> Advice<'a> {
    let best = |wanted: fn(&Comparison) -> bool| {
        let candidates = all.iter().copied().filter(|one| wanted(one));
        candidates.reduce(|best, next| if next.gain().difference > best.gain().difference { next } else { best })
    };
    let chosen = best(|one| one.decision == Decision::Use)
        .or_else(|| best(|one| one.decision == Decision::Undecided && one.gain().difference > one.margin / 2.0));
    let cell = chosen.map_or(baseline.clone(), |chosen| chosen.cell.clone());
    let cost = || {
        let others = all.iter().filter(|one| one.cell != cell);
        let most =
            others.map(|one| Some(one.gain().interval()?[1])).try_fold(0.0, |most, high| Some(high?.max(most)))?;
        Some((most - chosen.map_or(Some(0.0), |chosen| Some(chosen.gain().interval()?[0]))?).max(0.0))
    };
    let cells = all.iter().map(|one| &one.cell).chain([&baseline]).filter_map(|cell| analysis.cell(cell));
    let top = cells.max_by(|a, b| a.score.mean.total_cmp(&b.score.mean));
    Advice { cost: cost(), constant: top.and_then(|top| unbeaten_constant(analysis, top)), chosen, cell, all }
}

/// The commonest class's score, unless the cell is above it by more than a point, or by more than its own interval.
fn unbeaten_constant(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Option<f64> {
    let constant = classes::of_commonest(analysis.results, result)?;
    (result.score.mean - result.score.half_width.unwrap_or(0.0).min(1.0) <= constant + 1e-9).then_some(constant)
}
