//! One example for each distinct text.

use std::ops::Range;

use super::dataset::Dataset;
use crate::system::hash;

pub struct Distinct {
    /// The row that stands for each text.
    pub rows: Vec<usize>,
    /// How many rows have the text of another row.
    pub repeats: usize,
    /// A row for each text that has more than one label.
    pub conflicts: Vec<usize>,
}

impl Distinct {
    /// A text with several labels takes its commonest, and is left out on a tie.
    pub fn among(dataset: &Dataset, rows: Range<usize>) -> Self {
        let examples = &dataset.examples;
        let mut by_text: Vec<([u8; 16], usize)> =
            rows.map(|row| (hash::short(&examples[row].identity()), row)).collect();
        by_text.sort_unstable();
        let mut distinct = Self { rows: Vec::new(), repeats: 0, conflicts: Vec::new() };
        for same in by_text.chunk_by_mut(|a, b| a.0 == b.0) {
            let label = |&(_, row): &(_, usize)| examples[row].label.number();
            let tags = |&(_, row): &(_, usize)| &examples[row].tags;
            let order = |&(_, row): &(_, usize)| {
                (examples[row].text.trim(), examples[row].text_b.as_deref().map(str::trim), dataset.groups.get(row))
            };
            same.sort_by(|a, b| {
                label(a).total_cmp(&label(b)).then(tags(a).cmp(tags(b))).then_with(|| order(a).cmp(&order(b)))
            });
            let mut votes: Vec<_> =
                same.chunk_by(|a, b| examples[a.1].label == examples[b.1].label && tags(a) == tags(b)).collect();
            votes.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
            distinct.repeats += same.len() - 1;
            if votes.len() > 1 {
                distinct.conflicts.push(same[0].1);
            }
            if votes.get(1).is_none_or(|second| second.len() < votes[0].len()) {
                distinct.rows.push(votes[0][0].1);
            }
        }
        distinct.conflicts.sort_unstable();
        distinct
    }
}
