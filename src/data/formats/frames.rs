//! Parquet and Arrow, with the names that Hugging Face's `datasets` gives to numbered classes.

use std::io::Cursor;

use polars::prelude::{
    ArrowDataType, ArrowSchema, DataFrame, DataType, IpcReader, IpcStreamReader, ParquetReader, PolarsResult,
    SerReader, Series, StringChunked,
};
use serde_json::Value;

use super::grid::{Grid, same_name};
use super::hints::Hints;
use crate::system::error::{Error, Result};

/// The key of the metadata in which `datasets` describes its columns.
const FEATURES: &str = "huggingface";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Parquet,
    /// Also called Feather.
    ArrowFile,
    /// What `save_to_disk` writes.
    ArrowStream,
}

impl Kind {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let marks: [(&[u8], Self); 3] =
            [(b"PAR1", Self::Parquet), (b"ARROW1\0\0", Self::ArrowFile), (&[0xff; 4], Self::ArrowStream)];
        marks.into_iter().find(|(mark, _)| bytes.starts_with(mark)).map(|(_, kind)| kind)
    }
}

pub fn read(bytes: Vec<u8>, kind: Kind, hints: Hints<'_>) -> Result<Grid> {
    let format = if kind == Kind::Parquet { "Parquet" } else { "Arrow" };
    // polars panics on some damaged files, and on column types that this build leaves out.
    let outcome = std::panic::catch_unwind(|| columns(bytes, kind, hints).map_err(|error| error.to_string()));
    let columns = outcome.unwrap_or_else(|_| Err("its contents cannot be decoded".into())).map_err(|cause| {
        Error::input(format!("not a readable {format} file: {cause}"))
            .help("download it again, or save the text and label columns as CSV")
    })?;
    let mut grid = Grid::new(format);
    grid.unit = Some("row");
    for row in 0..columns.first().map_or(0, |(_, cells)| cells.len()) {
        grid.push_row(columns.iter().map(|(_, cells)| cells.get(row).unwrap_or_default()), row + 1)?;
    }
    grid.header = columns.into_iter().map(|(name, _)| name).collect();
    Ok(grid)
}

/// The name and the cells of each column that could hold a text or a label.
fn columns(bytes: Vec<u8>, kind: Kind, hints: Hints<'_>) -> PolarsResult<Vec<(String, StringChunked)>> {
    let (frame, about) = frame(bytes, kind, hints)?;
    let about: Value = about.and_then(|about| serde_json::from_str(&about).ok()).unwrap_or_default();
    let column = |column: &polars::prelude::Column| {
        let (name, series) = (column.name().to_string(), column.as_materialized_series().rechunk());
        let feature = &about["info"]["features"][&name];
        let cells = if series.dtype().is_nested() {
            let json = |row: usize| {
                Ok(Some(value(&series, row, feature)?).filter(|value| !value.is_null()).map(|value| value.to_string()))
            };
            (0..series.len()).map(json).collect::<PolarsResult<_>>()?
        } else {
            texts(&series, feature)?
        };
        Ok((name, cells))
    };
    frame.columns().iter().map(column).collect()
}

/// The frame, and the JSON in which `datasets` describes it.
fn frame(bytes: Vec<u8>, kind: Kind, hints: Hints<'_>) -> PolarsResult<(DataFrame, Option<String>)> {
    let given = [&hints.layout.text, &hints.layout.label].into_iter().flatten().map(String::as_str);
    let lists: Vec<&str> = hints.list_names.iter().copied().chain(given).collect();
    let wanted = |schema: &ArrowSchema| {
        let fields = schema
            .iter_values()
            .filter(|field| is_readable(field.dtype(), lists.iter().any(|name| same_name(&field.name, name))));
        Some(fields.map(|field| field.name.to_string()).collect())
    };
    match kind {
        Kind::Parquet => {
            let mut reader = ParquetReader::new(Cursor::new(bytes));
            let about = reader.get_metadata()?.key_value_metadata().iter().flatten().find(|pair| pair.key == FEATURES);
            let (about, schema) = (about.and_then(|pair| pair.value.clone()), reader.schema()?);
            Ok((reader.with_columns(wanted(&schema)).finish()?, about))
        }
        Kind::ArrowFile => {
            let mut reader = IpcReader::new(Cursor::new(bytes));
            let about = reader.custom_metadata()?.and_then(|all| Some(all.get(FEATURES)?.to_string()));
            let schema = reader.schema()?;
            Ok((reader.with_columns(wanted(&schema)).finish()?, about))
        }
        Kind::ArrowStream => {
            // Each question that is put to this reader consumes the start of the stream.
            let reader = || IpcStreamReader::new(Cursor::new(&bytes));
            let about = reader().custom_metadata()?.and_then(|all| Some(all.get(FEATURES)?.to_string()));
            Ok((reader().with_columns(wanted(&reader().arrow_schema()?)).finish()?, about))
        }
    }
}

fn is_readable(dtype: &ArrowDataType, may_nest: bool) -> bool {
    use ArrowDataType as Type;
    match dtype {
        Type::List(item) | Type::LargeList(item) => may_nest && is_readable(item.dtype(), true),
        Type::Struct(fields) => may_nest && fields.iter().all(|field| is_readable(field.dtype(), true)),
        Type::Boolean | Type::Utf8 | Type::LargeUtf8 | Type::Utf8View | Type::Dictionary(..) => true,
        _ => dtype.is_numeric() && !matches!(dtype, Type::Decimal(..)),
    }
}

/// The values of a flat series as texts. `feature` may name its classes.
fn texts(series: &Series, feature: &Value) -> PolarsResult<StringChunked> {
    let cells = series.cast(&DataType::String)?.str()?.rechunk().into_owned();
    let Some(names) = feature["names"].as_array().filter(|names| !names.is_empty()) else { return Ok(cells) };
    // `datasets` writes -1 where there is no gold label.
    let name = |cell: Option<&str>| cell?.parse().ok().and_then(|class: usize| names.get(class)?.as_str());
    Ok(cells.iter().map(|cell| Some(name(cell).unwrap_or("-"))).collect())
}

/// One row of a series, with every scalar in it as a text.
fn value(series: &Series, row: usize, feature: &Value) -> PolarsResult<Value> {
    let inner = feature.get("feature").or(feature.get(0)).unwrap_or(feature);
    match series.dtype() {
        DataType::List(_) => match series.list()?.get_as_series(row) {
            None => Ok(Value::Null),
            Some(items) if items.dtype().is_nested() => {
                (0..items.len()).map(|item| value(&items, item, inner)).collect()
            }
            Some(items) => Ok(texts(&items, inner)?.iter().collect()),
        },
        DataType::Struct(_) => {
            let entry =
                |field: &Series| Ok((field.name().to_string(), value(field, row, &inner[field.name().as_str()])?));
            series.struct_()?.fields_as_series().iter().map(entry).collect()
        }
        _ => Ok(texts(&series.slice(row as i64, 1), feature)?.get(0).into()),
    }
}
