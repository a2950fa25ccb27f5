//! Training logs, in which one trial's validation and test scores are on separate rows, as Lightning writes them.

use super::row::Row;
use crate::data::formats::Grid;
use crate::results::Status;
use crate::stats::order::grouped;
use crate::system::error::{Error, Result};

/// Whether both scores occur, but never on one row.
pub fn is_log(rows: &[Row]) -> bool {
    let any = |wanted: [bool; 2]| {
        rows.iter().any(|row| [row.trial.validation, row.trial.test].map(|s| s.is_some()) == wanted)
    };
    any([true, false]) && any([false, true]) && !any([true, true])
}

/// A row for each trial, with its test score and its last validation score, and a note that says so.
pub fn join(rows: Vec<Row>, grid: &Grid, file: &str) -> Result<(Vec<Row>, String)> {
    let (mut trials, mut several) = (Vec::new(), false);
    let progress = grid.named("step").or(grid.named("epoch"));
    for (_, mut rows) in grouped(rows, |row| (row.trial.key.cell.clone(), row.names.clone())) {
        let tests: Vec<(usize, f64)> = rows.iter().filter_map(|row| Some((row.row, row.trial.test?))).collect();
        if let Some((other, _)) = tests.iter().find(|(_, test)| *test != tests[0].1) {
            let places = [tests[0].0, *other].map(|row| grid.place(row));
            return Err(Error::input(format!("{} and {} give one trial two test scores", places[0], places[1])).help(
                "keep only the test score of each run's final model, or name what tells the runs apart with \
                 --map seed=COLUMN or --map config=COLUMN",
            ));
        }
        several |= rows.iter().filter(|row| row.trial.validation.is_some()).count() > 1;
        let ended = rows.iter().map(|row| row.trial.status).find(|&status| status != Status::Ok);
        // The rows may have been sorted since they were logged.
        let step = |row: &Row| progress.and_then(|column| crate::data::formats::number(grid.cell(row.row, column)));
        rows.sort_by(|a, b| {
            let [a, b] = [a, b].map(|row| (row.trial.validation.is_some(), step(row).unwrap_or(0.0)));
            a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
        });
        trials.extend(rows.pop().map(|mut last| {
            last.trial.test = tests.first().map(|(_, test)| *test);
            last.trial.status = ended.unwrap_or(Status::Ok);
            last
        }));
    }
    let last = if several {
        " Its validation score is the last one logged. If an earlier checkpoint was tested, keep only that one's row."
    } else {
        ""
    };
    Ok((trials, format!("In {file}, the two scores are on separate rows, so the rows of one run are one trial.{last}")))
}
