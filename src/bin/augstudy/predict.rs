use std::path::PathBuf;

use augstudy::{Layout, Prediction};

use crate::{Outcome, answer};

/// Label texts with a fine-tuned model
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  augstudy predict new.csv --model results/reviews/checkpoints/MODEL/reviews/500/eda -o labelled.csv"
)]
pub struct Predict {
    /// Texts or pairs; any labels in them are ignored
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The file to write: .csv, .tsv, .jsonl, .json or .parquet
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    prediction: Prediction,
    #[command(flatten)]
    layout: Layout,
}

impl Predict {
    pub fn execute(self) -> Outcome {
        let rows = self.prediction.of_files(&self.files, &self.layout, &self.output)?;
        answer(format_args!("{rows} rows written to {}", self.output.display()))
    }
}
