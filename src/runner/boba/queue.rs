//! Hands each worker the next stage whose parents are trained.

use std::sync::{Condvar, Mutex, PoisonError};

use super::{Job, Stages};
use crate::error::Result;
use crate::nn::Device;
use crate::results::{Journal, Status};
use crate::runner::progress::Progress;
use crate::threads::{guarded, locked};

pub struct Queue<'a> {
    stages: &'a Stages<'a>,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    waiting: Vec<Job<'a>>,
    running: usize,
    /// Those that are running or have failed. What starts from a failed one stays waiting.
    unfinished: Vec<Job<'a>>,
    progress: Progress,
}

impl State<'_> {
    fn ready(&self) -> Option<usize> {
        let is_ready = |job: &Job<'_>| {
            let mut others = self.waiting.iter().chain(&self.unfinished);
            !others.any(|other| other.seed == job.seed && job.stage.parents.contains(&other.stage.name))
        };
        self.waiting.iter().position(is_ready)
    }
}

impl<'a> Queue<'a> {
    pub fn new(stages: &'a Stages<'a>, waiting: Vec<Job<'a>>, trials: usize, workers: usize) -> Self {
        let progress = Progress::new(&stages.prepared.design.name, trials - waiting.len(), trials, workers);
        let state = State { waiting, running: 0, unfinished: Vec::new(), progress };
        Self { stages, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Runs stages until none is left. An error, such as a full disk, stops the other workers too.
    pub fn work(&self, device: Device, journal: &mut Journal) -> Result<()> {
        loop {
            let idle = |state: &mut State<'_>| state.ready().is_none() && state.running > 0;
            let mut state = self.changed.wait_while(locked(&self.state), idle).unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.ready().map(|place| state.waiting.remove(place)) else { return Ok(()) };
            state.unfinished.push(job);
            state.running += 1;
            drop(state);

            let outcome = guarded(|| self.stages.carry_out(job, device, journal));
            let mut state = locked(&self.state);
            state.running -= 1;
            self.changed.notify_all();
            let trial = outcome.inspect_err(|_| state.waiting.clear())?;
            if trial.status != Status::Failed {
                state.unfinished.retain(|other| (other.seed, &other.stage.name) != (job.seed, &job.stage.name));
            }
            let left = state.waiting.iter().chain(&state.unfinished).map(|job| self.stages.cost(job.stage)).sum();
            state.progress.advance(&trial, self.stages.cost(job.stage), left);
        }
    }

    pub fn close(&self) {
        locked(&self.state).progress.finish();
    }
}
