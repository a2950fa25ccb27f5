//! The steps of the analysis, in their order.

use super::arms::Analysis;
use super::cells::CellResult;
use super::overview::{CellSummary, Overview, Recommendation};
use super::scores::long_frame;
use super::search::Searches;
use super::selection::select;
use super::{cells, classes, rounds, verdicts};
use crate::protocol::rounds::Rounds;
use crate::results::{Origin, Results, Status};
use crate::study::Kind;

impl<'a> Analysis<'a> {
    pub fn of(results: &'a Results) -> Self {
        let (trials, design) = (&results.trials, &results.manifest.study);
        let (protocol, scores) = (&design.protocol, long_frame(trials));
        let rounds = (protocol.kind == Kind::Rounds).then(|| Rounds::new(design, &results.extras.datasets));
        let records = rounds.as_ref().map(|rounds| rounds::records(rounds, results));
        let (searches, repeats) = match (&records, results.manifest.origin) {
            (Some(records), _) => (rounds::searches(results, records), 1),
            (None, Origin::Imported) => {
                (Searches::imported(trials, &scores, protocol.keep, |name| results.objective(name)), 1)
            }
            (None, _) => (Searches::measured(trials, protocol), protocol.repeats as usize),
        };
        let (cells, unfinished) = cells::all(results, select(trials, &scores, &searches), repeats);
        let mut analysis = Self::of_cells(results, cells, unfinished);
        if records.is_some() && analysis.origin() == Origin::Measured {
            rounds::align_means(&mut analysis);
        }
        analysis.comparisons = match &records {
            Some(records) => rounds::comparisons(&analysis, records),
            None => verdicts::all(&analysis),
        };
        analysis.pooled = verdicts::pool(&analysis);
        analysis
    }

    pub fn overview(&self) -> Overview<'_> {
        let advice =
            self.advice().into_iter().filter(|advice| self.origin() != Origin::Published && advice.constant.is_none());
        Overview {
            cells: self.cells.iter().map(|result| self.summary_of(result)).collect(),
            comparisons: &self.comparisons,
            advice: advice
                .map(|one| Recommendation { decision: one.decision(), cost: one.cost, cell: one.cell })
                .collect(),
            unfinished: self.unfinished.iter().map(|&cell| cell.clone()).collect(),
            failed: self.count(Status::Failed),
            margin: self.shared_margin(),
        }
    }

    fn summary_of(&self, result: &CellResult<'_>) -> CellSummary {
        let (first, objective) = (result.runs.first(), self.objective(&result.cell.dataset));
        let kept = first.iter().flat_map(|run| run.kept()).map(|trial| &trial.key);
        CellSummary {
            metric: result.metric_name().map(str::to_owned),
            config: first.map(|run| run.config),
            // Each round has a seed of its own.
            kept_seeds: kept.map(|key| if self.is_rounds() { key.repeat } else { key.slot.seed }).collect(),
            n: first.map(|_| result.kept().len() as u32),
            direction: objective.test.direction,
            validation: result.validation(),
            validation_direction: first.and(objective.validation.as_ref()).map(|measure| measure.direction),
            classes: classes::scores(self, result),
            ..CellSummary::new(result.cell.clone(), result.score)
        }
    }
}
