use std::path::PathBuf;

use crate::reading::Reading;
use crate::{Outcome, answer};

/// Write a commented study file for some data
#[derive(clap::Args)]
#[command(after_help = "Example:\n  augstudy init reviews.csv")]
pub struct Init {
    /// Labelled texts
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The file to write [default: the data's name, with .toml]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The protocol that the file chooses
    #[arg(long, default_value = "rounds")]
    protocol: augstudy::ProtocolKind,
    #[command(flatten)]
    reading: Reading,
}

impl Init {
    pub fn execute(self) -> Outcome {
        answer(
            augstudy::write_study_file(self.protocol, &self.files, &self.reading.layout(), self.output.as_deref())?
                .display(),
        )
    }
}
