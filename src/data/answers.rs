//! Files of predicted answers: an object from question id to text, or a table of the two.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::formats::{self, Grid};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::encoding;

const IDS: [&str; 3] = ["id", "qid", "question_id"];
const TEXTS: [&str; 5] = ["predicted", "prediction", "prediction_text", "answer", "text"];

/// By the question's id.
pub fn read(path: &Path) -> Result<HashMap<String, String>> {
    parse(disk::read(path)?, &path.to_string_lossy()).map_err(|error| error.at(path.display()))
}

pub(super) fn parse(bytes: Vec<u8>, name: &str) -> Result<HashMap<String, String>> {
    let bytes = if bytes.starts_with(&[0x1f, 0x8b]) { formats::gunzip(&bytes)? } else { bytes };
    let object = encoding::decode(bytes.clone(), None).ok().and_then(|(text, _)| serde_json::from_str(&text).ok());
    if let Some(Value::Object(object)) = object
        && !(object.contains_key("id") && TEXTS.iter().any(|key| object.contains_key(*key)))
    {
        return object.into_iter().map(|(id, answer)| Ok((id.clone(), text_of(&id, answer)?))).collect();
    }
    table(&formats::read_table(bytes, name, &[&IDS[..], &TEXTS].concat())?)
}

fn text_of(id: &str, answer: Value) -> Result<String> {
    match answer {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(Error::input(format!("the prediction for {id:?} is not a text"))
            .help(r#"give an object from each question's id to its answer, as {"q1": "Paris"}"#)),
    }
}

fn table(grid: &Grid) -> Result<HashMap<String, String>> {
    let named = |names: &[&str]| names.iter().find_map(|name| grid.named(name));
    let (id, text) = named(&IDS).zip(named(&TEXTS)).ok_or_else(|| {
        Error::input("there are no columns of ids and predictions")
            .found(grid.names().join(", "))
            .help("start the file with the header Id,Predicted")
    })?;
    let mut answers = HashMap::new();
    for row in 0..grid.rows() {
        let (id, text) = (grid.cell(row, id).trim(), grid.cell(row, text));
        if answers.insert(id.to_owned(), text.to_owned()).is_some_and(|other| other != text) {
            return Err(Error::input(format!("{}: {id:?} has a second, different prediction", grid.place(row)))
                .help("keep one for each question"));
        }
    }
    Ok(answers)
}
