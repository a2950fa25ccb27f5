//! Files of predicted answers: an object from question id to answer, or a table of the two.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::formats::{self, Grid, number, scalar, structure};
use crate::options::Layout;
use crate::system::disk;
use crate::system::error::{Error, Result};

const IDS: [&str; 3] = ["id", "qid", "question_id"];
const TEXTS: [&str; 5] = ["predicted", "prediction", "prediction_text", "answer", "text"];
/// What ranks the candidates of an n-best list.
const SCORES: [&str; 2] = ["probability", "score"];

/// The predicted text for each question's id.
pub fn read(path: &Path) -> Result<HashMap<String, String>> {
    parse(disk::read(path)?, &path.to_string_lossy()).map_err(|error| error.at(path.display()))
}

pub(super) fn parse(bytes: Vec<u8>, name: &str) -> Result<HashMap<String, String>> {
    let entries = formats::text(bytes.clone(), &Layout::default()).ok().and_then(|(text, _)| {
        let mut json = serde_json::Deserializer::from_str(&text);
        json.deserialize_map(Entries).ok().filter(|_| json.end().is_ok())
    });
    // An object with an id and a text is a table of one row, or of columns.
    let has = |entries: &[(String, Value)], keys: &[&str]| entries.iter().any(|(key, _)| keys.contains(&key.as_str()));
    let Some(entries) = entries.filter(|entries| !has(entries, &["id"]) || !has(entries, &TEXTS)) else {
        return table(&formats::read_table(bytes, name, &[&IDS[..], &TEXTS].concat())?);
    };
    let mut answers = HashMap::new();
    for (id, answer) in entries {
        let text = likeliest(&answer).ok_or_else(|| {
            Error::input(format!("the prediction for {id:?} is neither a text nor a list of candidates"))
                .help(r#"give an object from each question's id to its answer, as {"q1": "Paris"}"#)
        })?;
        insert(&mut answers, &id, text)?;
    }
    Ok(answers)
}

/// Collects every entry of an object. A map would silently keep only the last of two with one key.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn insert(answers: &mut HashMap<String, String>, id: &str, text: String) -> Result<()> {
    if answers.insert(id.into(), text.clone()).is_some_and(|other| other != text) {
        return Err(
            Error::input(format!("{id:?} has a second, different prediction")).help("keep one for each question")
        );
    }
    Ok(())
}

/// The text of an answer. Of an n-best list, it is that with the highest score, or else the first.
fn likeliest(answer: &Value) -> Option<String> {
    let score = |candidate: &Value| {
        let of = |key: &str| number(&scalar(&candidate[key])?);
        SCORES
            .iter()
            .find_map(|key| of(key))
            .or_else(|| Some(of("start_logit")? + of("end_logit")?))
            .unwrap_or(f64::MIN)
    };
    match answer {
        Value::Null => Some(String::new()),
        Value::Array(candidates) => {
            likeliest(candidates.iter().min_by(|a, b| score(b).total_cmp(&score(a))).unwrap_or(&Value::Null))
        }
        Value::Object(fields) => TEXTS.iter().find_map(|key| scalar(fields.get(*key)?)),
        _ => scalar(answer),
    }
}

fn table(grid: &Grid) -> Result<HashMap<String, String>> {
    let named = |names: &[&str]| names.iter().find_map(|name| grid.named(name));
    let (id, text) = named(&IDS).zip(named(&TEXTS).or(named(&["predictions", "nbest"]))).ok_or_else(|| {
        Error::input("there are no columns of ids and predictions")
            .found(grid.names().join(", "))
            .help("start the file with the header Id,Predicted")
    })?;
    // One prediction such as `[1]` may well be a text, but a column of nothing but lists is not.
    let are_lists = (0..grid.rows()).all(|row| structure(grid.cell(row, text)).is_some());
    // With a column of scores, the rows of one id are its n-best list.
    let score = |row: usize| named(&SCORES).and_then(|column| number(grid.cell(row, column))).unwrap_or(f64::MIN);
    let mut best: HashMap<&str, f64> = HashMap::new();
    for row in 0..grid.rows() {
        best.entry(grid.cell(row, id).trim()).and_modify(|best| *best = best.max(score(row))).or_insert(score(row));
    }
    let mut answers = HashMap::new();
    for row in (0..grid.rows()).filter(|&row| score(row) == best[grid.cell(row, id).trim()]) {
        let cell = grid.cell(row, text);
        let answer = are_lists.then(|| likeliest(&structure(cell)?)).flatten().unwrap_or_else(|| cell.into());
        insert(&mut answers, grid.cell(row, id).trim(), answer).map_err(|error| error.at(grid.place(row)))?;
    }
    Ok(answers)
}
