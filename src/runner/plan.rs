//! What a study still has to do: each run of Algorithm 1 with its scores so far, and the `plan` command over them.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::prepare::{Prepared, Setting};
use super::task::Work;
use super::{RunOptions, boba, checks, devices, machine};
use crate::nn::{Device, Fused};
use crate::results::{Folder, Trial};
use crate::study::protocol::Validation;
use crate::study::{Cell, Protocol, Slot, Strategy, Study, TrialKey};
use crate::system::error::Result;
use crate::system::threads::cores;
use crate::text::prose::counted;
use crate::train::{Answerer, Course, Learner, Recipe};

/// How many configs are drawn, among all the runs, to estimate costs. Drawing a million takes many seconds.
const COSTED_CONFIGS: usize = 30_000;

/// One run of Algorithm 1.
pub struct Run<'a> {
    pub cell: &'a Cell,
    pub repeat: u32,
    pub setting: Setting<'a>,
    pub scores: Validation,
    /// The costs of a full trial and of a short one.
    full: Costs,
    short: Costs,
}

#[derive(Default)]
struct Costs {
    /// Of the first configs. Any later one is taken to cost their mean.
    first: Vec<f64>,
    mean: f64,
}

impl<'a> Run<'a> {
    pub fn all(prepared: &'a Prepared<'_>, cells: &[&'a Cell], stored: &[Trial]) -> Vec<Self> {
        let mut scores: HashMap<(&Cell, u32), Validation> = HashMap::new();
        for trial in stored {
            scores
                .entry((&trial.key.cell, trial.key.repeat))
                .or_default()
                .extend(trial.usable_validation().map(|score| (trial.key.slot, score)));
        }
        let protocol = &prepared.design.protocol;
        let costed = (COSTED_CONFIGS / (cells.len() * protocol.repeats as usize).max(1)).max(1) as u32;
        let costs = |run: &Self, short: bool| {
            let slots = (0..protocol.configs.min(costed)).map(|config| Slot { config, seed: 0, short });
            let first: Vec<f64> = slots.map(|slot| run.cost(slot)).collect();
            Costs { mean: crate::stats::mean(&first), first }
        };
        let run = |(cell, repeat): (&'a Cell, u32)| {
            let scores = scores.remove(&(cell, repeat)).unwrap_or_default();
            let (full, short) = Default::default();
            let mut run = Self { cell, repeat, setting: prepared.setting(cell), scores, full, short };
            run.full = costs(&run, false);
            if protocol.search == Strategy::Halving {
                run.short = costs(&run, true);
            }
            run
        };
        cells.iter().flat_map(|&cell| (0..protocol.repeats).map(move |repeat| (cell, repeat))).map(run).collect()
    }

    pub fn key(&self, slot: Slot) -> TrialKey {
        TrialKey { cell: self.cell.clone(), repeat: self.repeat, slot }
    }

    pub fn cost(&self, slot: Slot) -> f64 {
        self.setting.cost(self.cell.size, &self.setting.config(&self.key(slot)))
    }

    /// What [`Self::cost_left`] counts for a trial.
    pub fn estimate(&self, slot: Slot) -> f64 {
        let costs = if slot.short { &self.short } else { &self.full };
        costs.first.get(slot.config as usize).copied().unwrap_or(costs.mean)
    }

    pub fn done(&self, protocol: &Protocol) -> usize {
        protocol.used(&self.scores).len()
    }

    /// The work left. A trial whose config is not yet chosen is taken to cost the mean.
    pub fn cost_left(&self, protocol: &Protocol) -> f64 {
        let Err(waiting) = protocol.select(&self.scores) else { return 0.0 };
        let later = protocol.trials() - self.done(protocol) - waiting.0.len();
        waiting.0.iter().map(|&slot| self.estimate(slot)).sum::<f64>() + later as f64 * self.full.mean
    }
}

/// How much of a study is done, and what the rest will take. It displays as text, and serialises as `plan --json`.
#[derive(Debug, Serialize)]
pub struct Plan {
    cells: usize,
    trials_per_cell: usize,
    trials: usize,
    done: usize,
    left: usize,
    jobs: usize,
    /// Estimates, from a few timed steps of each model.
    seconds: f64,
    memory_bytes: u64,
}

impl Study {
    /// Checks the study as a run would, tries each augmenter that does not translate, and times a few steps. It writes
    /// nothing.
    pub fn plan(&self, options: &RunOptions) -> Result<Plan> {
        checks::phase(self, options)?;
        let folder = Folder::at(&options.results.join(&self.name));
        let (prepared, devices) = devices::prepare(self, &folder, &options.device)?;
        let jobs = devices::workers(&prepared, &devices, options.jobs).len();
        // Left alone, the timed steps would borrow the cores that the other workers will need.
        let probe = |setting: &Setting<'_>, device| Fused::on_cores((cores() / jobs).max(1), || probe(setting, device));
        let plan = |cells: usize, trials: usize, done: usize, seconds: f64| Plan {
            cells,
            trials_per_cell: trials / cells.max(1),
            trials,
            done,
            left: trials - done,
            jobs,
            seconds: seconds / jobs.min(machine::lanes(&devices)) as f64,
            memory_bytes: machine::shared_memory(&prepared) + jobs as u64 * machine::worker_memory(&prepared),
        };
        let stages = boba::Stages::new(&prepared, folder.path())?;
        crate::system::disk::check_writable(folder.path())?;
        checks::before_writing(&prepared, stages.as_ref(), &folder, options)?;
        let stored = folder.resumable(&super::manifest(&prepared, stages.as_ref(), &devices))?;
        if let Some(stages) = &stages {
            let (jobs, trials) = stages.jobs(&stored, options);
            let cost = stages.cost_of(&jobs);
            let setting = prepared.setting(&prepared.design.cells[0]);
            let seconds = if cost > 0.0 { cost * probe(&setting, devices[0])? } else { 0.0 };
            return Ok(plan(
                stages.design.stages.len(),
                trials,
                trials - jobs.iter().filter(|job| job.stored.is_none()).count(),
                seconds,
            ));
        }
        let (cells, protocol) = (options.share(&prepared.design.cells), &self.protocol);
        checks::augmenters(&prepared, &cells)?;
        let runs = Run::all(&prepared, &cells, &stored);

        let mut seconds = 0.0;
        for runs in runs.chunk_by(|a, b| (&a.cell.model, &a.cell.dataset) == (&b.cell.model, &b.cell.dataset)) {
            let cost: f64 = runs.iter().map(|run| run.cost_left(protocol)).sum();
            if cost > 0.0 {
                seconds += cost * probe(&runs[0].setting, devices[0])?;
            }
        }
        Ok(plan(cells.len(), runs.len() * protocol.trials(), runs.iter().map(|run| run.done(protocol)).sum(), seconds))
    }
}

/// Seconds for each unit of cost: the last of some ever longer bouts of training, the first ones being warm-up.
fn probe(Setting { task, data, loaded, .. }: &Setting<'_>, device: Device) -> Result<f64> {
    let config = loaded.setup.search.draw(&data.stream, 0);
    let recipe = Recipe { epochs: 1, ..Recipe::new(&loaded.training, &config) };
    let (precision, batch_size) = (recipe.training.precision, recipe.training.batch_size);
    // Trains on so many inputs, and gives their tokens.
    let mut bout: Box<dyn FnMut(usize) -> Result<usize>> = match &task.work {
        Work::Labels(task) => {
            let mut learner = Learner::new(&task.classifier, device, precision, data.stream)?;
            let examples =
                task.train.iter().zip(&data.split.train.examples).map(|(tokens, example)| (tokens, example.label));
            Box::new(move |count| {
                let bout: Vec<_> = examples.clone().cycle().take(count).collect();
                learner.fit(&bout, &recipe).map(|_| bout.iter().map(|(tokens, _)| tokens.ids.len()).sum())
            })
        }
        Work::Answers(task) => {
            let mut answerer = Answerer::new(&task.reader, device, precision, data.stream)?;
            Box::new(move |count| {
                let bout: Vec<_> = task.train.iter().flatten().cycle().take(count).map(|window| (window, 0)).collect();
                let tokens = bout.iter().map(|(window, _)| window.tokens.ids.len()).sum();
                answerer.fit(&mut Course::new(bout, recipe.clone(), &config, &task.answering)).map(|_| tokens)
            })
        }
    };
    // A GPU first has to load its kernels and record its graphs.
    let (mut count, enough) = (batch_size.min(8), if device == Device::Cpu { batch_size } else { 64 * batch_size });
    loop {
        let started = Instant::now();
        let tokens = bout(count)?;
        if count >= enough && started.elapsed() > Duration::from_millis(200) {
            return Ok(started.elapsed().as_secs_f64() / (3 * tokens * task.size.dense) as f64);
        }
        count = (2 * count).max(batch_size);
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cells, trials_per_cell, trials, done, left, jobs, seconds, memory_bytes } = self;
        write!(
            out,
            "{} ({} of {trials_per_cell}): {done} done, {left} left",
            counted(*trials, "trial"),
            counted(*cells, "cell")
        )?;
        if *left > 0 {
            let (time, memory) = (super::progress::roughly(*seconds), *memory_bytes as f64 / f64::from(1 << 30));
            write!(out, "\nabout {time} and {memory:.1} GiB of memory, running {jobs} at a time")?;
        }
        Ok(())
    }
}
