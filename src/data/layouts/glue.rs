//! The two files of GLUE whose columns cannot be found by the usual names: MRPC's and CoLA's.

use crate::data::dataset::Labels;
use crate::data::formats::Grid;
use crate::options::Layout;
use crate::system::error::Result;

pub fn recognise(mut grid: Grid, _: &Layout, _: Labels) -> Result<Grid> {
    if let (Some(first), Some(second)) = (grid.named("#1 String"), grid.named("#2 String")) {
        (grid.roles.text, grid.roles.text_b, grid.roles.label) = (Some(first), Some(second), grid.named("Quality"));
        grid.roles.ignored.extend(["#1 ID", "#2 ID"].map(|name| grid.named(name)).into_iter().flatten());
    }
    // CoLA has no header. Its columns are the source, the label, the source's own mark such as `*`, and the sentence.
    let is_cola =
        |row: usize| ["0", "1"].contains(&grid.cell(row, 1)) && grid.cell(row, 2).chars().all(|c| "*?".contains(c));
    if grid.header.is_empty() && grid.width() == 4 && grid.sample().all(is_cola) {
        (grid.roles.text, grid.roles.label) = (Some(3), Some(1));
    }
    Ok(grid)
}
