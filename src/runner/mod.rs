//! Carries a study out: prepares its data and models, and runs the trials that its plan still lacks.

mod doctor;
mod extras;
mod finish;
mod machine;
mod plan;
mod predict;
mod prepare;
mod progress;
mod queue;
mod trial;

use std::path::PathBuf;
use std::str::FromStr;

pub use doctor::Checkup;
pub use plan::Plan;
pub use predict::Prediction;

use crate::error::{Error, Result};
use crate::nn::Device;
use crate::results::{Folder, Journal, Results};
use crate::study::{Cell, Study};
use prepare::Prepared;
use queue::Queue;

/// Where and on what a study runs. None of this changes a score on the CPU.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct RunOptions {
    /// The folder that holds a folder for each study
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results: PathBuf,
    /// Trials at a time [default: one for each core that memory allows, or for each GPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: Option<u16>,
    /// auto, cpu, cuda (every GPU) or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// Run only part I of N, from 1; `augstudy merge` joins the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { results: "results".into(), jobs: None, device: "auto".into(), shard: None }
    }
}

/// One of several parts of a study, each of whole cells. It is parsed from `I/N`.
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
    /// The cells that are this run's to do.
    fn share<'a>(&self, cells: &'a [Cell]) -> Vec<&'a Cell> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        cells.iter().skip(index - 1).step_by(count).collect()
    }
}

impl Study {
    /// Runs or resumes the study, with progress on standard error. A trial that fails is recorded, and the rest go on.
    pub fn run(&self, options: &RunOptions) -> Result<Results> {
        let devices = Device::select(&options.device)?;
        let prepared = Prepared::new(self, &options.device)?;
        prepared.notes.iter().for_each(|note| eprintln!("note: {note}"));
        let cells = options.share(&prepared.design.cells);
        let folder = Folder::at(&options.results.join(&self.name));
        // This journal stays empty. While it is open, another run knows that this one is under way.
        let (stored, presence) = folder.begin(prepared.manifest(&devices))?;
        let probes = extras::record(&prepared, &folder, &cells)?;

        let workers = machine::workers(&prepared, &devices, options.jobs);
        let queue = Queue::new(&prepared, &cells, &stored, workers.len());
        drop(stored);
        let journals: Vec<Journal> = workers.iter().map(|_| folder.journal()).collect::<Result<_>>()?;
        std::thread::scope(|scope| {
            for (&device, journal) in workers.iter().zip(journals) {
                let queue = &queue;
                scope.spawn(move || queue.work(device, journal));
            }
        });
        let outcome =
            queue.close().and_then(|selections| finish::finish(&prepared, &folder, &selections, &probes, devices[0]));
        drop(presence);
        let folded = folder.fold();
        outcome.and(folded)?;
        Results::open(folder.path())
    }
}
