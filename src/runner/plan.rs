//! What a study still has to do: each run of Algorithm 1 with its scores so far, and the `plan` command over them.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::prepare::{Prepared, Setting};
use super::{RunOptions, machine};
use crate::error::Result;
use crate::nn::Device;
use crate::results::{Folder, Trial};
use crate::study::protocol::Validation;
use crate::study::{Cell, Config, Protocol, Slot, Study, TrialKey};
use crate::train::{Learner, Recipe};

/// One run of Algorithm 1.
pub struct Run<'a> {
    pub cell: &'a Cell,
    pub repeat: u32,
    pub setting: Setting<'a>,
    pub scores: Validation,
    /// The cost of a full trial of each config.
    costs: Vec<f64>,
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
        let run = |(cell, repeat): (&'a Cell, u32)| {
            let scores = scores.remove(&(cell, repeat)).unwrap_or_default();
            let mut run = Self { cell, repeat, setting: prepared.setting(cell), scores, costs: Vec::new() };
            run.costs = (0..protocol.configs).map(|config| run.cost(Slot::new(config, 0))).collect();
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

    pub fn done(&self, protocol: &Protocol) -> usize {
        protocol.used(&self.scores).len()
    }

    /// The work left. A trial whose config is not yet chosen is taken to cost the mean.
    pub fn cost_left(&self, protocol: &Protocol) -> f64 {
        let Err(waiting) = protocol.select(&self.scores) else { return 0.0 };
        let cost = |slot: &Slot| if slot.short { self.cost(*slot) } else { self.costs[slot.config as usize] };
        let later = protocol.trials() - self.done(protocol) - waiting.0.len();
        waiting.0.iter().map(cost).sum::<f64>() + later as f64 * crate::stats::mean(&self.costs)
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
    /// Loads the data and the models, times a few steps, and writes nothing.
    pub fn plan(&self, options: &RunOptions) -> Result<Plan> {
        let (devices, prepared) = (Device::select(&options.device)?, Prepared::new(self, &options.device)?);
        prepared.notes.iter().for_each(|note| eprintln!("note: {note}"));
        let stored = Folder::at(&options.results.join(&self.name)).resumable(&prepared.manifest(&devices))?;
        let (cells, protocol) = (options.share(&prepared.design.cells), &self.protocol);
        let runs = Run::all(&prepared, &cells, &stored);
        let jobs = machine::workers(&prepared, &devices, options.jobs).len();

        let mut seconds = 0.0;
        for runs in runs.chunk_by(|a, b| (&a.cell.model, &a.cell.dataset) == (&b.cell.model, &b.cell.dataset)) {
            let cost: f64 = runs.iter().map(|run| run.cost_left(protocol)).sum();
            if cost > 0.0 {
                seconds +=
                    cost * probe(&runs[0].setting, &runs[0].setting.config(&runs[0].key(Slot::new(0, 0))), devices[0])?;
            }
        }
        let (trials, done) = (runs.len() * protocol.trials(), runs.iter().map(|run| run.done(protocol)).sum());
        Ok(Plan {
            cells: cells.len(),
            trials_per_cell: protocol.trials() * protocol.repeats as usize,
            trials,
            done,
            left: trials - done,
            jobs,
            seconds: seconds / jobs.min(machine::lanes(&devices)) as f64,
            memory_bytes: machine::shared_memory(&prepared) + jobs as u64 * machine::worker_memory(&prepared),
        })
    }
}

/// Seconds for each unit of cost: the last of some ever longer bouts of training, the first ones being warm-up.
fn probe(setting: &Setting<'_>, config: &Config, device: Device) -> Result<f64> {
    let Setting { task, data, loaded, .. } = setting;
    let recipe = Recipe { epochs: 1, ..Recipe::new(&loaded.setup.training, config) };
    let mut learner = Learner::new(&task.classifier, device, recipe.training.precision, data.stream)?;
    let examples = task.train.iter().zip(&data.split.train.examples).map(|(tokens, example)| (tokens, example.label));
    let mut count = recipe.training.batch_size.min(8);
    loop {
        let (bout, started): (Vec<_>, _) = (examples.clone().cycle().take(count).collect(), Instant::now());
        learner.fit(&bout, &recipe)?;
        if count >= recipe.training.batch_size && started.elapsed() > Duration::from_millis(200) {
            let tokens: usize = bout.iter().map(|(tokens, _)| tokens.ids.len()).sum();
            return Ok(started.elapsed().as_secs_f64() / (3 * tokens * task.classifier.parameters.dense_count()) as f64);
        }
        count = (2 * count).max(recipe.training.batch_size);
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cells, trials_per_cell, trials, done, left, jobs, seconds, memory_bytes } = self;
        write!(out, "{trials} trials ({cells} cells of {trials_per_cell}): {done} done, {left} left")?;
        if *left > 0 {
            let (time, memory) = (super::progress::roughly(*seconds), *memory_bytes as f64 / f64::from(1 << 30));
            write!(out, "\nabout {time} and {memory:.1} GiB of memory, running {jobs} at a time")?;
        }
        Ok(())
    }
}
