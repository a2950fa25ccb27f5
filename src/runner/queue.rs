//! Hands each worker the next job that the protocol allows, and tells the protocol what came back.

use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError};

use super::progress::{Failures, Outlook, Progress};
use super::session::Session;
use super::worker::Worker;
use crate::options::Phase;
use crate::protocol::{Agenda, Job};
use crate::results::Trial;
use crate::study::TrialKey;
use crate::system::error::{Error, Result};
use crate::system::threads::{guarded, locked};

pub struct Queue<'a> {
    session: &'a Session<'a>,
    workers: usize,
    /// The phases whose jobs are to be run.
    phases: &'static [Phase],
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    parts: Vec<Part>,
    running: usize,
    progress: Progress,
    /// What stopped the study.
    fault: Option<Error>,
}

#[derive(Default)]
struct Part {
    number: usize,
    /// In the order of their keys.
    trials: Vec<Trial>,
    /// Whether a trial has ended since the protocol gave `agenda`.
    is_stale: bool,
    /// Its due jobs that can start have been moved to `ready`.
    agenda: Agenda,
    ready: VecDeque<Job>,
    /// The jobs that this run has started. One that fails is tried again only by a later run.
    started: HashSet<TrialKey>,
    left: usize,
    cost_left: f64,
    /// The work of the trials that this run has finished, and the seconds that they took.
    measured: (f64, f64),
}

impl<'a> Queue<'a> {
    pub fn new(session: &'a Session<'a>, stored: Vec<Trial>, workers: usize, until: Option<Phase>) -> Self {
        let phases = session.planner.phases();
        let phases = phases.split_inclusive(|&phase| Some(phase) == until).next().unwrap_or(phases);
        let part = |(number, trials)| Part { number, trials, ..Part::default() };
        let mut parts: Vec<Part> = session.by_part(stored).into_iter().map(part).collect();
        parts.iter_mut().for_each(|part| part.replan(session, workers, phases));
        let is_estimate = session.planner.extent().is_open_ended;
        let progress = Progress::new(&session.prepared.design.name, &outlook(&parts), is_estimate, workers);
        let state = Mutex::new(State { parts, running: 0, progress, fault: None });
        Self { session, workers, phases, state, changed: Condvar::new() }
    }

    /// Runs jobs until none is left or the study has to stop.
    pub fn work(&self, worker: Worker<'_>) {
        while let Some((part, job)) = self.next(worker) {
            // The other workers wait for this one's answer, so even a panic must give one.
            let outcome = guarded(|| self.session.executor.train(&job, worker));
            let (cost, mut state) = (self.session.executor.cost(&job), locked(&self.state));
            state.running -= 1;
            match outcome {
                Ok(trial) => state.record(part, trial, cost),
                Err(_) if worker.stop.is_due() => {}
                Err(error) => _ = state.fault.get_or_insert(error),
            }
            self.changed.notify_all();
        }
    }

    /// Waits for a job that can start. Gives its part's place too.
    fn next(&self, worker: Worker<'_>) -> Option<(usize, Job)> {
        let mut state = locked(&self.state);
        while state.fault.is_none() && !worker.stop.is_due() {
            let exhausted = state.parts.iter_mut().filter(|part| part.is_stale && part.ready.is_empty());
            exhausted.for_each(|part| part.replan(self.session, self.workers, self.phases));
            let fronts =
                state.parts.iter().enumerate().filter_map(|(at, part)| Some((part.ready.front()?.priority, at)));
            if let Some((_, place)) = fronts.min() {
                let job = state.parts[place].ready.pop_front()?;
                state.parts[place].started.insert(job.key.clone());
                state.running += 1;
                return Some((place, job));
            }
            if state.running == 0 {
                break;
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    /// The job that stands for each cell that has got that far, and the trials that failed.
    pub fn close(self) -> Result<(Vec<Job>, Failures)> {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let failures = state.progress.finish();
        state.fault.map_or(Ok(()), Err)?;
        Ok((state.parts.into_iter().flat_map(|part| part.agenda.best).collect(), failures))
    }
}

impl Part {
    fn replan(&mut self, session: &Session<'_>, workers: usize, phases: &[Phase]) {
        self.agenda = session.planner.agenda(self.number, &self.trials, workers);
        (self.left, self.cost_left) = (self.agenda.due.len() + self.agenda.later, session.cost_left(&self.agenda));
        let due = std::mem::take(&mut self.agenda.due);
        let keys: HashSet<&TrialKey> = due.iter().map(|job| &job.key).collect();
        let can_start = |job: &&Job| {
            phases.contains(&job.phase)
                && !self.started.contains(&job.key)
                && !job.parents.iter().any(|parent| keys.contains(parent))
        };
        (self.ready, self.is_stale) = (due.iter().filter(can_start).cloned().collect(), false);
    }
}

impl State {
    fn record(&mut self, place: usize, trial: Trial, cost: f64) {
        self.progress.record(&trial);
        let part = &mut self.parts[place];
        if trial.error.is_none() {
            (part.left, part.cost_left) = (part.left.saturating_sub(1), (part.cost_left - cost).max(0.0));
            part.measured = (part.measured.0 + cost, part.measured.1 + trial.seconds.unwrap_or(0.0));
            (part.agenda.done, part.is_stale) = (part.agenda.done + 1, true);
            match part.trials.binary_search_by(|stored| stored.key.cmp(&trial.key)) {
                Ok(failed) => part.trials[failed] = trial,
                Err(free) => part.trials.insert(free, trial),
            }
            self.progress.show(&outlook(&self.parts));
        }
    }
}

fn outlook(parts: &[Part]) -> Outlook<'_> {
    // A part that has finished no trial yet is taken to go at the pace of the others.
    let all = parts.iter().fold((0.0, 0.0), |all, part| (all.0 + part.measured.0, all.1 + part.measured.1));
    let seconds = |part: &Part| {
        let (cost, seconds) = if part.measured.0 > 0.0 { part.measured } else { all };
        part.cost_left * seconds / cost
    };
    Outlook {
        done: parts.iter().map(|part| part.agenda.done).sum(),
        left: parts.iter().map(|part| part.left).sum(),
        seconds_left: parts.iter().map(seconds).sum(),
        status: parts.iter().flat_map(|part| &part.agenda.status).collect(),
    }
}
