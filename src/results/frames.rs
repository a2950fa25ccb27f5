//! Trials to and from the folder's Parquet files.

use std::collections::HashMap;
use std::io::Cursor;
use std::path::Path;

use polars::prelude::{
    Column, DataFrame, DataType, NamedFrom, ParquetReader, ParquetWriter, PolarsResult, SerReader, Series,
};

use super::{Score, Status, Trial};
use crate::study::{Cell, Config, Slot, Split, TrialKey};
use crate::system::disk;
use crate::system::error::{Error, Result};

/// The settings that have a column of their own. The rest are in `params`.
const OWN_COLUMNS: [&str; 4] = ["learning_rate", "dropout", "epochs", "dose"];

/// A frame with a row for each item, and a column for each `"name" => value`.
macro_rules! frame {
    ($rows:expr, |$row:pat_param| { $($name:literal => $value:expr,)* }) => {{
        let rows = $rows;
        #[allow(unused_variables)]
        let columns = vec![$(
            polars::prelude::Column::new($name.into(), rows.iter().map(|$row| $value).collect::<Vec<_>>()),
        )*];
        polars::prelude::DataFrame::new(rows.len(), columns)
    }};
}
pub(crate) use frame;

pub fn trials_frame(trials: &[Trial]) -> Result<DataFrame> {
    let params = |config: &Config| serde_json::json!(config.others).to_string();
    let whole = |count: Option<u32>| count.map(i64::from);
    Ok(frame!(trials, |trial| {
        "model" => trial.key.cell.model.as_str(),
        "dataset" => trial.key.cell.dataset.as_str(),
        "size" => trial.key.cell.size.to_string(),
        "examples" => whole(trial.examples),
        "train_rows" => whole(trial.train_rows),
        "dropped_rows" => whole(trial.dropped_rows),
        "augmentation" => trial.key.cell.augmentation.as_str(),
        "repeat" => i64::from(trial.key.repeat),
        "config" => i64::from(trial.key.slot.config),
        "seed" => i64::from(trial.key.slot.seed),
        "learning_rate" => trial.config.learning_rate,
        "dropout" => trial.config.dropout,
        "epochs" => trial.config.epochs.map(|epochs| epochs as i64),
        "dose" => trial.config.dose,
        "metric" => trial.metric.as_str(),
        "validation" => trial.validation,
        "test" => trial.test,
        "status" => trial.status.name(),
        "error" => trial.error.as_deref(),
        "steps" => whole(trial.steps),
        "seconds" => trial.seconds,
        "device" => trial.device.as_deref(),
        "key" => trial.key.to_string(),
        "stage" => trial.stage.as_deref(),
        "parent" => trial.parent.as_deref(),
        "params" => params(&trial.config),
    })?)
}

fn encode(mut frame: DataFrame) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut frame)?;
    Ok(bytes)
}

/// In the order of writing. `trials.parquet` comes last, so a trial that it has is whole in the other files.
pub const FILES: [&str; 4] = ["scores.parquet", "curves.parquet", "predictions.parquet", "trials.parquet"];

