//! Parquet, with the names that Hugging Face's `datasets` gives to numbered classes.

use std::io::Cursor;

use polars::prelude::{DataType, ParquetReader, PolarsResult, SerReader};
use serde_json::Value;

use super::Grid;
use crate::system::error::{Error, Result};

pub fn read(bytes: Vec<u8>) -> Result<Grid> {
    // polars panics on some damaged files, and on column types that this build leaves out.
    let outcome = std::panic::catch_unwind(|| columns(bytes).map_err(|error| error.to_string()));
    let columns = outcome.unwrap_or_else(|_| Err("its contents cannot be decoded".into())).map_err(|cause| {
        Error::input(format!("not a readable Parquet file: {cause}"))
            .help("download it again, or save the text and label columns as CSV")
    })?;
    let mut grid = Grid::new("Parquet");
    grid.unit = Some("row");
    for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
        for Column { cells, classes, .. } in &columns {
            let cell = cells.get(row).unwrap_or_default();
            // `datasets` writes -1 where there is no gold label.
            let class = || cell.parse().ok().and_then(|class: usize| classes.get(class)?.as_str()).unwrap_or("-");
            grid.push_cell(if classes.is_empty() { cell } else { class() });
        }
        grid.end_row(row + 1)?;
    }
    grid.header = columns.into_iter().map(|column| column.name).collect();
    Ok(grid)
}

struct Column {
    name: String,
    cells: polars::prelude::StringChunked,
    classes: Vec<Value>,
}

fn columns(bytes: Vec<u8>) -> PolarsResult<Vec<Column>> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let about = reader.get_metadata()?.key_value_metadata().iter().flatten().find(|pair| pair.key == "huggingface");
    let about: Value = about.and_then(|pair| serde_json::from_str(pair.value.as_ref()?).ok()).unwrap_or_default();
    let schema = reader.schema()?;
    let flat = schema.iter_values().filter(|field| {
        use polars::prelude::ArrowDataType as Type;
        let dtype = field.dtype();
        field.name == "answers" && matches!(dtype, Type::Struct(_))
            || dtype.is_numeric() && !matches!(dtype, Type::Decimal(..))
            || matches!(dtype, Type::Boolean | Type::Utf8 | Type::LargeUtf8 | Type::Utf8View | Type::Dictionary(..))
    });
    let frame = reader.with_columns(Some(flat.map(|field| field.name.to_string()).collect())).finish()?;
    let column = |column: &polars::prelude::Column| {
        let name = column.name().to_string();
        let classes = about["info"]["features"][&name]["names"].as_array().cloned().unwrap_or_default();
        let cells = match column.dtype() {
            DataType::Struct(_) => answers(column)?,
            _ => column.cast(&DataType::String)?.str()?.rechunk().into_owned(),
        };
        Ok(Column { cells, classes, name })
    };
    frame.columns().iter().map(column).collect()
}

/// Each question's lists of texts and offsets, as the JSON that the same layout has in a text file.
fn answers(column: &polars::prelude::Column) -> PolarsResult<polars::prelude::StringChunked> {
    let field = |name: &str| column.struct_()?.field_by_name(name)?.cast(&DataType::List(Box::new(DataType::String)));
    let (texts, starts) = (field("text")?, field("answer_start")?);
    let list = |lists: &polars::prelude::Series, row: usize| -> PolarsResult<Value> {
        lists.list()?.get_as_series(row).map_or(Ok(Value::Null), |list| Ok(list.str()?.iter().collect()))
    };
    let cell =
        |row| Ok(serde_json::json!({"text": list(&texts, row)?, "answer_start": list(&starts, row)?}).to_string());
    let cells: Vec<String> = (0..column.len()).map(cell).collect::<PolarsResult<_>>()?;
    Ok(cells.iter().map(|cell| Some(cell.as_str())).collect())
}
