//! Which trials a study needs. Each protocol is a pure function from the trials so far to the jobs that are now due, so
//! running, resuming, `plan`, shards and Slurm work alike for all of them.

pub mod algorithm1;
mod boba;
mod planner;
pub mod rounds;

use std::collections::BTreeMap;

pub use planner::{Agenda, Extent, Job, Planner, finished};

use crate::results::extras::DatasetFacts;
use crate::study::{Design, Kind};

/// The protocol of a study. `facts` has the gold labels of its datasets.
pub fn of(design: &Design, facts: &BTreeMap<String, DatasetFacts>) -> Box<dyn Planner> {
    match (&design.boba, design.protocol.kind) {
        (Some(stages), _) => Box::new(stages.clone()),
        (None, Kind::Paper) => Box::new(algorithm1::Algorithm1::new(design)),
        (None, Kind::Rounds) => Box::new(rounds::Rounds::new(design, facts)),
    }
}
