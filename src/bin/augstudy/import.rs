use std::path::PathBuf;

use crate::{Outcome, answer};

/// Make a results folder from trials that were run elsewhere
#[derive(clap::Args)]
#[command(after_help = "Examples:
  augstudy import trials.csv --name mine
  augstudy import optuna.csv --name mine --set dataset=sst2 --map test=user_attrs_test_f1
  augstudy import optuna.csv --name mine --direction min    the objective is a loss")]
pub struct Import {
    /// Tables with a row for each trial: a plain one, or an export of Optuna, Ray Tune, MLflow, Weights & Biases,
    /// Lightning or Hugging Face's Trainer
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    import: augstudy::Import,
}

impl Import {
    pub fn execute(self) -> Outcome {
        answer(self.import.of_files(&self.files)?.summary()?)
    }
}
