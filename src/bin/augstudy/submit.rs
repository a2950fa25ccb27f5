use std::path::PathBuf;

use augstudy::{ReportOptions, RunOptions, Submission};

use crate::{Outcome, answer};

/// Run a study on Slurm
#[derive(clap::Args)]
#[command(after_help = "Examples:
  augstudy submit reviews.toml --partition gpu --gpus 1 --time 12:00:00
  augstudy submit reviews.toml --dry-run")]
#[command(mut_arg("shard", |arg| arg.hide(true)), mut_arg("until", |arg| arg.hide(true)))]
#[command(mut_arg("keep_going", |arg| arg.hide(true)))]
pub struct Submit {
    /// A study file
    study: PathBuf,
    #[command(flatten)]
    submission: Submission,
    #[command(flatten, next_help_heading = "Running")]
    options: RunOptions,
    #[command(flatten, next_help_heading = "Reporting")]
    report: ReportOptions,
}

impl Submit {
    pub fn execute(self) -> Outcome {
        answer(self.submission.of_file(&self.study, &self.options, &self.report)?)
    }
}
