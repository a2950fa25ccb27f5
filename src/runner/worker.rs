//! A thread that trains.

use crate::results::{Journal, Trial};
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::stop::Stop;

/// What one of a run's threads trains on, and where it records its trials.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub device: Device,
    /// It is `None` for training that is no trial of the study, such as that of the final model.
    pub journal: Option<&'a Journal>,
    pub stop: &'a Stop,
}

impl<'a> Worker<'a> {
    /// The machine of this run.
    pub fn hardware(&self) -> Option<&'a str> {
        self.journal?.hardware()
    }

    /// A trial that was abandoned has not failed, so it is not recorded.
    pub fn record(&self, trial: &Trial, hardware: Option<&str>) -> Result<()> {
        trial.error.as_ref().map_or(Ok(()), |_| self.stop.check())?;
        self.journal.map_or(Ok(()), |journal| journal.append(trial, hardware.or(self.hardware())))
    }
}
