//! The steps of the analysis, in their order.

use super::arms::Analysis;
use super::scores::long_frame;
use super::search::Searches;
use super::selection::select;
use super::{cells, verdicts};
use crate::results::{Origin, Results};

impl<'a> Analysis<'a> {
    pub fn of(results: &'a Results) -> Self {
        let (trials, protocol) = (&results.trials, &results.manifest.study.protocol);
        let scores = long_frame(trials);
        let (searches, repeats) = match results.manifest.origin {
            Origin::Imported => (Searches::imported(trials, &scores, protocol.keep, |name| results.objective(name)), 1),
            _ => (Searches::measured(trials, protocol), protocol.repeats as usize),
        };
        let (cells, unfinished) = cells::all(results, select(trials, &scores, &searches), repeats);
        let mut analysis = Self::of_cells(results, cells, unfinished);
        analysis.comparisons = verdicts::all(&analysis);
        analysis.pooled = verdicts::pool(&analysis);
        analysis
    }
}
