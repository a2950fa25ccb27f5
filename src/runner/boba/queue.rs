//! Hands each worker the next stage whose parents are trained.

use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError};

use super::{Job, Stages};
use crate::nn::Device;
use crate::results::{Journal, Status};
use crate::runner::progress::{Failures, Progress};
use crate::system::error::Result;
use crate::system::threads::{guarded, locked};

pub struct Queue<'a> {
    stages: &'a Stages<'a>,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    waiting: VecDeque<Job<'a>>,
    running: usize,
    /// The stage and seed of each job that is waiting, is running or has failed. What starts from a failed one stays
    /// waiting.
    unfinished: HashSet<(&'a str, u32)>,
    cost_left: f64,
    progress: Progress,
}

impl State<'_> {
    fn ready(&self) -> Option<usize> {
        let is_ready = |job: &Job<'_>| {
            !job.stage.parents.iter().any(|parent| self.unfinished.contains(&(parent.as_str(), job.seed)))
        };
        self.waiting.iter().position(is_ready)
    }
}

impl<'a> Queue<'a> {
    pub fn new(stages: &'a Stages<'a>, waiting: Vec<Job<'a>>, trials: usize, workers: usize) -> Self {
        let progress = Progress::new(&stages.prepared.design.name, trials - waiting.len(), trials, workers);
        let unfinished = waiting.iter().map(|job| (job.stage.name.as_str(), job.seed)).collect();
        let state =
            State { cost_left: stages.cost_of(&waiting), waiting: waiting.into(), running: 0, unfinished, progress };
        Self { stages, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Runs stages until none is left. An error, such as a full disk, stops the other workers too.
    pub fn work(&self, device: Device, journal: &Journal) -> Result<()> {
        loop {
            let idle = |state: &mut State<'_>| state.ready().is_none() && state.running > 0;
            let mut state = self.changed.wait_while(locked(&self.state), idle).unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.ready().and_then(|place| state.waiting.remove(place)) else { return Ok(()) };
            state.running += 1;
            drop(state);

            let outcome = guarded(|| self.stages.carry_out(job, device, journal));
            let mut state = locked(&self.state);
            state.running -= 1;
            self.changed.notify_all();
            let trial = outcome.inspect_err(|_| state.waiting.clear())?;
            let cost = self.stages.cost(job.stage);
            if trial.status != Status::Failed {
                state.unfinished.remove(&(job.stage.name.as_str(), job.seed));
                state.cost_left -= cost;
            }
            let left = state.cost_left;
            state.progress.advance(&trial, cost, left);
        }
    }

    pub fn close(self) -> Failures {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).progress.finish()
    }
}
