//! The training loop and the evaluation loop.

use super::Recipe;
use crate::data::Label;
use crate::models::{Batch, Classifier, Tokens};
use crate::nn::{Engine, Pass, Targets};
use crate::stats::random::Stream;
use crate::study::Training;
use crate::system::error::Result;

/// How training went.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Fit {
    pub steps: usize,
    /// The mean training loss of each epoch that had one.
    pub curve: Vec<f32>,
    /// The loss stopped being a number, and training stopped with that epoch.
    pub diverged: bool,
    /// The examples that went through the model at once, if the recipe said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub micro_batch: Option<usize>,
}

impl Fit {
    /// The setting to record with the trial, if a GPU that ran out of memory made it differ from what was `asked`.
    pub fn lowered_micro_batch(&self, asked: &Training) -> Option<(String, f64)> {
        self.micro_batch
            .filter(|_| self.micro_batch != asked.micro_batch)
            .map(|size| ("micro_batch".into(), size as f64))
    }
}

fn targets(examples: &[&(&Tokens, Label)]) -> Targets {
    let numbers = examples.iter().map(|(_, label)| label.number());
    match examples[0].1 {
        Label::Class(_) => Targets::Classes(numbers.map(|class| class as u32).collect()),
        _ => Targets::Values(numbers.map(|value| value as f32).collect()),
    }
}

pub fn fit(
    engine: &mut impl Engine,
    classifier: &Classifier,
    examples: &[(&Tokens, Label)],
    recipe: &Recipe,
    stream: &Stream,
) -> Result<Fit> {
    let batch_size = recipe.training.batch_size;
    let batches = examples.len().div_ceil(batch_size);
    let (mut order, mut masks, mut fit) = (stream.child("order").rng(), stream.child("dropout").rng(), Fit::default());
    fit.micro_batch = recipe.training.micro_batch;
    let mut shuffled: Vec<&(&Tokens, Label)> = examples.iter().collect();
    for _ in 0..recipe.epochs {
        order.shuffle(&mut shuffled);
        for batch in shuffled.chunks(batch_size) {
            for part in batch.chunks(recipe.training.micro_batch.unwrap_or(batch_size)) {
                engine.begin(Pass::Train { dropout: recipe.dropout as f32, key: masks.bits() })?;
                let output = classifier.forward(engine, &Batch::new(part.iter().map(|(tokens, _)| *tokens)))?;
                engine.add_loss(&output, &targets(part), (batch.len() as f32).recip())?;
                engine.backward()?;
            }
            engine.step(&recipe.update(fit.steps, batches * recipe.epochs))?;
            fit.steps += 1;
        }
        let loss = (engine.take_loss()? / batches as f64) as f32;
        if !loss.is_finite() {
            return Ok(Fit { diverged: true, ..fit });
        }
        fit.curve.push(loss);
    }
    Ok(fit)
}

/// The batches for an engine to evaluate, as places among `lengths`. Sequences of a like length go together.
pub fn by_length<E: Engine>(_: &E, lengths: &[usize]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(lengths[index]));
    let (mut batches, mut rest) = (Vec::new(), &order[..]);
    while let Some(&longest) = rest.first() {
        let batch;
        (batch, rest) = rest.split_at(E::EVALUATION_TOKENS.div_ceil(lengths[longest]).min(rest.len()));
        batches.push(batch.to_vec());
    }
    batches
}

/// A row of outputs for each example.
pub fn evaluate(engine: &mut impl Engine, classifier: &Classifier, examples: &[Tokens]) -> Result<Vec<Vec<f32>>> {
    let mut rows = vec![Vec::new(); examples.len()];
    for batch in by_length(engine, &examples.iter().map(|tokens| tokens.ids.len()).collect::<Vec<_>>()) {
        engine.begin(Pass::Evaluate)?;
        let output = classifier.forward(engine, &Batch::new(batch.iter().map(|&index| &examples[index])))?;
        let output = engine.read(&output)?;
        for (&index, row) in batch.iter().zip(output.chunks(output.len() / batch.len())) {
            rows[index] = row.to_vec();
        }
    }
    Ok(rows)
}