/// The bytes of each of [`FILES`].
pub fn encode_trials(trials: &[Trial]) -> Result<[Vec<u8>; 4]> {
    let keyed: Vec<(String, &Trial)> = trials
        .iter()
        .filter(|trial| trial.scores.len() + trial.curve.len() + trial.predictions.len() > 0)
        .map(|trial| (trial.key.to_string(), trial))
        .collect();
    let scores: Vec<(&str, &Score)> =
        keyed.iter().flat_map(|(key, trial)| trial.scores.iter().map(|score| (&key[..], score))).collect();
    let scores = frame!(&scores, |(key, score)| {
        "key" => *key,
        "split" => score.split.name(),
        "domain" => score.domain.as_deref(),
        "metric" => score.metric.as_str(),
        "value" => score.value,
    })?;

    let epochs: Vec<(&str, i64, f32)> = keyed
        .iter()
        .flat_map(|(key, trial)| trial.curve.iter().zip(1..).map(|(&loss, epoch)| (&key[..], epoch, loss)))
        .collect();
    let curves = frame!(&epochs, |(key, epoch, loss)| { "key" => *key, "epoch" => *epoch, "loss" => *loss, })?;

    let splits: Vec<_> = keyed
        .iter()
        .flat_map(|(key, trial)| trial.predictions.iter().map(move |(split, values)| (key, split, values)))
        .collect();
    let mut predictions = frame!(&splits, |(key, split, values)| {
        "key" => key.as_str(),
        "split" => split.as_str(),
        "predictions" => Series::new("".into(), &values[..]),
    })?;
    let lists = predictions.column("predictions")?.cast(&DataType::List(Box::new(DataType::Float32)))?;
    predictions.with_column(lists)?;
    Ok([encode(scores)?, encode(curves)?, encode(predictions)?, encode(trials_frame(trials)?)?])
}

/// One Parquet file, read by `read`; nothing if it is not there.
fn read_file<T: Default>(path: &Path, read: impl FnOnce(&Table) -> PolarsResult<T>) -> Result<T> {
    if !path.exists() {
        return Ok(T::default());
    }
    let frame = ParquetReader::new(Cursor::new(disk::read(path)?)).set_rechunk(true).finish();
    frame.and_then(|frame| read(&Table(frame))).map_err(|error| {
        Error::input(format!("{} cannot be read: {error}", path.display())).help("restore the file from a good copy")
    })
}

struct Table(DataFrame);

impl Table {
    fn cast(&self, name: &str, dtype: &DataType) -> PolarsResult<Column> {
        self.0.column(name)?.cast(dtype)
    }

    fn texts(&self, name: &str) -> PolarsResult<Vec<Option<&str>>> {
        Ok(self.0.column(name)?.str()?.iter().collect())
    }

    fn numbers(&self, name: &str) -> PolarsResult<Vec<Option<f64>>> {
        Ok(self
            .cast(name, &DataType::Float64)?
            .f64()?
            .iter()
            .map(|value| value.filter(|value| value.is_finite()))
            .collect())
    }

    fn cells(&self) -> PolarsResult<Vec<Cell>> {
        let [model, dataset, size, arm] =
            try_each(["model", "dataset", "size", "augmentation"], |name| self.texts(name))?;
        let cell = |row: usize| {
            Some(Cell {
                model: model[row]?.into(),
                dataset: dataset[row]?.into(),
                size: size[row]?.parse().ok()?,
                augmentation: arm[row]?.into(),
            })
        };
        (0..self.0.height()).map(|row| cell(row).ok_or_else(|| damaged(row))).collect()
    }
}

fn damaged(row: usize) -> polars::error::PolarsError {
    polars::error::PolarsError::ComputeError(format!("row {} lacks a value that it needs", row + 1).into())
}

fn try_each<T: Default, const N: usize>(
    names: [&str; N],
    read: impl Fn(&str) -> PolarsResult<T>,
) -> PolarsResult<[T; N]> {
    let mut all = std::array::from_fn(|_| T::default());
    for (slot, name) in all.iter_mut().zip(names) {
        *slot = read(name)?;
    }
    Ok(all)
}

