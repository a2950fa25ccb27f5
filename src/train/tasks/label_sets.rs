//! Multi-label classification: any number of labels for a text, or for a pair of texts.

use std::path::Path;
use std::sync::Arc;

use crate::data::{Example, Label, LabelSets};
use crate::models::{Batch, Classifier, Model, Tokens};
use crate::nn::{Engine, Parameters, Targets};
use crate::stats::order::grouped;
use crate::stats::set_scores::{macro_f1, micro_f1};
use crate::study::{Answering, Config, Metric};
use crate::system::error::{Error, Result};
use crate::train::task::{Item, Judged, Task};

#[derive(Clone)]
pub struct MultiLabel {
    classifier: Arc<Classifier>,
    /// The name of each of the model's outputs, and the labels of each of the dataset's classes.
    pub sets: Arc<LabelSets>,
    asks_for_weights: bool,
}

#[derive(Clone)]
pub enum Predicted {
    /// The model's output for each label.
    Logits(Vec<f32>),
    /// The labels of one of the dataset's classes.
    Class(Label),
}

impl MultiLabel {
    fn of(classifier: Classifier, sets: LabelSets) -> Self {
        Self { classifier: Arc::new(classifier), sets: Arc::new(sets), asks_for_weights: false }
    }

    fn members(&self, label: Label) -> &[u32] {
        &self.sets.members[label.number() as usize]
    }

    /// The labels whose probability is above one half.
    pub fn labels(&self, predicted: &Predicted) -> Vec<u32> {
        match predicted {
            Predicted::Logits(logits) => {
                (0..).zip(logits).filter(|(_, logit)| **logit > 0.0).map(|(label, _)| label).collect()
            }
            Predicted::Class(class) => self.members(*class).to_vec(),
        }
    }
}

impl Task for MultiLabel {
    type Input = (Tokens, Label);
    type Output = Vec<f32>;
    type Prediction = Predicted;

    fn new(model: &Model, classes: &[String], _: Answering) -> Result<Self> {
        let sets = LabelSets::of(classes);
        Ok(Self::of(model.multi_label_classifier(sets.names.len())?, sets))
    }

    fn fine_tuned(model: &Model, _: Answering) -> Result<Self> {
        model.fine_tuned().map(|(classifier, names)| Self::of(classifier, LabelSets { names, members: Vec::new() }))
    }

    fn reopened(&self, model: &Model, answering: Answering) -> Result<Self> {
        Ok(Self { sets: self.sets.clone(), ..Self::fine_tuned(model, answering)? })
    }

    fn parameters(&self) -> &Parameters {
        &self.classifier.parameters
    }

    fn inputs(&self, model: &Model, examples: &[&Example], _: bool) -> Result<Vec<Vec<Self::Input>>> {
        examples.iter().map(|one| Ok(vec![(model.tokenize(&one.text, one.text_b.as_deref())?, one.label)])).collect()
    }

    fn tokens((tokens, _): &Self::Input) -> &Tokens {
        tokens
    }

    fn adapted(&self, _: &[Item<'_, Self::Input>], config: &Config) -> Self {
        Self { asks_for_weights: config.get("class_weights").is_some(), ..self.clone() }
    }

    fn add_loss(
        &self,
        engine: &mut impl Engine,
        part: &[Item<'_, Self::Input>],
        batch: &[Item<'_, Self::Input>],
    ) -> Result<()> {
        if self.asks_for_weights {
            return Err(Error::input("`class_weights` needs one class for each example")
                .help("leave it out for multi-label data"));
        }
        let output = self.classifier.forward(engine, &Batch::new(part.iter().map(|item| &item.input.0)))?;
        let mut targets = vec![0.0; part.len() * self.sets.names.len()];
        for (row, item) in targets.chunks_mut(self.sets.names.len()).zip(part) {
            self.members(item.input.1).iter().for_each(|&label| row[label as usize] = 1.0);
        }
        engine.add_loss(&output, &Targets::Labels(targets), (batch.len() as f32).recip())
    }

    fn outputs(&self, engine: &mut impl Engine, inputs: &[&Self::Input]) -> Result<Option<Vec<Vec<f32>>>> {
        let output = self.classifier.forward(engine, &Batch::new(inputs.iter().map(|(tokens, _)| tokens)))?;
        let logits = engine.read(&output)?;
        let rows = || logits.chunks(self.sets.names.len()).map(<[f32]>::to_vec).collect();
        Ok(logits.iter().all(|logit| logit.is_finite()).then(rows))
    }

    fn predict(&self, _: &Example, _: &[Self::Input], outputs: &[Vec<f32>]) -> Predicted {
        Predicted::Logits(outputs[0].clone())
    }

    /// The commonest set of labels.
    fn constant(sample: &[&Example]) -> Predicted {
        let classes = grouped(sample, |example| example.label.number() as u32);
        Predicted::Class(Label::Class(
            classes.iter().max_by_key(|(class, own)| (own.len(), *class)).map_or(0, |(class, _)| *class),
        ))
    }

    fn judge(&self, examples: &[&Example], predictions: &[Predicted], metric: Metric) -> Judged {
        let predicted: Vec<Vec<u32>> = predictions.iter().map(|own| self.labels(own)).collect();
        let both: Vec<[&[u32]; 2]> =
            examples.iter().zip(&predicted).map(|(gold, own)| [self.members(gold.label), own]).collect();
        Judged::of_sets(vec![(Metric::MicroF1, micro_f1(&both)), (Metric::LabelMacroF1, macro_f1(&both))], metric)
    }

    fn export(&self, model: &Model, engine: &impl Engine, folder: &Path) -> Result<()> {
        model.export(&self.classifier, engine, &self.sets.names, (1.0, 0.0), folder)
    }
}
