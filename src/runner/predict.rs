//! The `predict` command: a fine-tuned model's label for each text of some files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::prepare::tokenize;
use crate::data::{Dataset, Destination, Example, Labels};
use crate::error::{Error, Result};
use crate::models::{Model, Reading};
use crate::nn::Device;
use crate::random::Stream;
use crate::study::{Layout, Precision};
use crate::train::{Learner, decide};

/// A fine-tuned model, and where to run it.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Prediction {
    /// A folder that `save_best` wrote, or a fine-tuned model's hub id
    #[arg(long, value_name = "ID_OR_FOLDER")]
    pub model: String,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: String,
}

impl Prediction {
    /// Writes each text of `paths` to `output` with its `label`, and for a class its `probability`. Returns how many.
    pub fn of_files(&self, paths: &[PathBuf], layout: &Layout, output: &Path) -> Result<usize> {
        let (destination, device) = (Destination::new(output, paths)?, Device::select(&self.device)?[0]);
        let dataset = Dataset::read(paths, layout, Labels::Ignored)?;
        dataset.warnings().iter().for_each(|note| eprintln!("note: {note}"));
        let model = Model::load(&self.model, None, Reading::default())?;
        let (classifier, labels) = model.fine_tuned()?;
        let tokens = tokenize(&model, &dataset.examples.iter().map(Example::tidied).collect::<Vec<_>>())?;
        let cut = tokens.iter().filter(|tokens| tokens.truncated).count();
        if cut > 0 {
            eprintln!("note: {cut} texts are cut to {} tokens", model.reading().0);
        }

        let outputs_of = |part| Learner::new(&classifier, device, Precision::Tf32, Stream::new(0))?.outputs(part);
        let parts = tokens.chunks(tokens.len().div_ceil(super::machine::lanes(&[device])));
        let outputs: Vec<Vec<Vec<f32>>> = std::thread::scope(|scope| {
            let workers: Vec<_> = parts.map(|part| scope.spawn(move || outputs_of(part))).collect();
            workers
                .into_iter()
                .map(|worker| worker.join().map_err(|_| Error::failure("an internal error"))?)
                .collect::<Result<_>>()
        })?;
        if !outputs.iter().flatten().flatten().all(|output| output.is_finite()) {
            return Err(Error::input(format!("the model {} gives outputs that are not numbers", self.model))
                .help("use a model whose training did not diverge"));
        }

        let row = |(source, (example, outputs)): (usize, (&Example, &Vec<f32>))| {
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
        let rows: Vec<Vec<Value>> =
            dataset.examples.iter().zip(outputs.iter().flatten()).enumerate().map(row).collect();
        destination.write(&["text", "text_b", "label", "probability", "source"], &rows)?;
        Ok(rows.len())
    }
}
