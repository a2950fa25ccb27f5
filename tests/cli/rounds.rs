//! The protocol `rounds`, from the search to the saved model.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::workspace::{Workspace, csv, examples, model};

const PAPER: &str = "protocol = { configs = 3, search_seeds = 2, final_seeds = 4, keep = 3 }";

/// The usual study under rounds, with a margin that 120 examples can resolve.
pub fn rounds(max_rounds: u32) -> Workspace {
    let here = Workspace::new();
    let protocol = format!(
        "protocol = {{ kind = 'rounds', configs = 2, search_seeds = 1, margin = 25, max_rounds = {max_rounds} }}"
    );
    here.edit(PAPER, &protocol);
    here.edit("[20, \"full\"]", "[16]");
    here.edit("epochs = [1, 3]", "epochs = [1, 2]");
    here
}

fn decisions(here: &Workspace, folder: &str) -> Value {
    let summary = here.json(&format!("summary {folder}"));
    let row = |one: &Value| json!([one["augmentation"], one["decision"], one["rounds"], one["difference"]]);
    summary["comparisons"].as_array().unwrap().iter().map(row).collect()
}

/// For each trial, its values in these columns.
pub fn rows<const N: usize>(here: &Workspace, folder: &str, names: [&str; N]) -> Vec<[String; N]> {
    let columns = names.map(|name| here.column(folder, name));
    (0..columns[0].len()).map(|row| std::array::from_fn(|column| columns[column][row].clone())).collect()
}

#[test]
fn all_arms_take_the_same_steps_and_test_scores_choose_nothing() {
    let here = rounds(3);
    here.run("run s.toml");
    let mut steps = BTreeSet::new();
    for [arm, taken, stage, validation, test, train_rows] in
        rows(&here, "results/s", ["augmentation", "steps", "stage", "validation", "test", "train_rows"])
    {
        steps.extend((stage == "round").then_some(taken));
        assert_eq!((validation.is_empty(), test.is_empty()), (stage == "round", stage == "tune"), "{stage}");
        assert_eq!(train_rows == "16", arm == "none");
    }
    assert_eq!(steps.len(), 1);
    assert_eq!(decisions(&here, "results/s")[1][1], "undecided");
    assert_eq!(here.json("plan s.toml")["left"], 0);
}

#[test]
fn an_arm_with_a_recipe_of_its_own_is_set_against_the_baseline_at_that_recipe() {
    let here = rounds(2);
    here.edit("\"duplicate\", ", "");
    here.edit("[search]", "[augmentation.eda.search]\nlearning_rate = 0.05\n[search]");
    here.run("run s.toml");
    let trials = rows(&here, "results/s", ["stage", "repeat", "augmentation", "learning_rate", "dose"]);
    for round in ["1", "2"] {
        let own = trials.iter().filter(|trial| trial[0] == "round" && trial[1] == round);
        let own: Vec<_> = own.map(|[_, _, arm, rate, dose]| (&arm[..], rate == "0.05", dose == "0.0")).collect();
        assert_eq!(
            BTreeSet::from_iter(own),
            [("eda", true, false), ("none", false, true), ("none", true, true)].into()
        );
    }
}

#[test]
fn a_small_file_has_each_row_tested_once_in_five_rounds_and_never_trained_on_in_that_round() {
    let here = rounds(5);
    here.edit("[16]", "['full']");
    here.edit("\"duplicate\", \"eda\"", "\"seen\"");
    // The arm's command is given each trial's training sample, and answers with copies.
    here.edit("[search]", "[augmentation.seen]\ncommand = 'tee \"$(mktemp samples/XXXXXX)\"'\n[search]\ndose = 1");
    here.write("samples/.keep", "");
    here.run("run s.toml --until search");
    std::fs::remove_dir_all(here.path("samples")).unwrap();
    here.write("samples/.keep", "");
    here.run("run s.toml");

    let texts = |bytes: &[u8]| -> BTreeSet<String> {
        let lines = String::from_utf8_lossy(bytes).into_owned();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].to_string()).collect()
    };
    let samples: BTreeSet<_> =
        here.files("samples").iter().map(|(_, bytes)| texts(bytes)).filter(|all| !all.is_empty()).collect();
    assert_eq!(samples.iter().map(BTreeSet::len).collect::<Vec<_>>(), [96; 5]);
    for (text, _) in examples(120) {
        assert_eq!(samples.iter().filter(|sample| !sample.contains(&json!(text).to_string())).count(), 1, "{text}");
    }
}

