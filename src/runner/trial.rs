//! One trial of a cell, from its job to its record.

use std::path::Path;
use std::time::Instant;

use super::checkpoint::{Checkpoint, TrainingState};
use super::data::{Data, HeldOut, Rows};
use super::encoded::{Encoded, Trained, TrainingRequest};
use super::prepare::{Loaded, Prepared};
use super::worker::Worker;
use crate::augment::{Augmenter, rows_at};
use crate::options::Classes;
use crate::protocol::Job;
use crate::protocol::algorithm1::HALVING_FACTOR;
use crate::protocol::rounds::config_of;
use crate::results::{Manifest, Status, Trial};
use crate::stats::random::Stream;
use crate::study::{Arm, Cell, Config, Study};
use crate::system::error::Result;
use crate::system::hash;
use crate::system::threads::guarded;
use crate::train::{Judged, Recipe, in_turn};

/// What the trials of one cell use.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    prepared: &'a Prepared<'a>,
    pub data: &'a Data,
    pub loaded: &'a Loaded,
    pub encoded: &'a dyn Encoded,
    pub arm: &'a Arm,
    pub augmenter: &'a dyn Augmenter,
}

/// Where a study's trials are saved while they train, and what they depend on.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
}

impl Store<'_> {
    /// Where the training called `name` is saved, and the digest of all that it depends on.
    pub fn checkpoint(
        &self,
        study: &Study,
        cell: &Cell,
        name: String,
        config: &Config,
        rows: &Rows,
    ) -> (Checkpoint, String) {
        let own = [name.clone(), format!("{config:?}"), rows.sample.len().to_string()];
        let output = self.manifest.outputs.get(&cell.augmentation).map(|outputs| format!("{outputs:?}"));
        let digest = hash::digest(self.manifest.digests_behind(cell).into_values().chain(own).chain(output));
        let folder = self.folder.join("checkpoints").join(".unfinished").join(&digest[..16]);
        (Checkpoint { folder, name, seconds: study.checkpoint_seconds }, digest)
    }
}

impl<'a> Setting<'a> {
    /// `cell` is one of the design's.
    pub fn of(prepared: &'a Prepared<'a>, cell: &Cell) -> Self {
        let known = "the design's cells are made from these lists";
        let dataset = prepared.datasets.iter().position(|data| data.setup.name == cell.dataset).expect(known);
        let loaded = prepared.models.iter().find(|loaded| loaded.setup.name == cell.model).expect(known);
        let arm = prepared.study.arms.iter().position(|arm| arm.name == cell.augmentation).expect(known);
        let (data, encoded) = (&prepared.datasets[dataset], loaded.datasets[dataset].as_ref());
        let (arm, augmenter) = (&prepared.study.arms[arm], prepared.augmenters[arm].as_ref());
        Self { prepared, data, loaded, encoded, arm, augmenter }
    }

    pub fn config(&self, job: &Job) -> Config {
        let other = self.prepared.study.arms.iter().find(|arm| Some(&arm.name) == job.recipe_of.as_ref());
        let arm = other.unwrap_or(self.arm);
        let (study, space, number) = (&self.prepared.study, &self.loaded.setup.search, job.key.slot.config);
        let stream = |stream: Stream| stream.child("search").child(job.search);
        let mut config = match study.shares_recipe() {
            true => config_of(arm, space, (&stream(self.data.stream), study.seed), number),
            false => arm.space(space).draw(&stream(arm.stream(self.data.stream)), number),
        };
        if other.is_some() {
            config.dose = Some(0.0);
        }
        if job.key.slot.short {
            config.lengthen(f64::from(HALVING_FACTOR).recip());
        }
        config.extend(self.arm.class_weights().then_some(("class_weights", 1.0)));
        config
    }

    /// The multiply-adds of a trial's forward passes. A backward pass counts as two.
    pub fn cost(&self, job: &Job) -> f64 {
        let (setup, size, config) = (&self.data.setup, self.encoded.size(), self.config(job));
        let held_out_share = setup.folds.map_or(1.0, |folds| 1.0 / folds as f64);
        let examples = self.data.examples_at(job.key.cell.size);
        let rows = examples + rows_at(examples, config.dose.filter(|_| !job.is_paired).unwrap_or(0.0));
        let batch = Recipe::new(&self.loaded.training, &config).training.batch_size.min(rows);
        let trained = match config.get("steps") {
            Some(steps) => steps * (batch * size.tokens) as f64 / size.inputs as f64,
            None => rows as f64 * config.epochs.unwrap_or(0.0) * size.tokens as f64 / setup.train as f64,
        };
        let scored: usize = self.held_out(job, None).iter().map(|part| size.held_out_tokens[part.place]).sum();
        (3.0 * trained + scored as f64 * held_out_share) * size.dense as f64
    }

