//! Writes a table to a file, in the format that its extension names.

use std::io::Write;
use std::path::{Path, PathBuf};

use polars::prelude::{Column, DataFrame, ParquetWriter};
use serde_json::Value;

use super::disk;
use super::error::{Error, Result};

/// The rows that are held in memory before they go into a Parquet file.
const ROW_GROUP: usize = 100_000;

pub type AddRow<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<()>;

/// A place to write rows to, checked before the work of making them.
pub struct Destination<'a> {
    pub path: &'a Path,
    extension: String,
}

impl<'a> Destination<'a> {
    pub fn new(path: &'a Path, inputs: &[PathBuf]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !["csv", "tsv", "jsonl", "json", "parquet"].contains(&extension.as_str()) {
            return Err(Error::input(format!("the format of {} cannot be told from its name", path.display()))
                .help("end the name in .csv, .tsv, .jsonl, .json or .parquet"));
        }
        let destination = Self { path, extension };
        destination.spare(inputs).map(|()| destination)
    }

    /// It is an error if writing here would replace one of `inputs`, under whatever name or link.
    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        if disk::is_among(self.path, inputs) {
            return Err(Error::input(format!("{} is also an input, and would be lost", self.path.display()))
                .help("choose another name for the output"));
        }
        Ok(())
    }

    pub fn is_json(&self) -> bool {
        self.extension == "json"
    }

    #[cfg(feature = "train")]
    pub fn write_json(&self, value: &Value) -> Result<()> {
        disk::write(self.path, format!("{value}\n"))
    }

    /// As [`Self::write_table`], for rows that are all at hand.
    #[cfg(feature = "train")]
    pub fn write(&self, header: &[&str], in_cell: fn(&str) -> String, rows: Vec<Vec<Value>>) -> Result<()> {
        if self.extension == "parquet" {
            // As one group, so that each column's type suits all its rows.
            let mut frame = frame(header, &rows)?;
            return disk::write_with(self.path, |out| Ok(ParquetWriter::new(out).finish(&mut frame).map(drop)?));
        }
        self.write_table(header, in_cell, |add| rows.into_iter().try_for_each(add))
    }

    pub fn put(&self, out: &mut dyn Write, text: &str) -> Result<()> {
        out.write_all(text.as_bytes()).map_err(|error| Error::writing(self.path, error))
    }

    /// Writes the rows as `make` gives them. `in_cell` gives a text as a CSV or TSV file is to have it.
    pub fn write_table(
        &self,
        header: &[&str],
        in_cell: fn(&str) -> String,
        make: impl FnOnce(AddRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let record = |row: Vec<Value>| header.iter().copied().zip(row).collect::<Value>();
        disk::write_with(self.path, |out| match self.extension.as_str() {
            "jsonl" => make(&mut |row| self.put(out, &format!("{}\n", record(row)))),
            "json" => {
                let mut before = "\n";
                self.put(out, "[")?;
                make(&mut |row| self.put(out, &format!("{}{}", std::mem::replace(&mut before, ",\n"), record(row))))?;
                self.put(out, "\n]\n")
            }
            "parquet" => write_parquet(out, header, make),
            extension => {
                let separator = if extension == "tsv" { b'\t' } else { b',' };
                let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
                let mut add = |row: Vec<Value>| {
                    let cells = row.iter().map(|cell| in_cell(&text(cell).unwrap_or_default()));
                    writer.write_record(cells).map_err(|error| Error::writing(self.path, error))
                };
                add(header.iter().map(|&name| name.into()).collect()).and_then(|()| make(&mut add))?;
                writer.flush().map_err(|error| Error::writing(self.path, error))
            }
        })
    }
}

fn frame(header: &[&str], rows: &[Vec<Value>]) -> Result<DataFrame> {
    let columns = header.iter().enumerate().map(|(index, name)| column(name, rows.iter().map(|row| &row[index])));
    Ok(DataFrame::new(rows.len(), columns.collect())?)
}

/// The first group of rows decides the columns' types.
fn write_parquet(
    out: &mut (dyn Write + Send),
    header: &[&str],
    make: impl FnOnce(AddRow<'_>) -> Result<()>,
) -> Result<()> {
    let (mut unopened, mut opened, mut rows) = (Some(ParquetWriter::new(out)), None, Vec::new());
    let mut write_group = |rows: Vec<Vec<Value>>| -> Result<()> {
        let group = frame(header, &rows)?;
        if let Some(writer) = unopened.take() {
            opened = Some((writer.batched(group.schema())?, group.dtypes()));
        }
        let Some((writer, types)) = &mut opened else { return Ok(()) };
        let columns = group.columns().iter().zip(types).map(|(column, kind)| column.cast(kind));
        Ok(writer.write_batch(&DataFrame::new(rows.len(), columns.collect::<std::result::Result<_, _>>()?)?)?)
    };
    make(&mut |row| {
        rows.push(row);
        if rows.len() < ROW_GROUP { Ok(()) } else { write_group(std::mem::take(&mut rows)) }
    })?;
    write_group(rows)?;
    opened.map_or(Ok(()), |(writer, _)| Ok(writer.finish().map(drop)?))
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
