//! A reader for each file format. Each gives a [`Grid`] of text cells, in which a list or an object is JSON.

mod cells;
mod conll;
mod delimited;
mod fasttext;
mod frames;
mod grid;
mod gzip;
mod header;
mod hints;
mod json;
mod label_lines;
pub mod lines;
mod nested;
mod python;
mod read;
mod workbook;

pub use cells::{flag, list, number, scalar, structure};
pub use grid::Grid;
pub use gzip::gunzip;
pub use hints::Hints;
pub use read::{read, read_table, text};
