//! A classifier's errors: what each arm fixed and broke, confusion matrices, and the examples for the error browser.

use super::layout::{KEYS, keys};
use crate::analysis::Analysis;
use crate::analysis::confusion::{Changes, Classified};
use crate::report::block::Block;
use crate::report::browser::{Misclassified, View};
use crate::report::names::{Names, size_name};
use crate::report::table::{Entry, Table};
use crate::stats::order::grouped;
use crate::study::{BASELINE, Cell};

/// The most classes that a confusion matrix shows.
const MOST_CLASSES: usize = 12;
const VOTE: &str = "An example counts as the class that most of the trials behind the score give it.";

/// The cells of one dataset, each with its predictions.
type Cells<'a> = Vec<(&'a Cell, Classified<'a>)>;

/// The place in `cells` of the baseline that `cell` is compared with.
fn baseline_of(cells: &Cells<'_>, cell: &Cell) -> Option<usize> {
    cells.iter().position(|(other, _)| cell.augmentation != BASELINE && **other == cell.with_arm(BASELINE))
}

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let classified = analysis.cells.iter().filter_map(|result| Some((result.cell, Classified::of(analysis, result)?)));
    let datasets: Vec<Cells<'_>> =
        grouped(classified, |(cell, _)| &cell.dataset).into_iter().map(|(_, cells)| cells).collect();
    if datasets.is_empty() {
        return vec![Block::Missing(
            "Confusion matrices",
            "they need a stored prediction of one class for every test example.",
        )];
    }
    let names = Names::of(analysis.results);
    let browser = match misclassified(&names, &datasets) {
        errors if !errors.views.is_empty() => Block::Misclassified(errors),
        _ => Block::Missing(
            "The error browser",
            "the results hold no text of the test examples. For a study that withheld it, `report --with-text` reads it from the data.",
        ),
    };
    let tables = [changes(&names, &datasets)].into_iter().chain(datasets.iter().map(|cells| confusion(&names, cells)));
    [browser].into_iter().chain(tables.map(Block::Table)).collect()
}

fn changes(names: &Names<'_>, datasets: &[Cells<'_>]) -> Table {
    let mut rows = Vec::new();
    for cells in datasets {
        for (cell, arm) in cells {
            let Some(baseline) = baseline_of(cells, cell) else { continue };
            let Changes { fixed, broken, wrong_for_both } = arm.changes_from(&cells[baseline].1);
            let counts = [fixed, broken, wrong_for_both, arm.predicted.len()].map(Entry::count);
            rows.push([keys(names, cell), counts.into()].concat());
        }
    }
    let caption = format!(
        "Test examples that are right only with the arm (fixed), right only without augmentation (broken), or wrong \
         either way. {VOTE} Chance alone fixes and breaks some examples."
    );
    let header = [&KEYS[..], &["Fixed", "Broken", "Wrong either way", "Examples"]].concat();
    Table::new("fixed and broken", caption, header, rows).trimmed(2)
}

/// A block for each model and arm, at the dataset's smallest size.
fn confusion(names: &Names<'_>, cells: &Cells<'_>) -> Table {
    let (first, classified) = cells.iter().min_by_key(|(cell, _)| cell.size).expect("a dataset has a cell");
    let (classes, shown) = (&classified.facts.classes, classified.most_confused(MOST_CLASSES));
    let mut rows = Vec::new();
    for (cell, classified) in cells.iter().filter(|(cell, _)| cell.size == first.size) {
        for (&class, counts) in shown.iter().zip(classified.matrix(&shown)) {
            let keys = [names.model(&cell.model), names.arm(&cell.augmentation), &classes[class]].map(Entry::text);
            rows.push(keys.into_iter().chain(counts.into_iter().map(Entry::count)).collect());
        }
    }
    let caption = format!(
        "Test examples of {} at N = {}, by gold class (rows) and predicted class (columns). {VOTE}{}",
        names.dataset(&first.dataset),
        size_name(first.size),
        if shown.len() < classes.len() {
            format!(" These {MOST_CLASSES} classes are the most confused.")
        } else {
            String::new()
        }
    );
    let header = ["Model", "Arm", "Gold"].into_iter().chain(shown.iter().map(|&class| classes[class].as_str()));
    Table::new(format!("confusion {}", first.dataset), caption, header, rows).in_blocks(2, |keys| keys.join(", "))
}

/// Of the datasets whose texts the results hold.
fn misclassified(names: &Names<'_>, datasets: &[Cells<'_>]) -> Misclassified {
    let mut errors = Misclassified::default();
    for cells in datasets {
        let (first, dataset) = (&cells[0].1, errors.classes.len());
        if first.facts.test_texts.len() != first.predicted.len() {
            continue;
        }
        errors.classes.push(first.facts.classes.clone());
        for (place, (cell, classified)) in cells.iter().enumerate() {
            let (shown, arm) = (classified.most_confused(MOST_CLASSES), names.arm(&cell.augmentation));
            let (data, model) = (names.dataset(&cell.dataset), names.model(&cell.model));
            let title = format!("{arm}: {data}, N = {}, {model}", size_name(cell.size));
            let (baseline, matrix) = (baseline_of(cells, cell), classified.matrix(&shown));
            errors.views.push(View { title, dataset, place, baseline, shown, matrix });
        }
        for (example, text) in first.facts.test_texts.iter().enumerate() {
            if cells.iter().any(|(_, classified)| classified.is_wrong(example)) {
                let predicted = cells.iter().map(|(_, classified)| classified.predicted[example]).collect();
                errors.examples.push((dataset, text.clone(), first.gold(example), predicted));
            }
        }
    }
    errors
}
