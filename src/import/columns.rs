//! Which column of an export holds which field of a trial.
//!
//! Optuna writes `params_lr` and `user_attrs_test`, and its objective as `value`. MLflow's command line writes
//! `params.lr` and `metrics.test`. Its web page and Weights & Biases write the bare names.

use std::collections::BTreeMap;

use crate::data::formats::Grid;
use crate::error::{Error, Result};

/// Words that mark a table's header.
pub const HEADER_WORDS: [&str; 10] =
    ["model", "dataset", "augmentation", "seed", "validation", "test", "state", "status", "value", "prediction"];

/// Each field, and the names that it goes by.
pub const FIELDS: [(&str, &[&str]); 16] = [
    ("model", &["model", "model_name", "model_name_or_path", "model_id"]),
    ("dataset", &["dataset", "dataset_name", "task", "task_name"]),
    ("size", &["size", "train_size", "n_train", "num_train"]),
    ("augmentation", &["augmentation", "aug", "augment", "augmenter", "arm", "method"]),
    ("repeat", &["repeat"]),
    ("config", &["config", "config_id"]),
    ("seed", &["seed", "random_seed"]),
    ("validation", &["validation", "val", "valid", "dev", "eval"]),
    ("test", &["test"]),
    ("status", &["status", "state"]),
    ("metric", &["metric"]),
    ("seconds", &["seconds", "runtime"]),
    ("learning_rate", &["learning_rate", "lr"]),
    ("dropout", &["dropout"]),
    ("epochs", &["epochs", "num_epochs", "num_train_epochs"]),
    ("dose", &["dose"]),
];

const SETTING_PREFIXES: [&str; 3] = ["params_", "params.", "config."];
const OTHER_PREFIXES: [&str; 5] = ["user_attrs_", "values_", "metrics.", "tags.", "summary."];
/// Words that make a column something other than a score.
const NOT_SCORES: [&str; 13] = [
    "delay", "loss", "size", "runtime", "time", "samples", "steps", "step", "second", "split", "file", "strategy",
    "fraction",
];
/// Settings that tell configs apart in an export that does not mark its settings.
const SETTINGS: [&str; 9] = [
    "batch_size",
    "per_device_train_batch_size",
    "weight_decay",
    "warmup",
    "warmup_ratio",
    "warmup_steps",
    "rate",
    "alpha",
    "optimizer",
];

/// Where a field's value comes from.
#[derive(Debug, Clone)]
pub enum Source {
    Column(usize),
    Fixed(String),
}

/// What the user has mapped and fixed.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    mapped: BTreeMap<String, String>,
    fixed: BTreeMap<String, String>,
}

impl Choices {
    pub fn new(map: &[String], set: &[String]) -> Result<Self> {
        let pair = |text: &String| {
            let (field, value) = text.split_once('=').ok_or_else(|| {
                Error::input(format!("{text:?} has no =")).help("write FIELD=COLUMN or FIELD=VALUE, as in dataset=sst2")
            })?;
            match FIELDS.iter().any(|(known, _)| *known == field) {
                true => Ok((field.to_owned(), value.to_owned())),
                false => Err(Error::unknown("field", field, &FIELDS.map(|(name, _)| name))),
            }
        };
        Ok(Self {
            mapped: map.iter().map(pair).collect::<Result<_>>()?,
            fixed: set.iter().map(pair).collect::<Result<_>>()?,
        })
    }

    /// The sources of those of `fields` that `grid` has.
    pub fn find(&self, grid: &Grid, fields: &[(&'static str, &[&str])]) -> Result<BTreeMap<&'static str, Source>> {
        let mut sources = BTreeMap::new();
        for &(field, names) in fields {
            let source = match (self.fixed.get(field), self.mapped.get(field)) {
                (Some(value), _) => Some(Source::Fixed(value.clone())),
                (_, Some(column)) => Some(Source::Column(grid.column(column)?)),
                _ => detect(grid, field, names)?.map(Source::Column),
            };
            sources.extend(source.map(|source| (field, source)));
        }
        Ok(sources)
    }

    /// These choices for a table that may lack the mapped columns.
    pub fn within(&self, grid: &Grid) -> Self {
        let mut choices = self.clone();
        choices.mapped.retain(|_, column| grid.named(column).is_some());
        choices
    }
}

fn bare(name: &str) -> String {
    let name = name.to_lowercase();
    let stripped = SETTING_PREFIXES.iter().chain(&OTHER_PREFIXES).find_map(|prefix| name.strip_prefix(prefix));
    stripped.unwrap_or(&name).replace([' ', '-', '/', '.'], "_")
}

fn detect(grid: &Grid, field: &str, names: &[&str]) -> Result<Option<usize>> {
    let filled = |column: usize| (0..grid.rows()).any(|row| !grid.cell(row, column).trim().is_empty());
    let matching = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..grid.header.len()).filter(|&column| test(&grid.header[column]) && filled(column)).collect()
    };
    let is_score = |name: &str| {
        let (is_setting, name) = (SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)), bare(name));
        !is_setting
            && name.split('_').any(|word| names.contains(&word))
            && !name.split('_').any(|word| NOT_SCORES.contains(&word))
    };
    // A W&B export of Hugging Face's trainer has switches such as `do_eval` beside the scores.
    let is_switch = |column: &usize| {
        (0..grid.rows()).any(|row| ["true", "false"].contains(&grid.cell(row, *column).to_lowercase().as_str()))
    };
    let mut tiers = [
        matching(&|name| name == field),
        matching(&|name| field == "validation" && name == "value" && grid.named("number").is_some()),
        matching(&|name| bare(name) == field),
        matching(&|name| {
            if ["validation", "test"].contains(&field) { is_score(name) } else { names.contains(&bare(name).as_str()) }
        }),
    ];
    if ["validation", "test"].contains(&field) {
        tiers[3].retain(|column| !is_switch(column));
    }
    match tiers.iter().find(|columns| !columns.is_empty()).map(Vec::as_slice) {
        None => Ok(None),
        Some([only]) => Ok(Some(*only)),
        Some(several) => Err(Error::input(format!("several columns could be the {field}"))
            .found(several.iter().map(|&column| grid.name(column)).collect::<Vec<_>>().join(", "))
            .help(format!("choose one with --map {field}=COLUMN"))),
    }
}

/// The columns whose values make a config, when no column names one, each under its bare name.
pub fn settings(grid: &Grid, sources: &BTreeMap<&'static str, Source>) -> BTreeMap<String, usize> {
    let field_of = |column: usize| {
        sources
            .iter()
            .find(|(_, source)| matches!(source, Source::Column(found) if *found == column))
            .map(|(field, _)| *field)
    };
    let setting = |(column, name): (usize, &String)| match field_of(column) {
        Some(field) => FIELDS[12..].iter().any(|(searched, _)| *searched == field).then(|| (field.to_owned(), column)),
        None => {
            // Where a run was saved, and what it was called, differ between the seeds of one config.
            let incidental = bare(name).split('_').any(|word| ["dir", "path", "name", "id", "seed"].contains(&word));
            let marked = SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !incidental;
            (marked || SETTINGS.contains(&bare(name).as_str())).then(|| (bare(name), column))
        }
    };
    grid.header.iter().enumerate().filter_map(setting).collect()
}