#[test]
#[cfg(unix)]
fn interrupting_killing_and_more_jobs_change_neither_a_decision_nor_its_round() {
    let here = rounds(60);
    here.run("run s.toml --jobs 1 --results alone");
    let expected = decisions(&here, "alone/s");
    assert!(expected.as_array().unwrap().iter().all(|one| one[2].as_u64() >= Some(20)), "{expected}");

    for (signal, trials, status) in [("-INT", 12, Some(130)), ("-KILL", 6, None)] {
        let run = here.command("run s.toml --jobs 2").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        while std::fs::read_dir(here.path("results/s/journal")).map_or(0, Iterator::count) <= trials {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::process::Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap();
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.status.code(), status);
        assert_eq!(String::from_utf8_lossy(&output.stdout).contains("Report: "), status.is_some());
        assert!(here.json("plan s.toml")["left"].as_u64() > Some(0));
        assert!(!here.column("results/s", "status").contains(&"failed".into()));
    }
    here.run("run s.toml --jobs 7");
    assert_eq!(decisions(&here, "results/s"), expected);
}

#[test]
fn a_time_limit_ends_the_run_and_shards_give_the_trials_of_the_whole() {
    let here = rounds(2);
    here.edit("[16]", "[8, 16]");
    here.run("run s.toml --minutes 0.00001");
    assert_eq!(here.json("plan s.toml")["done"], 0);
    here.run("run s.toml");
    here.run("run s.toml --shard 1/2 --results one");
    here.run("run s.toml --shard 2/2 --results two");
    here.run("merge one/s two/s --results joined");
    assert_eq!(here.scores("joined/s"), here.scores("results/s"));
}

