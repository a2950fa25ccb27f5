use std::path::PathBuf;

use augstudy::Augmentation;

use crate::reading::Reading;
use crate::{Outcome, answer};

/// Write new rows made from a file's examples
#[derive(clap::Args)]
#[command(after_help = "Example:\n  augstudy augment reviews.csv --method eda --dose 2 --protect not -o more.csv")]
pub struct Augment {
    /// Texts, with or without labels; or questions, which come back as SQuAD JSON
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The file to write: .csv, .tsv, .jsonl, .json or .parquet
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    augmentation: Augmentation,
    #[command(flatten)]
    reading: Reading,
}

impl Augment {
    pub fn execute(self) -> Outcome {
        answer(self.augmentation.of_files(&self.files, &self.reading.layout(), &self.output)?)
    }
}
