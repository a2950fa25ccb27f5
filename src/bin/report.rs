//! Renders results folders as reports.

use std::path::PathBuf;
use std::process::ExitCode;

use augstudy::{Report, ReportOptions, Results};
use clap::Parser;

/// Renders results as HTML, LaTeX, Markdown, CSV and figures. The same results give the same bytes.
#[derive(Parser)]
#[command(
    name = "report",
    version,
    after_help = "Examples:\n  report\n  report results/quickstart --out paper/generated\n  report --check"
)]
struct Arguments {
    /// Results folders [default: all under --results, with an index]
    folders: Vec<PathBuf>,
    /// The folder that holds a folder for each study
    #[arg(long, value_name = "DIR", default_value = "results")]
    results: PathBuf,
    /// Write nothing, and fail if a report is out of date
    #[arg(long)]
    check: bool,
    /// Read the excerpts that a study withheld from its data again, into OUT/with-text, which git ignores
    #[arg(long, requires = "folders", conflicts_with = "check")]
    with_text: bool,
    /// The study's file, for --with-text [default: studies/NAME.toml]
    #[arg(long, value_name = "FILE", requires = "with_text")]
    study: Option<PathBuf>,
    /// A folder with copies of the catalogue's datasets, for --with-text [default: $AUGSTUDY_DATA]
    #[arg(long, value_name = "DIR", requires = "with_text")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    options: ReportOptions,
}

impl Arguments {
    fn open(&self, folder: &PathBuf) -> augstudy::Result<Results> {
        let results = Results::open(folder)?;
        if self.with_text {
            let file = self.study.clone().unwrap_or_else(|| format!("studies/{}.toml", results.name()).into());
            let study =
                self.data_dir.iter().fold(augstudy::Study::read(&file)?, |study, folder| study.with_data_dir(folder));
            return results.with_text(&study);
        }
        Ok(results)
    }
}

/// Whether the reports are now up to date.
fn render(arguments: &Arguments) -> augstudy::Result<bool> {
    let Arguments { folders, results, check, options, .. } = arguments;
    let everything = folders.is_empty();
    let folders = if everything { Results::folders(results)? } else { folders.clone() };
    let reports: Vec<Report> =
        folders.iter().map(|folder| arguments.open(folder)?.report(options)).collect::<Result<_, _>>()?;
    Report::check_apart(&reports)?;
    let index = if everything { Report::index(&reports, options)? } else { None };
    let mut current = true;
    for report in reports.iter().chain(&index) {
        if *check {
            for path in report.outdated() {
                eprintln!("out of date: {}", path.display());
                current = false;
            }
        } else {
            report.write()?;
            // A reader that has gone, such as `head`, is no reason to stop writing reports.
            let _ =
                std::io::Write::write_all(&mut std::io::stdout(), format!("{}\n", report.page().display()).as_bytes());
        }
    }
    Ok(current)
}

fn main() -> ExitCode {
    match render(&Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => {
            eprintln!("error: the reports do not match the results\n  help: run `report` without --check");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error}");
            error.exit_status().into()
        }
    }
}
