use augstudy::RunOptions;

use crate::run::Choice;
use crate::{Outcome, answer_as};

/// Check a study, count its trials, and estimate the time and memory of those left
#[derive(clap::Args)]
#[command(after_help = "Example:\n  augstudy plan reviews.toml")]
pub struct Plan {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten, next_help_heading = "Running")]
    options: RunOptions,
}

impl Plan {
    pub fn execute(self) -> Outcome {
        answer_as(self.json, &self.choice.study()?.plan(&self.options)?)
    }
}
