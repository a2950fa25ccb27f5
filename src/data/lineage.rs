//! Finds the output of `augment` among a study's data, and refuses a split that would score a model on rewrites of
//! the texts that it was trained on.

use std::collections::{HashMap, HashSet};

use super::formats::Grid;
use super::{Dataset, Example, Splits};
use crate::study::{DatasetSpec, TaskKind};
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::prose::agreeing;

type Digest = [u8; 16];

/// A row that `augment` wrote.
#[derive(Debug, Clone)]
pub struct Derived {
    /// The set of files that holds it: 0 for the main files.
    set: usize,
    /// The index of the example that it was made from.
    source: usize,
    is_original: bool,
    identity: Digest,
    /// What all the rows of one source have in common: their label, or their question.
    constant: Digest,
    file: std::sync::Arc<str>,
}

/// The columns `source` and `operation` of a file that has both.
pub struct LineageColumns {
    source: usize,
    operation: usize,
    set: usize,
    file: std::sync::Arc<str>,
}

impl LineageColumns {
    pub fn find(grid: &Grid, set: usize, file: &str) -> Option<Self> {
        Some(Self { source: grid.named("source")?, operation: grid.named("operation")?, set, file: file.into() })
    }

    /// `None` if the row's source is not an index. `constant` is the example's label or question.
    pub fn read(&self, grid: &Grid, row: usize, example: &Example, constant: &str) -> Option<Derived> {
        Some(Derived {
            set: self.set,
            source: grid.cell(row, self.source).trim().parse().ok()?,
            is_original: grid.cell(row, self.operation).trim() == "original",
            identity: hash::short(&example.identity()),
            constant: hash::short(constant.trim()),
            file: self.file.clone(),
        })
    }
}

/// The sets whose sources count other examples than those of the main files do. One index then has two labels, or
/// two originals.
fn sets_of_other_examples(rows: &[Derived]) -> HashSet<usize> {
    let main = || rows.iter().filter(|row| row.set == 0);
    let constants: HashMap<usize, Digest> = main().map(|row| (row.source, row.constant)).collect();
    let originals: HashMap<usize, Digest> =
        main().filter(|row| row.is_original).map(|row| (row.source, row.identity)).collect();
    let contradicts = |row: &&Derived| {
        constants.get(&row.source).is_some_and(|constant| *constant != row.constant)
            || row.is_original && originals.get(&row.source).is_some_and(|identity| *identity != row.identity)
    };
    rows.iter().filter(|row| row.set > 0).filter(contradicts).map(|row| row.set).collect()
}

/// It is an error if a training example and a held-out one were made from one source.
pub fn check(dataset: &Dataset, split: &Splits, spec: &DatasetSpec) -> Result<()> {
    let (main, rows) = (dataset.set(0), &dataset.derived);
    let Some(first) = rows.iter().find(|row| row.set == 0) else { return Ok(()) };
    let refusal = |found: String| {
        Error::input(format!(
            "{} was written by `augment`, and {} would be scored on rewrites of its training texts",
            first.file, spec.name
        ))
        .found(found)
        .help(if dataset.task == TaskKind::Qa {
            "give the original questions as the data; each arm adds its own rows, to the training sample only"
        } else {
            "give the original examples as the data, and this file as the `rows` of an arm with method = \"file\""
        })
    };
    // Examples that were drawn by a column of groups are apart in the way that the user asked for.
    let held_out = split.held_out().flat_map(|part| &part.rows);
    let held_out: Vec<usize> =
        held_out.copied().filter(|row| spec.layout.group.is_none() || !main.contains(row)).collect();
    if held_out.iter().any(|row| main.contains(row)) {
        let identities: HashSet<Digest> = rows.iter().map(|row| row.identity).collect();
        if dataset.task == TaskKind::Qa {
            return Err(refusal("questions are split by context, and a rewritten context counts as another".into()));
        }
        if dataset.examples[main].iter().any(|example| !identities.contains(&hash::short(&example.identity()))) {
            return Err(refusal("its rows are pooled with other examples, which they may have been made from".into()));
        }
    }

    let others = sets_of_other_examples(rows);
    let sources_of = |side: &[usize]| -> HashSet<usize> {
        let side: HashSet<Digest> = side.iter().map(|&row| hash::short(&dataset.examples[row].identity())).collect();
        rows.iter()
            .filter(|row| !others.contains(&row.set) && side.contains(&row.identity))
            .map(|row| row.source)
            .collect()
    };
    match sources_of(&split.train.rows).intersection(&sources_of(&held_out)).count() {
        0 => Ok(()),
        shared => Err(refusal(format!(
            "{} rows both in training and held out",
            agreeing(shared, "source has", "sources have")
        ))),
    }
}
