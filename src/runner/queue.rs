//! Hands each worker the next trial that the plan allows, and records what comes back.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};

use super::plan::Run;
use super::prepare::Prepared;
use super::progress::Progress;
use crate::error::{Error, Result};
use crate::nn::Device;
use crate::results::{Journal, Trial};
use crate::study::{Cell, Protocol, Slot, TrialKey};
use crate::threads::{guarded, locked};

pub struct Queue<'a> {
    protocol: &'a Protocol,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    runs: Vec<Run<'a>>,
    costs_left: Vec<f64>,
    /// Trials that can start, by their run, and those that have in this process: a failed one is not tried twice.
    ready: BTreeSet<(usize, Slot)>,
    started: BTreeSet<(usize, Slot)>,
    running: usize,
    /// Trials of this seed and above are left for later.
    seeds: u32,
    progress: Progress,
    /// What stopped the study.
    fault: Option<Error>,
}

impl<'a> Queue<'a> {
    /// With `search_only`, the final seeds are not run.
    pub fn new(
        prepared: &'a Prepared<'_>,
        cells: &[&'a Cell],
        stored: &[Trial],
        workers: usize,
        search_only: bool,
    ) -> Self {
        let (protocol, runs) = (&prepared.design.protocol, Run::all(prepared, cells, stored));
        let done = runs.iter().map(|run| run.done(protocol)).sum();
        let progress = Progress::new(&prepared.design.name, done, runs.len() * protocol.trials(), workers);
        let (ready, started, costs_left) = (BTreeSet::new(), BTreeSet::new(), vec![0.0; runs.len()]);
        let seeds = if search_only { protocol.search_seeds } else { protocol.final_seeds };
        let mut state = State { runs, costs_left, ready, started, running: 0, seeds, progress, fault: None };
        (0..state.runs.len()).for_each(|run| state.replan(run, protocol));
        Self { protocol, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Runs trials until none is left or the study has to stop.
    pub fn work(&self, device: Device, mut journal: Journal) {
        loop {
            let idle = |state: &mut State<'_>| state.ready.is_empty() && state.running > 0 && state.fault.is_none();
            let mut state = self.changed.wait_while(locked(&self.state), idle).unwrap_or_else(PoisonError::into_inner);
            let Some((run, slot)) = state.ready.pop_first().filter(|_| state.fault.is_none()) else { return };
            state.started.insert((run, slot));
            state.running += 1;
            let (setting, key) = (state.runs[run].setting, state.runs[run].key(slot));
            drop(state);

            // The other workers wait for this one's answer, so even a panic must give one.
            let outcome = guarded(|| setting.run(key, self.protocol, device));
            let outcome = outcome.and_then(|trial| journal.append(&trial).map(|()| trial));
            locked(&self.state).record(run, outcome, self.protocol);
            self.changed.notify_all();
        }
    }

    /// The best kept trial of each cell whose first repeat is finished.
    pub fn close(self) -> Result<Vec<TrialKey>> {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        state.progress.finish();
        let best = |run: &Run<'_>| Some(run.key(self.protocol.select(&run.scores).ok()?.kept[0]));
        state.fault.map_or_else(|| Ok(state.runs.iter().filter(|run| run.repeat == 0).filter_map(best).collect()), Err)
    }
}

impl State<'_> {
    fn replan(&mut self, run: usize, protocol: &Protocol) {
        self.costs_left[run] = self.runs[run].cost_left(protocol);
        let waiting = protocol.select(&self.runs[run].scores).err().into_iter().flat_map(|waiting| waiting.0);
        self.ready.extend(
            waiting.map(|slot| (run, slot)).filter(|trial| trial.1.seed < self.seeds && !self.started.contains(trial)),
        );
    }

    fn record(&mut self, run: usize, outcome: Result<Trial>, protocol: &Protocol) {
        self.running -= 1;
        match outcome {
            Ok(trial) => {
                self.runs[run].scores.extend(trial.usable_validation().map(|score| (trial.key.slot, score)));
                self.replan(run, protocol);
                self.progress.advance(&trial, self.runs[run].cost(trial.key.slot), self.costs_left.iter().sum());
            }
            Err(error) => _ = self.fault.get_or_insert(error),
        }
    }
}
