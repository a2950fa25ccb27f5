//! Which columns make a config, in a table that has no column for it.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::{self, FIELDS, Source, bare, is_marked_setting};
use super::naming::Table;
use super::rows::Row;
use crate::data::formats::Grid;
use crate::stats::objective::{Direction, words};
use crate::stats::order::grouped;
use crate::system::error::{Error, Result};
use crate::text::prose::list;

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

fn has_word(name: &str, known: &str) -> bool {
    words(name).iter().any(|word| known.split(' ').any(|known| known == word))
}

fn is_named(name: &str, known: &str) -> bool {
    let name = bare(name);
    known.split(' ').any(|known| known == name)
}

fn is_no_setting(name: &str) -> bool {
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

fn field_of(sources: &BTreeMap<&'static str, Source>, column: usize) -> Option<&'static str> {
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

/// Says what makes a config.
pub fn describe(table: &Table<'_>, file: &str) -> String {
    match &table.settings.keys().collect::<Vec<_>>()[..] {
        [] => format!("{file} has no column of settings, so each arm has one config."),
        names => format!("In {file}, rows with the same {} count as one config.", list(names, "and")),
    }
}

/// Looks at the columns that were not understood, and that differ between the `rows` of one config. Pooling configs
/// as seeds gives a wrong score, so a column that behaves like a setting is an error. Any other gets a note.
pub fn check_others(table: &Table<'_>, rows: &[Row], file: &str) -> Result<Option<String>> {
    let grid = table.grid;
    let configs =
        grouped(rows.iter().filter(|row| row.trial.is_result()), |row| (&row.trial.key.cell, &row.names[..2]));
    let marks_settings = grid.header.iter().any(|name| is_marked_setting(name));
    let (mut suspects, mut others) = (Vec::new(), Vec::new());
    for (column, name) in grid.header.iter().enumerate() {
        let is_used = field_of(&table.sources, column).is_some() || table.settings.values().any(|&own| own == column);
        // Where settings are marked, only one such as `params_optimizer_name` can have been passed over.
        let passed_over = is_marked_setting(name) && !has_word(name, "seed");
        if is_used || !passed_over && (marks_settings || is_no_setting(name)) {
            continue;
        }
        let splits: Vec<_> = configs
            .iter()
            .map(|(_, rows)| grouped(rows, |row| grid.cell(row.row, column).trim()))
            .filter(|parts| parts.len() > 1)
            .collect();
        // A setting's value is shared by several runs, or comes with a seed that another value has too.
        let is_like_a_setting = |parts: &Vec<(&str, Vec<&&Row>)>| {
            let seeds = grouped(parts.iter().flat_map(|(_, rows)| rows), |row| &row.names[2]);
            parts.iter().all(|(_, rows)| rows.len() > 1)
                || table.sources.contains_key("seed") && seeds.iter().all(|(_, rows)| rows.len() > 1)
        };
        match splits.iter().filter(|parts| is_like_a_setting(parts)).count() {
            _ if splits.is_empty() => {}
            alike if 2 * alike >= splits.len() => suspects.push(name.clone()),
            _ => others.push(name.clone()),
        }
    }
    let known: Vec<String> = table.settings.values().map(|&column| grid.name(column)).collect();
    let mapping = |more: &[String]| match [&known[..], more].concat().join(",") {
        names if names.is_empty() => "--set config=0".to_owned(),
        names if names.contains(' ') => format!("--map \"config={names}\""),
        names => format!("--map config={names}"),
    };
    if !suspects.is_empty() {
        return Err(Error::input("rows that would count as seeds of one config differ in what may be a setting")
            .found(suspects.join(", "))
            .help(format!("if it is one, add {}; if it is not, add {}", mapping(&suspects), mapping(&[]))));
    }
    Ok((!others.is_empty()).then(|| {
        format!(
            "In {file}, the rows of one config differ in {}. If that is a setting, import again with {}.",
            list(&others, "and"),
            mapping(&others)
        )
    }))
}
