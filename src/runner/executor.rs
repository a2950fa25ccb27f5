//! What turns a protocol's jobs into calls of a trainer. Arms have one executor, and the stages of BoBA another.

use super::worker::Worker;
use crate::protocol::Job;
use crate::results::extras::Extras;
use crate::results::{Manifest, Trial};
use crate::study::Cell;
use crate::system::error::Result;

/// The parts of a study that one run is to do, and their cells.
pub struct Share {
    pub parts: Vec<usize>,
    pub cells: Vec<Cell>,
}

pub trait Executor: Sync {
    /// The study's design and what its trials depend on. It names no machine.
    fn manifest(&self) -> &Manifest;

    /// Refuses a share that would fail or overwrite a user's file. It writes nothing.
    fn check(&self, share: &Share) -> Result<()>;

    /// What the report needs from the data. This tries each augmenter, and does their slow work, such as translating.
    fn extras(&self, share: &Share) -> Result<Extras>;

    /// Tries the augmenters that are quick to try.
    fn try_augmenters(&self, _share: &Share) -> Result<()> {
        Ok(())
    }

    /// How much work a job is, in the units of [`crate::train::Effort::cost`]. A backward pass counts as two forward ones.
    fn cost(&self, job: &Job) -> f64;

    /// How many models a job keeps in the host's memory, if a GPU does not hold them for it.
    fn models_held(&self) -> Option<u64> {
        None
    }

    /// Trains, scores and records a trial. A failure in training is given as a failed trial, which may be one that the
    /// job starts from. An error stops the study.
    fn train(&self, job: &Job, worker: Worker<'_>) -> Result<Trial>;

    /// What is left to do once the `best` job of each cell is known.
    fn finish(&self, _best: &[Job], _worker: Worker<'_>) -> Result<()> {
        Ok(())
    }
}
