//! Which column of an export holds which field of a trial.
//!
//! Optuna writes `params_lr` and `user_attrs_test`, and its objective as `value` or `value_NAME`. Its dashboard writes
//! `Param lr` and `UserAttribute test`. Ray Tune writes `config/lr`. MLflow's command line writes `params.lr` and
//! `metrics.test`. Its web page, Weights & Biases, Lightning and Hugging Face's Trainer write the bare names.

use std::collections::BTreeMap;

use crate::data::formats::Grid;
use crate::stats::objective::words;
use crate::system::error::{Error, Result};

/// Words that mark a table's header.
pub const HEADER_WORDS: [&str; 11] = [
    "model",
    "dataset",
    "augmentation",
    "seed",
    "validation",
    "test",
    "state",
    "status",
    "value",
    "prediction",
    "trial_id",
];

const VALIDATION_WORDS: [&str; 5] = ["validation", "val", "valid", "dev", "eval"];
/// The second is what the example scripts of Hugging Face's Trainer call the test split.
const TEST_WORDS: [&str; 2] = ["test", "predict"];

/// Each field, and the names that it goes by.
pub const FIELDS: [(&str, &[&str]); 17] = [
    ("model", &["model", "model_name", "model_name_or_path", "model_id"]),
    ("dataset", &["dataset", "dataset_name", "task", "task_name"]),
    ("size", &["size", "train_size", "n_train", "num_train"]),
    ("augmentation", &["augmentation", "aug", "augment", "augmenter", "arm", "method"]),
    ("repeat", &["repeat"]),
    ("round", &["round"]),
    ("config", &["config", "config_id"]),
    ("seed", &["seed", "random_seed"]),
    ("validation", &VALIDATION_WORDS),
    ("test", &["test"]),
    ("status", &["status", "state"]),
    ("metric", &["metric"]),
    ("seconds", &["seconds", "runtime", "time_total_s"]),
    ("learning_rate", &["learning_rate", "lr"]),
    ("dropout", &["dropout"]),
    ("epochs", &["epochs", "num_epochs", "num_train_epochs"]),
    ("dose", &["dose"]),
];

const SETTING_PREFIXES: [&str; 5] = ["params_", "params.", "param ", "config.", "config/"];
const OTHER_PREFIXES: [&str; 7] =
    ["user_attrs_", "userattribute ", "value_", "values_", "metrics.", "tags.", "summary."];
/// Words that make a column something other than a score.
const NOT_SCORES: [&str; 15] = [
    "delay", "size", "runtime", "time", "samples", "steps", "step", "second", "split", "file", "strategy", "fraction",
    "len", "mem", "interval",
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
                _ if field == "config" && self.config_columns(grid).is_some() => None,
                (_, Some(column)) => Some(Source::Column(grid.column(column)?)),
                _ => detect(grid, field, names)?.map(Source::Column),
            };
            sources.extend(source.map(|source| (field, source)));
        }
        // A column that is only called `round` gives way to repeats, and to any other field that it is mapped to.
        let is_chosen = self.mapped.contains_key("round") || self.fixed.contains_key("round");
        let is_taken = |column: usize| {
            self.mapped.values().flat_map(|names| names.split(',')).any(|name| grid.named(name.trim()) == Some(column))
        };
        if let Some(&Source::Column(column)) = sources.get("round")
            && !is_chosen
            && (sources.contains_key("repeat") || is_taken(column))
        {
            sources.remove("round");
        }
        Ok(sources)
    }

    /// The columns of `--map config=A,B`, if that names several.
    pub fn config_columns(&self, grid: &Grid) -> Option<Vec<&str>> {
        let names = self.mapped.get("config").filter(|names| names.contains(',') && grid.named(names).is_none())?;
        Some(names.split(',').map(str::trim).collect())
    }

    /// These choices for a table that may lack the mapped columns.
    pub fn within(&self, grid: &Grid) -> Self {
        let mut choices = self.clone();
        choices
            .mapped
            .retain(|_, names| grid.named(names).is_some() || names.split(',').all(|name| grid.named(name).is_some()));
        choices
    }
}

/// A column's name without its exporter's prefix, in lower case and with underscores between its words.
pub fn bare(name: &str) -> String {
    unprefixed(name).to_lowercase().replace([' ', '-', '/', '.'], "_")
}

fn after<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

fn unprefixed(name: &str) -> &str {
    SETTING_PREFIXES.iter().chain(&OTHER_PREFIXES).find_map(|prefix| after(name, prefix)).unwrap_or(name)
}

