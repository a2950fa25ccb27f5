//! An export's rows as trials.

use std::collections::HashMap;
use std::path::Path;

use super::columns::{FIELDS, Source};
use super::naming::{Name, Naming, Table};
use super::objectives::{self, Objectives};
use super::row::Row;
use super::{Import, logs, pooling, scale};
use crate::data::formats::{Grid, number};
use crate::results::{Status, Trial};
use crate::stats::objective::Direction;
use crate::stats::order::{distinct, grouped};
use crate::study::{Config, Slot, TrialKey};
use crate::system::error::{Error, Result};
use crate::text::prose::{agreeing, counted};

/// The rows of every table so far.
pub struct Rows {
    naming: Naming,
    scale: Option<f64>,
    direction: Option<Direction>,
    rows: Vec<Row>,
    objectives: Objectives,
    notes: Vec<String>,
}

/// The trials of all the tables together.
pub struct Read {
    /// In the order of their rows, one for each key.
    pub trials: Vec<Trial>,
    pub naming: Naming,
    pub objectives: Objectives,
    pub notes: Vec<String>,
}

impl Rows {
    /// `grids` are all the tables that will be added.
    pub fn new(import: &Import, grids: &[Grid]) -> Result<Self> {
        if import.scale.is_some_and(|scale| !scale.is_finite() || scale <= 0.0) {
            return Err(Error::input("--scale must be above 0").help("give 100 for fractions, or 1 for points"));
        }
        Ok(Self {
            naming: Naming::new(import, grids)?,
            scale: import.scale,
            direction: import.direction,
            rows: Vec::new(),
            objectives: Objectives::new(),
            notes: Vec::new(),
        })
    }

    pub fn add(&mut self, path: &Path, grid: &Grid) -> Result<()> {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if grid.rows() == 0 {
            return Err(Error::input("the table has a header and no rows").help("export a row for each trial"));
        }
        let table = self.table(path, grid, &file)?;
        let mut rows = self.read(&table, &file)?;
        let is_rounds = table.sources.contains_key("round");
        if !is_rounds && !table.sources.contains_key("config") && self.naming.choices.config_columns(grid).is_none() {
            self.notes.push(pooling::describe(&table, &file));
            self.notes.extend(pooling::check_others(&table, &rows, &file)?);
        }
        self.notes.extend(objectives::read(&table, &rows, self.direction, &file, &mut self.objectives)?);
        self.notes.extend(scale::to_points(&mut rows, self.scale, &self.objectives, &file)?);
        for Row { trial, .. } in &mut rows {
            // A score in its own units is shown with their name.
            let test = self.objectives.get(&trial.key.cell.dataset).map(|objective| &objective.test);
            if let Some(name) = test.filter(|test| test.direction == Direction::Min).and_then(|test| test.name.clone())
            {
                trial.metric = name;
            }
        }
        self.rows.extend(rows);
        Ok(())
    }

