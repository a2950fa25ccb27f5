//! The `plan` command.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use serde::Serialize;

use super::assignment::Texts;
use super::session::Session;
use super::trial::{Setting, Training};
use super::worker::Worker;
use super::{devices, extras};
use crate::augment::Cost;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::study::Study;
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::system::{disk, machine, threads};
use crate::text::prose::{count, counted};

/// A shortened trial must train for so many seconds to be timed well, and its first step alone will do if that takes the
/// second number. On a GPU it also needs the steps in which kernels are loaded and graphs are recorded.
const TIMED_SECONDS: (f64, f64) = (0.2, 2.0);
const FEWEST_GPU_STEPS: u32 = 64;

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
        let (prepared, devices) = devices::prepare(self, &folder, options, &Stop::default())?;
        let session = Session::new(&prepared, &folder, options)?;
        disk::check_writable(folder.path())?;
        session.executor.check(&session.share)?;
        let stored = folder.resumable(&session.manifest(&devices), &options.redo)?;
        session.executor.try_augmenters(&session.share)?;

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
            seconds += cost * pace(&Setting::at(&prepared, model, dataset, 0), devices[0], jobs)?;
        }
        let (cells, (shared_memory, worker_memory)) = (session.share.cells.len(), devices::memory(&session));
        Ok(Plan {
            cells,
            trials_per_cell: (done + left) / cells.max(1),
            trials: done + left,
            done,
            left,
            is_estimate: session.planner.extent().is_open_ended && left > 0,
            jobs,
            seconds: seconds / jobs.min(machine::lanes(&devices)) as f64,
            memory_bytes: shared_memory + jobs as u64 * worker_memory,
            generation: extras::generation_left(&prepared, &session.share.cells)?
                .map(|cost| if left > 0 { cost } else { Cost::default() }),
        })
    }
}

/// The seconds for each unit of work, as measured in a trial without added rows.
///
/// A trainer of the user's own runs the whole trial. One of ours takes ever more steps until they can be timed. On a CPU
/// it does so on all the `workers` at once, since a lone trial would borrow the cores that the others will need.
fn pace(setting: &Setting<'_>, device: Device, workers: usize) -> Result<f64> {
    let (data, stop) = (setting.data, &Stop::default());
    let rows = data.sample(0, data.setup.sizes[data.setup.sizes.len() - 1])?;
    let (mut config, worker) =
        (setting.loaded.setup.search.draw(&data.stream, 0), Worker { device, journal: None, stop });
    if setting.loaded.is_users_own() {
        let parts: Vec<_> = data.parts(rows.fold.as_deref()).take(1).collect();
        let (texts, started) = (Texts::of(data, &parts), Instant::now());
        setting.train(Training::new(&rows, &config, data.stream, &texts), worker)?;
        return Ok(started.elapsed().as_secs_f64() / setting.cost_of(&config, rows.sample.len(), texts.all.len()));
    }
    let (mut steps, at_once) =
        if device == Device::Cpu { (1, workers.min(threads::cores())) } else { (FEWEST_GPU_STEPS, 1) };
    loop {
        config.set("steps", steps.into());
        let train = |_| setting.train(Training::new(&rows, &config, data.stream, &Texts::default()), worker);
        let trained = threads::each(0..at_once, train)?.swap_remove(0);
        let seconds = trained.seconds.map_or(0.0, |(all, _)| all);
        if seconds > if steps > 1 { TIMED_SECONDS.0 } else { TIMED_SECONDS.1 } || trained.diverged {
            config.extend(trained.steps.map(|taken| ("steps", f64::from(taken.max(1)))));
            return Ok(seconds / setting.cost_of(&config, rows.sample.len(), 0));
        }
        steps *= 2;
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
