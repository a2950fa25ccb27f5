//! The errors of a tagger: how many entities it gets right, mistypes, bounds wrongly, misses and invents.

use super::cells::CellResult;
use crate::stats::mean;
use crate::stats::set_scores::OUTCOMES;
use crate::study::Split;

/// The number of test entities with each of [`OUTCOMES`], as a mean over the cell's kept trials. `None` unless they
/// tagged entities.
pub fn outcomes(result: &CellResult<'_>) -> Option<Vec<f64>> {
    let mean_count = |outcome: &&str| {
        let column = format!("{}/{outcome}", Split::Test);
        let totals: Option<Vec<f64>> =
            result.kept().iter().map(|trial| Some(trial.predictions_of(&column)?.iter().sum())).collect();
        totals.filter(|totals| !totals.is_empty()).map(|totals| mean(&totals))
    };
    OUTCOMES.iter().map(mean_count).collect()
}
