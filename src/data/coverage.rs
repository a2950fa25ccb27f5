//! Checks that the labels of a split can train a model and score it, and notes the classes that a part lacks.

use std::collections::HashSet;

use super::dataset::{Dataset, MAIN, Part, VALIDATION};
use super::strata;
use crate::options::TaskKind;
use crate::study::DatasetSpec;
use crate::system::error::{Error, Result};
use crate::text::prose::list;

/// The most labels that one message names.
const SHOWN: usize = 10;

/// The classes, labels or tags that occur in `part`. A regression has none.
fn present(dataset: &Dataset, part: &Part) -> HashSet<u32> {
    let rows = if dataset.task == TaskKind::Regression { &[] } else { &part.rows[..] };
    strata::of(dataset, rows).into_iter().flatten().collect()
}

/// The names of the classes, labels or tags whose index is `chosen`, as a list in prose.
fn names(dataset: &Dataset, chosen: impl Fn(&u32) -> bool) -> Option<String> {
    let all = if dataset.task == TaskKind::MultiLabel { &dataset.label_sets.names } else { &dataset.classes };
    let mut names: Vec<String> =
        all.iter().zip(0..).filter(|(_, at)| chosen(at)).map(|(name, _)| name.clone()).collect();
    if names.len() > SHOWN + 1 {
        let others = names.split_off(SHOWN).len();
        names.push(format!("{others} others"));
    }
    (!names.is_empty()).then(|| list(&names, "or"))
}

/// The label that all the examples of `part` have, if they all have the same.
fn only_label(dataset: &Dataset, part: &Part) -> Option<String> {
    let first = part.examples.first()?;
    if dataset.task == TaskKind::Tagging {
        return (present(dataset, part).len() == 1)
            .then(|| dataset.classes[first.tags.as_ref().map_or(0, |tags| tags[0]) as usize].clone());
    }
    part.examples.iter().all(|example| example.label == first.label).then(|| dataset.spell(first.label))
}

/// The error for ready-made files whose labels are hidden, as those of GLUE's and Kaggle's test files are. `role` is
/// what the study calls the files.
fn no_gold_labels(name: &str, role: &str, found: String) -> Error {
    Error::input(format!("the {role} files of {name} have no gold labels")).found(found).help(
        "give files that have the labels of the training data; or leave them out, and examples are held out from `path`",
    )
}

/// It is an error if every row of a set of ready-made files was skipped.
pub fn check_ready_made(dataset: &Dataset, spec: &DatasetSpec) -> Result<()> {
    let own = [("validation".to_owned(), &spec.validation), ("test".to_owned(), &spec.test)];
    let domains = spec.domains.iter().map(|(name, paths)| (format!("{name} test"), paths));
    for ((role, paths), set) in own.into_iter().chain(domains).zip(VALIDATION..) {
        // Test questions without answers have been dealt with by `unlabelled`.
        if !paths.is_empty() && dataset.set(set).is_empty() && dataset.task != TaskKind::Qa {
            return Err(no_gold_labels(&spec.name, &role, dataset.skips().join("; ")));
        }
    }
    Ok(())
}

/// It is an error if a model could learn nothing from `train`. Gives a note on the classes that it lacks.
pub fn check_training(dataset: &Dataset, train: &Part, name: &str) -> Result<Option<String>> {
    if dataset.task == TaskKind::Qa {
        return Ok(None);
    }
    if let Some(label) = only_label(dataset, train) {
        return Err(Error::input(format!("{name} has only one class to train on"))
            .found(format!("every label is {label:?}"))
            .help("give examples of at least two classes; --label chooses another column"));
    }
    let (classes, examples) = (dataset.classes.len(), dataset.examples.len());
    if dataset.task == TaskKind::Classification && classes > 20 && classes * 2 > examples {
        return Err(Error::input(format!("{name} has {classes} classes for {examples} examples"))
            .help("--label chooses another column, and --task regression reads the labels as numbers"));
    }
    let trained = present(dataset, train);
    Ok(names(dataset, |class| !trained.contains(class))
        .map(|names| format!("no training example has the label {names}")))
}

/// It is an error if a ready-made part has no gold labels. Gives a note for each part that lacks a trained class.
pub fn check_held_out(
    dataset: &Dataset,
    [train, validation, test]: [&Part; 3],
    domains: &[(String, Part)],
    name: &str,
) -> Result<Vec<String>> {
    if dataset.task == TaskKind::Qa {
        return Ok(Vec::new());
    }
    let own = [
        ("test".to_owned(), test, "it is never tested", false),
        ("validation".to_owned(), validation, "it plays no part in choosing a config", false),
    ];
    let domains =
        domains.iter().map(|(domain, part)| (format!("{domain} test"), part, "it is never tested there", true));
    let (trained, mut notes) = (present(dataset, train), Vec::new());
    for (role, part, consequence, is_domain) in own.into_iter().chain(domains) {
        let scored = present(dataset, part);
        if !dataset.set(MAIN).contains(&part.rows[0]) {
            // A further domain may well hold one class only, even where that class is called -1.
            let is_placeholder = |label: &String| match dataset.task {
                TaskKind::Classification => label == "-1" && !is_domain,
                TaskKind::MultiLabel => label == "[]",
                _ => true,
            };
            if let Some(label) = only_label(dataset, part).filter(is_placeholder) {
                return Err(no_gold_labels(name, &role, format!("every label is {label}")));
            }
            if dataset.task != TaskKind::Regression && scored.is_disjoint(&trained) {
                let [theirs, ours] =
                    [&scored, &trained].map(|set| names(dataset, |class| set.contains(class)).unwrap_or_default());
                let found = format!("their labels are {theirs}, and those of the training examples {ours}");
                return Err(no_gold_labels(name, &role, found));
            }
        }
        let absent = names(dataset, |class| trained.contains(class) && !scored.contains(class));
        notes.extend(absent.map(|names| format!("no {role} example has the label {names}, so {consequence}")));
    }
    Ok(notes)
}
