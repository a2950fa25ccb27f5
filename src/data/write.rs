//! Writes rows or questions to a file, in the format that its extension names.

use std::ops::Range;
use std::path::{Path, PathBuf};

use polars::prelude::{Column, DataFrame, ParquetWriter};
use serde_json::{Value, json};

use super::dataset::Dataset;
use super::example::{Example, Label};
use crate::options::TaskKind;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::offsets::code_points;

/// A place to write rows to, checked before the work of making them.
pub struct Destination<'a> {
    path: &'a Path,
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
        let is_input = |path: PathBuf| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path));
        if self.path.canonicalize().is_ok_and(is_input) {
            return Err(Error::input(format!("{} is also an input, and would be lost", self.path.display()))
                .help("choose another name for the output"));
        }
        Ok(())
    }

    pub fn is_json(&self) -> bool {
        self.extension == "json"
    }

    pub fn write_json(&self, value: &Value) -> Result<()> {
        disk::write(self.path, format!("{value}\n"))
    }

    /// Writes examples of `dataset` that are not questions. Each comes with the index of any source, and its operation.
    pub fn write_examples<'e>(
        &self,
        dataset: &Dataset,
        rows: impl Iterator<Item = (Option<usize>, &'e Example, &'e str)>,
    ) -> Result<()> {
        let is_tagging = dataset.task == TaskKind::Tagging;
        let cells = |(source, example, operation): (Option<usize>, &Example, &str)| {
            let label = match example.label {
                Label::Class(_) if dataset.task == TaskKind::MultiLabel => {
                    serde_json::from_str(&dataset.spell(example.label)).unwrap_or_default()
                }
                Label::Class(_) => json!(dataset.spell(example.label)),
                Label::Value(value) => json!(value),
                Label::Unknown => Value::Null,
            };
            let tags = example.tags.iter().flatten().map(|&tag| dataset.classes[tag as usize].as_str());
            let own = if is_tagging {
                vec![example.text.split(' ').collect(), tags.collect()]
            } else {
                vec![json!(example.text), json!(example.text_b), label]
            };
            [own, vec![json!(source), json!(operation)]].concat()
        };
        let own: &[&str] = if is_tagging { &["tokens", "tags"] } else { &["text", "text_b", "label"] };
        self.write(&[own, &["source", "operation"]].concat(), &rows.map(cells).collect::<Vec<_>>())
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

/// `questions` as a SQuAD file, each with the further keys that come with it.
pub fn squad_json<'a>(questions: impl Iterator<Item = (&'a Example, Value)>) -> Value {
    let questions: Vec<(&Example, Value)> = questions.collect();
    let question = |(example, more): &(&Example, Value)| {
        let (gold, context) = (example.gold(), example.context());
        let answer = |span: &Range<usize>| json!({"text": context[span.clone()], "answer_start": code_points(context, span.start)});
        let answers: Value = gold.spans.iter().map(answer).collect();
        let mut question = json!({"id": gold.id, "question": example.text, "answers": answers});
        if gold.answers.is_empty() && !gold.unlabelled {
            question["is_impossible"] = json!(true);
        }
        more.as_object().into_iter().flatten().for_each(|(key, value)| question[key] = value.clone());
        question
    };
    let paragraph = |own: &[(&Example, Value)]| json!({"context": own[0].0.context(), "qas": own.iter().map(question).collect::<Value>()});
    let paragraphs: Value = questions.chunk_by(|a, b| a.0.context() == b.0.context()).map(paragraph).collect();
    json!({"version": "1.1", "data": [{"title": "augmented", "paragraphs": paragraphs}]})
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