    pub fn rows(&self, job: &Job) -> Result<Rows> {
        self.augmented(self.data.sample(job.sample, job.key.cell.size)?, job)
    }

    pub fn augmented(&self, sample: Rows, job: &Job) -> Result<Rows> {
        self.data.augmented(sample, (self.arm, self.augmenter), (job.key.repeat, job.seed), &self.config(job))
    }

    pub fn held_out<'b>(&'b self, job: &Job, fold: Option<&'b [usize]>) -> Vec<HeldOut<'b>> {
        self.data.parts(fold).filter(|part| job.splits.contains(&part.split)).collect()
    }

    pub fn train(
        &self,
        job: &Job,
        rows: &Rows,
        store: Store<'_>,
        worker: Worker<'_>,
    ) -> Result<(Box<dyn Trained + 'a>, TrainingState)> {
        let config = self.config(job);
        let (checkpoint, digest) =
            store.checkpoint(&self.prepared.study, &job.key.cell, job.key.to_string(), &config, rows);
        let request = TrainingRequest {
            rows,
            config: &config,
            recipe: Recipe::new(&self.loaded.training, &config),
            paired: job.is_paired.then_some(self.arm.settings.classes == Some(Classes::Rare)),
            stream: self.arm.stream(self.data.stream).child("train").child(job.key.repeat).child(job.seed),
            checkpoint: &checkpoint,
            digest: &digest,
            worker,
        };
        let trained = self.encoded.train(&self.loaded.model, &request)?;
        checkpoint.remove().map(|()| trained)
    }

    /// An error is the augmenter's, and stops the study. A failure in training is recorded in the trial instead.
    pub fn run(&self, job: &Job, store: Store<'_>, worker: Worker<'_>) -> Result<Trial> {
        let (started, rows, metric) = (Instant::now(), self.rows(job)?, self.data.setup.metric);
        let mut trial = Trial {
            stage: Some(job.stage.into()),
            examples: Some(rows.sample.len() as u32),
            train_rows: Some((rows.sample.len() + rows.added.len()) as u32),
            dropped_rows: Some(rows.dropped as u32),
            device: Some(worker.device.to_string()),
            ..Trial::new(job.key.clone(), self.config(job), metric.to_string())
        };
        let parts = self.held_out(job, rows.fold.as_deref());
        let train_and_judge = || {
            let training = Instant::now();
            let (mut model, state) = self.train(job, &rows, store, worker)?;
            let earlier_seconds = (state.seconds - training.elapsed().as_secs_f64()).max(0.0);
            let judge = |part| if state.fit.diverged { Ok(None) } else { model.judge(part, metric) };
            let judged: Option<Vec<Judged>> = parts.iter().map(judge).collect::<Result<_>>()?;
            Ok((judged, state, earlier_seconds))
        };
        let (mut hardware, mut seconds) = (None, 0.0);
        match guarded(|| in_turn(worker.device, train_and_judge)) {
            Ok((judged, state, earlier_seconds)) => {
                let ended = if judged.is_some() { Status::Ok } else { Status::Diverged };
                trial.status = if job.key.slot.short { Status::Pruned } else { ended };
                let constant = |part: &HeldOut<'_>| {
                    self.encoded.judge_constant(&self.data.examples(&rows.sample), &part.examples, metric)
                };
                let judged = judged.unwrap_or_else(|| parts.iter().map(constant).collect());
                parts.iter().zip(judged).for_each(|(part, judged)| part.record(&mut trial, judged));
                trial.config.extend(state.fit.lowered_micro_batch(&self.loaded.setup.training));
                (trial.steps, trial.curve) = (Some(state.fit.steps as u32), state.fit.curve);
                (hardware, seconds) = (state.hardware, earlier_seconds);
            }
            Err(error) => trial.error = Some(error.to_string()),
        }
        trial.seconds = Some(seconds + started.elapsed().as_secs_f64());
        worker.record(&trial, hardware.as_deref()).map(|()| trial)
    }
}
