//! A thread that trains, and what tells it to end before the study has: a time limit, or the user.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::nn::Device;
use crate::options::RunOptions;
use crate::results::{Journal, Trial};
use crate::system::error::{Error, Result};

pub struct Stop<'a> {
    started: Instant,
    minutes: Option<f64>,
    interrupt: Option<&'a AtomicBool>,
}

impl<'a> Stop<'a> {
    /// The time limit counts from now.
    pub fn new(options: &'a RunOptions) -> Self {
        Self { started: Instant::now(), minutes: options.minutes, interrupt: options.interrupt.as_deref() }
    }

    pub fn without_limit(&self) -> Self {
        Self { minutes: None, ..*self }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub fn is_due(&self) -> bool {
        self.is_interrupted()
            || self.minutes.is_some_and(|minutes| self.started.elapsed().as_secs_f64() >= 60.0 * minutes)
    }

    /// Gives an error, by which a trial is abandoned, once the run must end.
    pub fn check(&self) -> Result<()> {
        if self.is_due() { Err(Error::failure("the run was stopped").help("run it again to go on")) } else { Ok(()) }
    }
}

/// What one of a run's threads trains on, and where it records its trials.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub device: Device,
    pub journal: &'a Journal,
    pub stop: &'a Stop<'a>,
}

impl Worker<'_> {
    /// A trial that was abandoned has not failed, so it is not recorded.
    pub fn record(&self, trial: &Trial, hardware: Option<&str>) -> Result<()> {
        trial.error.as_ref().map_or(Ok(()), |_| self.stop.check())?;
        self.journal.append(trial, hardware.or(self.journal.hardware()))
    }
}
