//! Runs on several machines that share a folder and no locks, and runs that a scheduler ends.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::workspace::Workspace;

/// With `s.toml` as a study of two arms, each of two short trials.
pub fn small() -> Workspace {
    let here = Workspace::new();
    here.edit(r#"[20, "full"]"#, "[20]");
    here.edit(r#", "eda"]"#, "]");
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "configs = 1, search_seeds = 1, final_seeds = 2, keep = 2",
    );
    here.edit("epochs = [1, 3]", "epochs = 1\ndose = 1");
    here
}

/// That study, with a second arm named `mine` whose rows come from this shell script. `cat` gives copies.
pub fn with_command(script: &str) -> Workspace {
    let here = small();
    here.write("mine.sh", script);
    here.edit("\"duplicate\"", "\"mine\"");
    here.edit("[search]", "[augmentation.mine]\ncommand = 'sh mine.sh'\n[search]");
    here
}

#[track_caller]
pub fn wait(until: impl Fn() -> bool) {
    assert!((0..30_000).any(|_| until() || {
        std::thread::sleep(Duration::from_millis(20));
        false
    }));
}

/// A library to preload, with which `flock` gives `answer` at once: 0 where locks are local to a node, and -1 where the
/// file system has none.
#[cfg(target_os = "linux")]
pub fn fake_flock(here: &Workspace, answer: i32) -> std::path::PathBuf {
    let library = here.path(&format!("flock{answer}.so"));
    if !library.exists() {
        let source =
            format!("#include <errno.h>\nint flock(int file, int how) {{ errno = ENOSYS; return {answer}; }}\n");
        here.write("flock.c", source);
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(here.path("flock.c"));
        Workspace::finish(compiler, 0);
    }
    library
}

/// Starts `line` as on a node of its own.
#[cfg(target_os = "linux")]
fn on_a_node(here: &Workspace, answer: i32, line: &str) -> Child {
    let library = fake_flock(here, answer);
    here.command(line).env("LD_PRELOAD", library).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Gives its standard error.
#[cfg(target_os = "linux")]
#[track_caller]
fn ends_with(status: i32, child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

/// A run calls its command once before its trials. This one stops in the first trial, until there is a file `go`.
#[cfg(target_os = "linux")]
const PAUSING: &str = "if [ -e tried ]; then touch paused; while [ -e paused -a ! -e go ]; do sleep 0.05; done; fi\n\
    touch tried; cat";

#[test]
#[cfg(target_os = "linux")]
fn a_node_that_finishes_first_loses_no_trial_of_one_that_is_still_running() {
    let here = with_command(PAUSING);
    let slow = on_a_node(&here, 0, "run s.toml --shard 2/2 --jobs 1 --until final");
    wait(|| here.path("paused").exists());
    ends_with(0, on_a_node(&here, 0, "run s.toml --shard 1/2 --until final"));
    here.write("go", "");
    ends_with(0, slow);
    assert_eq!(here.column("results/s", "augmentation"), ["mine", "mine", "none", "none"]);
    assert!(here.files("results/s/journal").is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn nodes_that_begin_and_fold_at_once_leave_what_one_run_would() {
    let here = small();
    here.edit("[20]", "[20, 24, 28]");
    here.run("run s.toml --results alone --until final");
    for answer in [0, -1] {
        let line = |shard| format!("run s.toml --shard {shard}/6 --jobs 1 --until final --results shared{answer}");
        let nodes: Vec<Child> = (1..=6).map(|shard| on_a_node(&here, answer, &line(shard))).collect();
        nodes.into_iter().for_each(|node| _ = ends_with(0, node));
        assert_eq!(here.scores(&format!("shared{answer}/s")), here.scores("alone/s"));
        assert!(here.files(&format!("shared{answer}/s/journal")).is_empty());
        for file in ["predictions.parquet", "curves.parquet", "scores.parquet", "manifest.json", "extras/edits.json"] {
            let read = |results: &str| std::fs::read(here.path(&format!("{results}/s/{file}"))).unwrap();
            assert!(read(&format!("shared{answer}")) == read("alone"), "{file}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_study_that_another_node_has_displaced_stops_and_its_trial_is_neither_mixed_in_nor_lost() {
    let here = with_command(PAUSING);
    let first = on_a_node(&here, 0, "run s.toml --shard 2/2 --jobs 1 --until final");
    wait(|| here.path("paused").exists());
    here.write("other.toml", here.read("s.toml").replace("batch_size = 8", "batch_size = 4"));
    ends_with(0, on_a_node(&here, 0, "run other.toml --shard 1/2 --until prepare"));
    here.write("go", "");
    assert!(ends_with(2, first).contains("another run has begun a different study here"));
    assert!(here.scores("results/s").is_empty());

    here.run("run s.toml --until prepare");
    assert_eq!(here.column("results/s", "key"), ["bert/data/20/mine/r0/c0/s0"]);
}

#[test]
fn a_journal_of_the_first_release_is_folded_in_and_its_machine_is_kept() {
    let here = small();
    here.run("run s.toml --until prepare");
    let mut manifest = here.json_file("results/s/manifest.json");
    manifest["hardware"] = "an old node".into();
    here.write("results/s/manifest.json", manifest.to_string());
    let line = |seed: u32| {
        let cell = serde_json::json!({"model": "bert", "dataset": "data", "size": "20", "augmentation": "none"});
        serde_json::json!({"key": {"cell": cell, "repeat": 0, "slot": {"config": 0, "seed": seed, "short": false}},
            "config": {}, "metric": "accuracy", "validation": 12.5, "test": 37.5, "status": "ok", "scores": [],
            "curve": [], "predictions": []})
    };
    here.write("results/s/journal/worker-a1B2c3.jsonl", format!("{}\n{}\n{{\"key\":{{\"ce", line(0), line(1)));
    here.run("run s.toml --until final");
    assert_eq!(here.column("results/s", "test")[2..], ["37.5", "37.5"]);
    assert!(here.files("results/s/journal").is_empty());
    assert!(here.json_file("results/s/manifest.json")["hardware"].as_str().unwrap().ends_with(") and on an old node"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_ends_a_run_ends_its_command_and_all_that_the_command_started() {
    use std::os::unix::process::ExitStatusExt;

    // The second helper ignores the request to end.
    let script = "sleep 900 & echo $! >ids; (trap '' TERM; exec sleep 900) & echo $! $$ >>ids; touch started; wait";
    for (name, number) in [("TERM", 15), ("INT", 2), ("HUP", 1), ("KILL", 9)] {
        let here = with_command(script);
        let mut run = here.command("run s.toml").stderr(Stdio::null()).spawn().unwrap();
        wait(|| here.path("started").exists());
        let ids = here.read("ids");
        // A process that has ended may stay listed, with the state Z, until the system collects it.
        let is_running =
            |id: &str| std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|is| !is.contains(") Z "));
        assert_eq!(ids.split_whitespace().filter(|id| is_running(id)).count(), 3);

        // The second signal is for a test that was started in the background or under nohup, and so ignores the first.
        let mut kill = Command::new("sh");
        kill.args(["-c", &format!("kill -s {name} {0}; kill -s KILL {0}", run.id())]);
        Workspace::finish(kill, 0);
        assert!([Some(number), Some(9)].contains(&run.wait().unwrap().signal()));
        wait(|| !ids.split_whitespace().any(is_running));
    }
}
