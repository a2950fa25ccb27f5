//! How long a study's trials will take, from one that is timed.

use std::collections::BTreeMap;
use std::time::Instant;

use super::assignment::Texts;
use super::prepare::Prepared;
use super::progress::roughly;
use super::session::Session;
use super::trial::{Setting, Training};
use super::worker::Worker;
use crate::results::Trial;
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::system::{machine, messages, threads};

/// A shortened trial must train for so many seconds to be timed well, and its first step alone will do if that takes the
/// second number. On a GPU it also needs the steps in which kernels are loaded and graphs are recorded.
const TIMED_SECONDS: (f64, f64) = (0.2, 2.0);
const FEWEST_GPU_STEPS: u32 = 64;
/// The guessed seconds of a model's trials on a dataset, from which a run first times them.
const WORTH_TIMING: f64 = 120.0;
/// An encoder is timed on so many texts. About the second share of a study's rows are texts that it has not had.
const EMBEDDED_TEXTS: usize = 64;
const NEW_TEXTS: f64 = 0.7;

/// About the multiply-adds that `devices` do in a second, for a guess that costs no time.
pub fn usual_speed(devices: &[Device]) -> f64 {
    machine::lanes(devices) as f64 * if devices == [Device::Cpu] { 3e10 } else { 5e12 }
}

/// What a run has left to do.
pub struct Workload {
    pub done: usize,
    pub left: usize,
    /// By the places of a model and a dataset, each pair of which has a pace of its own.
    costs: BTreeMap<(usize, usize), f64>,
}

impl Workload {
    pub fn of(session: &Session<'_>, stored: Vec<Trial>) -> Self {
        let (prepared, mut work) = (session.prepared, Self { done: 0, left: 0, costs: BTreeMap::new() });
        for (part, trials) in session.by_part(stored) {
            let (agenda, cell) = (session.planner.agenda(part, &trials, 1), &session.planner.cells(part)[0]);
            let model = prepared.models.iter().position(|loaded| loaded.setup.name == cell.model);
            let dataset = prepared.datasets.iter().position(|data| data.setup.name == cell.dataset);
            *work.costs.entry((model.unwrap_or(0), dataset.unwrap_or(0))).or_default() += session.cost_left(&agenda);
            (work.done, work.left) = (work.done + agenda.done, work.left + agenda.due.len() + agenda.later);
        }
        work.costs.retain(|_, cost| *cost > 0.0);
        work
    }

    /// With so many `jobs` at a time. A network's pace is only guessed if its trials seem to take under `worth_timing` seconds.
    pub fn seconds(&self, prepared: &Prepared<'_>, devices: &[Device], jobs: usize, worth_timing: f64) -> Result<f64> {
        let own = |(&(model, dataset), cost): (&(usize, usize), &f64)| {
            let guess = cost / usual_speed(devices);
            if prepared.models[model].is_network() && guess < worth_timing {
                return Ok(guess);
            }
            let pace = pace(&Setting::at(prepared, model, dataset, 0), devices[0], jobs)?;
            Ok(cost * pace / jobs.min(machine::lanes(devices)) as f64)
        };
        self.costs.iter().map(own).sum()
    }

    /// Says how long the run is likely to take. Nothing is known yet of a trainer of the user's own.
    pub fn announce(&self, prepared: &Prepared<'_>, devices: &[Device], jobs: usize) {
        if self.left == 0 || prepared.models.iter().any(|loaded| loaded.is_users_own()) {
            return;
        }
        // If a timed trial fails, so will the real ones, which say why.
        if let Ok(seconds) = self.seconds(prepared, devices, jobs, WORTH_TIMING) {
            messages::status(format_args!(
                "this is expected to take about {}; --minutes sets a budget",
                roughly(seconds)
            ));
        }
    }
}

/// The seconds for each unit of work, as measured in a trial without added rows.
///
/// A trainer of the user's own runs the whole trial, and a linear one a part. A network takes ever more steps until they can be timed. On a CPU
/// it does so on all the `workers` at once, since a lone trial would borrow the cores that the others will need.
pub fn pace(setting: &Setting<'_>, device: Device, workers: usize) -> Result<f64> {
    let (data, stop) = (setting.data, &Stop::default());
    let mut rows = data.sample(0, data.setup.sizes[data.setup.sizes.len() - 1])?;
    let (mut config, worker) =
        (setting.loaded.setup.search.draw(&data.stream, 0), Worker { device, journal: None, stop });
    if !setting.loaded.is_network() {
        let mut parts: Vec<_> = data.parts(rows.fold.as_deref()).take(1).collect();
        // Of an encoder's texts, only the added rows are new, and with folds each of them comes several times.
        let is_embedded = setting.loaded.setup.keeps_texts();
        let new = if is_embedded { NEW_TEXTS / data.setup.folds.map_or(1, |folds| folds - 1) as f64 } else { 1.0 };
        if is_embedded {
            rows.sample.truncate(EMBEDDED_TEXTS);
            parts.clear();
        }
        let (texts, started) = (Texts::of(data, &parts), Instant::now());
        setting.train(Training::new(&rows, &config, data.stream, &texts), worker)?;
        return Ok(new * started.elapsed().as_secs_f64() / setting.cost_of(&config, rows.sample.len(), texts.all.len()));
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
