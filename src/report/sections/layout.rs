//! What the sections share: the columns that name a cell, and the layout of figures.

use crate::analysis::{Analysis, CellResult};
use crate::report::chart::Axis;
use crate::report::names::size_name;
use crate::report::table::Entry;
use crate::stats::order::{distinct, grouped};
use crate::study::{BASELINE, Cell};

/// The titles of the columns that [`keys`] fills.
pub const KEYS: [&str; 4] = ["Model", "Dataset", "Size", "Arm"];

pub fn keys(cell: &Cell) -> Vec<Entry> {
    vec![
        Entry::text(&cell.model),
        Entry::text(&cell.dataset),
        Entry::text(size_name(cell.size)),
        Entry::text(&cell.augmentation),
    ]
}

/// What the figures of a report share.
pub struct Panels<'a> {
    arms: Vec<&'a str>,
    pub several_models: bool,
}

impl<'a> Panels<'a> {
    pub fn new(analysis: &Analysis<'a>) -> Self {
        Self {
            arms: analysis.axis(|cell| cell.augmentation.as_str()),
            several_models: analysis.axis(|cell| &cell.model).len() > 1,
        }
    }

    pub fn style(&self, arm: &str) -> usize {
        let others = self.arms.iter().filter(|other| **other != BASELINE);
        others.zip(1..).find(|(other, _)| **other == arm).map_or(0, |(_, style)| style)
    }

    pub fn title(&self, cell: &Cell) -> String {
        if self.several_models { format!("{}, {}", cell.dataset, cell.model) } else { cell.dataset.clone() }
    }

    /// The finished cells of each model and dataset.
    pub fn each<'b>(&self, analysis: &'b Analysis<'a>) -> Vec<Vec<&'b CellResult<'a>>> {
        grouped(&analysis.cells, |result| (&result.cell.model, &result.cell.dataset))
            .into_iter()
            .map(|(_, cells)| cells)
            .collect()
    }
}

/// An axis of the sizes among `cells`, and each size's place on it.
pub fn size_axis<'a>(cells: impl Iterator<Item = &'a Cell>) -> (Axis, impl Fn(&Cell) -> f64) {
    let mut sizes = distinct(cells.map(|cell| cell.size));
    sizes.sort_unstable();
    let axis = Axis::Categories("Training examples".into(), sizes.iter().map(|&size| size_name(size)).collect());
    (axis, move |cell: &Cell| sizes.partition_point(|&size| size < cell.size) as f64)
}
