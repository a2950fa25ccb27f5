//! Hands each worker the next trial that the plan allows, and records what comes back.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};

use super::plan::Run;
use super::prepare::Prepared;
use super::progress::{Failures, Progress};
use crate::nn::Device;
use crate::results::{Journal, Trial};
use crate::study::{Cell, Protocol, Slot, TrialKey};
use crate::system::error::{Error, Result};
use crate::system::threads::{guarded, locked};

pub struct Queue<'a> {
    protocol: &'a Protocol,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    runs: Vec<Run<'a>>,
    costs_left: Vec<f64>,
    /// For each run, how many trials it is waiting for. Only when all have a score does it have more to give, so a
    /// failed one is not tried twice.
    awaited: Vec<usize>,
    /// Trials that can start, by their run.
    ready: BTreeSet<(usize, Slot)>,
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
        let (ready, awaited, costs_left) = (BTreeSet::new(), vec![0; runs.len()], vec![0.0; runs.len()]);
        let seeds = if search_only { protocol.search_seeds } else { protocol.final_seeds };
        let mut state = State { runs, costs_left, awaited, ready, running: 0, seeds, progress, fault: None };
        (0..state.runs.len()).for_each(|run| state.replan(run, protocol));
        Self { protocol, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Runs trials until none is left or the study has to stop.
    pub fn work(&self, device: Device, journal: &Journal) {
        loop {
            let idle = |state: &mut State<'_>| state.ready.is_empty() && state.running > 0 && state.fault.is_none();
            let mut state = self.changed.wait_while(locked(&self.state), idle).unwrap_or_else(PoisonError::into_inner);
            let Some((run, slot)) = state.ready.pop_first().filter(|_| state.fault.is_none()) else { return };
            state.running += 1;
            let (setting, key) = (state.runs[run].setting, state.runs[run].key(slot));
            drop(state);

            // The other workers wait for this one's answer, so even a panic must give one.
            let outcome = guarded(|| setting.run(key, self.protocol, device));
            let outcome = outcome.and_then(|trial| journal.append(&trial, journal.hardware()).map(|()| trial));
            locked(&self.state).record(run, outcome, self.protocol);
            self.changed.notify_all();
        }
    }

    /// The best kept trial of each cell whose first repeat is finished, and the trials that failed.
    pub fn close(self) -> Result<(Vec<TrialKey>, Failures)> {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let failures = state.progress.finish();
        state.fault.map_or(Ok(()), Err)?;
        let best = |run: &Run<'_>| Some(run.key(self.protocol.select(&run.scores).ok()?.kept[0]));
        Ok((state.runs.iter().filter(|run| run.repeat == 0).filter_map(best).collect(), failures))
    }
}

impl State<'_> {
    fn replan(&mut self, run: usize, protocol: &Protocol) {
        self.costs_left[run] = self.runs[run].cost_left(protocol);
        let waiting = protocol.select(&self.runs[run].scores).err().map(|waiting| waiting.0).unwrap_or_default();
        self.awaited[run] = waiting.len();
        self.ready.extend(waiting.into_iter().filter(|slot| slot.seed < self.seeds).map(|slot| (run, slot)));
    }

    fn record(&mut self, run: usize, outcome: Result<Trial>, protocol: &Protocol) {
        self.running -= 1;
        let trial = match outcome {
            Ok(trial) => trial,
            Err(error) => {
                self.fault.get_or_insert(error);
                return;
            }
        };
        let slot = trial.key.slot;
        if let Some(score) = trial.usable_validation() {
            self.runs[run].scores.insert(slot, score);
            self.costs_left[run] -= self.runs[run].estimate(slot);
            self.awaited[run] -= 1;
            if self.awaited[run] == 0 {
                self.replan(run, protocol);
            }
        }
        self.progress.advance(&trial, self.runs[run].cost(slot), self.costs_left.iter().sum());
    }
}
