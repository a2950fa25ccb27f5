//! The trainer that is a user's program. It reads a line of JSON for each trial, and answers with a line.
//!
//! `docs/trainers.md` describes both lines.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::process::Process;
use super::target::Target;
use super::trainer::{Assignment, Labelled, Trained, Trainer};
use crate::study::{ModelSpec, TaskKind};
use crate::system::error::{Error, Result};
use crate::system::shell::{self, in_ascii};
use crate::system::threads::locked;
use crate::text::offsets::{byte_of, code_points};

/// The seconds for which a command may be silent, unless the study says.
const DEFAULT_TIMEOUT: f64 = 600.0;
/// The most characters of a wrong line that an error shows.
const SHOWN_CHARACTERS: usize = 200;

pub struct Command {
    line: String,
    folder: PathBuf,
    patience: Duration,
    /// The cores that each copy of the program should use.
    threads: usize,
    /// The copies that are between two trials. A worker takes one, or starts another.
    idle: Mutex<Vec<Process>>,
}

#[derive(Deserialize)]
struct Answer {
    predictions: Vec<Value>,
    probabilities: Option<Vec<Vec<f64>>>,
    losses: Option<Vec<f32>>,
    #[serde(default)]
    diverged: bool,
}

impl Command {
    pub fn new(line: &str, spec: &ModelSpec, threads: usize) -> Self {
        let patience = Duration::from_secs_f64(spec.timeout.unwrap_or(DEFAULT_TIMEOUT));
        Self { line: line.into(), folder: spec.folder.clone(), patience, threads, idle: Mutex::default() }
    }

    /// The digest of the files that its line names.
    pub fn digest(&self) -> String {
        shell::digest_of_files(&self.line, &self.folder)
    }

    fn start(&self) -> Result<Process> {
        // Python would otherwise keep an answer in its buffer, and each copy's libraries would take every core.
        let variables = [("PYTHONUNBUFFERED", "1".into()), ("OMP_NUM_THREADS", self.threads.to_string())];
        Process::start(&self.line, &self.folder, &variables)
    }

    fn exchange(&self, process: &mut Process, assignment: &Assignment<'_>) -> Result<Trained> {
        if let Some(line) = process.unasked_line() {
            return Err(stray(&line, &"it came after the last answer"));
        }
        let line = process.ask(in_ascii(&request(assignment)?), self.patience, assignment.context.stop)?;
        let answer: Answer = serde_json::from_slice(&line).map_err(|error| stray(&line, &error))?;
        let target = |(place, value): (usize, &Value)| {
            read_target(value, assignment, place).ok_or_else(|| {
                Error::failure(format!("its prediction {} is {}", place + 1, shown(&value.to_string())))
                    .help(format!("give {}", assignment.form_of_prediction()))
            })
        };
        let trained = Trained {
            probabilities: answer.probabilities.unwrap_or_default(),
            losses: answer.losses.unwrap_or_default(),
            diverged: answer.diverged,
            ..Trained::new(answer.predictions.iter().enumerate().map(target).collect::<Result<_>>()?)
        };
        assignment.check(&trained).map(|()| trained)
    }
}

impl Trainer for Command {
    fn train(&self, assignment: &Assignment<'_>) -> Result<Trained> {
        let idle = locked(&self.idle).pop();
        let mut process = idle.map_or_else(|| self.start(), Ok)?;
        match self.exchange(&mut process, assignment) {
            Ok(trained) => {
                locked(&self.idle).push(process);
                Ok(trained)
            }
            Err(error) => {
                Err(error.found(format!("the standard error of `{}` ends:\n    {}", self.line, process.kill())))
            }
        }
    }
}

fn shown(text: &str) -> String {
    text.trim().chars().take(SHOWN_CHARACTERS).collect()
}

fn stray(line: &[u8], cause: &dyn std::fmt::Display) -> Error {
    Error::failure(format!("it wrote {:?}, which is not an answer: {cause}", shown(&String::from_utf8_lossy(line))))
        .help("write one line such as {\"predictions\": [...]} for each line read, and anything else to standard error")
}

fn request(assignment: &Assignment<'_>) -> Result<Value> {
    let name = |number: &usize| assignment.labels[*number].as_str();
    let row = |Labelled { text, text_b, label, weight, source, .. }: &Labelled<'_>| {
        let label = match label {
            Target::Class(class) => name(class).into(),
            Target::Value(value) => json!(value),
            Target::Labels(numbers) | Target::Tags(numbers) => numbers.iter().map(name).collect(),
            Target::Answer { text, start } => {
                json!({"text": text, "start": start.map(|byte| code_points(text_b.unwrap_or_default(), byte))})
            }
        };
        json!({"text": text, "text_b": text_b, "label": label, "weight": weight, "source": source})
    };
    let predict = assignment.predict.iter().map(|one| json!({"text": one.text, "text_b": one.text_b}));
    // A whole number is written as one, since libraries refuse 3.0 epochs.
    let number =
        |value: f64| if value.fract() == 0.0 && value.abs() < 1e15 { json!(value as i64) } else { json!(value) };
    let params: Value = assignment.params.iter().map(|(name, &value)| (name, number(value))).collect();
    // The command runs in a folder of its own.
    let whole = |folder| std::path::absolute(folder).map_err(|error| Error::writing(folder, error));
    let save = assignment.save.map(whole).transpose()?;
    Ok(json!({"task": assignment.task, "labels": assignment.labels, "seed": assignment.seed, "params": params,
        "train": Value::from_iter(assignment.train.iter().map(row)), "predict": Value::from_iter(predict),
        "save": save.as_ref().map(|folder| folder.to_string_lossy())}))
}

/// Reads the prediction at `place`, which has the form of a training row's label. An answer may also be its text alone.
fn read_target(value: &Value, assignment: &Assignment<'_>, place: usize) -> Option<Target> {
    // A label such as "1" may come back as a number.
    let number = |value: &Value| {
        let name = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        assignment.labels.iter().position(|label| *label == name)
    };
    let numbers = || value.as_array()?.iter().map(number).collect::<Option<Vec<usize>>>();
    Some(match assignment.task {
        TaskKind::Classification => Target::Class(number(value)?),
        TaskKind::Regression => Target::Value(value.as_f64()?),
        TaskKind::MultiLabel => Target::Labels(numbers()?),
        TaskKind::Tagging => Target::Tags(numbers()?),
        TaskKind::Qa => {
            let context = assignment.predict.get(place).and_then(|one| one.text_b).unwrap_or_default();
            let start = value["start"].as_u64().and_then(|start| byte_of(context, start as usize));
            Target::Answer { text: value.as_str().or(value["text"].as_str())?.into(), start }
        }
    })
}
