//! The `plan` command.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::session::Session;
use super::{devices, extras, machine};
use crate::augment::Cost;
use crate::nn::Fused;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::study::Study;
use crate::system::disk;
use crate::system::error::Result;
use crate::system::threads::cores;
use crate::text::prose::{count, counted};
use crate::train::Recipe;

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
    /// Estimates, from a few timed steps of each model.
    seconds: f64,
    memory_bytes: u64,
    /// What is still to be asked of language models, if an arm has one. The estimates above leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<Cost>,
}

impl Study {
    /// Checks the study as a run would, tries each augmenter that is quick to try, and times a few steps. It writes
    /// nothing, and sends no request to a language model.
    pub fn plan(&self, options: &RunOptions) -> Result<Plan> {
        let folder = Folder::at(&options.results.join(&self.name));
        let (prepared, devices) = devices::prepare(self, &folder, options)?;
        let session = Session::new(&prepared, &folder, options)?;
        disk::check_writable(folder.path())?;
        session.trainer.check(&session.share)?;
        let stored = folder.resumable(&session.manifest(&devices), &options.redo)?;
        session.trainer.try_augmenters(&session.share)?;

        // The cost left is gathered by model and dataset, each of which has a speed of its own.
        let (mut done, mut left, mut costs) = (0, 0, BTreeMap::<(usize, usize), f64>::new());
        for (part, trials) in session.by_part(stored) {
            let (agenda, cell) = (session.planner.agenda(part, &trials, 1), &session.planner.cells(part)[0]);
            let model = prepared.models.iter().position(|loaded| loaded.setup.name == cell.model);
            let dataset = prepared.datasets.iter().position(|data| data.setup.name == cell.dataset);
            *costs.entry((model.unwrap_or(0), dataset.unwrap_or(0))).or_default() += session.cost_left(&agenda);
            (done, left) = (done + agenda.done, left + agenda.due.len() + agenda.later);
        }
        let (jobs, mut seconds) = (devices::workers(&session, &devices, options.jobs).len(), 0.0);
        for ((model, dataset), cost) in costs.into_iter().filter(|(_, cost)| *cost > 0.0) {
            let loaded = &prepared.models[model];
            let config = loaded.setup.search.draw(&prepared.datasets[dataset].stream, 0);
            let time = || loaded.datasets[dataset].time(&Recipe::new(&loaded.training, &config), &config, devices[0]);
            // Left alone, the timed steps would borrow the cores that the other workers will need.
            seconds += cost * Fused::on_cores((cores() / jobs).max(1), time)?;
        }
        let (cells, held) = (session.share.cells.len(), session.trainer.models_held().unwrap_or(1));
        Ok(Plan {
            cells,
            trials_per_cell: (done + left) / cells.max(1),
            trials: done + left,
            done,
            left,
            is_estimate: session.planner.extent().is_open_ended && left > 0,
            jobs,
            seconds: seconds / jobs.min(machine::lanes(&devices)) as f64,
            memory_bytes: machine::shared_memory(&prepared) + jobs as u64 * held * machine::worker_memory(&prepared),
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
