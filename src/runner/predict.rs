//! The `predict` command: a fine-tuned model's label for each text of some files, or its answer to each question.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::labels::tokenize;
use super::machine::lanes;
use crate::data::{Dataset, Destination, Example, Labels};
use crate::models::{Model, Pretrained, Reading};
use crate::nn::Device;
use crate::options::Prediction;
use crate::stats::random::Stream;
use crate::study::{Answering, Layout, Precision, TaskKind, model_files};
use crate::system::error::{Error, Result};
use crate::system::threads;
use crate::text::prose::agreeing;
use crate::train::{Answerer, Learner, decide, windows};

impl Prediction {
    /// With `model`, a hub id or a folder, and every default.
    pub fn new(model: &str) -> Self {
        let (model, device) = (model.into(), "auto".into());
        Self { model, device, max_length: None, overlap: None, max_answer: None, length_penalty: None, no_answer: None }
    }

    /// Writes each text of `paths` to `output` with its `label`, for a class its `probability`, its row in the input
    /// as `source`, and the input's other columns; or each question's answer by its id. Returns how many.
    pub fn of_files(&self, paths: &[PathBuf], layout: &Layout, output: &Path) -> Result<usize> {
        let destination = Destination::new(output, &[paths, &model_files(&self.model)].concat())?;
        // A device that is not there is reported before any download.
        self.device_for(0, 0)?;
        let dataset = Dataset::read(paths, layout, Labels::Ignored)?;
        destination.spare(&dataset.opened)?;
        dataset.warnings().iter().for_each(|note| eprintln!("note: {note}"));
        let questions = dataset.task == TaskKind::Qa;
        let reading = Reading { max_length: self.max_length.map(usize::from), lowercase: None, questions };
        let model = Model::load(&self.model, None, reading)?;
        match (model.pretrained().filter(|model| model.answers_questions()), questions) {
            (Some(model), true) => self.answer(model, &dataset, &destination),
            (None, false) => self.label(&model, &dataset, &destination),
            (Some(_), false) if layout.task.is_none() => {
                self.of_files(paths, &Layout { task: Some(TaskKind::Qa), ..layout.clone() }, output)
            }
            _ => Err(Error::input(format!("the model {} was not fine-tuned for this kind of file", self.model))
                .help("give questions to a model that answers them, and texts to one that labels them")),
        }
    }

    /// The device for so many tokens through a model that multiplies each by `dense` weights.
    fn device_for(&self, tokens: usize, dense: usize) -> Result<Device> {
        Ok(super::devices::select(&self.device, tokens as f64 * dense as f64, threads::cores())?[0])
    }

    fn diverged(&self) -> Error {
        Error::input(format!("the model {} gives outputs that are not numbers", self.model))
            .help("use a model whose training did not diverge")
    }

    fn answer(&self, model: &Pretrained, dataset: &Dataset, destination: &Destination<'_>) -> Result<usize> {
        let saved: Answering = serde_json::from_value(model.answering().clone()).unwrap_or_default();
        let answering = Answering {
            overlap: self.overlap.unwrap_or(saved.overlap),
            max_answer: self.max_answer.unwrap_or(saved.max_answer),
            length_penalty: self.length_penalty.unwrap_or(saved.length_penalty),
            no_answer: self.no_answer.or(saved.no_answer),
        };
        answering.check()?;
        let (reader, pairs, examples) = (model.reader(true)?, model.pairs()?, &dataset.examples);
        // A token is about four bytes.
        let tokens = examples.iter().map(|example| example.context().len() / 4).sum();
        let device = self.device_for(tokens, reader.parameters.dense_count())?;
        let answers = threads::each(examples.chunks(examples.len().div_ceil(lanes(&[device]))), |part| {
            let windows = windows(&pairs, part, answering.overlap)?;
            let mut answerer = Answerer::new(&reader, device, Precision::Tf32, Stream::new(0))?;
            answerer.answer(part, &windows, &answering)?.ok_or_else(|| self.diverged())
        })?;
        let answers = examples.iter().zip(answers.into_iter().flatten());
        let answers = answers.map(|(example, answer)| (&example.gold().id[..], &example.context()[answer.span]));
        if destination.is_json() {
            destination.write_json(&answers.collect())?;
        } else {
            destination.write(
                &["Id", "Predicted"],
                &answers.map(|(id, text)| vec![json!(id), json!(text)]).collect::<Vec<_>>(),
            )?;
        }
        Ok(examples.len())
    }

    fn label(&self, model: &Model, dataset: &Dataset, destination: &Destination<'_>) -> Result<usize> {
        let (classifier, labels) = model.fine_tuned()?;
        let tokens = tokenize(model, &dataset.examples.iter().map(Example::tidied).collect::<Vec<_>>())?;
        let cut = tokens.iter().filter(|tokens| tokens.truncated).count();
        if cut > 0 {
            eprintln!("note: {} cut to {} tokens", agreeing(cut, "text is", "texts are"), model.reading().0);
        }

        let device =
            self.device_for(tokens.iter().map(|tokens| tokens.ids.len()).sum(), classifier.parameters.dense_count())?;
        let outputs_of = |part| Learner::new(&classifier, device, Precision::Tf32, Stream::new(0))?.outputs(part);
        let outputs = threads::each(tokens.chunks(tokens.len().div_ceil(lanes(&[device]))), outputs_of)?;
        if !outputs.iter().flatten().flatten().all(|output| output.is_finite()) {
            return Err(self.diverged());
        }

        let row = |(source, (example, outputs)): (&usize, (&Example, &Vec<f32>))| {
            let decision = decide(outputs);
            let (label, probability) = match outputs.len() {
                1 => (json!(decision), Value::Null),
                _ => (
                    json!(labels[decision as usize]),
                    json!(
                        outputs.iter().map(|output| (output - outputs[decision as usize]).exp()).sum::<f32>().recip()
                    ),
                ),
            };
            vec![json!(example.text), json!(example.text_b), label, probability, json!(source)]
        };
        let (carried, answered) = (&dataset.carried, dataset.examples.iter().zip(outputs.iter().flatten()));
        let mut rows: Vec<Vec<Value>> = carried.rows.iter().zip(answered).map(row).collect();
        let mut header = ["text", "text_b", "label", "probability", "source"].map(String::from).to_vec();
        for (column, name) in carried.names.iter().enumerate() {
            let mut name = name.clone();
            while header.contains(&name) {
                name.insert_str(0, "input_");
            }
            header.push(name);
            rows.iter_mut().zip(carried.values(column)).for_each(|(row, value)| row.push(value));
        }
        destination.write(&header.iter().map(String::as_str).collect::<Vec<_>>(), &rows)?;
        Ok(rows.len())
    }
}
