use std::path::PathBuf;

use augstudy::{Inspection, Layout};

use crate::{Outcome, answer_as};

/// Show how data files are read: their labels, lengths, repeats and conflicts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  augstudy inspect reviews.csv --label stars\n  augstudy inspect positive.txt negative.txt"
)]
pub struct Inspect {
    /// Files or folders, read together as one dataset
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    layout: Layout,
}

impl Inspect {
    pub fn execute(self) -> Outcome {
        answer_as(self.json, &Inspection::of(&self.files, &self.layout)?)
    }
}
