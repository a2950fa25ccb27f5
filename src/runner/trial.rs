//! One trial, from its key to its record.

use std::time::Instant;

use super::prepare::{Data, Setting};
use super::task::Work;
use crate::augment::{Augmenter, Request, Row, rows_at};
use crate::data::Example;
use crate::nn::Device;
use crate::results::{Score, Status, Trial};
use crate::stats::random::Stream;
use crate::study::protocol::HALVING_FACTOR;
use crate::study::{Arm, Config, Metric, Protocol, Split, TrainSize, TrialKey};
use crate::system::error::Result;
use crate::system::threads::guarded;
use crate::train::{Recipe, in_turn};

/// What one trial trains on.
pub struct Rows {
    /// Places among the training examples.
    pub sample: Vec<usize>,
    pub added: Vec<Row>,
    /// Added rows that equalled a held-out text.
    pub dropped: usize,
}

/// Examples that a trial is scored on.
pub struct HeldOut<'a> {
    pub split: Split,
    /// A further test set's name.
    pub domain: Option<&'a str>,
    /// Among the split's held-out parts.
    pub place: usize,
    pub examples: &'a [Example],
}

impl HeldOut<'_> {
    /// What its predictions are stored under.
    pub fn name(&self) -> String {
        self.domain.map_or_else(|| self.split.to_string(), |domain| format!("{}:{domain}", self.split))
    }

    pub fn record(&self, trial: &mut Trial, metric: Metric, value: f64) {
        let metric = metric.to_string();
        match (self.split, self.domain.is_none() && metric == trial.metric) {
            (Split::Test, true) => trial.test = Some(value),
            (_, true) => trial.validation = Some(value),
            _ => trial.scores.push(Score { split: self.split, domain: self.domain.map(Into::into), metric, value }),
        }
    }
}

impl Data {
    pub fn parts(&self) -> impl Iterator<Item = HeldOut<'_>> {
        let further = self.split.domains.iter().map(|(name, _)| (Split::Test, Some(name.as_str())));
        let names = [(Split::Test, None), (Split::Validation, None)].into_iter().chain(further);
        let parts = names.zip(self.split.held_out()).enumerate();
        parts.map(|(place, ((split, domain), part))| HeldOut { split, domain, place, examples: &part.examples })
    }

    pub fn rows(
        &self,
        (arm, augmenter): (&Arm, &dyn Augmenter),
        size: TrainSize,
        (repeat, seed): (u32, u32),
        config: &Config,
    ) -> Result<Rows> {
        let sample = self.split.sample(&self.stream, repeat, size);
        let sources: Vec<&Example> = sample.iter().map(|&place| &self.split.train.examples[place]).collect();
        let indices: Vec<usize> = sample.iter().map(|&place| self.split.train.rows[place]).collect();
        let stream = arm.stream(self.stream).child("augment").child(&arm.name).child(repeat).child(seed);
        let mut added = augmenter
            .rows(&Request::new(&sources, &indices, &self.dataset.classes, config, stream))
            .map_err(|error| error.at(format_args!("the arm {}", arm.name)))?;
        let made = added.len();
        added.retain(|row| !self.held_out.contains(&row.example.identity()));
        Ok(Rows { dropped: made - added.len(), sample, added })
    }
}

impl<'a> Setting<'a> {
    pub fn config(&self, key: &TrialKey) -> Config {
        let stream = self.arm.stream(self.data.stream).child("search").child(key.repeat);
        let mut config = self.arm.space(&self.loaded.setup.search).draw(&stream, key.slot.config);
        if key.slot.short {
            config.epochs = config.epochs.map(|epochs| (epochs / f64::from(HALVING_FACTOR)).round().max(1.0));
        }
        config
    }

    /// The work of a trial, as the multiply-adds of its forward passes; a backward pass counts as two.
    pub fn cost(&self, size: TrainSize, config: &Config) -> f64 {
        let (available, own) = (self.data.setup.train, &self.task.size);
        let examples = self.data.split.sample_size(size);
        let per_example = own.tokens as f64 / available as f64;
        let trained = (examples + rows_at(examples, config.dose.unwrap_or_default())) as f64
            * config.epochs.unwrap_or_default()
            * per_example;
        (3.0 * trained + own.held_out_tokens as f64) * own.dense as f64
    }

    pub fn rows(&self, key: &TrialKey) -> Result<Rows> {
        self.data.rows((self.arm, self.augmenter), key.cell.size, (key.repeat, key.slot.seed), &self.config(key))
    }

    pub fn recipe(&self, key: &TrialKey) -> Recipe {
        Recipe::new(&self.loaded.training, &self.config(key))
    }

    /// For a trial's new weights, order and dropout.
    pub fn stream(&self, key: &TrialKey) -> Stream {
        self.arm.stream(self.data.stream).child("train").child(key.repeat).child(key.slot.seed)
    }

    /// A short trial only ranks configs.
    pub fn held_out(&self, key: &TrialKey) -> Vec<HeldOut<'a>> {
        self.data.parts().filter(|part| !key.slot.short || part.split == Split::Validation).collect()
    }

    /// An error is the augmenter's, and stops the study. A failure in training is recorded in the trial instead.
    pub fn run(&self, key: TrialKey, protocol: &Protocol, device: Device) -> Result<Trial> {
        let (started, rows) = (Instant::now(), self.rows(&key)?);
        let stage = if key.slot.short {
            "short"
        } else if key.slot.seed < protocol.search_seeds {
            "search"
        } else {
            "final"
        };
        let mut trial = Trial {
            stage: Some(stage.into()),
            examples: Some(rows.sample.len() as u32),
            train_rows: Some((rows.sample.len() + rows.added.len()) as u32),
            dropped_rows: Some(rows.dropped as u32),
            device: Some(device.to_string()),
            ..Trial::new(key.clone(), self.config(&key), self.data.setup.metric.to_string())
        };
        let train_and_score = || match &self.task.work {
            Work::Labels(task) => task.train_and_score(self, &mut trial, &rows, device),
            Work::Answers(task) => task.train_and_score(self, &mut trial, &rows, device),
        };
        let outcome = guarded(|| in_turn(device, train_and_score));
        match outcome {
            Ok(fit) => {
                let ended = if fit.diverged { Status::Diverged } else { Status::Ok };
                trial.status = if key.slot.short { Status::Pruned } else { ended };
                trial.config.extend(fit.lowered_micro_batch(&self.loaded.setup.training));
                (trial.steps, trial.curve) = (Some(fit.steps as u32), fit.curve);
            }
            Err(error) => trial.error = Some(error.to_string()),
        }
        trial.seconds = Some(started.elapsed().as_secs_f64());
        Ok(trial)
    }
}
