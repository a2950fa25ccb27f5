//! The options of `import`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::study::Protocol;

/// How to read tables of trials, and where to put them.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "importing")]
#[non_exhaustive]
pub struct Import {
    /// The study's name
    #[arg(long)]
    pub name: String,
    /// The folder that holds a folder for each study
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results: PathBuf,
    /// Read a field from this column. The fields are model, dataset, size, augmentation, repeat, round, config,
    /// seed, validation, test, status, metric, seconds, learning_rate, dropout, epochs and dose. A config may be
    /// several columns, as in config=lr,hidden_size
    #[arg(long, value_name = "FIELD=COLUMN")]
    pub map: Vec<String>,
    /// Give a field this value in every row
    #[arg(long, value_name = "FIELD=VALUE")]
    pub set: Vec<String>,
    /// The arm that has no augmentation, if it is not called "none"
    #[arg(long, value_name = "ARM")]
    pub baseline: Option<String>,
    /// Also compare the first arm with the second, as in bt,eda. It may be given several times
    #[arg(long, value_name = "ARM,ARM")]
    pub compare: Vec<String>,
    /// Whether a lower or a higher score is better, where the metric's name does not say [default: max]
    #[arg(long)]
    pub direction: Option<Direction>,
    /// What a score is multiplied by [default: 100 if higher is better and every score is within ±1, else 1]
    #[arg(long, value_name = "FACTOR")]
    pub scale: Option<f64>,
    /// How many of the chosen config's seeds to keep
    #[arg(long, default_value_t = Protocol::default().keep)]
    pub keep: u32,
    /// The smallest difference worth having: in points, or where lower is better in the metric's own units [default: 1
    /// point, or 1% of the score without augmentation]
    #[arg(long)]
    pub margin: Option<f64>,
    /// Test predictions: a row for each trial and example, with the trial's fields, example, gold and prediction
    #[arg(long, value_name = "FILE")]
    pub predictions: Option<PathBuf>,
    /// Replace an earlier import of the same name
    #[arg(long)]
    pub replace: bool,
}

/// Whether a higher or a lower score is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Lower is better, as for a loss or an error rate
    Min,
    /// Higher is better, as for accuracy
    #[default]
    Max,
}
