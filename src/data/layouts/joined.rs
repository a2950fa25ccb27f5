//! Several columns that make one text, as with `--text title+body`, or one set of labels, as with `--label toxic+insult`.
//! The joined cells become a new column of that name.

use serde_json::{Value, json};

use crate::data::columns::indicator_columns;
use crate::data::dataset::Labels;
use crate::data::formats::{Grid, flag, number};
use crate::options::Layout;
use crate::system::error::{Error, Result};

/// The columns that `name` joins with plus signs, unless some column has that very name.
fn parts(grid: &Grid, name: Option<&str>) -> Result<Option<Vec<usize>>> {
    let joined = name.filter(|name| name.contains('+') && grid.named(name).is_none());
    joined.map(|name| name.split('+').map(|part| grid.column(part.trim())).collect()).transpose()
}

fn with_column(grid: &Grid, name: &str, parts: &[usize], join: impl Fn(Vec<&str>) -> String) -> Result<Grid> {
    let width = grid.width();
    let mut new = grid.emptied([grid.names(), vec![name.into()]].concat());
    for row in 0..grid.rows() {
        let joined = join(parts.iter().map(|&column| grid.cell(row, column).trim()).collect());
        new.push_row((0..width).map(|column| grid.cell(row, column)).chain([&joined[..]]), grid.line(row))?;
    }
    new.roles = grid.roles.clone();
    new.roles.ignored.extend(parts);
    Ok(new)
}

pub fn recognise(mut grid: Grid, layout: &Layout, labels: Labels) -> Result<Grid> {
    for name in [&layout.text, &layout.text_b].into_iter().flatten() {
        if let Some(parts) = parts(&grid, Some(name))? {
            let join =
                |cells: Vec<&str>| cells.into_iter().filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(" ");
            grid = with_column(&grid, name, &parts, join)?;
        }
    }
    let detected = || indicator_columns(&grid, layout).filter(|_| labels != Labels::Ignored);
    let Some(parts) = parts(&grid, layout.label.as_deref())?.or_else(detected) else { return Ok(grid) };
    let names: Vec<String> = parts.iter().map(|&column| grid.name(column)).collect();
    let first_row = |is: fn(&str) -> bool| {
        (0..grid.rows()).find(|&row| parts.iter().any(|&column| is(grid.cell(row, column).trim())))
    };
    let other = first_row(|cell| !cell.is_empty() && flag(cell).is_none());
    let has_names =
        first_row(|cell| !cell.is_empty() && flag(cell).is_none() && number(cell).is_none_or(|value| value > 1.0));
    if let Some(row) = other.filter(|_| has_names.is_none() || layout.label.is_none()) {
        return Err(Error::input(format!(
            "{}: a column of one label holds something other than 0 or 1",
            grid.place(row)
        ))
        .help("write 1 where the label applies and 0 where it does not, and remove the rows where that is unknown"));
    }
    // Either each column says whether one label applies, or each cell holds the name of a label.
    let join = |cells: Vec<&str>| match other {
        _ if cells.iter().all(|cell| cell.is_empty()) => String::new(),
        None => names
            .iter()
            .zip(cells)
            .filter(|(_, cell)| flag(cell) == Some(true))
            .map(|(name, _)| (name, json!(1)))
            .collect::<Value>()
            .to_string(),
        Some(_) => cells.into_iter().filter(|cell| !cell.is_empty()).collect::<Value>().to_string(),
    };
    let mut new = with_column(&grid, &layout.label.clone().unwrap_or_else(|| names.join("+")), &parts, join)?;
    if let (None, Some(row), Some(_)) = (other, first_row(str::is_empty), first_row(|cell| flag(cell) == Some(false))) {
        new.notes.push(format!("an empty cell in the column of a label is read as 0 ({})", grid.place(row)));
    }
    new.roles.label = Some(grid.width());
    Ok(new)
}
