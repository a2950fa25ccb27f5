//! The score of `ngrams`, the simplest model that is worth deploying, beside that of a study's own.

use serde::Serialize;

use super::arms::Analysis;
use crate::results::REFERENCE;
use crate::stats::mean;
use crate::study::{BASELINE, Cell};

/// Both scores for one model, dataset and size, as means over the same rounds.
#[derive(Debug, Clone, Serialize)]
pub struct Reference {
    /// With the recommended arm.
    #[serde(flatten)]
    pub cell: Cell,
    pub rounds: usize,
    /// It is `None` before the cell's first round.
    pub mean: Option<f64>,
    /// Without augmentation.
    pub ngrams: f64,
}

impl Reference {
    pub fn is_ahead(&self) -> bool {
        self.mean.is_some_and(|own| self.ngrams > own)
    }
}

impl Analysis<'_> {
    pub fn references(&self) -> Vec<Reference> {
        let (advice, baselines) = (self.advice(), self.axis(|cell| cell.with_arm(BASELINE)));
        let reference = |baseline: Cell| {
            let advised = advice.iter().find(|one| one.cell.with_arm(BASELINE) == baseline && !one.is_early());
            let cell = advised.map_or(baseline, |one| one.cell.clone());
            let own = self.cell(&cell).map(|result| result.kept()).unwrap_or_default();
            let beside = self.results.aside.iter().filter(|trial| {
                let Cell { dataset, size, .. } = &trial.key.cell;
                trial.stage.as_deref() == Some(REFERENCE) && (dataset, size) == (&cell.dataset, &cell.size)
            });
            let (ngrams, ours): (Vec<f64>, Vec<Option<f64>>) = beside
                .filter_map(|trial| {
                    let partner =
                        own.iter().find(|other| other.key.repeat == trial.key.repeat).and_then(|other| other.test);
                    Some((trial.test?, partner)).filter(|_| own.is_empty() || partner.is_some())
                })
                .unzip();
            let ours: Option<Vec<f64>> = ours.into_iter().collect();
            let mean_of_own = ours.map(|scores| mean(&scores));
            (!ngrams.is_empty()).then(|| Reference {
                cell,
                rounds: ngrams.len(),
                mean: mean_of_own,
                ngrams: mean(&ngrams),
            })
        };
        baselines.into_iter().filter_map(reference).collect()
    }
}
