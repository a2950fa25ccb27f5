//! A tagger's errors, by their kind.

use super::layout::{KEYS, keys};
use crate::analysis::{Analysis, entities};
use crate::report::block::Block;
use crate::report::names::Names;
use crate::report::table::{Entry, Table};

/// Nothing, unless some dataset has entities.
pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let names = Names::of(analysis.results);
    let rows = analysis.cells.iter().filter_map(|result| {
        let counts = entities::outcomes(result)?.into_iter().map(|count| Entry::Number(format!("{count:.1}")));
        Some(keys(&names, result.cell).into_iter().chain(counts).collect())
    });
    let rows: Vec<Vec<Entry>> = rows.collect();
    let caption = "Test entities, as a mean over the kept trials. A gold entity is right, has the right words but another \
        type (mistyped), overlaps a predicted one with other words (wrong bounds), or overlaps none (missed). A predicted \
        entity that overlaps no gold one is spurious.";
    let header = [&KEYS[..], &["Right", "Mistyped", "Wrong bounds", "Missed", "Spurious"]].concat();
    Vec::from_iter((!rows.is_empty()).then(|| Block::Table(Table::new("entities", caption, header, rows).trimmed(2))))
}
