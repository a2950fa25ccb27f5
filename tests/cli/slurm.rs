//! Studies on a scheduler.

use std::process::Command;

use crate::boba::boba;
use crate::clusters::{small, wait};
use crate::workspace::Workspace;

const ODD: &str = "it's$(touch${IFS}ran)`x`;%j\"";

/// Runs `jobs.sh` with an `sbatch` that runs each job at once, and gives the count of jobs so far as its id.
pub fn run_jobs(here: &Workspace) {
    let sbatch = "#!/bin/sh\necho \"$*\" >>asked\ncat >job.sh\ncase \"$*\" in *--array=1-2*) tasks='1 2';; *) tasks=0;; esac\n\
            for task in $tasks; do SLURM_ARRAY_TASK_ID=$task sh job.sh >/dev/null 2>>log || exit 1; done\nwc -l <asked\n";
    here.write("bin/sbatch", sbatch);
    let mut shell = Command::new("sh");
    shell.args(["-c", "chmod +x bin/sbatch && PATH=$PWD/bin:$PATH sh jobs.sh"]).current_dir(here.path(""));
    Workspace::finish(shell, 0);
}

#[test]
fn the_printed_script_runs_each_phase_after_the_last_and_keeps_paths_as_text() {
    for (here, phases) in
        [(Workspace::new(), &["search", "final"][..]), (boba(2), &["stage1", "stage2", "stage3", "stage4"])]
    {
        here.write(
            "s.toml",
            here.read("s.toml").replace("seeds = 2\n", "seeds = 2\nvariants = ['boba']\n")
                + "[slurm]\npartition = 'slow'\ngpus = 2\n",
        );
        here.run("run s.toml --results alone --out alone");
        here.write(
            "jobs.sh",
            here.run(&format!("submit s.toml --dry-run --partition fast --tasks 2 --device cpu --results {ODD}")),
        );
        assert!(!here.path(ODD).exists());
        run_jobs(&here);

        let asked = here.read("asked");
        let asked: Vec<&str> = asked.lines().collect();
        assert_eq!(asked.len(), phases.len() + 2);
        assert!(
            asked.iter().all(|job| job.contains("--partition=fast")
                && job.contains("--gres=gpu:2")
                && job.contains("--requeue"))
        );
        for (nth, phase) in phases.iter().chain(&["report"]).enumerate() {
            assert!(
                asked[nth + 1].contains(&format!("-{phase} "))
                    && asked[nth + 1].ends_with(&format!("afterok:{}", nth + 1))
            );
        }
        assert_eq!(here.scores(&format!("{ODD}/s")), here.scores("alone/s"));
        assert!(here.path("reports/s/index.html").exists() && !here.path("ran").exists());
    }
}

#[test]
fn a_run_stops_after_its_phase() {
    let here = Workspace::new();
    here.run("run s.toml --until search");
    assert_eq!(here.column("results/s", "stage"), ["search"; 36]);
    assert!(!here.path("reports").exists());
    here.refuses("run s.toml --until stage2", &["prepare, search, final"]);
}

#[test]
fn a_job_that_is_given_gpus_never_trains_on_the_cpu_unasked() {
    let here = small();
    let program = env!("CARGO_BIN_EXE_augstudy");
    for flag in ["--gpus 1", "--sbatch=--gres=gpu:a100:2", "--device cuda"] {
        if !cfg!(feature = "cuda") {
            here.refuses(&format!("submit s.toml --dry-run {flag}"), &["no CUDA support", "--program"]);
        }
        let script = here.run(&format!("submit s.toml --dry-run {flag} --program {program}"));
        assert_eq!(script.matches("--device=cuda").count(), 4, "{script}");

        // The search job, on a node where no GPU can be opened.
        let job = script.lines().find(|line| line.contains("--until=search")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", job]).env("SLURM_ARRAY_TASK_ID", "1").env("CUDA_VISIBLE_DEVICES", "");
        assert!(Workspace::finish(shell, 2).1.contains("cuda:0 is not available"));
    }
    assert!(!here.path("results").exists());
    assert!(here.run("submit s.toml --dry-run --gpus 0").contains("--device=auto"));
    here.refuses("submit s.toml --dry-run --device gpu", &["unknown device"]);
}

fn slurm(line: &str) -> String {
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut command = Command::new(program);
    command.args(arguments.split(' '));
    Workspace::finish(command, 0).0
}

#[test]
#[ignore = "needs the Slurm that .ci/slurm starts"]
fn on_slurm_a_study_that_is_requeued_cancelled_and_submitted_again_ends_as_one_left_alone() {
    assert!(slurm("scontrol show config").contains("augstudy-test"), "this is not the cluster of .ci/slurm");
    let here = Workspace::new();
    here.edit("configs = 3", "configs = 60");
    here.run("run s.toml --results alone --out alone");
    let submit = |here: &Workspace| -> Vec<String> {
        here.run("submit s.toml --tasks 2 --time 10")
            .rsplit("scancel ")
            .next()
            .unwrap()
            .split_whitespace()
            .map(Into::into)
            .collect()
    };
    let is_idle = || slurm("squeue --noheader").is_empty();
    let finished = || if here.path("results/s/manifest.json").exists() { here.scores("results/s").len() } else { 0 };

    let jobs = submit(&here);
    wait(|| finished() > 0);
    slurm(&format!("scancel {}", jobs[1]));
    wait(is_idle);
    let before = finished();
    assert!(before < here.scores("alone/s").len() && !here.path("reports").exists());

    let jobs = submit(&here);
    wait(|| finished() > before);
    slurm(&format!("scontrol requeue {}_1", jobs[1]));
    // Slurm holds a requeued job for two minutes.
    wait(|| slurm(&format!("squeue --noheader --array --format=%T --job={}_1", jobs[1])).trim() == "PENDING");
    // It refuses to launch one in the second in which it was killed.
    slurm(&format!("scontrol update JobId={}_1 StartTime=now+3", jobs[1]));
    wait(is_idle);
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
    assert!(here.path("reports/s/index.html").exists());

    let here = boba(2);
    here.run("run s.toml --results alone --out alone");
    assert_eq!(submit(&here).len(), 6);
    wait(is_idle);
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
}
