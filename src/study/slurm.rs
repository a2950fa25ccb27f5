//! A study's `[slurm]`: what each job asks the scheduler for.

use crate::options::Slurm;

impl Slurm {
    /// These settings, and `other`'s for those left out.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            partition: self.partition.or(other.partition),
            account: self.account.or(other.account),
            gpus: self.gpus.or(other.gpus),
            cpus: self.cpus.or(other.cpus),
            memory: self.memory.or(other.memory),
            time: self.time.or(other.time),
            tasks: self.tasks.or(other.tasks),
            sbatch: [other.sbatch, self.sbatch].concat(),
        }
    }

    /// Whether the jobs get GPUs, by `gpus` or by one of sbatch's own options.
    pub(crate) fn asks_for_gpus(&self) -> bool {
        self.gpus.is_some_and(|count| count > 0) || self.sbatch.iter().any(|option| asks_for_gpus(option))
    }
}

/// sbatch takes a count of GPUs as `[type:]count`, and a list of resources as `[gres/]name[:type][:count],...`.
fn asks_for_gpus(option: &str) -> bool {
    let (name, value) = option
        .strip_prefix("-G")
        .map_or_else(|| option.split_once('=').unwrap_or((option, "")), |value| ("--gpus", value.trim()));
    let mut parts = value.split(',').filter(|part| part.rsplit([':', '=']).next() != Some("0"));
    match name {
        "--gpus" | "--gpus-per-node" | "--gpus-per-socket" | "--gpus-per-task" => parts.next().is_some(),
        "--gres" | "--tres-per-task" => parts.any(|part| part.split(['/', ':', '=']).take(2).any(|word| word == "gpu")),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_sbatchs_ways_to_ask_for_gpus_is_known() {
        let asking =
            "--gres=gpu --gres=nvme:10,gpu:a100:2 --gpus=1 -G2 --gpus-per-node=h100:4 --tres-per-task=gres/gpu=1";
        let others = "--gres=gpu:0 --gres=none --gres=nvme:10 --gpus=0 --partition=gpu --mem-per-gpu=8G --exclusive";
        assert_eq!(asking.split(' ').find(|option| !asks_for_gpus(option)), None);
        assert_eq!(others.split(' ').find(|option| asks_for_gpus(option)), None);
    }
}
