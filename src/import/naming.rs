//! Reads the fields of a row of an export, and works out which trial the row is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::columns::{Choices, Source};
use super::{Import, settings};
use crate::data::formats::{Grid, number};
use crate::results::Status;
use crate::study::{BASELINE, Cell, Slot, TrialKey};
use crate::system::error::{Error, Result};

/// What an arm without augmentation is often called.
const BASELINE_NAMES: [&str; 10] =
    ["none", "no_da", "noda", "no da", "no_aug", "no_augmentation", "baseline", "false", "null", "no"];

/// One table, and where its fields are.
pub struct Table<'a> {
    pub grid: &'a Grid,
    pub sources: BTreeMap<&'static str, Source>,
    pub settings: BTreeMap<String, usize>,
}

/// What a table calls a config, a seed or a repeat. Whole numbers are kept, and other names are numbered in order.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Name {
    Number(u32),
    Other(String),
}

impl Name {
    fn new(text: &str) -> Self {
        let whole = number(text).filter(|value| value.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(value));
        whole.map_or_else(|| Self::Other(text.to_owned()), |value| Self::Number(value as u32))
    }
}

/// A row's cell, and the names of its repeat, config and seed.
pub type Named = (Cell, [Name; 3]);

/// Turns the names in a table into trial keys.
pub struct Naming {
    pub choices: Choices,
    /// The bare names of further columns that are settings.
    pub varying: BTreeSet<String>,
    /// Whether the tables are of paired rounds. The first table settles it.
    pub is_rounds: Option<bool>,
    baseline: Option<String>,
    numbers: [HashMap<Name, u32>; 3],
}

impl<'a> Table<'a> {
    pub fn new(
        grid: &'a Grid,
        choices: &Choices,
        varying: &BTreeSet<String>,
        fields: &[(&'static str, &[&str])],
    ) -> Result<Self> {
        let sources = choices.find(grid, fields)?;
        Ok(Self { grid, settings: settings::find(grid, &sources, choices.config_columns(grid), varying)?, sources })
    }

    /// Empty if there is no such field.
    pub fn field(&self, row: usize, field: &str) -> &str {
        match self.sources.get(field) {
            Some(Source::Column(column)) => self.grid.cell(row, *column).trim(),
            Some(Source::Fixed(value)) => value,
            None => "",
        }
    }

    pub fn require(&self, field: &str) -> Result<()> {
        if self.sources.contains_key(field) {
            return Ok(());
        }
        let fixed =
            if field == "augmentation" { format!(", or give it with --set {field}=VALUE") } else { String::new() };
        Err(Error::input(format!("there is no column for the {field}, or it is empty"))
            .found(self.grid.names().join(", "))
            .help(format!("name it with --map {field}=COLUMN{fixed}")))
    }

    pub fn score(&self, row: usize, field: &str) -> Result<Option<f64>> {
        let text = self.field(row, field);
        let absent = ["", "nan", "na", "n/a", "none", "null", "-", "inf", "-inf", "infinity", "-infinity"]
            .iter()
            .any(|word| text.trim_start_matches('\'').eq_ignore_ascii_case(word));
        // MLflow's web page puts an apostrophe before a minus sign, for the sake of spreadsheets.
        match number(text.trim_end_matches('%').trim_start_matches('\'')) {
            None if !absent => {
                Err(Error::input(format!("the {field} score {text:?} is not a number")).help("mend it, or empty it"))
            }
            score => Ok(score),
        }
    }

    pub fn status(&self, row: usize) -> Result<Status> {
        match self.field(row, "status").to_lowercase().as_str() {
            "" | "ok" | "complete" | "completed" | "finished" | "success" | "done" => Ok(Status::Ok),
            "diverged" => Ok(Status::Diverged),
            "pruned" => Ok(Status::Pruned),
            "fail" | "failed" | "error" | "crashed" | "killed" | "running" | "waiting" | "scheduled" | "pending"
            | "preempted" | "preempting" | "unfinished" => Ok(Status::Failed),
            other => Err(Error::unknown(
                "status",
                other,
                &["ok", "complete", "finished", "diverged", "pruned", "failed", "running"],
            )),
        }
    }
}

impl Naming {
    pub fn new(import: &Import, grids: &[Grid]) -> Result<Self> {
        let choices = Choices::new(&import.map, &import.set)?;
        let varying = settings::varying(grids.iter());
        Ok(Self { choices, varying, is_rounds: None, baseline: import.baseline.clone(), numbers: Default::default() })
    }

    /// Gives a number to each of the names of `all` the rows.
    pub fn number<'a>(&mut self, all: impl Iterator<Item = &'a [Name; 3]> + Clone) {
        for (part, numbers) in self.numbers.iter_mut().enumerate() {
            let all_whole = all.clone().all(|names| matches!(names[part], Name::Number(_)));
            for names in all.clone() {
                let next =
                    if let (Name::Number(own), true) = (&names[part], all_whole) { *own } else { numbers.len() as u32 };
                numbers.entry(names[part].clone()).or_insert(next);
            }
        }
    }

    /// What the results call the arm that a table calls `name`.
    pub fn arm<'a>(&self, name: &'a str) -> &'a str {
        // pandas writes Python's None as an empty cell.
        let is_baseline = self.baseline.as_ref().map_or_else(
            || name.is_empty() || BASELINE_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)),
            |baseline| baseline == name,
        );
        if is_baseline { BASELINE } else { name }
    }

    pub fn name(&self, table: &Table<'_>, row: usize) -> Result<Named> {
        let or = |field: &str, default: &str| match table.field(row, field) {
            "" if table.sources.contains_key(field) => {
                Err(Error::input(format!("the {field} is empty")).help("fill it in, or remove the row"))
            }
            "" => Ok(default.to_owned()),
            text => Ok(text.to_owned()),
        };
        let size = or("size", "full")?.parse().map_err(|cause: String| {
            Error::input(cause).help("mend it, or choose the column with --map size=COLUMN")
        })?;
        let augmentation = match self.arm(table.field(row, "augmentation")) {
            BASELINE => BASELINE.into(),
            _ => or("augmentation", "")?,
        };
        let cell = Cell { model: or("model", "model")?, dataset: or("dataset", "dataset")?, size, augmentation };
        if self.is_rounds == Some(true) {
            // An arm has one trial in a round, so the round takes the place of the repeat and names it alone.
            return Ok((cell, [Name::new(&or("round", "0")?), Name::Number(0), Name::Number(0)]));
        }
        let config = match table.sources.contains_key("config") {
            true => Name::new(&or("config", "")?),
            false => {
                let value = |column: usize| table.grid.cell(row, column).trim();
                let given = table.settings.iter().filter(|(_, column)| !value(**column).is_empty());
                Name::Other(
                    given
                        .map(|(name, &column)| {
                            format!(
                                "{name}={};",
                                number(value(column)).map_or_else(|| value(column).into(), |number| number.to_string())
                            )
                        })
                        .collect(),
                )
            }
        };
        Ok((cell, [Name::new(&or("repeat", "0")?), config, Name::new(&or("seed", "0")?)]))
    }

    pub fn numbered(&self, (cell, names): Named) -> Option<TrialKey> {
        let [repeat, config, seed] = [0, 1, 2].map(|part| self.numbers[part].get(&names[part]).copied());
        Some(TrialKey { cell, repeat: repeat?, slot: Slot::new(config?, seed?) })
    }

    /// The key of the trial that a row of another table, such as one of predictions, belongs to.
    pub fn key(&self, table: &Table<'_>, row: usize) -> Result<Option<TrialKey>> {
        Ok(self.numbered(self.name(table, row)?))
    }
}
