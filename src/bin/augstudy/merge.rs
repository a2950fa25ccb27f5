use std::path::PathBuf;

use augstudy::Results;

use crate::{Outcome, answer};

/// Join the results of a study's shards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  augstudy merge first/reviews second/reviews")]
pub struct Merge {
    /// Each shard's folder for the study
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// The folder to put the joined study's folder in
    #[arg(long, value_name = "DIR", default_value = "results")]
    results: PathBuf,
}

impl Merge {
    pub fn execute(self) -> Outcome {
        answer(Results::merge(&self.folders, &self.results)?.summary()?)
    }
}
