//! Section 4.1 of Longpre et al.: the test examples that one model gets right only with augmentation.

use super::layout::{KEYS, keys};
use crate::analysis::Analysis;
use crate::analysis::rescued::{self, Rescued};
use crate::augment::Change;
use crate::report::block::Block;
use crate::report::names::Names;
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
    let names = Names::of(analysis.results);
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
        [
            keys(&names, set.cell),
            vec![Entry::text(names.model(set.other_model)), Entry::count(set.examples.len())],
            figures,
        ]
        .concat()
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
        let (dataset, arm) = (names.dataset(&cell.dataset), names.arm_in_sentence(&cell.augmentation));
        let [model, other] = [&cell.model, *other_model].map(|model| names.model(model));
        let title = format!("{dataset}: {model} needs {arm}, and {other} does not");
        (!rows.is_empty()).then_some(Block::Excerpts { title, rows })
    };
    [Block::Table(table)].into_iter().chain(sets.iter().take(SHOWN).filter_map(excerpts)).collect()
}
