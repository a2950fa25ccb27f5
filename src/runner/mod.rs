//! Carries a study out: prepares its data and models, and runs the trials that its plan still lacks.

mod answers;
mod boba;
mod cgroup;
mod checks;
mod devices;
mod doctor;
mod extras;
mod finish;
mod labels;
mod machine;
mod plan;
mod predict;
mod prepare;
mod progress;
mod queue;
mod saved;
mod slurm;
mod task;
mod texts;
mod trial;

pub use doctor::Checkup;
pub use plan::Plan;

use crate::nn::Device;
use crate::options::{self, Phase, RunOptions};
use crate::results::{Folder, Journal, Manifest, Results, Trial};
use crate::study::Study;
use crate::system::error::Result;
use prepare::Prepared;
use progress::Failures;
use queue::Queue;

impl Phase {
    /// Those of a study, in order.
    fn of(study: &Study) -> &'static [Self] {
        match study.boba {
            Some(_) => &[Self::Prepare, Self::Stage1, Self::Stage2, Self::Stage3, Self::Stage4],
            None => &[Self::Prepare, Self::Search, Self::Final],
        }
    }

    fn name(self) -> String {
        options::name_of(&self)
    }
}

impl Study {
    /// Runs or resumes the study, with progress on standard error.
    ///
    /// A trial that fails is recorded, the rest go on, and [`crate::Summary::is_held_up`] then says so. A failure is an
    /// error where no summary would show it, as in a run that stops after a phase.
    pub fn run(&self, options: &RunOptions) -> Result<Results> {
        checks::phase(self, options)?;
        let folder = Folder::at(&options.results.join(&self.name));
        let (prepared, devices) = devices::prepare(self, &folder, &options.device)?;
        let stages = boba::Stages::new(&prepared, folder.path())?;
        checks::before_writing(&prepared, stages.as_ref(), &folder, options)?;
        let (stored, journal) = folder.begin(manifest(&prepared, stages.as_ref(), &devices))?;
        let workers = devices::workers(&prepared, &devices, options.jobs);
        let outcome = match &stages {
            Some(stages) => stages.run((&folder, &journal), &stored, &workers, options),
            None => search(&prepared, (&folder, &journal), stored, &workers, options),
        };
        drop(journal);
        let folded = folder.fold();
        let failures = outcome.and_then(|failures| folded.map(|()| failures))?;
        let results = Results::open(folder.path())?;
        match failures.into_error().filter(|_| !options.keep_going) {
            Some(error) if options.until.is_some() || !results.summary()?.is_held_up() => Err(error),
            _ => Ok(results),
        }
    }
}

/// A study of BoBA has `stages`.
fn manifest(prepared: &Prepared<'_>, stages: Option<&boba::Stages<'_>>, devices: &[Device]) -> Manifest {
    stages.map_or_else(|| prepared.manifest(devices), |stages| stages.manifest(devices))
}

/// Algorithm 1, for this run's share of the cells.
fn search(
    prepared: &Prepared<'_>,
    (folder, journal): (&Folder, &Journal),
    stored: Vec<Trial>,
    workers: &[Device],
    options: &RunOptions,
) -> Result<Failures> {
    let cells = options.share(&prepared.design.cells);
    let (found, draws) = extras::of(prepared, &cells)?;
    extras::store(prepared, folder, found)?;
    if options.until == Some(Phase::Prepare) {
        return Ok(Failures::default());
    }
    let queue = Queue::new(prepared, &cells, &stored, workers.len(), options.until == Some(Phase::Search));
    drop(stored);
    crate::system::threads::each(workers, |&device| {
        queue.work(device, journal);
        Ok(())
    })?;
    let (best, failures) = queue.close()?;
    if options.until.is_none() {
        finish::finish(prepared, folder, &best, &draws, workers[0])?;
    }
    Ok(failures)
}
