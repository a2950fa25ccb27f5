//! SELECTBEST, from Algorithm 1 of Longpre et al. 2020: keep the seeds with the best validation scores, and report
//! their mean test score.

use polars::prelude::DataFrame;

use super::query::{Query, for_ranking};
use super::scores::on_split;
use crate::stats::mean;
use crate::study::Split;

pub struct Best {
    /// The final seeds that have a test score, best by validation first within each run.
    pub ranked: DataFrame,
    /// A row for each cell: `cell` and `mean`.
    pub cells: DataFrame,
}

/// `finals` has a row for each seed of each winning config: `trial`, `cell`, `run` (one repeat of a cell), `keep`, and
/// `sign`, which is -1 where a lower validation score is better. `scores` is the long frame of scores.
pub fn select_best(finals: &DataFrame, scores: &DataFrame) -> Best {
    let ranked = finals
        .joined(&on_split(scores, Split::Test), &["trial"])
        .left_joined(&on_split(scores, Split::Validation), &["trial"])
        .with("merit", ["validation", "sign"], |[score, sign]| Some(for_ranking(score? * sign?)))
        // Trials are numbered in the order of their seeds, so a tie goes to the lowest seed.
        .sorted(&["run", "-merit", "trial"]);
    let kept = ranked.head_by(&["run"], "keep");
    let cells = kept.reduce_by(&["cell"], "test", "mean", mean);
    Best { ranked, cells }
}
