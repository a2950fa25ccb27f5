//! Tells the user which rows count as seeds of one config, and checks that they differ in no setting.

use super::columns::is_marked_setting;
use super::naming::Table;
use super::row::Row;
use super::settings::{field_of, has_word, is_no_setting};
use crate::stats::order::grouped;
use crate::system::error::{Error, Result};
use crate::text::prose::list;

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
