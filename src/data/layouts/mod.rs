//! The layouts in which particular tools and datasets keep their texts and labels.
//!
//! Each layout takes a grid from any file format. If the grid has that layout, it says which columns hold what, and
//! may rewrite the rows. Otherwise it gives the grid back as it is.

mod glue;
mod joined;
mod label_studio;
mod prodigy;
mod spacy;
mod spilled;
mod token_rows;
pub mod two_files;

use super::dataset::Labels;
use super::formats::Grid;
use crate::options::Layout;
use crate::system::error::Result;

type Recognise = fn(Grid, &Layout, Labels) -> Result<Grid>;

const ALL: [Recognise; 7] = [
    label_studio::recognise,
    prodigy::recognise,
    spacy::recognise,
    glue::recognise,
    spilled::recognise,
    token_rows::recognise,
    joined::recognise,
];

pub fn recognise(grid: Grid, layout: &Layout, labels: Labels) -> Result<Grid> {
    ALL.iter().try_fold(grid, |grid, recognise| recognise(grid, layout, labels))
}
