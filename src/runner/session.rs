//! A loaded study with its protocol and its executor, and the reasons to refuse it before it trains. `run`, `plan` and
//! `submit` all begin here, so they agree.

#[cfg(feature = "train")]
use super::boba::Stages;
use super::cells::Cells;
use super::executor::{Executor, Share};
use super::prepare::Prepared;
use super::{extras, final_model};
use crate::options::{RunOptions, name_of};
use crate::protocol::{self, Agenda, Extent, Job, Planner};
use crate::results::{Folder, Manifest, Trial};
use crate::system::device::Device;
use crate::system::error::{Error, Result};
use crate::system::machine;
use crate::text::prose::{count, counted};

/// A run and a report hold every trial in memory. The study of Longpre et al. has 28,890.
const MOST_TRIALS: usize = 1_000_000;
/// How many of a part's jobs are costed, at most, to estimate the cost of them all.
const COSTED_JOBS: usize = 100;

pub struct Session<'a> {
    pub prepared: &'a Prepared<'a>,
    pub planner: Box<dyn Planner>,
    pub executor: Box<dyn Executor + 'a>,
    pub share: Share,
}

impl<'a> Session<'a> {
    /// It is an error if the study is too large, or lacks the phase at which the run is to stop.
    pub fn new(prepared: &'a Prepared<'a>, folder: &'a Folder, options: &RunOptions) -> Result<Self> {
        options.save.as_ref().map_or(Ok(()), |folder| final_model::check(prepared, folder))?;
        let executor: Box<dyn Executor> = match &prepared.study.boba {
            #[cfg(feature = "train")]
            Some(boba) => Box::new(Stages::new(prepared, boba, folder)?),
            _ => Box::new(Cells::new(prepared, folder)),
        };
        let facts = prepared.datasets.iter().map(|data| (data.setup.name.clone(), extras::facts(data))).collect();
        let planner = protocol::of(&executor.manifest().study, &facts);
        if let Some(phase) = options.until.filter(|phase| !planner.phases().contains(phase)) {
            let phases: Vec<String> = planner.phases().iter().map(name_of).collect();
            return Err(Error::unknown("phase of this study", &name_of(&phase), &phases));
        }
        let Extent { cells, noun, most_trials_per_cell: each, remedy, .. } = planner.extent();
        let trials = cells.saturating_mul(each);
        if trials > MOST_TRIALS {
            let cause = format!("the study has {} trials, and the most is {}", count(trials), count(MOST_TRIALS));
            let found = format!("{} of {} each", counted(cells, noun), counted(each, "trial"));
            return Err(Error::input(cause).found(found).help(remedy));
        }
        let parts = options.share(0..planner.parts());
        let cells = parts.iter().flat_map(|&part| planner.cells(part));
        let cells = crate::stats::order::grouped(cells, Clone::clone).into_iter().map(|(cell, _)| cell).collect();
        Ok(Self { prepared, planner, executor, share: Share { parts, cells } })
    }

    pub fn manifest(&self, devices: &[Device]) -> Manifest {
        Manifest { hardware: Some(machine::describe(devices)), ..self.executor.manifest().clone() }
    }

    /// The `stored` trials of each part of the share, in the order of their keys.
    pub fn by_part(&self, stored: Vec<Trial>) -> Vec<(usize, Vec<Trial>)> {
        let mut all = vec![Vec::new(); self.planner.parts()];
        for trial in stored {
            if let Some(part) = self.planner.part_of(&trial.key) {
                all[part].push(trial);
            }
        }
        self.share.parts.iter().map(|&part| (part, std::mem::take(&mut all[part]))).collect()
    }

    /// The work that an agenda has left. Every trial is taken to cost the mean of those that are due first.
    pub fn cost_left(&self, agenda: &Agenda) -> f64 {
        let costed: &[Job] = &agenda.due[..agenda.due.len().min(COSTED_JOBS)];
        let total: f64 = costed.iter().map(|job| self.executor.cost(job)).sum();
        total / costed.len().max(1) as f64
            * (agenda.due.len() as f64 + agenda.growth.unwrap_or(1.0) * agenda.later as f64)
    }
}
