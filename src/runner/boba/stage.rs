//! One stage for one seed: trained into a checkpoint, from wherever it was left, and then scored from that checkpoint.

use std::time::Instant;

use super::checkpoint::{Checkpoint, Training};
use super::{Domain, Job, Stages};
use crate::models::{GateKind, Pretrained, Reader};
use crate::nn::Device;
use crate::results::answers::Answered;
use crate::results::{Journal, Score, Status, Trial, hardware};
use crate::runner::answers::{judged, points};
use crate::runner::saved::HeldOutScores;
use crate::runner::trial::HeldOut;
use crate::stats::mean;
use crate::stats::random::Stream;
use crate::study::boba::{Form, MAIN_STAGE, Stage};
use crate::study::{Answering, Metric, Split, TrainSize};
use crate::system::error::{Error, Result};
use crate::system::threads::guarded;
use crate::train::{Answer, Answerer, Course, Recipe, in_turn};

/// Where a stage is trained.
#[derive(Clone, Copy)]
struct Machine<'a> {
    device: Device,
    hardware: Option<&'a str>,
}

impl<'a> Stages<'a> {
    fn checkpoint(&self, stage: &Stage, seed: u32) -> Checkpoint {
        let cell = self.design.cell(&stage.name).to_string();
        Checkpoint::at(self.checkpoints.join(cell.rsplit('/').next().unwrap_or_default()).join(format!("seed{seed}")))
    }

    /// It is an error if a stage of these `seeds` would be saved over a model that no study wrote.
    pub fn check_free(&self, seeds: &[u32]) -> Result<()> {
        let mut stages = self.design.stages.iter().filter(|_| self.checkpoints.exists());
        stages.try_for_each(|stage| seeds.iter().try_for_each(|&seed| self.checkpoint(stage, seed).check_free()))
    }

    /// `None` unless the stage was finished as it would now be trained. Its model may have been damaged since.
    fn finished(&self, stage: &Stage, seed: u32) -> Option<Training> {
        self.checkpoint(stage, seed).finished().filter(|training| training.digest == self.digest(stage))
    }

    /// `None` unless the stage is finished, and its model is as it was saved.
    pub fn trained(&self, stage: &Stage, seed: u32) -> Option<Training> {
        self.finished(stage, seed)
            .filter(|training| training.fit.diverged || self.model_of(stage, seed, training).is_ok())
    }

    /// The model that `training` saved. The files are checked after loading, in case another run is replacing them.
    fn model_of(&self, stage: &Stage, seed: u32, training: &Training) -> Result<Pretrained> {
        let checkpoint = self.checkpoint(stage, seed);
        let model = self.load(&checkpoint.path().to_string_lossy())?;
        checkpoint.check_model(training).map(|()| model)
    }

    /// A failure in training is recorded in the trial. An error is a failure to record it.
    pub fn carry_out(&self, Job { stage, seed, stored }: Job<'a>, device: Device, journal: &Journal) -> Result<Trial> {
        let (checkpoint, started) = (self.checkpoint(stage, seed), Instant::now());
        // Another run may be at the same stage, and then this one takes its weights.
        let _lock = checkpoint.take_turn()?;
        let (machine, mut trained_on) = (Machine { device, hardware: journal.hardware() }, None);

        let parents: Vec<String> =
            stage.parents.iter().map(|parent| self.design.key(parent, seed).to_string()).collect();
        let mut trial = Trial {
            stage: Some(format!("stage{}", stage.step)),
            parent: Some(parents.join(" ")).filter(|parents| !parents.is_empty()),
            device: Some(device.to_string()),
            ..Trial::new(self.design.key(&stage.name, seed), stage.config.clone(), Metric::F1.to_string())
        };
        let mut train_and_score = || {
            let training = self.trained(stage, seed).map_or_else(|| self.train(stage, seed, machine), Ok)?;
            trained_on.clone_from(&training.hardware);
            let scoring = Instant::now();
            let diverged = self.score(stage, &training, device, &mut trial)?;
            trial.status = if diverged || training.fit.diverged { Status::Diverged } else { Status::Ok };
            (trial.examples, trial.train_rows) = (Some(training.rows[0] as u32), Some(training.rows[1] as u32));
            trial.config.set("parameters", training.parameters as f64);
            trial.config.extend(training.best.map(|(epoch, _)| ("best_epoch", epoch as f64)));
            trial.config.extend(training.fit.lowered_micro_batch(&self.prepared.models[0].training));
            (trial.steps, trial.curve) = (Some(training.fit.steps as u32), training.fit.curve);
            Ok(training.seconds + scoring.elapsed().as_secs_f64())
        };
        let outcome = guarded(|| in_turn(device, &mut train_and_score));
        trial.seconds = Some(*outcome.as_ref().unwrap_or(&started.elapsed().as_secs_f64()));
        trial.error = outcome.err().map(|error| error.to_string());
        match stored {
            None => journal.append(&trial, trained_on.as_deref().or(machine.hardware))?,
            Some(stored) if trial.error.is_none() => HeldOutScores::of(&trial).warn_unless(stored, checkpoint.path()),
            Some(_) => {}
        }
        let is_parent = self.design.stages.iter().any(|other| other.parents.contains(&stage.name));
        if trial.error.is_none() && !is_parent && !self.prepared.study.save_best && stage.name != MAIN_STAGE {
            checkpoint.remove()?;
        }
        Ok(trial)
    }

