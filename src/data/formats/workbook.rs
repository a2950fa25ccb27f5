//! Excel and OpenDocument workbooks.

use std::io::Cursor;

use calamine::Reader;

use super::grid::Grid;
use crate::system::error::{Error, Result};

pub fn read(bytes: &[u8], wanted: Option<&str>) -> Result<Grid> {
    let unreadable = |error: calamine::Error| {
        Error::input(format!("not a readable workbook: {error}"))
            .help("save it as xlsx or CSV; unpack a zip archive first")
    };
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
    let names = book.sheet_names();
    if let Some(wanted) = wanted.filter(|wanted| !names.iter().any(|name| name == wanted)) {
        return Err(Error::unknown("sheet", wanted, &names));
    }
    let mut sheets = Vec::new();
    for name in names.iter().filter(|name| wanted.is_none_or(|wanted| wanted == *name)) {
        sheets.push((name, book.worksheet_range(name).map_err(unreadable)?));
    }
    // A sheet with only one row or one column is probably a note, so a larger sheet is preferred.
    if sheets.iter().any(|(_, cells)| cells.height() > 1 && cells.width() > 1) {
        sheets.retain(|(_, cells)| cells.height() > 1 && cells.width() > 1);
    }
    sheets.retain(|(_, cells)| !cells.is_empty());
    let [(name, cells)] = &sheets[..] else {
        return Err(Error::input(format!("{} sheets hold a table", sheets.len()))
            .found(names.join(", "))
            .help("choose one with --sheet"));
    };
    let mut grid = Grid::new(format!("the sheet {name:?} of a workbook"));
    grid.unit = Some("row");
    for (row, number) in cells.rows().zip(cells.start().map_or(1, |(row, _)| row as usize + 1)..) {
        row.iter().for_each(|cell| grid.push_cell(&cell.to_string()));
        grid.end_row(number)?;
    }
    Ok(grid)
}
