use std::path::PathBuf;

use augstudy::Prediction;

use crate::reading::Reading;
use crate::{Outcome, answer};

/// Label texts, or answer questions, with a trained model
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  augstudy predict new.csv --model results/reviews/checkpoints/MODEL/reviews/500/eda -o labelled.csv\n  augstudy predict dev.json --model distilbert/distilbert-base-cased-distilled-squad -o answers.json"
)]
pub struct Predict {
    /// Texts, pairs or questions; any labels or answers in them are ignored
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The file to write: .csv, .tsv, .jsonl, .json or .parquet. Answers are an object in .json, else Id,Predicted
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    prediction: Prediction,
    #[command(flatten)]
    reading: Reading,
}

impl Predict {
    pub fn execute(self) -> Outcome {
        let rows = self.prediction.of_files(&self.files, &self.reading.layout(), &self.output)?;
        answer(format_args!("{rows} {} written to {}", if rows == 1 { "row" } else { "rows" }, self.output.display()))
    }
}
