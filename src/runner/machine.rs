//! This machine's processors and memory, and the memory that a worker needs.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::encoded::Size;
use super::prepare::{Loaded, Prepared};
use crate::nn::Device;
use crate::system::threads::cores;

const FLOAT: u64 = size_of::<f32>() as u64;
/// The program, its data and its tokenizers, roughly.
const OVERHEAD: u64 = 100 << 20;

/// How many trials `devices` can run at full speed.
pub fn lanes(devices: &[Device]) -> usize {
    if devices == [Device::Cpu] { cores() } else { devices.len() }
}

pub fn describe(devices: &[Device]) -> String {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
    let processor = format!("{} cores of {} ({})", cores(), brand.unwrap_or("a CPU"), std::env::consts::ARCH);
    if devices == [Device::Cpu] { processor } else { format!("{} CUDA GPU(s) and {processor}", devices.len()) }
}

/// Within a container's or a job's limit, if there is one.
pub fn available_memory() -> u64 {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    // On macOS, what `sysinfo` calls available includes the memory that other programs are using.
    system.total_memory().saturating_sub(system.used_memory()).min(super::cgroup::memory_left().unwrap_or(u64::MAX))
}

pub fn shared_memory(prepared: &Prepared<'_>) -> u64 {
    OVERHEAD + prepared.models.iter().map(|loaded| loaded.setup.parameters as u64 * FLOAT).sum::<u64>()
}

/// The most that a CPU needs to train one model: four numbers for each weight that it trains, and one batch's activations.
pub fn worker_memory(prepared: &Prepared<'_>) -> u64 {
    let needs = |Loaded { setup, model, .. }: &Loaded, size: &Size| {
        let (width, dense) = (model.family().map_or(128, |(_, width)| width), size.dense);
        let searched = setup
            .search
            .0
            .get("batch_size")
            .map(|sizes| sizes.values().iter().fold(0, |most, &batch| most.max(batch as usize)));
        let batch = searched.unwrap_or(setup.training.batch_size).min(setup.training.micro_batch.unwrap_or(usize::MAX));
        let batch = size.cpu_micro_batch.map_or(batch, |usual| setup.training.micro_batch.unwrap_or(usual));
        let (mean_length, words) = (size.tokens / size.inputs + 1, size.words);
        // A layer has 12 width^2 weights, and keeps about 16 widths for each token; a long batch may have half more.
        let activations = batch.min(size.inputs * 3) * mean_length * 2 * dense / width;
        (4 * (dense + words * width) + activations) as u64 * FLOAT
    };
    let each = prepared.models.iter().flat_map(|loaded| loaded.datasets.iter().map(|data| needs(loaded, data.size())));
    each.max().unwrap_or(0)
}
