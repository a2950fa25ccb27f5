//! Checks that the labels of a split can train a model and score it, and notes the classes that a part lacks.

use std::collections::HashSet;

use super::{Dataset, Label, Part, Splits};
use crate::study::TaskKind;
use crate::system::error::{Error, Result};
use crate::text::prose::list;

/// The most labels that one message names.
const SHOWN: usize = 10;

fn labels(part: &Part) -> HashSet<u64> {
    part.examples.iter().map(|example| example.label.number().to_bits()).collect()
}

/// The names of the classes that are `chosen` by their keys in [`labels`].
fn classes(dataset: &Dataset, chosen: impl Fn(&u64) -> bool) -> Option<String> {
    let numbered =
        dataset.classes.iter().zip(0..).filter(|(_, class)| chosen(&Label::Class(*class).number().to_bits()));
    let mut names: Vec<String> = numbered.map(|(name, _)| name.clone()).collect();
    if names.len() > SHOWN + 1 {
        let others = names.split_off(SHOWN).len();
        names.push(format!("{others} others"));
    }
    (!names.is_empty()).then(|| list(&names, "or"))
}

/// The error for ready-made files whose labels are hidden, as those of GLUE's and Kaggle's test files are. `role` is
/// what the study calls them.
pub fn no_gold_labels(name: &str, role: &str, found: String) -> Error {
    Error::input(format!("the {role} files of {name} have no gold labels")).found(found).help(
        "give files that have the labels of the training data; or leave them out, and examples are held out from `path`",
    )
}

/// The notes on the split of the dataset `name`.
pub fn check(dataset: &Dataset, split: &Splits, name: &str) -> Result<Vec<String>> {
    if dataset.task == TaskKind::Qa {
        return Ok(Vec::new());
    }
    let trained = labels(&split.train);
    if trained.len() < 2 {
        return Err(Error::input(format!("{name} has only one class to train on"))
            .found(format!("every label is {:?}", dataset.spell(split.train.examples[0].label)))
            .help("give examples of at least two classes; --label chooses another column"));
    }
    if dataset.classes.len() > 20 && dataset.classes.len() * 2 > dataset.examples.len() {
        let (classes, examples) = (dataset.classes.len(), dataset.examples.len());
        return Err(Error::input(format!("{name} has {classes} classes for {examples} examples"))
            .help("--label chooses another column, and --task regression reads the labels as numbers"));
    }
    let untrained = classes(dataset, |class| !trained.contains(class));
    let mut notes = Vec::from_iter(untrained.map(|names| format!("no training example has the label {names}")));

    let own = [
        ("test".to_owned(), &split.test, "it is never tested", false),
        ("validation".to_owned(), &split.validation, "it plays no part in choosing a config", false),
    ];
    let domains =
        split.domains.iter().map(|(domain, part)| (format!("{domain} test"), part, "it is never tested there", true));
    for (role, part, consequence, is_domain) in own.into_iter().chain(domains) {
        let (scored, first) = (labels(part), dataset.spell(part.examples[0].label));
        if !dataset.set(0).contains(&part.rows[0]) {
            // A further domain may well hold one class only, even where that class is called -1.
            let is_placeholder = dataset.task == TaskKind::Regression || first == "-1" && !is_domain;
            if scored.len() == 1 && is_placeholder {
                return Err(no_gold_labels(name, &role, format!("every label is {first}")));
            }
            if dataset.task != TaskKind::Regression && scored.is_disjoint(&trained) {
                let [theirs, ours] =
                    [&scored, &trained].map(|set| classes(dataset, |class| set.contains(class)).unwrap_or_default());
                return Err(no_gold_labels(
                    name,
                    &role,
                    format!("their labels are {theirs}, and those of the training examples {ours}"),
                ));
            }
        }
        let absent = classes(dataset, |class| trained.contains(class) && !scored.contains(class));
        notes.extend(absent.map(|names| format!("no {role} example has the label {names}, so {consequence}")));
    }
    Ok(notes)
}
