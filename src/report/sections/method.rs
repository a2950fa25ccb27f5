//! The method, the data (the paper's Table 1) and the models (its Tables 3 to 5).

use crate::analysis::Analysis;
use crate::report::block::Block;
use crate::report::names::{Names, metric_name, size_name};
use crate::report::number::{fixed, setting};
use crate::report::published::printed;
use crate::report::table::{Entry, Table};
use crate::report::wording;
use crate::stats::mean;
use crate::stats::order::distinct;
use crate::study::{DatasetSetup, ModelSetup, Setup};

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let (manifest, all_printed) = (&analysis.results.manifest, &analysis.results.extras.printed);
    let names = Names::of(analysis.results);
    let mut blocks: Vec<Block> = wording::methods(analysis).into_iter().map(Block::Paragraph).collect();
    let as_printed: Vec<Block> = all_printed
        .iter()
        .filter(|table| ["datasets", "models"].contains(&table.name.as_str()))
        .map(|table| printed(table, &names))
        .collect();
    match &manifest.study.setup {
        Some(setup) => {
            blocks.extend(manifest.notes.iter().map(|note| Block::Paragraph(format!("Note: {note}."))));
            blocks.extend([datasets(analysis, setup), models(analysis, setup)].map(Block::Table));
        }
        None if as_printed.is_empty() => blocks
            .push(Block::Missing("The data and the models (Tables 1 and 3 to 5)", "the results do not describe them.")),
        None => blocks.extend(as_printed),
    }
    blocks
}

/// `learning_rate` as `Learning rate`.
pub fn title(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn datasets(analysis: &Analysis<'_>, setup: &Setup) -> Table {
    let names = Names::of(analysis.results);
    let row = |dataset: &DatasetSetup| {
        let facts = analysis.results.extras.datasets.get(&dataset.name);
        let classes =
            facts.map(|facts| facts.classes.len()).filter(|&classes| classes > 0).map_or(Entry::Empty, Entry::count);
        let words = facts.map_or(Entry::Empty, |facts| match fixed(facts.mean_words, 0) {
            words if facts.pairs => Entry::Text(format!("2 x {words}")),
            words => Entry::Number(words),
        });
        let counts = [dataset.train, dataset.validation, dataset.test].map(Entry::count);
        [
            &[Entry::text(names.dataset(&dataset.name)), classes, words],
            &counts[..],
            &[Entry::text(metric_name(Some(&dataset.metric.to_string())))],
        ]
        .concat()
    };
    let header = ["Dataset", "Classes", "Words", "Training", "Validation", "Test", "Metric"];
    Table::new(
        "datasets",
        "The datasets: classes, mean words in a text, and distinct examples in each split.",
        header,
        setup.datasets.iter().map(row).collect(),
    )
}

fn models(analysis: &Analysis<'_>, setup: &Setup) -> Table {
    let names = Names::of(analysis.results);
    let mut rows = Vec::new();
    let mut add = |name: &str, entry: &dyn Fn(&ModelSetup) -> Option<String>| {
        let entries: Vec<Entry> =
            setup.models.iter().map(|model| entry(model).map_or(Entry::Empty, Entry::Text)).collect();
        if entries.iter().any(|entry| *entry != Entry::Empty) {
            rows.push([vec![Entry::text(name)], entries].concat());
        }
    };
    let unsearched = |model: &ModelSetup, name: &str, value: f64| {
        (value > 0.0 && !model.search.0.contains_key(name)).then(|| setting(value))
    };
    add("Trainer", &|model| model.command.clone());
    add("Batch size", &|model| unsearched(model, "batch_size", model.training.as_ref()?.batch_size as f64));
    add("Optimiser", &|model| model.training.as_ref().map(|_| "Adam".into()));
    add("Schedule", &|model| model.training.as_ref().map(wording::schedule));
    add("Warm-up share", &|model| unsearched(model, "warmup", model.training.as_ref()?.warmup));
    add("Weight decay", &|model| unsearched(model, "weight_decay", model.training.as_ref()?.weight_decay));
    add("Gradient clipping", &|model| model.training.as_ref()?.clip.map(setting));
    add("Lower case", &|model| Some(if model.training.as_ref()?.lowercase { "yes" } else { "no" }.into()));
    add("Longest input (tokens)", &|model| Some(model.max_length()?.to_string()));
    add("Frozen layers", &|model| Some(model.training.as_ref()?.frozen_layers?.to_string()));
    for name in distinct(setup.models.iter().flat_map(|model| model.search.0.keys())) {
        add(&format!("{} (searched)", title(name)), &|model| model.search.0.get(name).map(ToString::to_string));
    }
    add("Parameters", &|model| (model.parameters > 0).then(|| format!("{}M", fixed(model.parameters as f64 / 1e6, 1))));
    add("Vocabulary", &|model| (model.vocabulary > 0).then(|| crate::text::prose::count(model.vocabulary)));
    for &size in analysis.sizes().last().into_iter() {
        add(&format!("Mean trial, N = {}", size_name(size)), &|model| {
            let cells =
                analysis.cells.iter().filter(|result| result.cell.size == size && result.cell.model == model.name);
            let seconds: Vec<f64> = cells
                .flat_map(|result| &result.trials)
                .filter(|trial| trial.is_result())
                .filter_map(|trial| trial.seconds)
                .collect();
            (!seconds.is_empty()).then(|| format!("{} s", fixed(mean(&seconds), 1)))
        });
    }
    let header = ["Setting"].into_iter().chain(setup.models.iter().map(|model| names.model(&model.name)));
    Table::new("models", "Each model's fixed settings, search ranges, size and measured run time.", header, rows)
}
