//! Refuses splits and folds that would score a model on rewrites of the texts that it was trained on. That can happen
//! when the output of `augment` is given as a study's data.

use std::collections::{HashMap, HashSet};

use super::dataset::{Dataset, MAIN};
use super::lineage::{Derived, Digest};
use crate::options::TaskKind;
use crate::study::DatasetSpec;
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::prose::agreeing;

fn in_main_files(rows: &[Derived]) -> impl Iterator<Item = &Derived> {
    rows.iter().filter(|row| row.set == MAIN)
}

fn identity(dataset: &Dataset, row: usize) -> Digest {
    hash::short(&dataset.examples[row].identity())
}

/// The sets of files that were augmented from other examples than the main files were, so that equal values of
/// `source` mean nothing. This shows when one value has two labels, or two originals.
fn sets_of_other_examples(rows: &[Derived]) -> HashSet<usize> {
    let constants: HashMap<usize, Digest> = in_main_files(rows).map(|row| (row.source, row.constant)).collect();
    let originals: HashMap<usize, Digest> =
        in_main_files(rows).filter(|row| row.is_original).map(|row| (row.source, row.identity)).collect();
    let contradicts = |row: &&Derived| {
        constants.get(&row.source).is_some_and(|constant| *constant != row.constant)
            || row.is_original && originals.get(&row.source).is_some_and(|identity| *identity != row.identity)
    };
    rows.iter().filter(|row| row.set != MAIN).filter(contradicts).map(|row| row.set).collect()
}

fn refusal(dataset: &Dataset, spec: &DatasetSpec, found: impl Into<String>) -> Error {
    let (file, name) = (in_main_files(&dataset.derived).next().map_or("", |row| &row.file), &spec.name);
    Error::input(format!(
        "{file} was written by `augment`, and {name} would be scored on rewrites of its training texts"
    ))
    .found(found)
    .help(if dataset.task == TaskKind::Qa {
        "give the original questions as the data; each arm adds its own rows, to the training sample only"
    } else {
        "give the original examples as the data, and this file as the `rows` of an arm with method = \"file\""
    })
}

/// Examples can be held out from the main files only if the source of every one of them is known.
fn check_traceable(dataset: &Dataset, spec: &DatasetSpec) -> Result<()> {
    let identities: HashSet<Digest> = dataset.derived.iter().map(|row| row.identity).collect();
    if dataset.task == TaskKind::Qa {
        Err(refusal(dataset, spec, "questions are split by context, and a rewritten context counts as another"))
    } else if dataset.set(MAIN).any(|row| !identities.contains(&identity(dataset, row))) {
        Err(refusal(dataset, spec, "its rows are pooled with other examples, which they may have been made from"))
    } else {
        Ok(())
    }
}

/// It is an error if one of the `train` rows and one of the `held_out` rows were made from the same source.
pub fn check_split(dataset: &Dataset, spec: &DatasetSpec, train: &[usize], held_out: &[usize]) -> Result<()> {
    let (main, rows) = (dataset.set(MAIN), &dataset.derived);
    if in_main_files(rows).next().is_none() {
        return Ok(());
    }
    // With a column of groups, the user has said which rows of the main files belong together.
    let held_out: Vec<usize> =
        held_out.iter().copied().filter(|row| spec.layout.group.is_none() || !main.contains(row)).collect();
    if held_out.iter().any(|row| main.contains(row)) {
        check_traceable(dataset, spec)?;
    }
    let others = sets_of_other_examples(rows);
    let sources_of = |side: &[usize]| -> HashSet<usize> {
        let side: HashSet<Digest> = side.iter().map(|&row| identity(dataset, row)).collect();
        let own = rows.iter().filter(|row| !others.contains(&row.set) && side.contains(&row.identity));
        own.map(|row| row.source).collect()
    };
    match sources_of(train).intersection(&sources_of(&held_out)).count() {
        0 => Ok(()),
        shared => {
            let sources = agreeing(shared, "source has", "sources have");
            Err(refusal(dataset, spec, format!("{sources} rows both in training and held out")))
        }
    }
}

/// It is an error if folds of the main files could separate two rows that were made from the same source.
pub fn check_folds(dataset: &Dataset, spec: &DatasetSpec) -> Result<()> {
    if in_main_files(&dataset.derived).next().is_none() || spec.layout.group.is_some() {
        return Ok(());
    }
    check_traceable(dataset, spec)?;
    let mut texts: HashMap<usize, HashSet<Digest>> = HashMap::new();
    in_main_files(&dataset.derived).for_each(|row| _ = texts.entry(row.source).or_default().insert(row.identity));
    match texts.values().filter(|own| own.len() > 1).count() {
        0 => Ok(()),
        shared => {
            let sources = agreeing(shared, "source has", "sources have");
            Err(refusal(dataset, spec, format!("{sources} rows that could fall in different folds")))
        }
    }
}
