use std::path::PathBuf;

use augstudy::Inspection;

use crate::reading::Reading;
use crate::{Outcome, answer_as};

/// Show how data files are read: their labels, lengths, repeats and conflicts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  augstudy inspect reviews.csv --label stars\n  augstudy inspect positive.txt negative.txt"
)]
pub struct Inspect {
    /// Files or folders, read together as one dataset; or a name from the catalogue, such as sst2
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Inspect {
    pub fn execute(self) -> Outcome {
        answer_as(self.json, &Inspection::of(&self.files, &self.reading.layout())?)
    }
}
