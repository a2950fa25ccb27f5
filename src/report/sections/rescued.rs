//! Section 4.1 of Longpre et al.

use super::{KEYS, keys};
use crate::analysis::Analysis;
use crate::analysis::rescued::{self, Rescued};
use crate::augment::Change;
use crate::report::Block;
use crate::report::number::{fixed, percent};
use crate::report::table::{Entry, Table};
use crate::results::extras::Excerpt;

/// How many sets show examples, and how many each shows.
const SHOWN: usize = 4;

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let mut sets = rescued::all(analysis);
    if sets.is_empty() {
        return vec![Block::Missing(
            "The error analysis of section 4.1",
            "it needs two models' predictions on one classification dataset.",
        )];
    }
    let row = |set: &Rescued<'_>| {
        let (label, here, overall) = set.skew;
        let mut figures = vec![
            Entry::count(set.rare_words),
            Entry::number(set.random_rare_words, |mean| fixed(mean, 1)),
            Entry::text(label),
            Entry::number(here, percent),
            Entry::number(overall, percent),
        ];
        if set.examples.is_empty() {
            figures.fill(Entry::Empty);
        }
        [keys(set.cell), vec![Entry::text(set.other_model), Entry::count(set.examples.len())], figures].concat()
    };
    let caption = "Test examples that a model gets right only with an arm, and that another model gets right without augmentation; right means \
        in most kept trials. Rare words occur in these examples and nowhere else in the dataset; beside them is the mean for random sets of \
        the same size. The label is the most over-represented one.";
    let header =
        [&KEYS[..], &["Other model", "Examples", "Rare words", "At random", "Label", "Here (%)", "Overall (%)"]]
            .concat();
    let table = Table::new("rescued", caption, header, sets.iter().map(row).collect()).trimmed(3);

    sets.sort_by_key(|set| std::cmp::Reverse(set.examples.len()));
    let excerpts = |Rescued { cell, other_model, facts, examples, .. }: &Rescued<'_>| {
        let excerpt = |&example: &usize| {
            let (label, text) = (facts.classes.get(facts.test_gold[example] as usize)?, facts.test_texts.get(example)?);
            Some(Excerpt { operation: String::new(), label: label.clone(), changes: vec![Change::Same(text.clone())] })
        };
        let rows: Vec<Excerpt> = examples.iter().take(SHOWN).filter_map(excerpt).collect();
        let title = format!("{}: {} needs {}, and {other_model} does not", cell.dataset, cell.model, cell.augmentation);
        (!rows.is_empty()).then_some(Block::Excerpts { title, rows })
    };
    [Block::Table(table)].into_iter().chain(sets.iter().take(SHOWN).filter_map(excerpts)).collect()
}
