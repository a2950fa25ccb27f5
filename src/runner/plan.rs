//! The `plan` command.

use std::fmt;

use serde::Serialize;

use super::pace::Workload;
use super::session::Session;
use super::{devices, extras, opening};
use crate::augment::Cost;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::stats::sequence::MIN_ROUNDS;
use crate::study::{Kind, Study};
use crate::system::error::Result;
use crate::system::{disk, messages};
use crate::text::prose::{count, counted};

/// How much of a study is done, and what the rest will take. It displays as text, and serialises as `plan --json`.
#[derive(Debug, Serialize)]
pub struct Plan {
    cells: usize,
    trials_per_cell: usize,
    trials: usize,
    done: usize,
    left: usize,
    /// Whether the counts are estimates, because the protocol stops when it has its answer.
    is_estimate: bool,
    jobs: usize,
    /// Estimates, from a measured trial of each model on each dataset.
    seconds: f64,
    memory_bytes: u64,
    /// What is still to be asked of language models, if an arm has one. The estimates above leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<Cost>,
}

impl Study {
    /// Checks the study as a run would, tries each augmenter that is quick to try, and times a trial. It writes
    /// nothing, and sends no request to a language model.
    pub fn plan(&self, options: &RunOptions) -> Result<Plan> {
        let folder = Folder::at(&options.results.join(&self.name));
        let (prepared, devices) = opening::prepare(self, &folder, options, None)?;
        let session = Session::new(&prepared, &folder, options)?;
        disk::check_writable(folder.path())?;
        session.executor.check(&session.share)?;
        let stored = folder.resumable(&session.manifest(&devices), &options.redo)?;
        session.executor.try_augmenters(&session.share)?;

        let (protocol, arms) = (&prepared.study.protocol, prepared.study.arms.len());
        if protocol.kind == Kind::Rounds && arms > 1 && (protocol.max_rounds as usize) < MIN_ROUNDS {
            messages::warn(format_args!(
                "{} can decide nothing, because an interval needs {MIN_ROUNDS}",
                counted(protocol.max_rounds as usize, "round")
            ));
        }
        let (work, jobs) = (Workload::of(&session, stored), devices::workers(&session, &devices, options.jobs).len());
        let Workload { done, left, .. } = work;
        let (cells, (shared_memory, worker_memory)) = (session.share.cells.len(), devices::memory(&session));
        Ok(Plan {
            cells,
            trials_per_cell: (done + left) / cells.max(1),
            trials: done + left,
            done,
            left,
            is_estimate: session.planner.extent().is_open_ended && left > 0,
            jobs,
            seconds: work.seconds(&prepared, &devices, jobs, 0.0)?,
            memory_bytes: shared_memory + jobs as u64 * worker_memory,
            generation: extras::generation_left(&prepared, &session.share.cells)?
                .map(|cost| if left > 0 { cost } else { Cost::default() }),
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cells, trials_per_cell, trials, done, left, is_estimate, jobs, seconds, memory_bytes, generation } =
            self;
        write!(
            out,
            "{}{} ({} of {trials_per_cell}): {done} done, {left} left",
            if *is_estimate { "about " } else { "" },
            counted(*trials, "trial"),
            counted(*cells, "cell")
        )?;
        if *left > 0 {
            let (time, memory) = (super::progress::roughly(*seconds), *memory_bytes as f64 / f64::from(1 << 30));
            write!(out, "\nabout {time} and {memory:.1} GiB of memory, running {jobs} at a time")?;
        }
        if let Some(cost) = generation.filter(|cost| cost.requests > 0) {
            write!(
                out,
                "\nand {}{} to a language model, with about {} tokens of prompts and {} of replies; an unusable reply is asked for again\nThe time and memory above leave the language model out.",
                if *is_estimate { "up to " } else { "" },
                counted(cost.requests, "request"),
                count(cost.prompt_tokens),
                count(cost.reply_tokens)
            )?;
        }
        Ok(())
    }
}
