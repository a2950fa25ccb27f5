//! Multi-label classification: any number of labels for a text, or for a pair of texts.

use std::path::Path;
use std::sync::Arc;

use crate::data::{Example, Label, LabelSets};
use crate::finetune::task::{Item, Task};
use crate::models::{Batch, Classifier, Model, Tokens};
use crate::nn::{Engine, Parameters, Targets};
use crate::stats::set_scores::micro_f1;
use crate::study::{Answering, Config};
use crate::system::error::Result;
use crate::train::Target;

/// The probabilities among which a threshold is chosen.
const THRESHOLDS: [f32; 8] = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5];
/// The share of the best score that counts as nearly the best.
const NEARLY: f64 = 0.98;

#[derive(Clone)]
pub struct MultiLabel {
    classifier: Arc<Classifier>,
    /// The name of each of the model's outputs, and the labels of each of the dataset's classes.
    pub sets: Arc<LabelSets>,
    /// The classifier's parameters, if they start otherwise in this trial.
    start: Option<Arc<Parameters>>,
    /// The output above which a label is predicted.
    threshold: f32,
}

fn above(logits: &[f32], threshold: f32) -> Vec<u32> {
    (0..).zip(logits).filter(|(_, logit)| **logit > threshold).map(|(label, _)| label).collect()
}

impl MultiLabel {
    fn of(classifier: Classifier, sets: LabelSets) -> Self {
        Self { classifier: Arc::new(classifier), sets: Arc::new(sets), start: None, threshold: 0.0 }
    }

    fn members(&self, label: Label) -> &[u32] {
        &self.sets.members[label.number() as usize]
    }
}

impl Task for MultiLabel {
    type Input = (Tokens, Label);
    type Output = Vec<f32>;
    /// The model's output for each label, less the threshold.
    type Prediction = Vec<f32>;

    const HAS_THRESHOLD: bool = true;

    fn new(model: &Model, classes: &[String], _: Answering) -> Result<Self> {
        let sets = LabelSets::of(classes);
        Ok(Self::of(model.multi_label_classifier(sets.names.len())?, sets))
    }

    fn fine_tuned(model: &Model, _: Answering) -> Result<Self> {
        model.fine_tuned().map(|(classifier, names)| Self::of(classifier, LabelSets { names, members: Vec::new() }))
    }

    fn parameters(&self) -> &Parameters {
        self.start.as_deref().unwrap_or(&self.classifier.parameters)
    }

    fn inputs(&self, model: &Model, examples: &[&Example], _: bool) -> Result<Vec<Vec<Self::Input>>> {
        examples.iter().map(|one| Ok(vec![(model.tokenize(&one.text, one.text_b.as_deref())?, one.label)])).collect()
    }

    fn tokens((tokens, _): &Self::Input) -> &Tokens {
        tokens
    }

    fn adapted(&self, _: &[Item<'_, Self::Input>], _: &Config) -> Self {
        self.clone()
    }

    /// Most labels are rare. A model that starts at even odds spends its first hundreds of steps on learning that, and
    /// does so by making every text look the same.
    fn start_from_priors(&mut self, items: &[Item<'_, Self::Input>]) {
        let mut counts = vec![0.5; self.sets.names.len()];
        items.iter().flat_map(|item| self.members(item.input.1)).for_each(|&label| counts[label as usize] += 1.0);
        let log_odds = counts.into_iter().map(|count: f32| (count / (items.len() as f32 + 1.0 - count)).ln());
        self.start = Some(Arc::new(self.classifier.with_output_bias(log_odds.collect())));
    }

    fn add_loss(
        &self,
        engine: &mut impl Engine,
        part: &[Item<'_, Self::Input>],
        batch: &[Item<'_, Self::Input>],
    ) -> Result<()> {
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

    /// A model is less sure of new texts than of those that it has learnt. So of the thresholds that score nearly the
    /// best micro-F1 on these, it takes the lowest.
    fn fit_threshold(&mut self, inputs: &[&Self::Input], outputs: &[Vec<f32>]) {
        let score = |threshold: f32| {
            let predicted: Vec<Vec<u32>> = outputs.iter().map(|logits| above(logits, threshold)).collect();
            let both = inputs.iter().zip(&predicted).map(|((_, label), own)| [self.members(*label), own]);
            (threshold, micro_f1(&both.collect::<Vec<_>>()).score)
        };
        let scored = THRESHOLDS.map(|chance| score((chance / (1.0 - chance)).ln()));
        let best = scored.iter().map(|(_, score)| *score).fold(0.0, f64::max);
        self.threshold = scored.iter().find(|(_, score)| *score >= NEARLY * best).map_or(0.0, |(lowest, _)| *lowest);
    }

    fn predict(&self, _: &Example, _: &[Self::Input], outputs: &[Vec<f32>]) -> Vec<f32> {
        outputs[0].iter().map(|logit| logit - self.threshold).collect()
    }

    fn target(_: &Example, logits: Vec<f32>) -> Target {
        Target::Labels(above(&logits, 0.0).into_iter().map(|label| label as usize).collect())
    }

    /// The threshold goes into the last bias, so any program that cuts at a probability of one half predicts the same.
    fn export(&self, model: &Model, engine: &impl Engine, folder: &Path) -> Result<()> {
        model.export(&self.classifier, engine, &self.sets.names, (1.0, -self.threshold), folder)
    }
}
