//! One trial: fine-tune a classifier or a reader on some examples, then predict. Knows no study.

mod answerer;
mod check;
mod decode;
mod engine;
mod fit;
mod memory;
mod recipe;
mod windows;

use std::path::Path;

pub use answerer::{Answerer, Course};
pub use check::{step_error, tolerance};
pub use decode::Answer;
pub use engine::EngineKind;
use engine::{AnyEngine, with_engine};
pub use fit::Fit;
pub use memory::in_turn;
pub use recipe::Recipe;
pub use windows::{Window, windows};

use crate::data::Label;
use crate::models::{Classifier, Model, Tokens};
use crate::nn::Device;
use crate::stats::random::Stream;
use crate::stats::{mean, variance};
use crate::study::Precision;
use crate::system::error::Result;

/// A classifier with weights of its own on a device.
pub struct Learner<'a> {
    classifier: &'a Classifier,
    engine: AnyEngine,
    stream: Stream,
    /// A regression is trained on standardised values. These, the deviation and the mean, undo that.
    scale: (f32, f32),
}

impl<'a> Learner<'a> {
    /// `stream` decides the new weights, the order of the examples, and dropout.
    pub fn new(classifier: &'a Classifier, device: Device, precision: Precision, stream: Stream) -> Result<Self> {
        let kind = EngineKind::choose(&classifier.parameters, device, precision)?;
        Self::with_engine(kind, classifier, device, precision, stream)
    }

    fn with_engine(
        kind: EngineKind,
        classifier: &'a Classifier,
        device: Device,
        precision: Precision,
        stream: Stream,
    ) -> Result<Self> {
        let engine = AnyEngine::new(kind, &classifier.parameters, device, precision, &stream)?;
        Ok(Self { classifier, engine, stream, scale: (1.0, 0.0) })
    }

    pub fn fit(&mut self, examples: &[(&Tokens, Label)], recipe: &Recipe) -> Result<Fit> {
        let mut examples = examples.to_vec();
        if matches!(examples.first(), Some((_, Label::Value(_)))) {
            let values: Vec<f64> = examples.iter().map(|(_, label)| label.number()).collect();
            let (mean, deviation) = (mean(&values), variance(&values).filter(|&v| v > 0.0).map_or(1.0, f64::sqrt));
            examples.iter_mut().for_each(|(_, label)| *label = Label::Value((label.number() - mean) / deviation));
            self.scale = (deviation as f32, mean as f32);
        }
        with_engine!(&mut self.engine, engine => fit::fit(engine, self.classifier, &examples, recipe, &self.stream))
    }

    /// A row of outputs for each example.
    pub fn outputs(&mut self, examples: &[Tokens]) -> Result<Vec<Vec<f32>>> {
        let mut rows = with_engine!(&mut self.engine, engine => fit::evaluate(engine, self.classifier, examples))?;
        rows.iter_mut().flatten().for_each(|output| *output = *output * self.scale.0 + self.scale.1);
        Ok(rows)
    }

    /// Each example's class or value; `None` if any output is not a number.
    pub fn predict(&mut self, examples: &[Tokens]) -> Result<Option<Vec<f32>>> {
        let rows = self.outputs(examples)?;
        Ok(rows.iter().flatten().all(|output| output.is_finite()).then(|| rows.iter().map(|row| decide(row)).collect()))
    }

    pub fn export(&self, model: &Model, labels: &[String], folder: &Path) -> Result<()> {
        with_engine!(&self.engine, engine => model.export(self.classifier, engine, labels, self.scale, folder))
    }
}

/// The one output of a regression, or else the first class with the highest.
pub fn decide(outputs: &[f32]) -> f32 {
    match outputs {
        [value] => *value,
        _ => (1..outputs.len()).fold(0, |best, class| if outputs[class] > outputs[best] { class } else { best }) as f32,
    }
}

/// What the constant predictor says: the commonest class, the lowest on a tie, or the mean value.
pub fn constant_prediction(labels: &[Label]) -> f32 {
    let mut numbers: Vec<f64> = labels.iter().map(|label| label.number()).collect();
    if matches!(labels[0], Label::Value(_)) {
        return mean(&numbers) as f32;
    }
    numbers.sort_by(|a, b| b.total_cmp(a));
    numbers.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0.0, |run| run[0] as f32)
}
