use std::path::PathBuf;

use augstudy::Results;

use crate::{Outcome, answer_as};

/// Print the cells and verdicts of a results folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  augstudy summary results/quickstart --json")]
pub struct Summary {
    /// A study's results folder
    folder: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Summary {
    pub fn execute(self) -> Outcome {
        answer_as(self.json, &Results::open(&self.folder)?.summary()?)
    }
}
