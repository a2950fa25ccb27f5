//! JSON Lines, a JSON list of records, and an object of columns.

use serde_json::{Map, Value};

use super::{Grid, nested};
use crate::system::error::{Error, Result};

/// The most keys that the records of one file may have between them.
const KEY_LIMIT: usize = 10_000;

pub fn looks_like(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(3).collect();
    start.starts_with("{\"") || start == "[{\""
}

fn invalid(error: &serde_json::Error) -> Error {
    Error::input(format!("not valid JSON: {error}"))
        .help("mend that line; each record should be one object, such as {\"text\": \"...\", \"label\": \"...\"}")
}

pub fn read(text: &str) -> Result<Grid> {
    let mut grid = Grid::new("JSON Lines");
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = values.next() {
        let (value, end) = (value.map_err(|error| invalid(&error))?, values.byte_offset());
        let alone = counted == 0 && text[end..].trim().is_empty();
        line += text[counted..end].matches('\n').count();
        counted = end;
        match value {
            Value::Object(record) if !alone => push(&mut grid, &record, line)?,
            value if alone => return whole(value),
            _ => return Err(not_a_record(format_args!("line {line}"))),
        }
    }
    Ok(grid)
}

fn not_a_record(place: std::fmt::Arguments<'_>) -> Error {
    Error::input(format!("{place} is not an object"))
        .help("write each record as {\"text\": \"...\", \"label\": \"...\"}")
}

/// A file that is one JSON value.
fn whole(value: Value) -> Result<Grid> {
    let mut grid = Grid::new("JSON");
    grid.unit = Some("record");
    let records = match value {
        Value::Array(records) => records,
        Value::Object(object) if object.contains_key("qas") => vec![Value::Object(object)],
        Value::Object(object) => unwrap(object),
        _ => return Err(not_a_record(format_args!("the file"))),
    };
    for (record, number) in records.iter().zip(1..) {
        push(&mut grid, record.as_object().ok_or_else(|| not_a_record(format_args!("record {number}")))?, number)?;
    }
    Ok(grid)
}

/// The records of an object that holds a list of them, or holds columns as pandas and `datasets` write them.
fn unwrap(mut object: Map<String, Value>) -> Vec<Value> {
    let is_records = |value: &Value| value.as_array().is_some_and(|list| list.first().is_some_and(Value::is_object));
    if object.values().filter(|value| is_records(value)).count() == 1 {
        let list = object.values_mut().find(|value| is_records(value)).and_then(Value::as_array_mut);
        return list.map(std::mem::take).unwrap_or_default();
    }
    if object.is_empty() || !object.values().all(|column| column.is_array() || column.is_object()) {
        return vec![Value::Object(object)];
    }
    let mut records = Map::new();
    for (name, column) in object {
        let cells: Vec<(String, Value)> = match column {
            Value::Object(cells) => cells.into_iter().collect(),
            Value::Array(cells) => cells.into_iter().enumerate().map(|(row, cell)| (row.to_string(), cell)).collect(),
            _ => Vec::new(),
        };
        for (row, cell) in cells {
            records.entry(row).or_insert(Value::Null)[&name] = cell;
        }
    }
    records.into_values().collect()
}

fn push(grid: &mut Grid, record: &Map<String, Value>, place: usize) -> Result<()> {
    let Some((format, questions)) = nested::questions(record) else { return push_flat(grid, record, place) };
    grid.format = format.into();
    questions.iter().try_for_each(|question| push_flat(grid, question, place))
}

fn push_flat(grid: &mut Grid, record: &Map<String, Value>, place: usize) -> Result<()> {
    for key in record.keys() {
        if !grid.header.contains(key) {
            grid.header.push(key.clone());
        }
        if grid.header.len() > KEY_LIMIT {
            return Err(Error::input("the records have more than 10,000 different keys")
                .help("give every record the same few keys"));
        }
    }
    for column in 0..grid.header.len() {
        match record.get(&grid.header[column]) {
            None | Some(Value::Null) => grid.push_cell(""),
            Some(Value::String(text)) => grid.push_cell(text),
            Some(other) => grid.push_cell(&other.to_string()),
        }
    }
    grid.end_row(place)
}