    /// Finds the fields of a table, and notes what was assumed.
    fn table<'a>(&mut self, path: &Path, grid: &'a Grid, file: &str) -> Result<Table<'a>> {
        let mut table = Table::new(grid, &self.naming.choices, &self.naming.varying, &FIELDS)?;
        // Optuna often has a study, and so a file, for each arm.
        if !table.sources.contains_key("augmentation") && grid.named("number").is_some() {
            table
                .sources
                .insert("augmentation", Source::Fixed(path.file_stem().unwrap_or_default().to_string_lossy().into()));
            self.notes.push(format!("{file} names no augmentation, so its arm is named after the file."));
        }
        ["augmentation", "test"].iter().try_for_each(|field| table.require(field))?;
        let is_rounds = table.sources.contains_key("round");
        if *self.naming.is_rounds.get_or_insert(is_rounds) != is_rounds {
            return Err(Error::input("some of the tables have a column for the round, and others do not")
                .help("give every table one, or import them as separate studies"));
        }
        if is_rounds {
            // Every round counts, so there is nothing for a validation score to choose.
            table.sources.remove("validation");
            return Ok(table);
        }
        if let [Some(&Source::Column(validation)), Some(&Source::Column(test))] =
            ["validation", "test"].map(|field| table.sources.get(field))
        {
            if validation == test {
                // If the test score also chose the configs, it would be too high.
                table.sources.remove("validation");
            } else if grid.name(validation) != "validation" || grid.name(test) != "test" {
                let [validation, test] = [validation, test].map(|column| grid.name(column));
                self.notes
                    .push(format!("In {file}, the validation score is {validation} and the test score is {test}."));
            }
        }
        self.notes.extend((!table.sources.contains_key("validation")).then(|| {
            format!("{file} has only test scores, so nothing was chosen: every seed of each arm is compared.")
        }));
        Ok(table)
    }

    /// A row for each run of a table.
    fn read(&mut self, table: &Table<'_>, file: &str) -> Result<Vec<Row>> {
        let (grid, seeded) = (table.grid, ["seed", "round"].iter().any(|field| table.sources.contains_key(field)));
        let (mut rows, mut nameless) = (Vec::new(), 0);
        for row in 0..grid.rows() {
            match (table.status(row), self.trial(table, row)) {
                (_, Ok((trial, names))) => {
                    rows.push(Row { trial, names, seeded, row, place: format!("{file}, {}", grid.place(row)) });
                }
                // A run that crashed early may not have logged what it was.
                (Ok(Status::Failed | Status::Pruned), Err(_)) => nameless += 1,
                (_, Err(error)) => return Err(error.at(grid.place(row))),
            }
        }
        self.notes.extend((nameless > 0).then(|| {
            format!(
                "In {file}, {} left out for not naming a trial.",
                agreeing(nameless, "unfinished row is", "unfinished rows are")
            )
        }));
        if logs::is_log(&rows) {
            let (joined, note) = logs::join(rows, grid, file)?;
            rows = joined;
            self.notes.push(note);
        }
        let validated = table.sources.contains_key("validation");
        for Row { trial, .. } in &mut rows {
            let needed = if validated { trial.validation } else { trial.test };
            if needed.is_none() && trial.status != Status::Pruned {
                trial.status = Status::Failed;
            }
        }
        Ok(rows)
    }

    /// Refuses to choose between configs that have only test scores.
    fn check_choice(&self) -> Result<()> {
        let unvalidated = self.rows.iter().filter(|row| row.trial.is_result() && row.trial.validation.is_none());
        for ((cell, _), rows) in grouped(unvalidated, |row| (&row.trial.key.cell, &row.names[0])) {
            if let Some(other) = rows.iter().find(|row| row.names[1] != rows[0].names[1]) {
                return Err(Error::input(format!(
                    "{} and {} are two configs of {}, and there is no column for the validation score to choose by",
                    rows[0].place, other.place, cell.augmentation
                ))
                .help(
                    "name it with --map validation=COLUMN, or keep one config for each arm: scores that chose the \
                     config cannot also judge it",
                ));
            }
        }
        Ok(())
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
        let blank = Trial::new(TrialKey { cell, repeat: 0, slot: Slot::new(0, 0) }, config, metric.into());
        Ok((Trial { validation, test, status, seconds: number(table.field(row, "seconds")), ..blank }, names))
    }

    pub fn finish(mut self) -> Result<Read> {
        self.check_choice()?;
        self.naming.number(self.rows.iter().map(|row| &row.names));
        let (mut places, mut trials, mut superseded) =
            (HashMap::<TrialKey, (usize, String)>::new(), Vec::<Trial>::new(), 0);
        for Row { mut trial, names, seeded, place, .. } in self.rows {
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
                        .help(match self.naming.is_rounds {
                            Some(true) => {
                                "give each arm one row in a round. If these are not paired rounds, say what the column \
                                 is, as in --map repeat=round"
                            }
                            _ => "remove one, or name what tells them apart with --map config=COLUMN or --map repeat=COLUMN",
                        }));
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
        Ok(Read { trials, naming: self.naming, objectives: self.objectives, notes: distinct(self.notes) })
    }
}
