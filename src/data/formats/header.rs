//! Where the data starts in a sheet: after any title rows, and after a header if there is one.

use super::cells::number;
use super::grid::{Grid, same_name};
use super::hints::Hints;
use crate::stats::entities::{self, are_entity_tags};

/// How far down a header is looked for.
const TITLE_ROWS: usize = 12;

/// Moves any header out of the rows, and drops the rows above it.
pub fn settle(mut grid: Grid, hints: Hints<'_>) -> Grid {
    let top = 0..grid.rows().min(TITLE_ROWS);
    let filled = |row: usize| grid.row(row).filter(|cell| !cell.trim().is_empty()).count();
    let least = grid.width().min(2);
    let named = top.clone().find(|&row| filled(row) >= least && names_columns(&grid, row, hints));
    let first = named.or_else(|| top.clone().find(|&row| filled(row) >= least)).unwrap_or(0);
    if first >= grid.rows() {
        return grid;
    }
    let has_header = hints.layout.header.unwrap_or_else(|| named.is_some() || stands_apart(&grid, first));
    grid.left_out = (0..first).map(|row| ("above the data", grid.place(row))).collect();
    if has_header && named.is_none() && hints.layout.header.is_none() {
        let place = grid.place(first);
        grid.notes.push(format!("{place} is taken for the header; if it is an example, set --header false"));
    }
    if has_header {
        grid.header = grid.row(first).map(|name| name.trim().to_owned()).collect();
    }
    grid.drop_first(first + usize::from(has_header));
    grid
}

/// Whether a row below `row` has the same value in `column`, other than a repeat of the whole row.
fn recurs(grid: &Grid, row: usize, column: usize) -> bool {
    let value = grid.cell(row, column).trim();
    (row + 1..grid.rows())
        .any(|other| grid.cell(other, column).trim().eq_ignore_ascii_case(value) && !grid.row(other).eq(grid.row(row)))
}

/// Whether `row` has known column names. A single one does not count if it recurs below, as the label "question" may.
fn names_columns(grid: &Grid, row: usize, hints: Hints<'_>) -> bool {
    let given = [&hints.layout.text, &hints.layout.label].into_iter().flatten().filter(|name| number(name).is_none());
    let names: Vec<&str> = hints.column_names.iter().copied().chain(given.map(String::as_str)).collect();
    let known: Vec<usize> = (0..grid.row(row).len().min(500))
        .filter(|&column| names.iter().any(|name| same_name(grid.cell(row, column), name)))
        .collect();
    known.len() > 1 || known.iter().any(|&column| !recurs(grid, row, column))
}

/// Whether `row` looks like a header although its names are unknown. Its cells must be short, and one of them must be
/// a word above a column of numbers, or a word that does not recur above a column of a few labels.
fn stands_apart(grid: &Grid, row: usize) -> bool {
    let unlike = |column: usize| {
        let below = grid.sample().filter(|&other| other > row).map(|other| grid.cell(other, column).trim());
        let below: Vec<&str> = below.filter(|cell| !cell.is_empty()).collect();
        let distinct: std::collections::HashSet<&str> = below.iter().copied().collect();
        let patterned = below.iter().all(|cell| number(cell).is_some()) || distinct.len() * 2 <= below.len();
        let cell = grid.cell(row, column);
        !below.is_empty()
            && patterned
            && !cell.trim().is_empty()
            && number(cell).is_none()
            && !recurs(grid, row, column)
    };
    // pandas numbers the columns of a frame that has no names.
    let counts_up = grid
        .row(row)
        .filter(|cell| !cell.is_empty())
        .zip(0..)
        .all(|(cell, index): (&str, u32)| cell == index.to_string());
    let short = grid.row(row).all(|cell| cell.split_whitespace().count() <= 12);
    let is_tag = |(column, cell): (usize, &str)| {
        (cell == "O" || entities::parse(cell).is_some())
            && are_entity_tags(grid.sample().map(|other| grid.cell(other, column)))
    };
    let is_tagged_word = grid.row(row).take(500).enumerate().any(is_tag);
    counts_up || short && !is_tagged_word && (0..grid.row(row).len().min(500)).any(unlike)
}