/// Whether the exporter marks the column as a setting of the run.
pub fn is_marked_setting(name: &str) -> bool {
    SETTING_PREFIXES.iter().any(|prefix| after(name, prefix).is_some())
}

/// Whether `word` names the validation or the test split.
pub fn is_split(word: &str) -> bool {
    VALIDATION_WORDS.contains(&word) || TEST_WORDS.contains(&word)
}

/// What a score's column calls its metric: `wer` for `user_attrs_test_wer`, and nothing for `test` or `value`.
pub fn metric_of(column: &str) -> Option<String> {
    let mut words = words(unprefixed(column));
    words.retain(|word| {
        !is_split(word) && !["value", "objective", "score", "best", "final", "epoch"].contains(&word.as_str())
    });
    Some(words.join("_")).filter(|name| name.contains(char::is_alphabetic))
}

/// Whether `column` holds what an Optuna study optimised. The dashboard gives a named objective no prefix, and puts it
/// between `State` and the first parameter.
pub fn is_objective(grid: &Grid, column: usize) -> bool {
    let (Some(_), Some(name)) = (grid.named("number"), grid.header.get(column)) else { return false };
    let first_prefixed =
        grid.header.iter().position(|name| after(name, "param ").or(after(name, "userattribute ")).is_some());
    name.eq_ignore_ascii_case("value")
        || ["value_", "values_"].iter().any(|prefix| after(name, prefix).is_some())
        || grid.named("state").zip(first_prefixed).is_some_and(|(state, end)| state < column && column < end)
}

/// Says whether a column, given by its place and its name, could hold a field.
type Rule<'a> = &'a dyn Fn(usize, &str) -> bool;

fn detect(grid: &Grid, field: &str, names: &[&str]) -> Result<Option<usize>> {
    let cells = |column: usize| (0..grid.rows()).map(move |row| grid.cell(row, column).trim());
    let has = |name: &str, any: &[&str]| words(unprefixed(name)).iter().any(|word| any.contains(&word.as_str()));
    // A W&B export of Hugging Face's trainer has switches such as `do_eval` beside the scores.
    let is_switch = |column| cells(column).any(|cell| ["true", "false"].contains(&cell.to_lowercase().as_str()));
    let is_score = |column: usize, name: &str, splits: &[&str]| {
        !is_marked_setting(name) && has(name, splits) && !has(name, &NOT_SCORES) && !is_switch(column)
    };
    let is_loss = |name: &str| has(name, &["loss"]);
    // Ray Tune flattens a nested config, as in `config/train_loop_config/lr`.
    let is_nested = |name: &str| {
        after(name, "config/").and_then(|path| path.rsplit_once('/')).is_some_and(|(_, last)| {
            // `config/hidden/size` is no training size.
            names.contains(&last) && !["size", "method", "config", "metric", "state", "status"].contains(&last)
        })
    };

    // The first rule that any column meets decides. A loss is the score only where nothing else is.
    let (exact, prefixed): (Rule<'_>, Rule<'_>) = (&|_, name| name == field, &|_, name| bare(name) == field);
    let rules: &[Rule<'_>] = match field {
        "validation" => &[
            exact,
            &|column, name| name.eq_ignore_ascii_case("value") && is_objective(grid, column),
            prefixed,
            &|column, name| is_score(column, name, names) && !is_loss(name),
            &|column, name| is_objective(grid, column) && !has(name, &TEST_WORDS),
            &|column, name| is_score(column, name, names),
        ],
        "test" => &[
            exact,
            prefixed,
            &|column, name| is_score(column, name, names) && !is_loss(name),
            &|column, name| is_score(column, name, &TEST_WORDS) && !is_loss(name),
            &|column, name| is_score(column, name, &TEST_WORDS),
        ],
        _ => &[exact, prefixed, &|_, name| names.contains(&bare(name).as_str()), &|_, name| is_nested(name)],
    };
    let matching = |rule: &Rule<'_>| -> Vec<usize> {
        let is_filled = |column: usize| cells(column).any(|cell| !cell.is_empty());
        (0..grid.header.len()).filter(|&column| rule(column, &grid.header[column]) && is_filled(column)).collect()
    };
    match rules.iter().map(matching).find(|columns| !columns.is_empty()).as_deref() {
        None => Ok(None),
        Some([only]) => Ok(Some(*only)),
        Some(several) => Err(Error::input(format!("several columns could be the {field}"))
            .found(several.iter().map(|&column| grid.name(column)).collect::<Vec<_>>().join(", "))
            .help(format!("choose one with --map {field}=COLUMN"))),
    }
}