#[test]
fn a_control_that_the_file_compares_stays_when_a_flag_chooses_rounds() {
    let here = Workspace::new();
    here.edit(r#"augmentations = ["none", "duplicate", "eda"]"#, "compare = [['eda', 'duplicate']]");
    here.run("run s.toml --protocol rounds --until prepare");
    assert_eq!(here.json_file("results/s/manifest.json")["study"]["compare"], json!([["eda", "duplicate"]]));
}

#[test]
fn a_folder_keeps_the_protocol_that_it_was_begun_with() {
    let here = Workspace::new();
    let quick = format!("--data data.csv --model {}", model("bert"));
    let kind =
        |root: &str| here.json_file(&format!("{root}/data-bert/manifest.json"))["study"]["protocol"]["kind"].clone();
    here.run(&format!("run {quick} --until prepare --results new"));
    here.run(&format!("run {quick} --until prepare --results old --protocol paper"));
    here.run(&format!("run {quick} --until prepare --results old"));
    assert_eq!([kind("new"), kind("old")], [json!("rounds"), Value::Null]);

    here.edit("[20, \"full\"]", "[20]\nsplit = { validation = 20, test = 20 }");
    here.run("run s.toml --until search");
    here.refuses("run s.toml --protocol rounds", &["protocol of the search of eda"]);
    here.edit("\"none\", ", "");
    here.refuses("run s.toml --protocol rounds", &["rounds need the arm \"none\""]);
}

#[test]
fn uneven_classes_change_the_metric_and_the_arms_only_under_rounds() {
    let here = rounds(1);
    let uneven: Vec<_> =
        examples(200).into_iter().enumerate().filter(|(row, (_, label))| *label == "pos" || row % 10 == 1).collect();
    here.write("data.csv", csv(&uneven.into_iter().map(|(_, example)| example).collect::<Vec<_>>()));
    here.edit("augmentations = [\"none\", \"duplicate\", \"eda\"]", "");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(said.contains("so the score is macro-F1"), "{said}");
    let distinct =
        |folder: &str, column: &str| BTreeSet::from_iter(here.column(folder, column)).into_iter().collect::<Vec<_>>();
    assert_eq!(distinct("results/s", "metric"), ["macro_f1"]);
    assert_eq!(distinct("results/s", "augmentation"), ["eda", "none", "oversample", "weighted"]);

    let design = |flags: &str| {
        here.run(&format!("run s.toml --until prepare --results other {flags}"));
        let setup = here.json_file("other/s/manifest.json")["study"]["setup"].clone();
        (setup["datasets"][0]["metric"].clone(), setup["arms"].as_array().unwrap().len())
    };
    assert_eq!(
        [design("--protocol paper"), design("--metric matthews")],
        [(json!("accuracy"), 3), (json!("matthews"), 4)]
    );
    here.refuses("run s.toml --metric macro", &["macro_f1"]);
    here.run("init data.csv");
    assert!(
        ["kind = \"rounds\"", "\"oversample\", \"weighted\"]"].iter().all(|line| here.read("data.toml").contains(line))
    );

    here.write("data.csv", here.read("data.csv") + "A lone text,odd\n");
    let (_, said) = Workspace::finish(here.command("run s.toml --results third"), 0);
    assert!(said.contains("cannot be scored well: \"odd\""), "{said}");

    // A balanced test file has no say.
    here.write("test.csv", csv(&examples(900)[300..]));
    here.edit("path = ", "test = 'test.csv'\npath = ");
    assert_eq!(design("--protocol rounds"), (json!("macro_f1"), 4));
}

#[test]
fn the_saved_model_has_seen_every_row_and_replaces_nothing_of_the_users() {
    let here = rounds(2);
    here.edit("[16]", "['full']");
    here.edit("\"duplicate\", ", "");
    here.edit("epochs = [1, 2]", "epochs = 4");
    here.write("mine/README.md", "mine");
    here.refuses("run s.toml --save mine", &["README.md would be overwritten"]);
    here.run("run s.toml --save model");
    let originals =
        here.json_lines("model/training-rows.jsonl").into_iter().filter(|row| row["operation"] == "original");
    let texts: BTreeSet<String> = originals.map(|row| row["text"].as_str().unwrap().into()).collect();
    assert_eq!(texts, examples(120).into_iter().map(|(text, _)| text).collect());
    let expected = here.json_file("model/augstudy-recipe.json")["expected_score"].as_f64().unwrap();
    assert!(here.read("model/README.md").contains(&format!("**{expected:.1}**")));

    here.run("predict data.csv --model model -o said.jsonl");
    let right = here
        .json_lines("said.jsonl")
        .iter()
        .zip(examples(120))
        .filter(|(row, (_, label))| row["label"] == *label)
        .count();
    assert!(right > 90, "{right} of 120");
    let weights = std::fs::read(here.path("model/model.safetensors")).unwrap();
    here.run("run s.toml --save model");
    assert!(std::fs::read(here.path("model/model.safetensors")).unwrap() == weights);
}

#[test]
#[cfg(unix)]
fn a_long_trial_that_is_killed_goes_on_from_its_checkpoint_to_the_same_score() {
    let here = Workspace::new();
    here.edit(PAPER, "protocol = { configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }");
    here.edit("[20, \"full\"]", "['full']");
    here.edit("\"none\", \"duplicate\", ", "");
    here.edit("epochs = [1, 3]", "epochs = 12");
    here.run("run s.toml --results whole");
    here.edit("name = \"s\"", "name = \"s\"\ncheckpoint_seconds = 0");
    let mut run = here.command("run s.toml").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let saved = || std::fs::read_dir(here.path("results/s/checkpoints/.unfinished")).into_iter().flatten().flatten();
    while !saved().any(|folder| folder.path().join("progress.safetensors").exists()) {
        std::thread::sleep(Duration::from_millis(1));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    // The kill may or may not have come while a checkpoint was being written.
    std::fs::write(saved().next().unwrap().path().join(".partialA1b2C3"), "half a checkpoint").unwrap();
    here.edit("checkpoint_seconds = 0", "");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(said.contains("going on from step") && saved().count() == 0, "{said}");
    let curve = |root: &str| std::fs::read(here.path(&format!("{root}/s/curves.parquet"))).unwrap();
    assert!(here.scores("results/s") == here.scores("whole/s") && curve("results") == curve("whole"));
}
