//! What the release 8e80f2c stored: rounds in which each arm had a search of its own, and a saved model.

use serde_json::{Value, json};

use crate::files::assert_holds;
use crate::workspace::Workspace;

fn released() -> Workspace {
    crate::unpacked(include_bytes!("8e80f2c.tar.gz"))
}

#[test]
fn its_study_files_are_read_and_the_papers_protocol_gives_the_same_answer() {
    let here = released();
    for (path, _) in here.files("studies") {
        augstudy::Study::read(&here.path("studies").join(&path)).unwrap();
    }
    let (new, old) = (here.json("summary results/labels"), here.json_file("summaries/labels.json"));
    assert_holds(&new["cells"], &old["cells"], "cells");
    for key in ["difference", "ci_low", "ci_high", "verdict", "p_holm"] {
        let each =
            |summary: &Value| summary["comparisons"].as_array().unwrap().iter().map(|one| one[key].clone()).collect();
        assert_holds(&each(&new), &each(&old), key);
    }
    assert_eq!(here.json("plan labels.toml")["left"], 0);
}

#[test]
fn its_rounds_are_judged_against_the_stored_baseline_at_the_arms_recipe() {
    let here = released();
    let [arms, stages, rounds, rates, epochs, scores] =
        ["augmentation", "stage", "repeat", "learning_rate", "epochs", "test"]
            .map(|name| here.column("results/rounds", name));
    let of_arm =
        |arm: &str| (0..arms.len()).filter(|&row| arms[row] == arm && stages[row] == "round").collect::<Vec<_>>();
    let summary = here.json("summary results/rounds");
    for (comparison, arm) in summary["comparisons"].as_array().unwrap().iter().zip(["eda", "own"]) {
        let recipe = |row: usize| [&rounds[row], &rates[row], &epochs[row]];
        let gain = |&row: &usize| {
            let reference = of_arm("none").into_iter().find(|&other| recipe(other) == recipe(row)).unwrap();
            scores[row].parse::<f64>().unwrap() - scores[reference].parse::<f64>().unwrap()
        };
        let gains: Vec<f64> = of_arm(arm).iter().map(gain).collect();
        assert!(gains.len() >= 20 && comparison["rounds"] == gains.len(), "{comparison}");
        assert_holds(&comparison["difference"], &json!(gains.iter().sum::<f64>() / gains.len() as f64), arm);
    }
    assert!(here.run("summary results/rounds").contains("Its baseline"));
    here.run("report results/rounds");
}

#[test]
#[cfg(unix)]
fn its_half_done_studies_go_on_under_their_stored_settings() {
    let here = released();
    for (name, study) in
        [("half", "half.toml"), ("killed", "killed.toml"), ("texts-bert", "--data texts.csv --model models/bert")]
    {
        let folder = format!("unfinished/{name}");
        let trials = || here.scores(&folder).into_iter().zip(here.column(&folder, "seconds")).collect::<Vec<_>>();
        let settings = || {
            let manifest = here.json_file(&format!("{folder}/manifest.json"));
            let study = &manifest["study"];
            [&manifest["bases"], &study["cells"], &study["protocol"]["search_seeds"], &study["tunings"]]
                .map(Value::clone)
        };
        let (before, stored) = (trials(), settings());
        // The second run meets the folder as this version has written it.
        for limit in [" --minutes 0.00001", " --minutes 0.1"] {
            here.run(&format!("run {study} --results unfinished{limit}"));
            assert_eq!(settings(), stored, "{name}");
        }
        let after = trials();
        assert!(before.len() < after.len() && before.iter().all(|trial| after.contains(trial)), "{name}");
    }
}

#[test]
fn its_saved_model_predicts_the_same() {
    let here = released();
    here.run("predict texts.csv --model saved -o again.jsonl");
    for (new, old) in here.json_lines("again.jsonl").iter().zip(here.json_lines("predicted.jsonl")) {
        let [new_chance, old_chance] = [new, &old].map(|row| row["probability"].as_f64().unwrap());
        assert!(new["label"] == old["label"] && (new_chance - old_chance).abs() < 1e-3, "{new} {old}");
    }
}
