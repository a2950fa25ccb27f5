//! Rows to a file, in the format that its extension names.

use std::path::Path;

use polars::prelude::{Column, DataFrame, ParquetWriter};
use serde_json::Value;

use crate::disk;
use crate::error::{Error, Result};

/// A place to write rows to, checked before the work of making them.
pub struct Destination<'a> {
    path: &'a Path,
    extension: String,
}

impl<'a> Destination<'a> {
    pub fn new(path: &'a Path, inputs: &[std::path::PathBuf]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !["csv", "tsv", "jsonl", "json", "parquet"].contains(&extension.as_str()) {
            return Err(Error::input(format!("the format of {} cannot be told from its name", path.display()))
                .help("end the name in .csv, .tsv, .jsonl, .json or .parquet"));
        }
        if path
            .canonicalize()
            .is_ok_and(|path| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path)))
        {
            return Err(Error::input(format!("{} is also an input, and would be lost", path.display()))
                .help("choose another name for the output"));
        }
        Ok(Self { path, extension })
    }

    pub fn is_json(&self) -> bool {
        self.extension == "json"
    }

    pub fn write_json(&self, value: &Value) -> Result<()> {
        disk::write(self.path, format!("{value}\n"))
    }

    /// This is data for programs, so each text is written exactly as it is.
    pub fn write(&self, header: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let record = |row: &Vec<Value>| header.iter().copied().zip(row.iter().cloned()).collect::<Value>();
        let mut bytes = Vec::new();
        match self.extension.as_str() {
            "jsonl" => rows.iter().for_each(|row| bytes.extend(format!("{}\n", record(row)).into_bytes())),
            "json" => bytes = format!("{:#}\n", rows.iter().map(record).collect::<Value>()).into_bytes(),
            "parquet" => {
                let columns =
                    header.iter().enumerate().map(|(index, name)| column(name, rows.iter().map(|row| &row[index])));
                ParquetWriter::new(&mut bytes).finish(&mut DataFrame::new(rows.len(), columns.collect())?)?;
            }
            extension => {
                let mut writer = csv::WriterBuilder::new()
                    .delimiter(if extension == "tsv" { b'\t' } else { b',' })
                    .from_writer(&mut bytes);
                let lines = rows.iter().map(|row| row.iter().map(|cell| text(cell).unwrap_or_default()).collect());
                for line in [header.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()].into_iter().chain(lines) {
                    writer.write_record(line).map_err(|error| Error::writing(self.path, error))?;
                }
            }
        }
        disk::write(self.path, bytes)
    }
}

fn text(cell: &Value) -> Option<String> {
    (!cell.is_null()).then(|| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned))
}

fn column<'a>(name: &str, cells: impl Iterator<Item = &'a Value> + Clone) -> Column {
    if cells.clone().all(Value::is_i64) {
        Column::new(name.into(), cells.map(Value::as_i64).collect::<Vec<_>>())
    } else if cells.clone().all(Value::is_number) {
        Column::new(name.into(), cells.map(Value::as_f64).collect::<Vec<_>>())
    } else {
        Column::new(name.into(), cells.map(text).collect::<Vec<_>>())
    }
}
