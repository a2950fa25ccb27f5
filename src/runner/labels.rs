//! The training and scoring of a trial whose examples have labels.

use super::prepare::{Data, Setting};
use super::trial::{HeldOut, Rows};
use crate::data::{Example, Label};
use crate::models::{Classifier, Model, Tokens};
use crate::nn::Device;
use crate::results::Trial;
use crate::study::TrialKey;
use crate::system::error::Result;
use crate::train::{Fit, Learner, constant_prediction};

pub struct LabelTask {
    pub classifier: Classifier,
    pub train: Vec<Tokens>,
    /// In the order of the split's held-out parts.
    pub held_out: Vec<Vec<Tokens>>,
}

pub fn tokenize<'a>(model: &Model, examples: impl IntoIterator<Item = &'a Example>) -> Result<Vec<Tokens>> {
    examples.into_iter().map(|example| model.tokenize(&example.text, example.text_b.as_deref())).collect()
}

impl LabelTask {
    pub fn new(model: &Model, Data { dataset, split, .. }: &Data) -> Result<Self> {
        Ok(Self {
            classifier: model.classifier(dataset.classes.len().max(1))?,
            train: tokenize(model, &split.train.examples)?,
            held_out: split.held_out().map(|part| tokenize(model, &part.examples)).collect::<Result<_>>()?,
        })
    }

    pub fn fit(
        &self,
        setting: &Setting<'_>,
        key: &TrialKey,
        rows: &Rows,
        device: Device,
    ) -> Result<(Learner<'_>, Fit)> {
        let examples = &setting.data.split.train.examples;
        let added = tokenize(&setting.loaded.model, rows.added.iter().map(|row| &row.example))?;
        let originals = rows.sample.iter().map(|&place| (&self.train[place], examples[place].label));
        let all: Vec<_> =
            originals.chain(added.iter().zip(&rows.added).map(|(tokens, row)| (tokens, row.example.label))).collect();
        setting.recipe(key).within_memory(|recipe| {
            let mut learner = Learner::new(&self.classifier, device, recipe.training.precision, setting.stream(key))?;
            learner.fit(&all, recipe).map(|fit| (learner, fit))
        })
    }

    pub fn train_and_score(
        &self,
        setting: &Setting<'_>,
        trial: &mut Trial,
        rows: &Rows,
        device: Device,
    ) -> Result<Fit> {
        let (mut learner, fit) = self.fit(setting, &trial.key, rows, device)?;
        let (data, parts) = (setting.data, setting.held_out(&trial.key));
        let predict =
            |part: &HeldOut<'_>| if fit.diverged { Ok(None) } else { learner.predict(&self.held_out[part.place]) };
        let predicted: Option<Vec<Vec<f32>>> = parts.iter().map(predict).collect::<Result<_>>()?;
        let diverged = predicted.is_none();
        let predicted = predicted.unwrap_or_else(|| {
            let labels: Vec<Label> = rows.sample.iter().map(|&place| data.split.train.examples[place].label).collect();
            parts.iter().map(|part| vec![constant_prediction(&labels); part.examples.len()]).collect()
        });
        for (part, predictions) in parts.iter().zip(predicted) {
            let gold: Vec<f64> = part.examples.iter().map(|example| example.label.number()).collect();
            let numbers: Vec<f64> = predictions.iter().map(|&prediction| f64::from(prediction)).collect();
            for &metric in data.dataset.task.metrics() {
                part.record(trial, metric, metric.score(&gold, &numbers));
            }
            trial.predictions.push((part.name(), predictions));
        }
        Ok(Fit { diverged, ..fit })
    }
}
