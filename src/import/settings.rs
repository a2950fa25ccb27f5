//! Which columns make a config, in a table that has no column for it.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::{self, FIELDS, Source, bare, is_marked_setting};
use crate::data::formats::Grid;
use crate::stats::objective::{Direction, words};
use crate::system::error::Result;

/// Settings that are known by their whole name.
const SETTINGS: &str = "batch_size per_device_train_batch_size weight_decay warmup warmup_ratio warmup_steps rate \
    alpha optimizer";
/// Further whole names, and then words, that make a column a setting if its value varies.
const VARYING_SETTINGS: &str = "max_steps max_epochs n_epochs train_batch_size gradient_accumulation_steps \
    max_grad_norm";
const SETTING_WORDS: &str = "hidden dim layers heads units filters kernel depth width batch momentum decay dropout \
    smoothing scheduler activation temperature beta gamma lambda epsilon clip patience seq";
/// Words for where a run was saved and what it was called, which differ between the seeds of one config.
const INCIDENTAL_WORDS: &str = "dir path name id seed";
/// Words for what a run gave or cost, and for when and where it ran.
const OUTCOME_WORDS: &str = "train best final total time timestamp date datetime created updated start end duration \
    runtime seconds epoch step steps iteration iterations flos norm memory mem gpu device host hostname node ip pid \
    user notes tags sweep logdir checkpoint done unnamed index number run trial version source uri attrs";

pub fn has_word(name: &str, known: &str) -> bool {
    words(name).iter().any(|word| known.split(' ').any(|known| known == word))
}

fn is_named(name: &str, known: &str) -> bool {
    let name = bare(name);
    known.split(' ').any(|known| known == name)
}

pub fn is_no_setting(name: &str) -> bool {
    name.is_empty()
        || has_word(name, INCIDENTAL_WORDS)
        || has_word(name, OUTCOME_WORDS)
        || words(name).iter().any(|word| columns::is_split(word))
        || Direction::of_name(name).is_some()
}

/// The bare names of the columns that read like a setting, such as `hidden_size`, and that vary over `grids`. A table
/// that marks its settings has none besides.
pub fn varying<'a>(grids: impl Iterator<Item = &'a Grid>) -> BTreeSet<String> {
    let mut values: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for grid in grids.filter(|grid| !grid.header.iter().any(|name| is_marked_setting(name))) {
        for (column, name) in grid.header.iter().enumerate() {
            if is_named(name, VARYING_SETTINGS) || has_word(name, SETTING_WORDS) && !is_no_setting(name) {
                let cells = (0..grid.rows()).map(|row| grid.cell(row, column).trim());
                values.entry(bare(name)).or_default().extend(cells.filter(|cell| !cell.is_empty()));
            }
        }
    }
    values.into_iter().filter(|(_, values)| values.len() > 1).map(|(name, _)| name).collect()
}

pub fn field_of(sources: &BTreeMap<&'static str, Source>, column: usize) -> Option<&'static str> {
    let is_column = |source: &Source| matches!(source, Source::Column(found) if *found == column);
    sources.iter().find(|(_, source)| is_column(source)).map(|(field, _)| *field)
}

/// The columns whose values make a config, each under its bare name. `chosen` are those that the user named.
pub fn find(
    grid: &Grid,
    sources: &BTreeMap<&'static str, Source>,
    chosen: Option<Vec<&str>>,
    varying: &BTreeSet<String>,
) -> Result<BTreeMap<String, usize>> {
    let is_setting = |&column: &usize| match (field_of(sources, column), &grid.header[column]) {
        (Some(field), _) => FIELDS[13..].iter().any(|(searched, _)| *searched == field),
        (None, name) if is_marked_setting(name) && !has_word(name, INCIDENTAL_WORDS) => true,
        (None, name) => is_named(name, SETTINGS) || varying.contains(&bare(name)),
    };
    let columns: Vec<usize> = match chosen {
        Some(names) => names.into_iter().map(|name| grid.column(name)).collect::<Result<_>>()?,
        None => (0..grid.header.len()).filter(is_setting).collect(),
    };
    let name = |column| field_of(sources, column).map_or_else(|| bare(&grid.name(column)), str::to_owned);
    Ok(columns.into_iter().map(|column| (name(column), column)).collect())
}
