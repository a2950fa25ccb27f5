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
    #[command(flatten)]
    options: ReportOptions,
}

/// Whether the reports are now up to date.
fn render(Arguments { folders, results, check, options }: Arguments) -> augstudy::Result<bool> {
    let everything = folders.is_empty();
    let folders = if everything { Results::folders(&results)? } else { folders };
    let reports: Vec<Report> =
        folders.iter().map(|folder| Results::open(folder)?.report(&options)).collect::<Result<_, _>>()?;
    Report::check_apart(&reports)?;
    let index = if everything { Report::index(&reports, &options)? } else { None };
    let mut current = true;
    for report in reports.iter().chain(&index) {
        if check {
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
    match render(Arguments::parse()) {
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
