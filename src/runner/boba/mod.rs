//! Carries out a study of BoBA: a trial for each stage and seed, each once its parents are trained.

mod checkpoint;
mod queue;
mod stage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::answers::{AnswerTask, pretrained};
use super::prepare::{Data, Prepared, answering, arm_basis};
use super::progress::Failures;
use super::saved::HeldOutScores;
use super::task::{Size, Work};
use super::{Phase, RunOptions, extras};
use crate::augment::Augmenter;
use crate::data::Example;
use crate::models::{Pretrained, Reading};
use crate::nn::Device;
use crate::results::extras::Extras;
use crate::results::{Basis, Folder, Journal, Manifest, Status, Trial};
use crate::study::boba::{BobaDesign, Form, Stage};
use crate::study::{Answering, Arm, Design, TrainSize, portable_id};
use crate::system::error::{Error, Result};

/// A study's stages, with everything that they share.
pub struct Stages<'a> {
    prepared: &'a Prepared<'a>,
    pub design: BobaDesign,
    model: &'a Pretrained,
    /// The checkpoints that stages start from, by their ids.
    starts: BTreeMap<String, Pretrained>,
    domains: Vec<Domain<'a>>,
    answering: Answering,
    checkpoints: PathBuf,
    checkpoint_seconds: f64,
    /// By [`Basis::name`].
    bases: BTreeMap<String, Value>,
}

struct Domain<'a> {
    data: &'a Data,
    task: &'a AnswerTask,
    size: &'a Size,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub stage: &'a Stage,
    seed: u32,
    /// The scores of its trial, if that is stored. It is then trained again only for the weights that a new one starts
    /// from.
    pub stored: Option<HeldOutScores>,
}

impl<'a> Stages<'a> {
    /// `None` for a study of Algorithm 1. `folder` is the study's own.
    pub fn new(prepared: &'a Prepared<'a>, folder: &Path) -> Result<Option<Self>> {
        let (Some(boba), loaded) = (&prepared.study.boba, &prepared.models[0]) else { return Ok(None) };
        let model = pretrained(&loaded.model)?;
        let domain = |(data, task): (&'a Data, &'a super::task::Task)| match &task.work {
            Work::Answers(own) => Some(Domain { data, task: own, size: &task.size }),
            Work::Labels(_) => None,
        };
        let mut stages = Self {
            prepared,
            design: boba.design(&loaded.setup.name, model.blocks()),
            model,
            starts: BTreeMap::new(),
            domains: prepared.datasets.iter().zip(&loaded.tasks).filter_map(domain).collect(),
            answering: answering(prepared.study, &prepared.datasets),
            checkpoints: folder.join("checkpoints"),
            checkpoint_seconds: boba.checkpoint_seconds,
            bases: BTreeMap::new(),
        };
        for stage in &stages.design.stages {
            let Some(id) = &stage.start else { continue };
            if !stages.starts.contains_key(id) {
                stages.starts.insert(id.clone(), stages.load(id)?);
            }
            let (is_mixture, wanted) = (stages.starts[id].reader(false)?.is_mixture(), stage.step > 2);
            if is_mixture != wanted {
                let kind = if wanted { "a mixture that an earlier study saved" } else { "one model" };
                return Err(
                    Error::input(format!("stage {} cannot start from {id}", stage.step)).help(format!("give {kind}"))
                );
            }
        }
        stages.bases = stages.bases();
        Ok(Some(stages))
    }

    fn load(&self, id: &str) -> Result<Pretrained> {
        let (max_length, lowercase) = self.prepared.models[0].model.reading();
        let model = Pretrained::load(
            id,
            Reading { max_length: Some(max_length), lowercase: Some(lowercase), questions: true },
        )?;
        self.model.check_like(&model, id).map(|()| model)
    }

    /// The study's one arm. A stage's settings give its dose and its chances.
    fn method(&self) -> (&'a Arm, &'a dyn Augmenter) {
        (&self.prepared.study.arms[0], self.prepared.augmenters[0].as_ref())
    }

    fn bases(&self) -> BTreeMap<String, Value> {
        let Prepared { study, models, .. } = self.prepared;
        let (cell, setup) = (self.design.cell(""), &models[0].setup);
        let domains: Value =
            self.domains.iter().map(|Domain { data, .. }| (&data.setup.name, data.basis(study))).collect();
        let shared = [
            (Basis::Seed, json!(study.seed)),
            (Basis::Dataset(&cell.dataset), domains),
            (Basis::Model(&cell.model), json!({"weights": setup.digest, "training": setup.training})),
        ];
        let (arm, augmenter) = self.method();
        let mut augmenter = arm_basis(arm, augmenter);
        augmenter["settings"].as_object_mut().map(|settings| settings.remove("back_translation"));
        let own = |stage: &Stage| {
            let Stage { form, parents, start, datasets, config, .. } = stage;
            let start = start.as_ref().map(|id| self.starts[id].digest());
            let augmenter = Some(&augmenter).filter(|_| stage.setting("dose") > 0.0);
            let basis = json!({"form": form, "parents": parents, "start": start, "datasets": datasets, "settings": config, "augmenter": augmenter});
            (Basis::Arm(&stage.name).name(), basis)
        };
        shared
            .into_iter()
            .map(|(basis, value)| (basis.name(), value))
            .chain(self.design.stages.iter().map(own))
            .collect()
    }

    /// Identifies everything that a stage's weights depend on.
    fn digest(&self, stage: &Stage) -> String {
        let names = self
            .design
            .lineage(stage)
            .into_iter()
            .flat_map(|stage| Basis::behind(&self.design.cell(&stage.name)).map(|basis| basis.name()));
        crate::system::hash::digest(names.map(|name| json!(self.bases.get(&name)).to_string()))
    }