    /// The stage's model as it starts; `None` if a parent has diverged.
    fn reader(&self, stage: &Stage, seed: u32) -> Result<Option<Reader>> {
        let mut parents = Vec::new();
        for parent in stage.parents.iter().filter_map(|name| self.design.stage(name)) {
            let training = self.finished(parent, seed).ok_or_else(|| {
                Error::failure(format!("the checkpoint of {} was removed during the run", parent.name))
                    .help("run the study again, which trains it again")
            })?;
            if training.fit.diverged {
                return Ok(None);
            }
            parents.push(self.model_of(parent, seed, &training)?);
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

    fn answering(&self, stage: &Stage) -> Answering {
        let length_penalty = stage.config.get("length_penalty").unwrap_or(self.answering.length_penalty);
        Answering { length_penalty, ..self.answering }
    }

    fn train(&self, stage: &'a Stage, seed: u32, machine: Machine<'_>) -> Result<Training> {
        let checkpoint = self.checkpoint(stage, seed);
        let mut training = Training { digest: self.digest(stage), ..Training::default() };
        if self.finished(stage, seed).is_some() {
            checkpoint.warn_damaged();
        }
        checkpoint.reopen()?;
        match self.reader(stage, seed)? {
            None => training.fit.diverged = true,
            Some(reader) => {
                let mut drawn = Vec::new();
                for (Domain { data, task, .. }, count) in self.training(stage).filter(|_| stage.setting("epochs") > 0.0)
                {
                    let rows = data.rows(self.method(), TrainSize::Rows(count), (0, seed), &stage.config)?;
                    let added = task.training_windows(rows.added.iter().map(|row| &row.example))?;
                    training.rows = [training.rows[0] + count, training.rows[1] + count + added.len()];
                    drawn.push((task, rows.sample, added));
                }
                let windows: Vec<_> = drawn
                    .iter()
                    .zip(0..)
                    .flat_map(|((task, sample, added), domain)| task.course(sample, added, domain))
                    .collect();
                let config = stage.config.clone();
                training = Recipe::new(&self.prepared.models[0].training, &config).within_memory(|recipe| {
                    let fit = || {
                        let course = Course::new(windows.clone(), recipe.clone(), &config, &self.answering);
                        let fresh =
                            Training { digest: training.digest.clone(), rows: training.rows, ..Training::default() };
                        self.fit((stage, seed), &reader, course, fresh, machine)
                    };
                    // The best epoch may have been saved before an interruption, and damaged since.
                    let was_interrupted = checkpoint.has_progress();
                    match fit()? {
                        fitted
                            if was_interrupted
                                && !fitted.fit.diverged
                                && self.model_of(stage, seed, &fitted).is_err() =>
                        {
                            checkpoint.warn_damaged();
                            checkpoint.remove_progress().and_then(|()| fit())
                        }
                        fitted => Ok(fitted),
                    }
                })?;
                training.parameters = reader.answering_parameters();
            }
        }
        checkpoint.finish(&training).map(|()| training)
    }

    /// Leaves in the stage's folder the epoch with the best F1 on the validation sets of its own domains.
    fn fit(
        &self,
        (stage, seed): (&'a Stage, u32),
        reader: &Reader,
        mut course: Course<'_>,
        fresh: Training,
        machine: Machine<'_>,
    ) -> Result<Training> {
        // Variants of a stage share their order and their dropout.
        let stream = Stream::new(self.prepared.study.seed).child("boba").child(seed).child(stage.step);
        let (checkpoint, answering) = (self.checkpoint(stage, seed), self.answering(stage));
        let mut answerer = Answerer::new(reader, machine.device, course.recipe.training.precision, stream)?;
        let resumed = checkpoint.resume(&mut answerer, &fresh.digest)?;
        resumed
            .iter()
            .for_each(|saved| eprintln!("{}, seed {seed}: going on from step {}", stage.name, saved.fit.steps));
        let (mut training, mut saved) = (resumed.unwrap_or(fresh), Instant::now());
        training.hardware = hardware::join(training.hardware.as_deref().into_iter().chain(machine.hardware));
        while !course.is_over(&training.fit) {
            answerer.step(&mut course, &mut training.fit)?;
            if course.recipe.epochs > 1 && course.ends_epoch(&training.fit) {
                let mut scores = Vec::new();
                for (Domain { data, task, .. }, _) in self.training(stage) {
                    for part in data.parts().filter(|part| part.split == Split::Validation) {
                        let answers = answerer.answer(part.examples, &task.held_out[part.place], &answering)?;
                        scores.extend(points(&judged(part.examples, answers.as_deref()), Metric::F1));
                    }
                }
                if training.best.is_none_or(|(_, best)| mean(&scores) > best) {
                    training.model = Some(checkpoint.save_model(&answerer, self.model, &answering)?);
                    training.best = Some((training.fit.curve.len(), mean(&scores)));
                }
            }
            if saved.elapsed().as_secs_f64() >= self.checkpoint_seconds {
                training.seconds += std::mem::replace(&mut saved, Instant::now()).elapsed().as_secs_f64();
                checkpoint.save_progress(&answerer, &training)?;
            }
        }
        if training.best.is_none() && !training.fit.diverged {
            training.model = Some(checkpoint.save_model(&answerer, self.model, &answering)?);
        }
        training.seconds += saved.elapsed().as_secs_f64();
        Ok(training)
    }

    /// Scores a stage that could be a row on every domain. Gives whether its outputs have stopped being numbers.
    fn score(&self, stage: &Stage, training: &Training, device: Device, trial: &mut Trial) -> Result<bool> {
        if !stage.scored {
            return Ok(false);
        }
        let parts: Vec<(&Domain<'_>, HeldOut<'_>)> = self
            .domains
            .iter()
            .flat_map(|domain| domain.data.parts().take(2).map(move |part| (domain, part)))
            .collect();
        let mut answers: Option<Vec<Vec<Answer>>> = None;
        if !training.fit.diverged {
            let (reader, precision) = (
                self.model_of(stage, trial.key.slot.seed, training)?.reader(true)?,
                self.prepared.models[0].training.precision,
            );
            let mut answerer = Answerer::new(&reader, device, precision, Stream::new(0))?;
            let answer = |(domain, part): &(&Domain<'_>, HeldOut<'_>)| {
                answerer.answer(part.examples, &domain.task.held_out[part.place], &self.answering(stage))
            };
            answers = parts.iter().map(answer).collect::<Result<_>>()?;
        }
        let mut outside = [Vec::new(), Vec::new()];
        for (nth, (Domain { data, .. }, part)) in parts.into_iter().enumerate() {
            let (name, own) = (&data.setup.name, answers.as_ref().map(|answers| &answers[nth][..]));
            let (part, answered) = (HeldOut { domain: Some(name), ..part }, judged(part.examples, own));
            for metric in [Metric::F1, Metric::ExactMatch] {
                part.record(trial, metric, mean(&points(&answered, metric)));
            }
            Answered::store(&answered, &part.name(), trial);
            let own = own.unwrap_or_default();
            for expert in 0..own.first().map_or(0, |answer| answer.gate.len()) {
                let value = 100.0 * mean(&own.iter().map(|answer| answer.gate[expert]).collect::<Vec<_>>());
                trial.scores.push(Score {
                    split: part.split,
                    domain: Some(name.clone()),
                    metric: format!("gate{expert}"),
                    value,
                });
            }
            if self.design.out_of_domain.contains(name) {
                outside[part.place].extend(points(&answered, Metric::F1));
            }
        }
        [trial.test, trial.validation] = outside.map(|scores| Some(mean(&scores)));
        Ok(answers.is_none())
    }
}
