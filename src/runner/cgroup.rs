//! The memory that Linux's control groups leave to this process.
//!
//! A group's limit binds all the groups below it. Slurm sets one on the job's group and one on the step's, and the
//! process sits further down still, so every group from its own to the top is asked. The files are those of the
//! kernel's `admin-guide/cgroup-v1/memory` and `admin-guide/cgroup-v2`.

use std::fs;
use std::path::{Path, PathBuf};

/// Where one version of control groups keeps what is needed here.
struct Version {
    file_system: &'static str,
    /// The controller that `/proc` lists for the hierarchy. Version 2 has a single hierarchy, and lists none.
    controller: &'static str,
    /// Files of bytes. A group without a limit has `max`, or a huge number.
    limits: &'static [&'static str],
    /// The line of `memory.stat` for what a group and those below it use. Cached files give way, and do not count.
    used: &'static str,
}

const VERSIONS: [Version; 2] = [
    Version { file_system: "cgroup", controller: "memory", limits: &["memory.limit_in_bytes"], used: "total_rss" },
    Version { file_system: "cgroup2", controller: "", limits: &["memory.max", "memory.high"], used: "anon" },
];

/// In bytes; `None` where no group has a limit, as on any system but Linux.
pub fn memory_left() -> Option<u64> {
    memory_left_under(Path::new("/"))
}

fn memory_left_under(root: &Path) -> Option<u64> {
    let [groups, mounts] = ["cgroup", "mountinfo"].map(|name| read(&root.join("proc/self").join(name)));
    let left = |version: &Version| {
        let (top, own) = version.locate(&groups, &mounts)?;
        own.ancestors().filter_map(|group| version.left_in(&root.join(top).join(group))).min()
    };
    VERSIONS.iter().filter_map(left).min()
}

/// A file that is not there reads as empty.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

impl Version {
    /// Where the hierarchy is mounted, and this process's group below that. Both paths are relative.
    fn locate<'a>(&self, groups: &str, mounts: &'a str) -> Option<(&'a str, PathBuf)> {
        let lists = |names: &str| names.split(',').any(|name| name == self.controller);
        // Each line is `number:controllers:path`.
        let (_, own) = groups
            .lines()
            .filter_map(|line| line.split_once(':')?.1.split_once(':'))
            .find(|(names, _)| lists(names))?;
        // Each line is `id parent device root place options... - type source options`. In a container the mount's root
        // is the container's own group, which the process's path then starts with.
        mounts.lines().find_map(|line| {
            let (mount, system) = line.split_once(" - ")?;
            let (mut mount, mut system) = (mount.split(' ').skip(3), system.split(' '));
            let is_ours = system.next()? == self.file_system && (self.controller.is_empty() || lists(system.nth(1)?));
            let below = Path::new(own).strip_prefix(mount.next()?).ok().filter(|_| is_ours)?;
            Some((mount.next()?.trim_start_matches('/'), below.to_owned()))
        })
    }

    fn left_in(&self, group: &Path) -> Option<u64> {
        let limit = self.limits.iter().filter_map(|name| read(&group.join(name)).trim().parse::<u64>().ok()).min()?;
        let counts = read(&group.join("memory.stat"));
        let used = counts.lines().find_map(|line| line.strip_prefix(self.used)?.strip_prefix(' ')?.parse().ok());
        Some(limit.saturating_sub(used.unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "37 36 0:33 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu\n\
        40 36 0:36 / /sys/fs/cgroup/memory rw shared:12 - cgroup cgroup rw,memory\n\
        46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
    const V2: &str = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
    const UNLIMITED: &str = "9223372036854771712\n";

    /// `files` are below `base`, which is below `/sys/fs/cgroup`.
    fn left(groups: &str, mounts: &str, base: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| crate::system::disk::write(&root.path().join(name), text).unwrap();
        write("proc/self/cgroup", groups);
        write("proc/self/mountinfo", mounts);
        files.iter().for_each(|(name, text)| write(&format!("sys/fs/cgroup/{base}/{name}"), text));
        memory_left_under(root.path())
    }

    #[test]
    fn a_slurm_jobs_limit_is_found_above_the_task_in_version_1() {
        let groups = "5:cpu:/\n4:memory:/slurm/uid_1000/job_7/step_batch/task_0\n0::/system.slice/slurmd.service\n";
        let files = [
            ("memory.limit_in_bytes", UNLIMITED),
            ("job_7/memory.limit_in_bytes", "4000\n"),
            ("job_7/memory.stat", "rss 0\ntotal_cache 2000\ntotal_rss_huge 5\ntotal_rss 900\n"),
            ("job_7/step_batch/memory.limit_in_bytes", "4000\n"),
            ("job_7/step_batch/memory.stat", "total_rss 300\n"),
            ("job_7/step_batch/task_0/memory.limit_in_bytes", UNLIMITED),
            ("job_8/memory.limit_in_bytes", "10\n"),
        ];
        assert_eq!(left(groups, V1, "memory/slurm/uid_1000", &files), Some(3100));
    }

    #[test]
    fn a_slurm_jobs_limit_is_found_above_the_task_in_version_2() {
        let base = "system.slice/slurmstepd.scope";
        let groups = format!("0::/{base}/job_7/step_batch/user/task_0\n");
        let files = [
            ("memory.max", "max\n"),
            ("job_7/step_batch/user/memory.max", "max\n"),
            ("job_7/memory.stat", "anon_thp 5\nanon 900\nfile 2000\n"),
            ("job_7/memory.max", "4400\n"),
            ("job_7/memory.high", "4000\n"),
        ];
        let with = |count: usize| left(&groups, V2, base, &files[..count]);
        assert_eq!([with(3), with(4), with(5)], [None, Some(3500), Some(3100)]);
    }

    #[test]
    fn a_container_has_its_own_group_at_the_top() {
        let mounts = "40 36 0:36 /docker/c1 /sys/fs/cgroup/memory ro master:12 - cgroup cgroup rw,memory\n";
        assert_eq!(left("4:memory:/docker/c1\n", mounts, "memory", &[("memory.limit_in_bytes", "500\n")]), Some(500));
        assert_eq!(left("0::/\n", V2, "", &[("memory.max", "500\n"), ("memory.stat", "anon 600\n")]), Some(0));
    }
}
