//! Which devices a piece of work runs on, and how many trials each takes at a time.

use super::session::Session;
#[cfg(feature = "train")]
pub use crate::finetune::select_devices as select;
use crate::system::device::Device;
use crate::system::machine::available_memory;
use crate::system::threads::cores;

/// The bytes of the program, its data and its tokenizers, roughly.
const OVERHEAD: u64 = 100 << 20;
/// How many trials a GPU runs at a time if all the models are small, and otherwise. More were no faster on an H200.
const TRIALS_ON_A_GPU: (usize, usize) = (8, 3);

/// Without our own networks there is nothing to put on a GPU.
#[cfg(not(feature = "train"))]
pub fn select(name: &str, _: f64, _: usize) -> crate::Result<Vec<Device>> {
    let known = ["auto", "cpu"];
    if known.contains(&name) { Ok(vec![Device::Cpu]) } else { Err(crate::Error::unknown("device", name, &known)) }
}

/// The bytes that all workers share, and those that each needs besides.
pub fn memory(session: &Session<'_>) -> (u64, u64) {
    let needs = || session.prepared.models.iter().map(|loaded| &loaded.needs);
    let each =
        needs().map(|needs| needs.worker_memory).max().unwrap_or(0) * session.executor.models_held().unwrap_or(1);
    (OVERHEAD + needs().map(|needs| needs.shared_memory).sum::<u64>(), each)
}

/// The trials that it pays to run at once, if memory allows.
pub fn most_workers(devices: &[Device], are_small: bool) -> usize {
    let paying = if are_small { TRIALS_ON_A_GPU.0 } else { TRIALS_ON_A_GPU.1 };
    // A worker mostly sleeps while a card works, so two can share a core.
    if devices == [Device::Cpu] { cores() } else { (paying * devices.len()).min(2 * cores()) }
}

/// A device for each worker.
pub fn workers(session: &Session<'_>, devices: &[Device], jobs: Option<u16>) -> Vec<Device> {
    let (prepared, held) = (session.prepared, session.executor.models_held());
    let fitting = || (available_memory() / 10 * 9 / memory(session).1.max(1)) as usize;
    let usual = || {
        let count = most_workers(devices, prepared.models.iter().all(|loaded| loaded.needs.is_small));
        count.min(if devices == [Device::Cpu] || held.is_some() { fitting() } else { count }).max(devices.len())
    };
    devices.iter().copied().cycle().take(jobs.map_or_else(usual, usize::from).max(1)).collect()
}
