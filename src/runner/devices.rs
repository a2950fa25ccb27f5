//! Which devices a piece of work runs on, and how many trials each takes at a time.

use super::prepare::Prepared;
use super::session::Session;
#[cfg(feature = "train")]
pub use crate::finetune::select_devices as select;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::study::Study;
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::machine::available_memory;
use crate::system::messages;
use crate::system::stop::Stop;
use crate::system::threads::cores;

/// The bytes of the program, its data and its tokenizers, roughly.
const OVERHEAD: u64 = 100 << 20;
/// How many trials a GPU runs at a time if all the models are small, and otherwise. More were no faster on an H200.
const TRIALS_ON_A_GPU: (usize, usize) = (8, 3);

/// Without our own networks there is nothing to put on a GPU.
#[cfg(not(feature = "train"))]
pub fn select(name: &str, _: f64, _: usize) -> Result<Vec<Device>> {
    let known = ["auto", "cpu"];
    if known.contains(&name) { Ok(vec![Device::Cpu]) } else { Err(crate::Error::unknown("device", name, &known)) }
}

/// Loads a study and prints its notes. Its devices depend on the size of the whole of it, so that shards and resumed
/// runs agree.
pub fn prepare<'a>(
    study: &'a Study,
    folder: &Folder,
    options: &RunOptions,
    stop: &Stop,
) -> Result<(Prepared<'a>, Vec<Device>)> {
    let name = options.device.as_str();
    // A device that is not there is reported before any download.
    select(name, 0.0, 1)?;
    let mut prepared = Prepared::for_folder(study, folder, options)?;
    prepared.datasets.iter_mut().for_each(|data| data.stop = stop.clone());
    let (mut work, mut trials) = (0.0, 1);
    if name == "auto" && cfg!(feature = "cuda") {
        let whole = Session::new(&prepared, folder, &RunOptions::default())?;
        for &part in &whole.share.parts {
            let agenda = whole.planner.agenda(part, &[], 1);
            (work, trials) = (work + whole.cost_left(&agenda), trials + agenda.due.len());
        }
    }
    let devices = select(name, work, cores().min(trials))?;
    prepared.settle_precision(folder, &devices)?;
    prepared.notes.iter().for_each(messages::note);
    if prepared.has_users_code() {
        let cells = Session::new(&prepared, folder, options)?.share.cells;
        prepared.look_for_edits(&cells, &stop.without_limit())?;
    }
    Ok((prepared, devices))
}

/// The bytes that all workers share, and those that each needs besides.
pub fn memory(session: &Session<'_>) -> (u64, u64) {
    let needs = || session.prepared.models.iter().map(|loaded| &loaded.needs);
    let each =
        needs().map(|needs| needs.worker_memory).max().unwrap_or(0) * session.executor.models_held().unwrap_or(1);
    (OVERHEAD + needs().map(|needs| needs.shared_memory).sum::<u64>(), each)
}

/// A device for each worker.
pub fn workers(session: &Session<'_>, devices: &[Device], jobs: Option<u16>) -> Vec<Device> {
    let (prepared, held) = (session.prepared, session.executor.models_held());
    let fitting = || (available_memory() / 10 * 9 / memory(session).1.max(1)) as usize;
    let usual = || {
        if devices == [Device::Cpu] {
            return cores().min(fitting());
        }
        let is_small = prepared.models.iter().all(|loaded| loaded.needs.is_small);
        let paying = if is_small { TRIALS_ON_A_GPU.0 } else { TRIALS_ON_A_GPU.1 };
        // A worker mostly sleeps while the card works, so two can share a core.
        let count = (paying * devices.len()).min(2 * cores());
        count.min(if held.is_some() { fitting() } else { count }).max(devices.len())
    };
    devices.iter().copied().cycle().take(jobs.map_or_else(usual, usize::from).max(1)).collect()
}
