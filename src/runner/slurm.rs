//! The `submit` command: a study as a chain of Slurm jobs, one for each of its phases and one for its report.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::devices;
use super::prepare::Prepared;
use super::session::Session;
use crate::options::{Phase, RunOptions, Submission, name_of};
use crate::report::ReportOptions;
use crate::results::Folder;
use crate::study::{Slurm, Study};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::quoting::in_shell;

const MOST_TASKS: usize = 100;

struct Job {
    name: String,
    /// For sbatch.
    options: Vec<String>,
    script: String,
}

fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).map_err(|error| Error::reading(path, &error))?;
    whole
        .to_str()
        .map(str::to_owned)
        .ok_or_else(|| Error::input(format!("{} is not UTF-8", path.display())).help("rename it"))
}

impl Submission {
    /// Checks the study in `file` as a run would, downloading what it needs, and submits its jobs. Gives what to tell
    /// the user. Submitting a study again runs only what it still lacks.
    pub fn of_file(&self, file: &Path, run: &RunOptions, report: &ReportOptions) -> Result<String> {
        if run.shard.is_some() || run.until.is_some() {
            return Err(Error::input("`submit` chooses the shards and the phases")
                .help("leave --shard and --until out; --tasks sets how many shards"));
        }
        if !run.redo.is_empty() {
            return Err(Error::input("every job of `submit` would remove the arm's trials again")
                .help("first run the study with --redo and --until prepare, and then submit it"));
        }
        let study = self.data_dir.iter().fold(Study::read(file)?, |study, folder| study.with_data_dir(folder));
        report.check()?;
        let slurm = self.slurm.clone().or(study.slurm.clone());
        let run = &RunOptions { device: self.device(&slurm, &run.device)?, ..run.clone() };
        // A login node seldom has a GPU.
        let folder = Folder::at(&run.results.join(&study.name));
        let prepared =
            Prepared::for_folder(&study, &folder, &RunOptions { device: "cpu".into(), ..run.clone() }, None)?;
        let session = Session::new(&prepared, &folder, run)?;
        session.executor.check(&session.share)?;
        folder.resumable(session.executor.manifest(), &[])?;

        let logs = folder.path().join("slurm");
        let jobs = Self::jobs(&session, slurm, self.command(file, run, report)?, run, &logs)?;
        if jobs.iter().flat_map(|job| &job.options).any(|option| option.contains(char::is_control))
            || jobs.iter().any(|job| job.script.lines().count() != 2)
        {
            return Err(Error::input("a path or a Slurm setting has a line break in it").help("remove that"));
        }
        if self.dry_run {
            return Ok(as_script(&jobs, &absolute(&logs)?));
        }
        disk::create_folder(&logs)?;
        let mut ids: Vec<String> = Vec::new();
        for job in &jobs {
            let cancel = |error: Error| {
                if ids.is_empty() {
                    error
                } else {
                    error.found(format!("the jobs {} were submitted before it", ids.join(" ")))
                }
            };
            ids.push(submit(job, ids.last()).map_err(cancel)?);
        }
        let lines: String = jobs.iter().zip(&ids).map(|(job, id)| format!("{:<8} job {id}\n", job.name)).collect();
        Ok(format!("{lines}Logs: {}\nTo stop it: scancel {}", logs.display(), ids.join(" ")))
    }

    /// The jobs' `--device`. With `auto` a job would train on the CPU if it could not open the GPUs that it was given.
    ///
    /// No GPU is opened here, since a login node seldom has one.
    fn device(&self, slurm: &Slurm, given: &str) -> Result<String> {
        let device = if given == "auto" && slurm.asks_for_gpus() { "cuda" } else { given };
        let is_gpu =
            device == "cuda" || device.strip_prefix("cuda:").is_some_and(|index| index.parse::<usize>().is_ok());
        if !is_gpu && device != "auto" {
            devices::select(device, 0.0, 1)?;
        }
        if is_gpu && self.program.is_none() && !cfg!(feature = "cuda") {
            return Err(Error::input("the jobs ask for a GPU, but this build has no CUDA support").help(
                "build with --features cuda, or name such a build with --program. If the GPUs are only for a \
                 `command`, add --device cpu",
            ));
        }
        Ok(device.into())
    }

