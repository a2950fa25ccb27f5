//! This machine's processors and memory, and the phrase by which results name it.

use std::collections::BTreeSet;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::device::Device;
use super::threads::cores;

/// A list of machines is one phrase, which a report puts after the word "on".
const SEPARATOR: &str = " and on ";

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

/// Joins `lists` of machines into one that names each once, in alphabetical order. It is `None` if there is no machine.
pub fn join<'a>(lists: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let machines: BTreeSet<&str> = lists.into_iter().flat_map(|list| list.split(SEPARATOR)).collect();
    (!machines.is_empty()).then(|| Vec::from_iter(machines).join(SEPARATOR))
}

/// The bytes of memory that are free for this process, within the limit of its container or its Slurm job.
pub fn available_memory() -> u64 {
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let own = sysinfo::get_current_pid().ok().and_then(|id| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, ProcessRefreshKind::nothing());
        system.process(id)?.cgroup_limits()
    });
    // A group's free memory leaves out cached files, which would give way, so only its resident memory is subtracted.
    let in_group = own.or_else(|| system.cgroup_limits()).map(|group| group.total_memory.saturating_sub(group.rss));
    // On macOS, what `sysinfo` calls available includes the memory that other programs are using.
    system.total_memory().saturating_sub(system.used_memory()).min(in_group.unwrap_or(u64::MAX))
}