fn trials_of(table: &Table) -> PolarsResult<Vec<Trial>> {
    let numbers = |name: &str| table.numbers(name);
    let [repeat, config, seed, examples, train_rows, dropped_rows, steps] =
        try_each(["repeat", "config", "seed", "examples", "train_rows", "dropped_rows", "steps"], numbers)?;
    let ([validation, test, seconds], settings) =
        (try_each(["validation", "test", "seconds"], numbers)?, try_each(OWN_COLUMNS, numbers)?);
    let [metric, status, error, device, stage, parent, params] =
        try_each(["metric", "status", "error", "device", "stage", "parent", "params"], |name| table.texts(name))?;
    let trial = |row: usize, cell: Cell| {
        let whole = |column: &[Option<f64>]| column[row].map(|value| value as u32);
        let text = |column: &[Option<&str>]| column[row].map(str::to_owned);
        let slot = Slot { config: whole(&config)?, seed: whole(&seed)?, short: stage[row] == Some("short") };
        let mut config: Config = serde_json::from_str(params[row]?).ok()?;
        config.extend(
            OWN_COLUMNS.iter().zip(&settings).filter_map(|(name, column)| Some(((*name).to_owned(), column[row]?))),
        );
        Some(Trial {
            stage: text(&stage),
            parent: text(&parent),
            examples: whole(&examples),
            train_rows: whole(&train_rows),
            dropped_rows: whole(&dropped_rows),
            validation: validation[row],
            test: test[row],
            status: Status::ALL.into_iter().find(|known| Some(known.name()) == status[row])?,
            error: text(&error),
            steps: whole(&steps),
            seconds: seconds[row],
            device: text(&device),
            ..Trial::new(TrialKey { cell, repeat: whole(&repeat)?, slot }, config, text(&metric)?)
        })
    };
    table.cells()?.into_iter().enumerate().map(|(row, cell)| trial(row, cell).ok_or_else(|| damaged(row))).collect()
}

pub fn read_trials(folder: &Path) -> Result<Vec<Trial>> {
    let mut trials = read_file(&folder.join("trials.parquet"), trials_of)?;
    let places: HashMap<String, usize> =
        trials.iter().enumerate().map(|(place, trial)| (trial.key.to_string(), place)).collect();
    // Each row with the place of its trial. After an interrupted fold, a row may be ahead of `trials.parquet`.
    let owned = |table: &Table| -> PolarsResult<Vec<(usize, usize)>> {
        Ok(table
            .texts("key")?
            .into_iter()
            .enumerate()
            .filter_map(|(row, key)| Some((row, *places.get(key?)?)))
            .collect())
    };
    read_file(&folder.join("scores.parquet"), |table| {
        let ([split, domain, metric], value) =
            (try_each(["split", "domain", "metric"], |name| table.texts(name))?, table.numbers("value")?);
        for (row, place) in owned(table)? {
            let score = || {
                Some(Score {
                    split: Split::named(split[row]?)?,
                    domain: domain[row].map(Into::into),
                    metric: metric[row]?.into(),
                    value: value[row]?,
                })
            };
            trials[place].scores.push(score().ok_or_else(|| damaged(row))?);
        }
        Ok(())
    })?;
    read_file(&folder.join("curves.parquet"), |table| {
        let loss = table.numbers("loss")?;
        owned(table)?
            .into_iter()
            .for_each(|(row, place)| trials[place].curve.extend(loss[row].map(|loss| loss as f32)));
        Ok(())
    })?;
    read_file(&folder.join("predictions.parquet"), |table| {
        let (split, lists) = (table.texts("split")?, table.0.column("predictions")?.list()?);
        for (row, place) in owned(table)? {
            let (split, values) = split[row].zip(lists.get_as_series(row)).ok_or_else(|| damaged(row))?;
            trials[place].predictions.push((split.into(), values.f32()?.iter().flatten().collect()));
        }
        Ok(())
    })?;
    Ok(trials)
}

/// A cell as a paper printed it.
#[derive(Debug, Clone)]
pub struct PublishedCell {
    pub cell: Cell,
    pub mean: f64,
    pub printed_interval: Option<f64>,
}

pub fn read_cells(folder: &Path) -> Result<Vec<PublishedCell>> {
    read_file(&folder.join("cells.parquet"), |table| {
        let (mean, interval) = (table.numbers("mean")?, table.numbers("printed_interval")?);
        let published = |(row, cell): (usize, Cell)| {
            Ok(PublishedCell { cell, mean: mean[row].ok_or_else(|| damaged(row))?, printed_interval: interval[row] })
        };
        table.cells()?.into_iter().enumerate().map(published).collect()
    })
}
