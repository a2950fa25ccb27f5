//! A thread that trains.

use crate::nn::Device;
use crate::results::{Journal, Trial};
use crate::system::error::Result;
use crate::system::stop::Stop;

/// What one of a run's threads trains on, and where it records its trials.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub device: Device,
    pub journal: &'a Journal,
    pub stop: &'a Stop,
}

impl Worker<'_> {
    /// A trial that was abandoned has not failed, so it is not recorded.
    pub fn record(&self, trial: &Trial, hardware: Option<&str>) -> Result<()> {
        trial.error.as_ref().map_or(Ok(()), |_| self.stop.check())?;
        self.journal.append(trial, hardware.or(self.journal.hardware()))
    }
}
