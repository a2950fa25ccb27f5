//! JSON Lines, and JSON files that hold a table in one of the shapes that pandas and `datasets` write.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::cells::scalar;
use super::grid::Grid;
use super::hints::Hints;
use super::nested;
use crate::system::error::{Error, Result};
use crate::text::prose::list;

type Object = Map<String, Value>;

/// The most keys that the records of one file may have between them.
const KEY_LIMIT: usize = 10_000;
const EXAMPLE: &str = r#"{"text": "...", "label": "..."}"#;

pub fn looks_like(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(3).collect();
    start.starts_with("{\"") || start == "[{\"" || start == "[[\""
}

pub fn read(text: &str, hints: Hints<'_>) -> Result<Grid> {
    let mut table = Table { grid: Grid::new("JSON Lines"), columns: HashMap::new(), hints };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            Error::input(format!("not valid JSON: {error}"))
                .help(format!("mend that line; each record should be one object, such as {EXAMPLE}"))
        })?;
        let end = values.byte_offset();
        if counted == 0 && text[end..].trim().is_empty() {
            (table.grid.format, table.grid.unit) = ("JSON".into(), Some("record"));
            let records = records(value, &mut table.grid, hints);
            records.into_iter().zip(1..).try_for_each(|(record, number)| table.push(record, number))?;
            break;
        }
        line += text[counted..end].matches('\n').count();
        counted = end;
        table.push(value, line)?;
    }
    Ok(table.grid)
}

/// The records of a file that is one JSON value.
fn records(value: Value, grid: &mut Grid, hints: Hints<'_>) -> Vec<Value> {
    let mut object = match value {
        Value::Array(records) => return records,
        Value::Object(object) if !object.is_empty() && !object.contains_key("qas") => object,
        other => return vec![other],
    };
    let is_records = |value: &Value| value[0].is_object();
    let is_known = |key: &String| hints.column_names.contains(&key.to_lowercase().as_str());
    let is_split =
        |key: &String| ["train", "val", "dev", "test"].iter().any(|name| key.to_lowercase().starts_with(name));
    let is_rows =
        |value: &Value| value.as_array().is_some_and(|rows| rows.iter().all(|row| row.is_object() || row.is_array()));

    if let (Some(Value::Array(names)), Some(true)) =
        (object.get("columns"), object.get("data").map(|data| data[0].is_array()))
    {
        // pandas' orient "split".
        grid.header = names.iter().map(|name| scalar(name).unwrap_or_default()).collect();
        items(object["data"].take())
    } else if object.values().filter(|value| is_records(value)).count() == 1 {
        // One list of records, perhaps beside some facts about it. SQuAD and pandas' orient "table" are so.
        object.into_values().find(is_records).map(items).unwrap_or_default()
    } else if object.keys().any(is_split) && !object.keys().any(is_known) && object.values().all(is_rows) {
        // A list of rows for each split, as in CLINC150.
        grid.notes
            .push(format!("the splits {} are read as one table", list(&object.keys().collect::<Vec<_>>(), "and")));
        object.into_values().flat_map(items).collect()
    } else if !object.values().all(|value| value.is_array() || value.is_object()) {
        vec![object.into()]
    } else if is_by_row(&object, is_known) {
        object.into_values().collect()
    } else {
        transposed(object)
    }
}

fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        _ => Vec::new(),
    }
}

/// Whether an object of objects has a row under each key, as pandas' orient "index" has, and not a column.
fn is_by_row(object: &Object, is_known: impl Fn(&String) -> bool) -> bool {
    let are_numbers = |object: &Object| object.keys().all(|key| key.parse::<i64>().is_ok());
    let first = object.values().next().and_then(Value::as_object);
    first.is_some_and(|first| {
        !object.keys().any(&is_known) && (first.keys().any(&is_known) || are_numbers(object) && !are_numbers(first))
    })
}

/// The records of an object of columns. Each column is a list of cells, or an object of them by the row's name.
fn transposed(columns: Object) -> Vec<Value> {
    let mut records = Map::new();
    for (name, column) in columns {
        let cells: Vec<(String, Value)> = match column {
            Value::Object(cells) => cells.into_iter().collect(),
            list => items(list).into_iter().enumerate().map(|(row, cell)| (row.to_string(), cell)).collect(),
        };
        for (row, cell) in cells {
            records.entry(row).or_insert(Value::Null)[&name] = cell;
        }
    }
    records.into_values().collect()
}

struct Table<'a> {
    grid: Grid,
    /// The column of each key.
    columns: HashMap<String, usize>,
    hints: Hints<'a>,
}

impl Table<'_> {
    /// Adds a record, which is an object or a list of cells.
    fn push(&mut self, record: Value, place: usize) -> Result<()> {
        match record {
            Value::Object(record) => {
                let Some((format, questions)) = nested::questions(&record) else {
                    return self.push_object(&record, place);
                };
                self.grid.format = format.into();
                questions.iter().try_for_each(|question| self.push_object(question, place))
            }
            Value::Array(cells) if self.columns.is_empty() => {
                let cells: Vec<String> = cells.iter().map(text_of).collect();
                let named = || cells.iter().filter(|cell| self.hints.column_names.contains(&cell.as_str())).count() > 1;
                if self.grid.rows() + self.grid.header.len() == 0 && self.hints.layout.header.unwrap_or_else(named) {
                    self.grid.header = cells;
                    return Ok(());
                }
                self.grid.push_row(cells, place)
            }
            _ => Err(self.not_a_record(place)),
        }
    }

    fn push_object(&mut self, record: &Object, place: usize) -> Result<()> {
        if self.columns.is_empty() && self.grid.rows() + self.grid.header.len() > 0 {
            return Err(Error::input(format!(
                "{} is an object, and the records before it are lists",
                self.grid.place_at(place)
            ))
            .help(format!("write each record as {EXAMPLE}")));
        }
        let mut cells = Vec::new();
        for (key, value) in record {
            let column = self.columns.get(key).copied().unwrap_or_else(|| {
                self.columns.insert(key.clone(), self.grid.header.len());
                self.grid.header.push(key.clone());
                self.grid.header.len() - 1
            });
            cells.resize(cells.len().max(column + 1), &Value::Null);
            cells[column] = value;
        }
        if self.columns.len() > KEY_LIMIT {
            return Err(Error::input("the records have more than 10,000 different keys")
                .help("give every record the same few keys"));
        }
        for cell in cells {
            match cell {
                Value::String(text) => self.grid.push_cell(text),
                other => self.grid.push_cell(&text_of(other)),
            }
        }
        self.grid.end_row(place)
    }

    fn not_a_record(&self, place: usize) -> Error {
        Error::input(format!("{} is not an object", self.grid.place_at(place)))
            .help(format!("write each record as {EXAMPLE}"))
    }
}

fn text_of(value: &Value) -> String {
    scalar(value).unwrap_or_else(|| if value.is_null() { String::new() } else { value.to_string() })
}
