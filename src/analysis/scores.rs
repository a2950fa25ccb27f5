//! The long frame of scores, from which the analysis starts.

use polars::prelude::DataFrame;

use super::query::{Query, table};
use crate::results::{Results, Trial};
use crate::study::Split;

impl Results {
    /// A row for each score of each trial, with the columns `trial`, `split`, `domain`, `metric`, `value` and `primary`.
    ///
    /// `trial` is a row of [`Self::trials`], counted from 0. `domain` names a further test set, and is otherwise
    /// missing. `primary` marks the two scores that the study goes by: its own metric on its own two splits.
    pub fn scores(&self) -> DataFrame {
        long_frame(&self.trials)
    }
}

pub fn long_frame(trials: &[Trial]) -> DataFrame {
    let mut rows = Vec::new();
    for (place, trial) in (0_u32..).zip(trials) {
        for (split, value) in [(Split::Validation, trial.validation), (Split::Test, trial.test)] {
            rows.extend(value.map(|value| (place, split, None, trial.metric.as_str(), value, true)));
        }
        let further = trial.scores.iter();
        rows.extend(
            further.map(|one| (place, one.split, one.domain.as_deref(), one.metric.as_str(), one.value, false)),
        );
    }
    table!(&rows, |&(trial, split, domain, metric, value, primary)| {
        "trial" => trial,
        "split" => split.name(),
        "domain" => domain,
        "metric" => metric,
        "value" => value,
        "primary" => primary,
    })
}

/// The primary scores on one split, as the columns `trial` and that split's name.
pub fn on_split(scores: &DataFrame, split: Split) -> DataFrame {
    let scores = scores.renamed(&["trial", "split", "value", "primary"].map(|name| (name, name)));
    scores.where_true("primary").where_is("split", split.name()).renamed(&[("trial", "trial"), ("value", split.name())])
}
