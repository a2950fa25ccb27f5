//! One trial, from its key to its record.

use std::time::Instant;

use super::prepare::{Data, Setting, tokenize};
use crate::augment::{Augmenter, Request, Row, rows_at};
use crate::data::{Example, Label};
use crate::error::{Error, Result};
use crate::nn::Device;
use crate::results::{Score, Status, Trial};
use crate::study::protocol::HALVING_FACTOR;
use crate::study::{Arm, Config, Protocol, TrainSize, TrialKey};
use crate::train::{Fit, Learner, Recipe, constant_prediction};

/// What one trial trains on.
pub struct Rows {
    /// Places among the training examples.
    pub sample: Vec<usize>,
    pub added: Vec<Row>,
    /// Added rows that equalled a held-out text.
    pub dropped: usize,
}

impl Data {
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
        let stream = self.stream.child("augment").child(&arm.name).child(repeat).child(seed);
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
        let stream = self.data.stream.child("search").child(key.repeat);
        let mut config = self.arm.space(&self.loaded.setup.search).draw(&stream, key.slot.config);
        if key.slot.short {
            config
                .entry("epochs".into())
                .and_modify(|epochs| *epochs = (*epochs / f64::from(HALVING_FACTOR)).round().max(1.0));
        }
        config
    }

    /// The work of a trial, as the multiply-adds of its forward passes; a backward pass counts as two.
    pub fn cost(&self, size: TrainSize, config: &Config) -> f64 {
        let tokens =
            |examples: &[crate::models::Tokens]| examples.iter().map(|tokens| tokens.ids.len()).sum::<usize>() as f64;
        let examples = if let TrainSize::Rows(rows) = size { rows } else { self.task.train.len() };
        let per_example = tokens(&self.task.train) / self.task.train.len() as f64;
        let trained = (examples + rows_at(examples, config["dose"])) as f64 * config["epochs"] * per_example;
        (3.0 * trained + self.task.held_out.iter().map(|part| tokens(part)).sum::<f64>())
            * self.task.classifier.parameters.dense_count() as f64
    }

    pub fn rows(&self, key: &TrialKey) -> Result<Rows> {
        self.data.rows((self.arm, self.augmenter), key.cell.size, (key.repeat, key.slot.seed), &self.config(key))
    }

    pub fn fit(&self, key: &TrialKey, rows: &Rows, device: Device) -> Result<(Learner<'a>, Fit)> {
        let (examples, training) = (&self.data.split.train.examples, &self.loaded.setup.training);
        let added = tokenize(&self.loaded.model, rows.added.iter().map(|row| &row.example))?;
        let originals = rows.sample.iter().map(|&place| (&self.task.train[place], examples[place].label));
        let all: Vec<_> =
            originals.chain(added.iter().zip(&rows.added).map(|(tokens, row)| (tokens, row.example.label))).collect();
        let stream = self.data.stream.child("train").child(key.repeat).child(key.slot.seed);
        let mut recipe = Recipe::new(training, &self.config(key));
        loop {
            let mut learner = Learner::new(&self.task.classifier, device, training.precision, stream)?;
            let part = recipe.training.micro_batch.unwrap_or(recipe.training.batch_size);
            match learner.fit(&all, &recipe) {
                // A batch that does not fit on a GPU starts again in smaller parts, whose gradients are accumulated.
                Err(error) if part > 1 && error.to_string().contains("OUT_OF_MEMORY") => {
                    recipe.training.micro_batch = Some(part.div_ceil(2))
                }
                outcome => return outcome.map(|fit| (learner, fit)),
            }
        }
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
        let attempt =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.train_and_score(&mut trial, &rows, device)));
        if let Err(error) = attempt.unwrap_or_else(|_| Err(Error::failure("an internal error"))) {
            (trial.status, trial.error) = (Status::Failed, Some(error.to_string()));
        }
        trial.seconds = Some(started.elapsed().as_secs_f64());
        Ok(trial)
    }

    fn train_and_score(&self, trial: &mut Trial, rows: &Rows, device: Device) -> Result<()> {
        let (mut learner, fit) = self.fit(&trial.key, rows, device)?;
        let (split, short) = (&self.data.split, trial.key.slot.short);
        let names = ["test", "validation"]
            .map(|split| (split, None))
            .into_iter()
            .chain(split.domains.iter().map(|(name, _)| ("test", Some(name))));
        // A short trial only ranks configs.
        let parts: Vec<_> = names
            .zip(split.held_out().zip(&self.task.held_out))
            .filter(|((split, _), _)| !short || *split == "validation")
            .collect();
        let predict =
            |(_, (_, tokens)): &(_, (_, &Vec<_>))| if fit.diverged { Ok(None) } else { learner.predict(tokens) };
        let predicted: Option<Vec<Vec<f32>>> = parts.iter().map(predict).collect::<Result<_>>()?;
        trial.status = if short {
            Status::Pruned
        } else if predicted.is_some() {
            Status::Ok
        } else {
            Status::Diverged
        };
        let predicted = predicted.unwrap_or_else(|| {
            let labels: Vec<Label> = rows.sample.iter().map(|&place| split.train.examples[place].label).collect();
            parts.iter().map(|(_, (_, tokens))| vec![constant_prediction(&labels); tokens.len()]).collect()
        });

        for (((split, domain), (part, _)), predictions) in parts.into_iter().zip(predicted) {
            let gold: Vec<f64> = part.examples.iter().map(|example| example.label.number()).collect();
            let numbers: Vec<f64> = predictions.iter().map(|&prediction| f64::from(prediction)).collect();
            for &metric in self.data.dataset.task.metrics() {
                let value = metric.score(&gold, &numbers);
                match (split, domain.is_none() && metric == self.data.setup.metric) {
                    ("test", true) => trial.test = Some(value),
                    (_, true) => trial.validation = Some(value),
                    _ => trial.scores.push(Score {
                        split: split.into(),
                        domain: domain.cloned(),
                        metric: metric.to_string(),
                        value,
                    }),
                }
            }
            trial
                .predictions
                .push((domain.map_or_else(|| split.into(), |domain| format!("test:{domain}")), predictions));
        }
        (trial.steps, trial.curve) = (Some(fit.steps as u32), fit.curve);
        Ok(())
    }
}
