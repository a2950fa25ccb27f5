//! The stages as the runner sees them: their checks, their costs and their jobs.

use super::stages::Stages;
use crate::protocol::Job;
use crate::results::extras::Extras;
use crate::results::{Manifest, Trial};
use crate::runner::data::Data;
use crate::runner::executor::{Executor, Share};
use crate::runner::extras;
use crate::runner::saved::HeldOutScores;
use crate::runner::worker::Worker;
use crate::study::TrainSize;
use crate::study::boba::{Form, Group, MAIN_STAGE, Stage};
use crate::system::error::Result;

/// The examples of a stage whose edits a report describes.
const EDITED_EXAMPLES: usize = 50;

impl Stages<'_> {
    fn stage_of(&self, job: &Job) -> &Stage {
        self.design.stage(&job.key.cell.augmentation).expect("the jobs are made from the stages")
    }

    /// Trains again each stage before this one whose model is lost or damaged. Their stored trials stay as they are.
    /// Gives the trial of one that failed.
    fn restore_parents(&self, stage: &Stage, seed: u32, worker: Worker<'_>) -> Result<Option<Trial>> {
        for parent in stage.parents.iter().filter_map(|name| self.design.stage(name)) {
            if self.models.finished(&self.folder_of(parent, seed)).is_some() {
                continue;
            }
            if let Some(failed) = self.restore_parents(parent, seed, worker)? {
                return Ok(Some(failed));
            }
            let folder = self.folder_of(parent, seed);
            let _lock = folder.take_turn()?;
            let (trial, _) = self.train_and_score(parent, &self.design.job(parent, seed), worker);
            if trial.error.is_some() {
                return worker.stop.check().map(|()| Some(trial));
            }
            if let Some(stored) = self.folder.contents()?.1.iter().find(|stored| stored.key == trial.key) {
                HeldOutScores::of(&trial).warn_unless(HeldOutScores::of(stored), folder.path());
            }
        }
        Ok(None)
    }
}

impl Executor for Stages<'_> {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn check(&self, share: &Share) -> Result<()> {
        let check = |stage| share.parts.iter().try_for_each(|&seed| self.folder_of(stage, seed as u32).check_free());
        self.design.stages.iter().filter(|_| self.folder.path().join("checkpoints").exists()).try_for_each(check)
    }

    /// Each domain's facts, and what each augmenting stage of the poster does to its domains.
    fn extras(&self, _: &Share) -> Result<Extras> {
        let (mut found, method) = (Extras::default(), self.method());
        found.datasets =
            self.prepared.datasets.iter().map(|data| (data.setup.name.clone(), extras::facts(data))).collect();
        let augments = |stage: &&Stage| stage.setting("dose") > 0.0 && stage.setting("epochs") > 0.0;
        for stage in self.design.stages.iter().filter(augments) {
            for (data, count) in self.training(stage) {
                if stage.setting("back_translation") > 0.0 {
                    method.1.prepare(&data.examples(&data.sample(0, TrainSize::Rows(count))?.sample), &data.stop)?;
                }
                if matches!(stage.row, Some((Group::Table3, _))) && stage.setting("frozen_experts") == 0.0 {
                    let rows = data.rows(method, TrainSize::Rows(count.min(EDITED_EXAMPLES)), (0, 0), &stage.config)?;
                    let edits = extras::edits(data, &data.examples(&rows.sample), &rows.added);
                    found.edits.entry(data.setup.name.clone()).or_default().insert(stage.name.clone(), edits);
                }
            }
        }
        Ok(found)
    }

    fn cost(&self, job: &Job) -> f64 {
        let encoders = |stage: &&Stage| match stage.form {
            Form::EncoderGate => stage.parents.len() + 1,
            Form::MlpGate | Form::Average => stage.parents.len(),
            Form::Same | Form::Adversarial => 1,
        };
        let stage = self.stage_of(job);
        let encoders = self.design.lineage(stage).iter().map(encoders).max().unwrap_or(1) as f64;
        let passes = if stage.setting("frozen_experts") > 0.0 { encoders + 2.0 } else { 3.0 * encoders };
        let cost = |data: &Data, examples: usize| {
            examples as f64 * data.number.map_or(0.0, |number| self.prepared.models[0].needs.efforts[number].cost)
        };
        let trained: f64 = self.training(stage).map(|(data, count)| cost(data, count)).sum();
        let scored = self.prepared.datasets.iter().filter(|_| stage.scored);
        let scored: f64 = scored.map(|data| cost(data, data.setup.validation + data.setup.test)).sum();
        passes * trained * stage.setting("epochs") * (1.0 + stage.setting("dose")) + encoders * scored
    }

    /// A mixture is its experts and its gate, and its stage holds them twice: as they start, and as they are saved.
    fn models_held(&self) -> Option<u64> {
        Some(2 * (self.boba.in_domain.len().max(self.boba.out_of_domain.len()) as u64 + 1))
    }

    fn train(&self, job: &Job, worker: Worker<'_>) -> Result<Trial> {
        let (stage, seed) = (self.stage_of(job), job.seed);
        let folder = self.folder_of(stage, seed);
        // Another run may be at the same stage, and then this one takes its weights.
        let _lock = folder.take_turn()?;
        if let Some(failed) = self.restore_parents(stage, seed, worker)? {
            return Ok(failed);
        }
        let (trial, hardware) = self.train_and_score(stage, job, worker);
        worker.record(&trial, hardware.as_deref())?;
        let is_parent = self.design.stages.iter().any(|other| other.parents.contains(&stage.name));
        if trial.error.is_none() && !is_parent && !self.prepared.study.save_best && stage.name != MAIN_STAGE {
            folder.remove()?;
        }
        Ok(trial)
    }
}
