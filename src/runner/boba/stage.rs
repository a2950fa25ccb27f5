//! One stage for one seed: trained into its folder, from wherever it was left, and then scored from that folder.

use std::time::Instant;

use super::folder::StageFolder;
use super::stages::{Domain, Stages};
use crate::models::{GateKind, Pretrained, Reader};
use crate::protocol::Job;
use crate::results::answers::Answered;
use crate::results::{Status, Trial};
use crate::runner::checkpoint::{Checkpoint, TrainingState};
use crate::runner::data::HeldOut;
use crate::runner::saved::model_digest;
use crate::runner::worker::Worker;
use crate::stats::mean;
use crate::stats::random::Stream;
use crate::study::boba::{Form, Stage};
use crate::study::{Answering, Metric, Split, TrainSize};
use crate::system::error::{Error, Result};
use crate::system::threads::guarded;
use crate::train::tasks::{Answer, Questions, judged, points};
use crate::train::{Item, Learner, Recipe, Task, in_turn, start};

impl Stages<'_> {
    pub(super) fn folder_of(&self, stage: &Stage, seed: u32) -> StageFolder {
        let cell = self.design.cell(&stage.name).to_string();
        let stages = self.folder.path().join("checkpoints");
        let folder = stages.join(cell.rsplit('/').next().unwrap_or_default()).join(format!("seed{seed}"));
        let (name, seconds) = (format!("{}, seed {seed}", stage.name), self.prepared.study.checkpoint_seconds);
        StageFolder { checkpoint: Checkpoint { folder, name, seconds } }
    }

    /// `None` unless the stage was finished as it would now be trained. Its model may have been damaged since.
    fn finished(&self, stage: &Stage, seed: u32) -> Option<TrainingState> {
        self.folder_of(stage, seed).finished().filter(|state| state.digest == self.digest(stage))
    }

    /// `None` unless the stage is finished, and its model is as it was saved.
    pub(super) fn trained(&self, stage: &Stage, seed: u32) -> Option<TrainingState> {
        self.finished(stage, seed).filter(|state| state.fit.diverged || self.model_of(stage, seed, state).is_ok())
    }

    /// The model that was saved with `state`. The files are checked after loading, in case another run is replacing them.
    fn model_of(&self, stage: &Stage, seed: u32, state: &TrainingState) -> Result<Pretrained> {
        let folder = self.folder_of(stage, seed);
        let model = self.load(&folder.path().to_string_lossy())?;
        folder.check_model(state).map(|()| model)
    }

    /// Gives the machines that trained it too. A failure is recorded in the trial.
    pub(super) fn train_and_score(&self, stage: &Stage, job: &Job, worker: Worker<'_>) -> (Trial, Option<String>) {
        let (started, mut hardware) = (Instant::now(), None);
        let parents: Vec<String> = job.parents.iter().map(ToString::to_string).collect();
        let mut trial = Trial {
            stage: Some(job.stage.into()),
            parent: Some(parents.join(" ")).filter(|parents| !parents.is_empty()),
            device: Some(worker.device.to_string()),
            ..Trial::new(job.key.clone(), stage.config.clone(), Metric::F1.to_string())
        };
        let mut train_and_score = || {
            let state = self.trained(stage, job.seed).map_or_else(|| self.train_stage(stage, job.seed, worker), Ok)?;
            hardware.clone_from(&state.hardware);
            let scoring = Instant::now();
            let diverged = self.score(stage, &state, worker, &mut trial)?;
            trial.status = if diverged || state.fit.diverged { Status::Diverged } else { Status::Ok };
            (trial.examples, trial.train_rows) = (Some(state.rows[0] as u32), Some(state.rows[1] as u32));
            trial.config.set("parameters", state.parameters as f64);
            trial.config.extend(state.best.map(|(epoch, _)| ("best_epoch", epoch as f64)));
            trial.config.extend(state.fit.lowered_micro_batch(&self.prepared.models[0].training));
            (trial.steps, trial.curve) = (Some(state.fit.steps as u32), state.fit.curve);
            Ok(state.seconds + scoring.elapsed().as_secs_f64())
        };
        let outcome = guarded(|| in_turn(worker.device, &mut train_and_score));
        trial.seconds = Some(*outcome.as_ref().unwrap_or(&started.elapsed().as_secs_f64()));
        trial.error = outcome.err().map(|error| error.to_string());
        (trial, hardware)
    }

    /// The stage's model as it starts, or `None` if a parent has diverged.
    fn reader(&self, stage: &Stage, seed: u32) -> Result<Option<Reader>> {
        let mut parents = Vec::new();
        for parent in stage.parents.iter().filter_map(|name| self.design.stage(name)) {
            let state = self.finished(parent, seed).ok_or_else(|| {
                Error::failure(format!("the checkpoint of {} was removed during the run", parent.name))
                    .help("run the study again, which trains it again")
            })?;
            if state.fit.diverged {
                return Ok(None);
            }
            parents.push(self.model_of(parent, seed, &state)?);
        }
        let start = parents.first().or(stage.start.as_ref().map(|id| &self.starts[id])).unwrap_or(self.model);
        let mixture = |gate| self.model.mixture(&parents.iter().collect::<Vec<_>>(), gate);
        match stage.form {
            Form::Same => start.reader(false),
            Form::Adversarial => start.adversarial_reader(stage.datasets.len()),
            Form::EncoderGate => mixture(GateKind::Encoder),
            Form::MlpGate => mixture(GateKind::Mlp),
            Form::Average => mixture(GateKind::Average),
        }
        .map(Some)
    }

    fn task(&self, stage: &Stage, reader: Reader) -> Result<Questions> {
        let length_penalty = stage.config.get("length_penalty").unwrap_or(self.answering.length_penalty);
        Questions::of(&self.prepared.models[0].model, reader, Answering { length_penalty, ..self.answering })
    }

    fn train_stage(&self, stage: &Stage, seed: u32, worker: Worker<'_>) -> Result<TrainingState> {
        let (folder, loaded) = (self.folder_of(stage, seed), &self.prepared.models[0]);
        let mut fresh = TrainingState { digest: self.digest(stage), ..TrainingState::default() };
        if self.finished(stage, seed).is_some() {
            folder.checkpoint.warn_damaged();
        }
        folder.reopen()?;
        let Some(reader) = self.reader(stage, seed)? else {
            fresh.fit.diverged = true;
            return folder.finish(&fresh).map(|()| fresh);
        };
        let (parameters, mut drawn) = (reader.answering_parameters(), Vec::new());
        for (Domain { data, encoding }, count) in self.training(stage).filter(|_| stage.setting("epochs") > 0.0) {
            let mut rows = data.rows(self.method(), TrainSize::Rows(count), (0, seed), &stage.config)?;
            let added = encoding.added_inputs(&loaded.model, &rows)?;
            (fresh.rows, rows.added) = ([fresh.rows[0] + count, fresh.rows[1] + count + added.len()], Vec::new());
            drawn.push((encoding, rows, added));
        }
        let items =
            drawn.iter().zip(0..).flat_map(|((encoding, rows, added), domain)| encoding.items(rows, added, domain));
        let items: Vec<_> = items.collect();
        let task = self.task(stage, reader)?.adapted(&items, &stage.config);
        let state = Recipe::new(&loaded.training, &stage.config).within_memory(|recipe| {
            let fit = || self.fit((stage, seed), (task.clone(), &items), recipe, (fresh.clone(), worker));
            // The best epoch may have been saved before an interruption, and damaged since.
            let was_interrupted = folder.checkpoint.has_progress();
            let state = fit()?;
            if !was_interrupted || state.fit.diverged || self.model_of(stage, seed, &state).is_ok() {
                return Ok(state);
            }
            folder.checkpoint.warn_damaged();
            folder.checkpoint.remove_progress().and_then(|()| fit())
        })?;
        let state = TrainingState { parameters, ..state };
        folder.finish(&state).map(|()| state)
    }

    /// Leaves in the stage's folder the epoch with the best F1 on the validation sets of its own domains.
    fn fit(
        &self,
        (stage, seed): (&Stage, u32),
        (task, items): (Questions, &[Item<'_, <Questions as Task>::Input>]),
        recipe: &Recipe,
        (fresh, worker): (TrainingState, Worker<'_>),
    ) -> Result<TrainingState> {
        // Variants of a stage share their order and their dropout.
        let stream = Stream::new(self.prepared.study.seed).child("boba").child(seed).child(stage.step);
        let (folder, mut learner) =
            (self.folder_of(stage, seed), start(task, worker.device, recipe.training.precision, stream)?);
        let save = |learner: &Learner<Questions>| {
            learner.export(&self.prepared.models[0].model, folder.path()).and_then(|()| model_digest(folder.path()))
        };
        let keep_best = |learner: &mut Learner<Questions>, state: &mut TrainingState| {
            if stage.config.epochs == Some(1.0) {
                return Ok(());
            }
            let mut scores = Vec::new();
            for (Domain { data, encoding }, _) in self.training(stage) {
                for part in data.parts(None).filter(|part| part.split == Split::Validation) {
                    scores.extend(points(&answered(&part, encoding.predict(learner, &part)?.as_deref()), Metric::F1));
                }
            }
            if state.best.is_none_or(|(_, best)| mean(&scores) > best) {
                (state.model, state.best) = (Some(save(learner)?), Some((state.fit.curve.len(), mean(&scores))));
            }
            Ok(())
        };
        let set = (items, &Questions::ORDER);
        let mut state = folder.checkpoint.train(&mut learner, set, recipe, (fresh, worker), keep_best)?;
        if state.best.is_none() && !state.fit.diverged {
            state.model = Some(save(&learner)?);
        }
        Ok(state)
    }

    /// Scores a stage that could be a row on every domain. Gives whether its outputs have stopped being numbers.
    fn score(&self, stage: &Stage, state: &TrainingState, worker: Worker<'_>, trial: &mut Trial) -> Result<bool> {
        if !stage.scored {
            return Ok(false);
        }
        let parts =
            self.domains.iter().flat_map(|domain| domain.data.parts(None).take(2).map(move |part| (domain, part)));
        let parts: Vec<(&Domain<'_>, HeldOut<'_>)> = parts.collect();
        let mut answers: Option<Vec<Vec<Answer>>> = None;
        if !state.fit.diverged {
            let task = self.task(stage, self.model_of(stage, trial.key.slot.seed, state)?.reader(true)?)?;
            let mut learner = start(task, worker.device, self.prepared.models[0].training.precision, Stream::new(0))?;
            answers = parts
                .iter()
                .map(|(domain, part)| domain.encoding.predict(&mut learner, part))
                .collect::<Result<_>>()?;
        }
        let mut outside = [Vec::new(), Vec::new()];
        for (nth, (Domain { data, .. }, part)) in parts.into_iter().enumerate() {
            let (name, own) = (&data.setup.name, answers.as_ref().map(|answers| &answers[nth][..]));
            let (answered, part) = (answered(&part, own), HeldOut { domain: Some(name), ..part });
            for metric in [Metric::F1, Metric::ExactMatch] {
                part.record_score(trial, metric, mean(&points(&answered, metric)));
            }
            Answered::store(&answered, &part.name(), trial);
            let own = own.unwrap_or_default();
            for expert in 0..own.first().map_or(0, |answer| answer.gate.len()) {
                let weights: Vec<f64> = own.iter().map(|answer| answer.gate[expert]).collect();
                part.record_score(trial, format!("gate{expert}"), 100.0 * mean(&weights));
            }
            if self.design.out_of_domain.contains(name) {
                outside[part.place].extend(points(&answered, Metric::F1));
            }
        }
        [trial.test, trial.validation] = outside.map(|scores| Some(mean(&scores)));
        Ok(answers.is_none())
    }
}

/// A model that has diverged gives no `answers`, and is judged as one that always says that there is none.
fn answered(part: &HeldOut<'_>, answers: Option<&[Answer]>) -> Vec<Answered> {
    judged(&part.examples, answers.unwrap_or(&vec![Answer::default(); part.examples.len()]))
}