    /// What every job runs, before its own flags.
    fn command(&self, file: &Path, run: &RunOptions, report: &ReportOptions) -> Result<String> {
        let own = || {
            std::env::current_exe().map_err(|error| {
                Error::failure(format!("cannot find this program: {error}")).help("name it with --program")
            })
        };
        let mut words = vec![absolute(&self.program.clone().map_or_else(own, Ok)?)?, "run".into(), absolute(file)?];
        let folders = [
            ("results", Some(&run.results)),
            ("out", Some(&report.out)),
            ("templates", report.templates.as_ref()),
            ("data-dir", self.data_dir.as_ref()),
        ];
        for (flag, path) in folders.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            words.push(format!("--{flag}={}", absolute(path)?));
        }
        words.push(format!("--device={}", run.device));
        words.extend(run.jobs.map(|jobs| format!("--jobs={jobs}")));
        words.extend(run.minutes.map(|minutes| format!("--minutes={minutes}")));
        Ok(words.iter().map(|word| in_shell(word)).collect::<Vec<_>>().join(" "))
    }

    fn jobs(session: &Session<'_>, slurm: Slurm, command: String, run: &RunOptions, logs: &Path) -> Result<Vec<Job>> {
        let Slurm { partition, account, gpus, cpus, memory, time, tasks, sbatch } = slurm;
        if let Some(option) = sbatch.iter().find(|option| !option.starts_with('-')) {
            return Err(
                Error::input(format!("`{option}` is not an option of sbatch")).help("write each as --name=value")
            );
        }
        let gpus = gpus.filter(|&count| count > 0).map(|count| format!("gpu:{count}"));
        let cpus = cpus.map(|count| count.to_string());
        let asked = [
            ("partition", partition),
            ("account", account),
            ("gres", gpus),
            ("cpus-per-task", cpus),
            ("mem", memory),
            ("time", time),
        ];
        let asked: Vec<String> =
            asked.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).chain(sbatch).collect();
        let (tasks, logs) = (
            session.planner.parts().min(tasks.map_or(MOST_TASKS, |tasks| tasks.get().into())),
            absolute(logs)?.replace('%', "%%"),
        );
        let save = run.save.as_deref().map(absolute).transpose()?;
        let save = save.map_or(String::new(), |folder| format!(" {}", in_shell(&format!("--save={folder}"))));
        let job = |phase: Option<Phase>| {
            let (name, is_array) = (
                phase.map_or("report".into(), |phase| name_of(&phase)),
                phase.is_some_and(|phase| phase != Phase::Prepare),
            );
            let mut options = vec![
                format!("--job-name={}-{name}", session.prepared.study.name),
                format!("--output={logs}/{name}-{}.log", if is_array { "%A_%a" } else { "%j" }),
                "--open-mode=append".into(),
                "--requeue".into(),
            ];
            options.extend(is_array.then(|| format!("--array=1-{tasks}")).into_iter().chain(asked.clone()));
            // Each job tries again what failed in those before it, and the last one fails if anything is left.
            let until = phase.map_or(save.clone(), |_| format!(" --until={name} --keep-going"));
            let shard = if is_array { format!(" --shard=\"$SLURM_ARRAY_TASK_ID/{tasks}\"") } else { String::new() };
            Job { name, options, script: format!("#!/bin/sh\nexec {command}{until}{shard}\n") }
        };
        Ok(session.planner.phases().iter().copied().map(Some).chain([None]).map(job).collect())
    }
}

/// A job starts when the one before it has succeeded, and is dropped if that never will.
const AFTER: [&str; 2] = ["--kill-on-invalid-dep=yes", "--dependency=afterok:"];

fn as_script(jobs: &[Job], logs: &str) -> String {
    let step = |(nth, job): (usize, &Job)| {
        let options: String = job.options.iter().map(|option| format!(" \\\n    {}", in_shell(option))).collect();
        let after = if nth == 0 { String::new() } else { format!(" \\\n    {}\"${{job%%;*}}\"", AFTER.join(" ")) };
        format!("\njob=$(sbatch --parsable{options}{after} <<'END'\n{}END\n)\n", job.script)
    };
    format!("#!/bin/sh\nset -e\nmkdir -p {}\n{}", in_shell(logs), jobs.iter().enumerate().map(step).collect::<String>())
}

/// Gives the job's id.
fn submit(job: &Job, before: Option<&String>) -> Result<String> {
    let mut sbatch = Command::new("sbatch");
    sbatch
        .arg("--parsable")
        .args(&job.options)
        .args(before.into_iter().flat_map(|id| [AFTER[0].to_owned(), format!("{}{id}", AFTER[1])]));
    let unavailable = |error| {
        Error::failure(format!("cannot run sbatch: {error}"))
            .help("submit from a machine of the cluster, or see the jobs with --dry-run")
    };
    let mut child =
        sbatch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unavailable)?;
    // An sbatch that refuses its options does not read the script, and says why below.
    let _ = child.stdin.take().map(|mut input| input.write_all(job.script.as_bytes()));
    let output = child.wait_with_output().map_err(unavailable)?;
    let said = String::from_utf8_lossy(&output.stdout);
    match said.trim().rsplit('\n').next().and_then(|line| line.split(';').next()).filter(|id| id.parse::<u64>().is_ok())
    {
        Some(id) if output.status.success() => Ok(id.into()),
        _ => Err(Error::failure(format!(
            "Slurm refused the {} job: {}",
            job.name,
            String::from_utf8_lossy(&output.stderr).trim()
        ))
        .help("check the partition, the account and the limits; --dry-run shows what is asked for")),
    }
}
