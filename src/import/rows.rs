//! An export's rows as trials.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Import;
use super::columns::{FIELDS, Source};
use super::naming::{Name, Naming, Table};
use crate::data::formats::{Grid, number};
use crate::error::{Error, Result};
use crate::prose::{agreeing, counted};
use crate::results::{Status, Trial};
use crate::study::{Cell, Config, Slot, TrialKey};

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
        Ok(Self { naming: Naming::new(import)?, scale: import.scale, trials: Vec::new(), notes: Vec::new() })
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
            format!(
                "In {name}, {} left out for not naming a trial.",
                agreeing(nameless, "unfinished row is", "unfinished rows are")
            )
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
        self.naming.number(self.trials.iter().map(|(_, names, ..)| names));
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
                "Each trial counts once, though {} repeated another row's trial or left it unfinished.",
                counted(superseded, "row")
            )
        }));
        if !trials.iter().any(|trial| trial.is_result() && trial.test.is_some()) {
            return Err(Error::input("no row is a finished trial with both scores")
                .help("check the columns, or name them with --map"));
        }
        Ok((trials, self.naming, self.notes))
    }
}
