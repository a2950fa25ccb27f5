//! Recognises the rows that `augment` wrote, by their columns `source` and `operation`.

use std::sync::Arc;

use super::example::Example;
use super::formats::Grid;
use crate::system::hash;

pub type Digest = [u8; 16];

/// A row that `augment` wrote.
#[derive(Debug, Clone)]
pub struct Derived {
    /// The number of the set of files that holds it.
    pub set: usize,
    /// The index of the example that it was made from.
    pub source: usize,
    pub is_original: bool,
    pub identity: Digest,
    /// What all the rows of one source have in common: their label, or their question.
    pub constant: Digest,
    pub file: Arc<str>,
}

/// The columns `source` and `operation` of a file that has both.
pub struct LineageColumns {
    source: usize,
    operation: usize,
    set: usize,
    file: Arc<str>,
}

impl LineageColumns {
    pub fn find(grid: &Grid, set: usize, file: &str) -> Option<Self> {
        Some(Self { source: grid.named("source")?, operation: grid.named("operation")?, set, file: file.into() })
    }

    /// `None` if the row's source is not an index. `constant` is the example's label or question.
    pub fn read(&self, grid: &Grid, row: usize, example: &Example, constant: &str) -> Option<Derived> {
        Some(Derived {
            set: self.set,
            source: grid.cell(row, self.source).trim().parse().ok()?,
            is_original: grid.cell(row, self.operation).trim() == "original",
            identity: hash::short(&example.identity()),
            constant: hash::short(constant.trim()),
            file: self.file.clone(),
        })
    }
}
