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

use std::path::PathBuf;
use std::str::FromStr;

pub use doctor::Checkup;
pub use plan::Plan;
pub use predict::Prediction;
pub use slurm::Submission;

use crate::error::{Error, Result};
use crate::nn::Device;
use crate::results::{Folder, Journal, Manifest, Results, Trial};
use crate::study::Study;
use prepare::Prepared;
use progress::Failures;
use queue::Queue;

/// Where and on what a study runs. None of this changes a score on the CPU.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct RunOptions {
    /// The folder that holds a folder for each study
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results: PathBuf,
    /// Trials at a time [default: one for each core that memory allows, or several for each GPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: Option<u16>,
    /// auto, cpu, cuda (every GPU) or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// Run only part I of N, from 1; `augstudy merge` joins the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Stop after this phase, and write no report
    #[arg(long, value_name = "PHASE")]
    pub until: Option<Phase>,
    /// With --until, succeed even if a trial failed, and leave it for a later run to try again
    #[arg(long, requires = "until")]
    pub keep_going: bool,
}

/// A point at which a run can stop, for a scheduler to go on from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Phase {
    /// Downloads and translations
    Prepare,
    /// Algorithm 1's search
    Search,
    /// Algorithm 1's final seeds
    Final,
    /// BoBA's first stage
    Stage1,
    /// BoBA's experts
    Stage2,
    /// BoBA's mixtures, in domain
    Stage3,
    /// BoBA's mixtures, out of domain
    Stage4,
}

impl Phase {
    /// Those of a study, in order.
    fn of(study: &Study) -> &'static [Self] {
        match study.boba {
            Some(_) => &[Self::Prepare, Self::Stage1, Self::Stage2, Self::Stage3, Self::Stage4],
            None => &[Self::Prepare, Self::Search, Self::Final],
        }
    }

    fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            results: "results".into(),
            jobs: None,
            device: "auto".into(),
            shard: None,
            until: None,
            keep_going: false,
        }
    }
}

/// One of several parts of a study, each of whole cells, or for BoBA of whole seeds. It is parsed from `I/N`.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard =
            parts.filter(|&(index, count)| (1..=count).contains(&index)).map(|(index, count)| Self { index, count });
        shard.ok_or_else(|| Error::input("a shard is I/N, with I from 1 to N, as in 2/3"))
    }
}

impl RunOptions {
    /// Those of the cells or seeds that are this run's to do.
    fn share<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        all.into_iter().skip(index - 1).step_by(count).collect()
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
    crate::threads::each(workers, |&device| {
        queue.work(device, journal);
        Ok(())
    })?;
    let (best, failures) = queue.close()?;
    if options.until.is_none() {
        finish::finish(prepared, folder, &best, &draws, workers[0])?;
    }
    Ok(failures)
}
