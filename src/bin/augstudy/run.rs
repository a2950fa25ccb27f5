use std::path::PathBuf;
use std::process::ExitCode;

use augstudy::{ReportOptions, RunOptions, Study};

use crate::reading::Reading;
use crate::{Outcome, answer};

/// Run or resume a study, write its report, and print the verdicts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  augstudy run                       the built-in quickstart
  augstudy run --data reviews.csv    the same on your own file
  augstudy run reviews.toml          a study file, as `augstudy init` writes")]
pub struct Run {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten, next_help_heading = "Running")]
    options: RunOptions,
    #[command(flatten, next_help_heading = "Reporting")]
    report: ReportOptions,
}

#[derive(clap::Args)]
#[command(mut_group("Layout", |group| group.requires("data")))]
pub struct Choice {
    /// A study file [default: the built-in quickstart]
    #[arg(conflicts_with_all = ["data", "model"])]
    study: Option<PathBuf>,
    /// Make a quick study of these labelled texts or questions, or of a dataset of the catalogue
    #[arg(long, value_name = "FILE", num_args = 1..)]
    data: Vec<PathBuf>,
    /// The quick study's model: a hub id, a folder, lstm or cnn [default: BERT-tiny]
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Choice {
    pub fn study(&self) -> augstudy::Result<Study> {
        let study = match &self.study {
            Some(path) if path.as_os_str() != "quickstart" || path.is_file() => Study::read(path)?,
            _ if self.data.is_empty() => Study::quickstart(),
            _ => Study::of_files(&self.data, &self.reading.layout()),
        };
        let study = self.reading.data_dir.iter().fold(study, |study, folder| study.with_data_dir(folder));
        Ok(self.model.iter().fold(study, |study, id| study.with_model(id)))
    }
}

impl Run {
    pub fn execute(self) -> Outcome {
        let study = self.choice.study()?;
        self.report.check()?;
        let results = study.run(&self.options)?;
        if self.options.until.is_some() {
            return Ok(ExitCode::SUCCESS);
        }
        let summary = results.summary()?;
        let printed = answer(format_args!("\n{summary}\n"))?;
        let report = results.report(&self.report)?;
        report.write()?;
        answer(format_args!("Report: {}", report.page().display()))?;
        Ok(if summary.is_held_up() { ExitCode::FAILURE } else { printed })
    }
}
