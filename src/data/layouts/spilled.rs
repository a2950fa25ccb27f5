//! A CSV file that went through a spreadsheet with some of its texts unquoted, as the well-known `spam.csv` did. Such
//! a text is cut at its commas, and its pieces lie in columns without names at the end of the row.

use crate::data::dataset::Labels;
use crate::data::formats::Grid;
use crate::options::Layout;
use crate::system::error::Result;
use crate::text::prose::agreeing;

pub fn recognise(mut grid: Grid, _: &Layout, _: Labels) -> Result<Grid> {
    // pandas calls a column without a name `Unnamed: 2`.
    let is_named = |name: &String| !name.is_empty() && !name.starts_with("Unnamed: ");
    let last =
        grid.header.iter().rposition(is_named).filter(|last| last + 1 < grid.width() && grid.separator.is_some());
    let Some(last) = last else { return Ok(grid) };
    let spilled: Vec<usize> = (0..grid.rows()).filter(|&row| grid.filled_width(row) > last + 1).collect();
    if spilled.is_empty() || spilled.len() * 2 > grid.rows() {
        return Ok(grid);
    }
    // In prose a space follows most commas. Without that sign, the further cells are taken for remarks.
    let is_prose =
        |&&row: &&usize| grid.cell(row, last).trim().contains(' ') && grid.cell(row, last + 1).starts_with(' ');
    if spilled.iter().filter(is_prose).count() * 3 < spilled.len() {
        let width = grid.width();
        grid.roles.ignored.extend(last + 1..width);
        grid.notes.push(format!(
            "the columns without names are not read, though {} in them ({})",
            agreeing(spilled.len(), "row has text", "rows have text"),
            grid.place(spilled[0])
        ));
        return Ok(grid);
    }
    let mut new = grid.emptied(grid.header[..=last].to_vec());
    for row in 0..grid.rows() {
        let text = grid.row(row).take(grid.filled_width(row)).skip(last).collect::<Vec<_>>().join(",");
        new.push_row((0..last).map(|column| grid.cell(row, column)).chain([&text[..]]), grid.line(row))?;
    }
    let (texts, place) = (agreeing(spilled.len(), "text runs", "texts run"), grid.place(spilled[0]));
    new.notes.push(format!("{texts} on into columns without names ({place}); the pieces are joined with commas"));
    Ok(new)
}
