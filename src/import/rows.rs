//! An export's rows as trials.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Import;
use super::columns::{self, Choices, FIELDS, Source};
use crate::data::formats::{Grid, number};
use crate::error::{Error, Result};
use crate::results::{Status, Trial};
use crate::study::{BASELINE, Cell, Config, Slot, TrialKey};

/// What an arm without augmentation is often called.
const BASELINE_NAMES: [&str; 10] =
    ["none", "no_da", "noda", "no da", "no_aug", "no_augmentation", "baseline", "false", "null", "no"];

/// One table, and where its fields are.
pub struct Table<'a> {
    pub grid: &'a Grid,
    pub sources: BTreeMap<&'static str, Source>,
    settings: BTreeMap<String, usize>,
}

/// The name of a trial's config, seed or repeat. A whole number is kept; anything else is given one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Name {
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
type Named = (Cell, [Name; 3]);

/// How rows' names become keys.
pub struct Naming {
    pub choices: Choices,
    baseline: Option<String>,
    numbers: [HashMap<Name, u32>; 3],
}

impl<'a> Table<'a> {
    pub fn new(grid: &'a Grid, choices: &Choices, fields: &[(&'static str, &[&str])]) -> Result<Self> {
        let sources = choices.find(grid, fields)?;
        Ok(Self { grid, settings: columns::settings(grid, &sources), sources })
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
        Err(Error::input(format!("there is no column for the {field}"))
            .found(self.grid.names().join(", "))
            .help(format!("name it with --map {field}=COLUMN{fixed}")))
    }

    fn score(&self, row: usize, field: &str) -> Result<Option<f64>> {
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

    fn status(&self, row: usize) -> Result<Status> {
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
    fn name(&self, table: &Table<'_>, row: usize) -> Result<Named> {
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
        let arm = table.field(row, "augmentation");
        // pandas writes Python's None as an empty cell.
        let is_baseline = self.baseline.as_ref().map_or_else(
            || arm.is_empty() || BASELINE_NAMES.iter().any(|name| arm.eq_ignore_ascii_case(name)),
            |name| name == arm,
        );
        let augmentation = if is_baseline { BASELINE.into() } else { or("augmentation", "")? };
        let cell = Cell { model: or("model", "model")?, dataset: or("dataset", "dataset")?, size, augmentation };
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

    fn numbered(&self, (cell, names): Named) -> Option<TrialKey> {
        let [repeat, config, seed] = [0, 1, 2].map(|part| self.numbers[part].get(&names[part]).copied());
        Some(TrialKey { cell, repeat: repeat?, slot: Slot::new(config?, seed?) })
    }

    /// The key of the trial that a row of another table speaks of.
    pub fn key(&self, table: &Table<'_>, row: usize) -> Result<Option<TrialKey>> {
        Ok(self.numbered(self.name(table, row)?))
    }
}

/// The rows of every table so far.
pub struct Rows {
    naming: Naming,
    scale: Option<f64>,
    /// Each trial, with its names, whether its table gives seeds, and its table and row.
    trials: Vec<(Trial, [Name; 3], bool, String)>,
    notes: Vec<String>,
}

impl Rows {
    pub fn new(import: &Import) -> Result<Self> {
        if import.scale.is_some_and(|scale| !scale.is_finite() || scale <= 0.0) {
            return Err(Error::input("--scale must be above 0").help("give 100 for fractions, or 1 for points"));
        }
        let naming = Naming {
            choices: Choices::new(&import.map, &import.set)?,
            baseline: import.baseline.clone(),
            numbers: Default::default(),
        };
        Ok(Self { naming, scale: import.scale, trials: Vec::new(), notes: Vec::new() })
    }

    pub fn add(&mut self, path: &Path, grid: &Grid) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut table = Table::new(grid, &self.naming.choices, &FIELDS)?;
        // Optuna often has a study, and so a file, for each arm.
        if !table.sources.contains_key("augmentation") && grid.named("number").is_some() {
            table
                .sources
                .insert("augmentation", Source::Fixed(path.file_stem().unwrap_or_default().to_string_lossy().into()));
            self.notes.push(format!("{name} names no augmentation, so its arm is named after the file."));
        }
        ["augmentation", "validation", "test"].iter().try_for_each(|field| table.require(field))?;
        if let [Some(Source::Column(validation)), Some(Source::Column(test))] =
            ["validation", "test"].map(|field| table.sources.get(field))
        {
            if validation == test {
                return Err(Error::input("the validation and test scores are one column")
                    .help("scores that chose the config cannot also judge it: export both"));
            }
            self.notes.extend((grid.name(*validation) != "validation").then(|| {
                format!(
                    "In {name}, the validation score is {} and the test score is {}.",
                    grid.name(*validation),
                    grid.name(*test)
                )
            }));
        }
        if !table.sources.contains_key("config") {
            let settings: Vec<&str> = table.settings.keys().map(String::as_str).collect();
            self.notes.push(format!(
                "In {name}, a config is told by: {}.",
                if settings.is_empty() { "nothing, so each arm has one".into() } else { settings.join(", ") }
            ));
        }

        let (first, mut nameless) = (self.trials.len(), 0);
        for row in 0..grid.rows() {
            match (table.status(row), self.trial(&table, row)) {
                (_, Ok((trial, names))) => self.trials.push((
                    trial,
                    names,
                    table.sources.contains_key("seed"),
                    format!("{name}, {}", grid.place(row)),
                )),
                // A run that crashed early may not have logged what it was.
                (Ok(Status::Failed | Status::Pruned), Err(_)) => nameless += 1,
                (_, Err(error)) => return Err(error.at(grid.place(row))),
            }
        }
        self.notes.extend((nameless > 0).then(|| {
            format!("In {name}, {nameless} unfinished rows do not say which trial they are, and are left out.")
        }));
        self.rescale(first, &name)
    }

    fn trial(&self, table: &Table<'_>, row: usize) -> Result<(Trial, [Name; 3])> {
        let (cell, names) = self.naming.name(table, row)?;
        let (validation, test, status) =
            (table.score(row, "validation")?, table.score(row, "test")?, table.status(row)?);
        let config: Config = table
            .settings
            .iter()
            .filter_map(|(name, &column)| Some((name.clone(), number(table.grid.cell(row, column))?)))
            .collect();
        let metric = Some(table.field(row, "metric")).filter(|metric| !metric.is_empty()).unwrap_or("score");
        let status = if validation.is_none() && status != Status::Pruned { Status::Failed } else { status };
        let blank = Trial::new(TrialKey { cell, repeat: 0, slot: Slot::new(0, 0) }, config, metric.into());
        Ok((Trial { validation, test, status, seconds: number(table.field(row, "seconds")), ..blank }, names))
    }

    /// Turns the scores from `first` on into points.
    fn rescale(&mut self, first: usize, name: &str) -> Result<()> {
        let trials = &mut self.trials[first..];
        let mut fractions: BTreeMap<(bool, &Cell), bool> = BTreeMap::new();
        for (trial, ..) in trials.iter().filter(|(trial, ..)| trial.is_result()) {
            for (is_test, score) in [(false, trial.validation), (true, trial.test)] {
                score.into_iter().for_each(|score| {
                    *fractions.entry((is_test, &trial.key.cell)).or_insert(true) &= score.abs() <= 1.0
                });
            }
        }
        let factor = match (self.scale, fractions.iter().find(|(_, fraction)| **fraction)) {
            (Some(scale), _) => scale,
            (None, None) => 1.0,
            (None, Some(_)) if fractions.values().all(|&fraction| fraction) => 100.0,
            (None, Some(((_, cell), _))) => {
                return Err(Error::input("some scores look like fractions, and others like points")
                    .found(format!("fractions in {cell}"))
                    .help("put them on one scale, or take them as they are with --scale 1"));
            }
        };
        if factor != 1.0 {
            self.notes.push(format!(
                "The scores in {name} were {}multiplied by {factor}.",
                if self.scale.is_none() { "fractions, and were " } else { "" }
            ));
            for score in trials.iter_mut().flat_map(|(trial, ..)| [&mut trial.validation, &mut trial.test]).flatten() {
                *score = (*score * factor * 1e10).round() / 1e10;
            }
        }
        match trials
            .iter()
            .find(|(trial, ..)| [trial.validation, trial.test].iter().flatten().any(|score| score.abs() > 1e6))
        {
            Some((.., place)) => Err(Error::input(format!("{place} has a score of over a million points"))
                .help("choose the scores' columns with --map")),
            None => Ok(()),
        }
    }

    /// The trials in the order of their rows, one for each key.
    pub fn finish(mut self) -> Result<(Vec<Trial>, Naming, Vec<String>)> {
        for (part, numbers) in self.naming.numbers.iter_mut().enumerate() {
            let all_whole = self.trials.iter().all(|(_, names, ..)| matches!(names[part], Name::Number(_)));
            for (_, names, ..) in &self.trials {
                let next =
                    if let (Name::Number(own), true) = (&names[part], all_whole) { *own } else { numbers.len() as u32 };
                numbers.entry(names[part].clone()).or_insert(next);
            }
        }
        let (mut places, mut trials, mut superseded) =
            (HashMap::<TrialKey, (usize, String)>::new(), Vec::<Trial>::new(), 0);
        for (mut trial, names, seeded, place) in self.trials {
            trial.key = self.naming.numbered((trial.key.cell, names)).expect("every name was just numbered");
            // Without seeds, each run of a config is taken for another seed.
            while !seeded && places.contains_key(&trial.key) {
                trial.key.slot.seed += 1;
            }
            match places.get(&trial.key) {
                Some((index, first))
                    if trials[*index].is_result()
                        && trial.is_result()
                        && (trials[*index].validation, trials[*index].test) != (trial.validation, trial.test) =>
                {
                    return Err(Error::input(format!("{place} and {first} are one trial, with different scores"))
                        .found(trial.key.to_string())
                        .help(
                            "remove one, or name what tells them apart with --map config=COLUMN or --map repeat=COLUMN",
                        ));
                }
                Some((index, _)) => {
                    superseded += 1;
                    if !trials[*index].is_result() {
                        trials[*index] = trial;
                    }
                }
                None => {
                    places.insert(trial.key.clone(), (trials.len(), place));
                    trials.push(trial);
                }
            }
        }
        self.notes.extend((superseded > 0).then(|| {
            format!(
                "{superseded} rows repeat another row's trial, or are unfinished tries at it; each trial counts once."
            )
        }));
        if !trials.iter().any(|trial| trial.is_result() && trial.test.is_some()) {
            return Err(Error::input("no row is a finished trial with both scores")
                .help("check the columns, or name them with --map"));
        }
        Ok((trials, self.naming, self.notes))
    }
}