    pub fn manifest(&self, devices: &[Device]) -> Manifest {
        let (manifest, mut design) = (self.prepared.manifest(devices), self.design.clone());
        design.stages.iter_mut().filter_map(|stage| stage.start.as_mut()).for_each(|id| *id = portable_id(id));
        let cells = design.stages.iter().map(|stage| design.cell(&stage.name)).collect();
        Manifest {
            study: Design { cells, boba: Some(design), ..manifest.study },
            bases: self.bases.clone(),
            ..manifest
        }
    }

    /// The domains that `stage` trains on, each with the size of its sample.
    fn training(&self, stage: &'a Stage) -> impl Iterator<Item = (&Domain<'a>, usize)> {
        let most = stage.config.get("sample").map_or(usize::MAX, |count| count as usize);
        let own = self.domains.iter().filter(|domain| stage.datasets.contains(&domain.data.setup.name));
        own.map(move |domain| (domain, most.min(domain.data.setup.train)))
    }

    /// The work of a stage, in the units of a trial's cost.
    fn cost(&self, stage: &'a Stage) -> f64 {
        let encoders = |stage: &&Stage| match stage.form {
            Form::EncoderGate => stage.parents.len() + 1,
            Form::MlpGate | Form::Average => stage.parents.len(),
            Form::Same | Form::Adversarial => 1,
        };
        let encoders = self.design.lineage(stage).iter().map(encoders).max().unwrap_or(1) as f64;
        let passes = if stage.setting("frozen_experts") > 0.0 { encoders + 2.0 } else { 3.0 * encoders };
        let tokens = |(domain, count): (&Domain<'_>, usize)| {
            (domain.size.tokens * count) as f64 / domain.data.setup.train as f64
        };
        let trained =
            self.training(stage).map(tokens).sum::<f64>() * stage.setting("epochs") * (1.0 + stage.setting("dose"));
        let scored = self.domains.iter().filter(|_| stage.scored).map(|domain| domain.size.held_out_tokens);
        (passes * trained + encoders * scored.sum::<usize>() as f64) * self.domains[0].size.dense as f64
    }

    /// The work of all these jobs.
    pub fn cost_of(&self, jobs: &[Job<'a>]) -> f64 {
        let stages = jobs.chunk_by(|a, b| a.stage.name == b.stage.name);
        stages.map(|seeds| seeds.len() as f64 * self.cost(seeds[0].stage)).sum()
    }

    /// What this run has to do, parents first, and how many trials its share of the study has in all.
    pub fn jobs(&'a self, stored: &[Trial], options: &RunOptions) -> (Vec<Job<'a>>, usize) {
        let done = stored.iter().filter(|trial| trial.status != Status::Failed);
        let done: HashMap<_, _> = done.map(|trial| (&trial.key, HeldOutScores::of(trial))).collect();
        let mut parents: HashSet<(&String, u32)> = HashSet::new();
        let phases = Phase::of(self.prepared.study);
        let last = phases.iter().position(|&phase| Some(phase) == options.until).unwrap_or(phases.len());
        let (seeds, mut jobs) = (options.share(0..self.design.seeds), Vec::<Job<'a>>::new());
        for stage in self.design.stages.iter().rev().filter(|stage| usize::from(stage.step) <= last) {
            for &seed in seeds.iter().rev() {
                let stored = done.get(&self.design.key(&stage.name, seed)).copied();
                if stored.is_none() || parents.contains(&(&stage.name, seed)) && self.trained(stage, seed).is_none() {
                    jobs.push(Job { stage, seed, stored });
                    parents.extend(stage.parents.iter().map(|parent| (parent, seed)));
                }
            }
        }
        jobs.reverse();
        (jobs, seeds.len() * self.design.stages.len())
    }

    /// Each domain's facts, and what each augmenting stage of the poster does to its first domain. Translates too.
    pub fn extras(&'a self) -> Result<Extras> {
        const SHOWN: usize = 50;
        let (mut found, method) = (Extras::default(), self.method());
        found.datasets =
            self.domains.iter().map(|Domain { data, .. }| (data.setup.name.clone(), extras::facts(data))).collect();
        for stage in
            self.design.stages.iter().filter(|stage| stage.setting("dose") > 0.0 && stage.setting("epochs") > 0.0)
        {
            for (Domain { data, .. }, count) in self.training(stage) {
                let examples = |sample: &[usize]| -> Vec<&Example> {
                    sample.iter().map(|&place| &data.split.train.examples[place]).collect()
                };
                if stage.setting("back_translation") > 0.0 {
                    method.1.prepare(&examples(&data.split.sample(&data.stream, 0, TrainSize::Rows(count))))?;
                }
                if matches!(stage.row, Some((crate::study::boba::Group::Table3, _)))
                    && stage.setting("frozen_experts") == 0.0
                {
                    let rows = data.rows(method, TrainSize::Rows(count.min(SHOWN)), (0, 0), &stage.config)?;
                    let edits = extras::edits(data, &examples(&rows.sample), &rows.added);
                    found.edits.entry(data.setup.name.clone()).or_default().insert(stage.name.clone(), edits);
                }
            }
        }
        Ok(found)
    }

    pub fn run(
        &'a self,
        (folder, journal): (&Folder, &Journal),
        stored: &[Trial],
        workers: &[Device],
        options: &RunOptions,
    ) -> Result<Failures> {
        extras::store(self.prepared, folder, self.extras()?)?;
        let (jobs, trials) = self.jobs(stored, options);
        let queue = queue::Queue::new(self, jobs, trials, workers.len());
        let outcome = crate::system::threads::each(workers, |&device| queue.work(device, journal));
        let failures = queue.close();
        outcome.map(|_| failures)
    }
}
