//! A study's answer, its caveats and its method, in plain words. The page and the terminal say the same.

mod caveats;
mod methods;
mod verdicts;

pub use caveats::MIXED_DEVICES;
pub use methods::{compute, methods, schedule};
pub use verdicts::{Statement, coverage, headline, statements, survivors, verdict_name};

use super::{Table, escape};
use crate::analysis::Analysis;
use crate::results::{Origin, Status};
use crate::stats::order::distinct;
use crate::study::{Protocol, TrainSize};
use crate::text::prose::{count, counted};

const TERMINAL_WIDTH: usize = 100;

pub fn size_name(size: TrainSize) -> String {
    if size == TrainSize::Full { "Full".into() } else { size.to_string() }
}

pub fn metric_name(name: Option<&str>) -> &str {
    match name.unwrap_or("score") {
        "macro_f1" => "macro-F1",
        "matthews" => "Matthews correlation",
        "spearman" => "Spearman correlation",
        "f1" => "F1",
        "exact_match" => "exact match",
        "pearson" => "Pearson correlation",
        "rmse" => "RMSE",
        "mse" => "MSE",
        "mae" => "MAE",
        "wer" => "WER",
        "cer" => "CER",
        name => name,
    }
}

/// The one metric of `names`, or else "score".
pub fn shared_metric<'a>(names: impl Iterator<Item = Option<&'a str>>) -> &'a str {
    metric_name(if let [only] = distinct(names)[..] { only } else { None })
}

/// Where the numbers come from.
pub fn provenance(analysis: &Analysis<'_>) -> String {
    let (results, trials) = (analysis.results, counted(analysis.results.trials.len(), "trial"));
    match analysis.origin() {
        Origin::Measured => format!("Measured with augstudy: {trials}."),
        Origin::Imported | Origin::Scored => format!("Imported: {trials} that were run elsewhere."),
        Origin::Published => format!(
            "Published: {} as a paper printed them. There are no trials behind them here.",
            counted(results.published.len(), "cell")
        ),
    }
}

/// What a reader must know before trusting the answer.
pub fn warnings(analysis: &Analysis<'_>) -> Vec<String> {
    let (mut warnings, design) = (Vec::new(), &analysis.results.manifest.study);
    if !analysis.unfinished.is_empty() {
        warnings.push(format!(
            "This study is unfinished: {} of its {} have no result yet.",
            count(analysis.unfinished.len()),
            counted(design.cells.len(), "cell")
        ));
    }
    let (failed, diverged) = (analysis.count(Status::Failed), analysis.count(Status::Diverged));
    if failed > 0 && analysis.origin() == Origin::Measured {
        let cause =
            analysis.results.trials.iter().find_map(|trial| trial.error.as_deref()).unwrap_or("no cause was recorded");
        warnings.push(format!(
            "{} failed, and will be tried again on the next run. The first said: {cause}",
            counted(failed, "trial")
        ));
    }
    if diverged > 0 {
        warnings.push(format!("{} diverged. Each scores as the constant predictor does.", counted(diverged, "trial")));
    }
    let dropped: usize = analysis
        .cells
        .iter()
        .flat_map(|result| &result.trials)
        .filter_map(|trial| trial.dropped_rows)
        .map(|rows| rows as usize)
        .sum();
    if dropped > 0 {
        warnings.push(format!(
            "Over all trials, {} equalled a validation or test text, and did not reach training.",
            counted(dropped, "added row")
        ));
    }
    warnings.extend(caveats::all(analysis));
    if analysis.origin() == Origin::Imported {
        warnings.extend(analysis.results.manifest.notes.iter().cloned());
    }
    warnings
}

/// Said when the budget is below the paper's.
pub fn small_budget(analysis: &Analysis<'_>) -> Option<String> {
    let (ours, theirs) = (analysis.protocol(), Protocol::default());
    let smaller = ours.configs < theirs.configs
        || ours.search_seeds < theirs.search_seeds
        || ours.final_seeds < theirs.final_seeds;
    (analysis.origin() == Origin::Measured && smaller).then(|| {
        format!(
            "The budget is smaller than the paper's: {} for each arm ({} and {}), against {} ({} and {}).",
            counted(ours.trials(), "trial"),
            counted(ours.configs as usize, "config"),
            counted(ours.final_seeds as usize, "final seed"),
            theirs.trials(),
            theirs.configs,
            theirs.final_seeds,
        )
    })
}

pub fn wrapped(text: &str, first: &str, rest: &str) -> String {
    let mut lines = vec![first.to_owned()];
    for (index, word) in escape::line(text).split(' ').enumerate() {
        match lines.last_mut().filter(|line| index == 0 || line.chars().count() + word.chars().count() < TERMINAL_WIDTH)
        {
            Some(line) => line.extend([if index == 0 { "" } else { " " }, word]),
            None => lines.push(format!("{rest}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// What `run` and `summary` print.
pub fn terminal(analysis: &Analysis<'_>, tables: &[Table]) -> String {
    let mut parts: Vec<String> =
        tables.iter().map(|table| wrapped(&table.caption, "", "") + &table.terminal()).collect();
    parts.push(wrapped(&headline(analysis), "", ""));
    let statement =
        |statement: &Statement| wrapped(&format!("{} {}", statement.claim, statement.evidence), "  - ", "    ");
    parts.push(statements(analysis).iter().map(statement).collect());
    let notes = coverage(analysis).into_iter().chain(small_budget(analysis)).map(|note| wrapped(&note, "", ""));
    parts.push(notes.chain(warnings(analysis).iter().map(|warning| wrapped(warning, "warning: ", "  "))).collect());
    parts.retain(|part| !part.is_empty());
    parts.join("\n").trim_end().to_owned()
}
