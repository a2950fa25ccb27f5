//! spaCy's JSON, in which `cats` gives each label a score.

use crate::data::columns::named_label;
use crate::data::dataset::Labels;
use crate::data::formats::Grid;
use crate::options::Layout;
use crate::system::error::Result;

pub fn recognise(mut grid: Grid, _: &Layout, _: Labels) -> Result<Grid> {
    let has_scores = |&column: &usize| grid.sample().any(|row| grid.cell(row, column).contains(':'));
    if let Some(cats) = grid.named("cats").filter(has_scores).filter(|_| named_label(&grid).is_none()) {
        grid.roles.label = Some(cats);
    }
    Ok(grid)
}
