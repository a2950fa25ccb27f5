//! Which devices a piece of work runs on, and how many trials each takes at a time.

use super::machine::{available_memory, worker_memory};
use super::prepare::Prepared;
use super::session::Session;
use crate::nn::Device;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::study::{Method, Study};
use crate::system::error::Result;
use crate::system::threads::cores;

/// The multiply-adds that one core does in the 1.5 seconds that it takes to open and check a GPU.
const WHILE_A_GPU_STARTS: f64 = 6e10;
/// A model is small if it has fewer parameters than this outside its embedding tables.
const SMALL_MODEL: usize = 10_000_000;
/// How many trials a GPU runs at a time if all the models are small, and otherwise. More were no faster on an H200.
const TRIALS_ON_A_GPU: (usize, usize) = (8, 3);

/// Like [`Device::select`], except that `auto` leaves on the CPU what so many of its cores would finish before a GPU
/// had started. `work` is in multiply-adds.
pub fn select(name: &str, work: f64, cores: usize) -> Result<Vec<Device>> {
    if name == "auto" && work < WHILE_A_GPU_STARTS * cores as f64 {
        Ok(vec![Device::Cpu])
    } else {
        Device::select(name)
    }
}

/// Loads a study and prints its notes. Its devices depend on the size of the whole of it, so that shards and resumed
/// runs agree.
pub fn prepare<'a>(study: &'a Study, folder: &Folder, options: &RunOptions) -> Result<(Prepared<'a>, Vec<Device>)> {
    let name = options.device.as_str();
    // A device that is not there is reported before any download.
    select(name, 0.0, 1)?;
    let mut prepared = Prepared::for_folder(study, name, folder, &options.redo)?;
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
    prepared.notes.iter().for_each(|note| eprintln!("note: {note}"));
    if prepared.study.arms.iter().any(|arm| arm.method == Method::Command) {
        let cells = Session::new(&prepared, folder, options)?.share.cells;
        prepared.try_commands(&cells)?;
    }
    Ok((prepared, devices))
}

/// A device for each worker.
pub fn workers(session: &Session<'_>, devices: &[Device], jobs: Option<u16>) -> Vec<Device> {
    let (prepared, held) = (session.prepared, session.trainer.models_held());
    let fitting = || (available_memory() / 10 * 9 / (held.unwrap_or(1) * worker_memory(prepared)).max(1)) as usize;
    let usual = || {
        if devices == [Device::Cpu] {
            return cores().min(fitting());
        }
        let is_small = prepared.models.iter().all(|loaded| loaded.datasets[0].size().dense < SMALL_MODEL);
        let paying = if is_small { TRIALS_ON_A_GPU.0 } else { TRIALS_ON_A_GPU.1 };
        // A worker mostly sleeps while the card works, so two can share a core.
        let count = (paying * devices.len()).min(2 * cores());
        count.min(if held.is_some() { fitting() } else { count }).max(devices.len())
    };
    devices.iter().copied().cycle().take(jobs.map_or_else(usual, usize::from).max(1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_auto_moves_brief_work_to_the_cpu() {
        assert_eq!(select("auto", 1e9, 1).unwrap(), [Device::Cpu]);
        assert_eq!(select("auto", 1e15, 16).unwrap(), Device::select("auto").unwrap());
        assert_eq!(select("cuda:0", 1e9, 1).ok(), Device::select("cuda:0").ok());
    }
}
