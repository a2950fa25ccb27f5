//! Multi-label classification and tagging, from a study to a saved model.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::workspace::{Workspace, model};

const THINGS: [&str; 5] = ["film", "plot", "story", "music", "acting"];

/// A study of `data.jsonl` with `arms`, which trains long enough to learn.
fn study(rows: &[Value], arms: &str) -> Workspace {
    let here = Workspace::new();
    here.write("data.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    here.edit("data.csv", "data.jsonl");
    here.edit(r#"["none", "duplicate", "eda"]"#, arms);
    here.edit(r#"[20, "full"]"#, r#"["full"]"#);
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "configs = 1, search_seeds = 1, final_seeds = 2, keep = 2",
    );
    here.edit("[1e-3, 1e-2]\nepochs = [1, 3]", "1e-2\nepochs = 12\ndropout = 0.02");
    here
}

fn rows_of(here: &Workspace, split: &str) -> Vec<usize> {
    serde_json::from_value(here.json_file("results/s/extras/datasets.json")["data"][format!("{split}_rows")].clone())
        .unwrap()
}

/// Checks that some trial without augmentation scored what `items` give for the test rows.
fn assert_f1_is_a_trials(here: &Workspace, items: impl Fn(usize) -> [HashSet<String>; 2]) {
    let sets: Vec<_> = rows_of(here, "test").into_iter().map(items).collect();
    let right: usize = sets.iter().map(|[gold, predicted]| gold.intersection(predicted).count()).sum();
    let f1 = 200.0 * right as f64 / sets.iter().flatten().map(HashSet::len).sum::<usize>() as f64;
    let scores = here.column("results/s", "test").into_iter().zip(here.column("results/s", "augmentation"));
    let scores: Vec<f64> = scores.filter(|(_, arm)| arm == "none").map(|(score, _)| score.parse().unwrap()).collect();
    assert!(f1 > 60.0 && scores.iter().any(|score| (score - f1).abs() < 1e-9), "{f1} {scores:?}");
}

pub fn topics() -> Vec<Value> {
    let row = |row: usize| {
        // `cat` is rare, and one row in seven has a wrong label.
        let words = [(row.is_multiple_of(2), "good"), (row.is_multiple_of(3), "coast"), (row % 15 == 1, "cat")];
        let present: Vec<&str> = words.iter().filter(|(has, _)| *has).map(|(_, word)| *word).collect();
        json!({"text": format!("The {} was {} {row}", THINGS[row % 5], present.join(" ")), "labels": present[usize::from(row.is_multiple_of(7)).min(present.len())..]})
    };
    (0..120).map(row).collect()
}

pub fn sentences() -> Vec<Value> {
    let row = |row: usize| {
        let place = [("coast", "B-PLACE"), ("morning", "B-PLACE")][row % 2];
        let mut words = vec![
            ("The", "O"),
            (THINGS[row % 5], "B-THING"),
            (["good", "bad", "thin"][row % 3], "O"),
            ("on", "O"),
            place,
        ];
        words.extend((row % 8 < 4).then_some(("cat", "I-PLACE")));
        words[0].1 = if row.is_multiple_of(7) { "B-THING" } else { "O" };
        let (mut tokens, mut tags): (Vec<Value>, Vec<Value>) =
            words.into_iter().map(|(word, tag)| (json!(word), json!(tag))).unzip();
        tokens.push(json!(row.to_string()));
        tags.push(json!("O"));
        json!({"tokens": tokens, "tags": tags})
    };
    (0..120).map(row).collect()
}

#[test]
fn a_multi_label_model_learns_on_stratified_splits_and_predicts_as_it_was_scored() {
    let (rows, here) = (topics(), study(&topics(), r#"["none"]"#));
    here.edit("sizes", "save_best = true\nsizes");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(!said.contains("It was trained a second time"), "{said}");
    for split in ["test", "validation"] {
        let rare = rows_of(&here, split).into_iter().filter(|&row| rows[row]["labels"].to_string().contains("cat"));
        assert_eq!(rare.count(), 2);
    }
    here.run("predict data.jsonl --model results/s/checkpoints/bert/data/full/none -o out.jsonl");
    let predicted = here.json_lines("out.jsonl");
    let labels = |row: &Value| serde_json::from_value(row["labels"].clone()).unwrap();
    assert_f1_is_a_trials(&here, |row| [labels(&rows[row]), labels(&predicted[row])]);
    for row in &predicted {
        assert_eq!(row["probabilities"]["good"].as_f64().unwrap() > 0.5, labels(row).contains("good"));
    }
}

#[test]
fn a_tagger_learns_through_windows_and_predicts_as_it_was_scored() {
    let (rows, here) = (sentences(), study(&sentences(), r#"["none"]"#));
    here.edit("sizes", "save_best = true\nsizes");
    here.edit("batch_size = 8", "batch_size = 8\nmicro_batch = 3\nmax_length = 8");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(!said.contains("It was trained a second time") && !said.contains("are cut"), "{said}");
    let folder = "results/s/checkpoints/bert/data/full/none";
    here.run(&format!("predict data.jsonl --model {folder} -o out.jsonl"));
    let predicted = here.json_lines("out.jsonl");
    let entities = |row: &Value| {
        let tags: Vec<String> = serde_json::from_value(row["tags"].clone()).unwrap();
        let continues = |at: usize| at > 0 && tags[at].starts_with('I') && tags[at - 1].get(2..) == tags[at].get(2..);
        let end = |start: usize| (start + 1..tags.len()).find(|&at| !continues(at));
        let starts = (0..tags.len()).filter(|&at| tags[at] != "O" && !continues(at));
        starts.map(|start| format!("{start} {:?} {}", end(start), &tags[start][2..])).collect()
    };
    assert_f1_is_a_trials(&here, |row| [entities(&rows[row]), entities(&predicted[row])]);
    assert!(here.read("reports/s/tables/entities.csv").contains("Mistyped"));

    here.write("new.txt", "Thé  film, good on coast\n");
    here.run(&format!("predict new.txt --format lines --model {folder} -o new.jsonl"));
    let found = &here.json_lines("new.jsonl")[0];
    assert_eq!(found["tokens"], json!(["Thé", "film", ",", "good", "on", "coast"]));
    assert!(
        found["entities"]
            .as_array()
            .unwrap()
            .contains(&json!({"start": 5, "end": 9, "label": "THING", "text": "film"})),
        "{found}"
    );
}

#[test]
fn a_saved_multi_label_model_keeps_the_threshold_that_its_trial_chose() {
    let here = study(&topics(), r#"["none", "aeda"]"#);
    here.edit("final_seeds = 2, keep = 2", "kind = 'rounds', max_rounds = 1");
    here.edit("name = \"s\"", "name = 's'\nsave_best = true");
    here.run("run s.toml");
    let check = here.json_file("results/s/checkpoints/bert/data/full/none/augstudy-check.json");
    assert!(check["agrees"] == true && check["model"]["test"].as_f64() > Some(60.0), "{check}");
}

#[test]
fn arms_are_compared_on_both_tasks_under_both_protocols() {
    for (rows, arms, named, metric) in [
        (topics(), r#"["none", "aeda"]"#, "macro_f1", "label_macro_f1"),
        (sentences(), r#"["none", "mention"]"#, "entity_f1", "entity_f1"),
    ] {
        let here = study(&rows, arms);
        here.edit(&model("bert"), "cnn");
        here.edit("epochs = 12", "epochs = 1");
        here.edit("[\"full\"]", "[16]");
        here.edit("path = ", &format!("metric = '{named}'\npath = "));
        here.run("run s.toml");
        assert!(here.column("results/s", "metric").iter().all(|own| own == metric));
        let comparison = &here.json("summary results/s")["comparisons"][0];
        assert!(comparison["ci_low"].as_f64().unwrap() < comparison["ci_high"].as_f64().unwrap(), "{comparison}");

        here.edit("final_seeds = 2, keep = 2", "kind = 'rounds', max_rounds = 3");
        here.run("run s.toml --results rounds");
        let comparison = &here.json("summary rounds/s")["comparisons"][0];
        assert!(comparison["rounds"] == 3 && comparison["difference"].is_number(), "{comparison}");
    }
}

#[test]
fn augment_writes_labels_and_tags_that_are_read_back() {
    for (rows, method) in [(topics(), "eda"), (sentences(), "aeda")] {
        let here = study(&rows, "[]");
        let given = here.json("inspect data.jsonl");
        for output in ["new.jsonl", "new.csv", "new.parquet"] {
            here.run(&format!("augment data.jsonl --method duplicate -o {output}"));
            assert_eq!(here.json(&format!("inspect {output}"))["digest"], given["digest"], "{output}");
        }
        here.run(&format!("augment data.jsonl --method {method} -o new.jsonl"));
        let new = here.json("inspect new.jsonl");
        assert!(new["labels"] == given["labels"] && new["digest"] != given["digest"], "{new}");
    }
    let here = Workspace::new();
    here.write("a.conll", "The DET\nbig ADJ\ncar NOUN\n\nA DET\nred ADJ\nbus NOUN\n");
    here.run("augment a.conll --method lwtr -o new.jsonl");
    here.refuses("augment a.conll --method aeda -o new.jsonl", &["no tag O", "lwtr"]);
    here.refuses("augment a.conll --method mention -o new.jsonl", &["no entities"]);
    here.refuses("augment a.conll --method bt -o new.jsonl", &["does not take tagged sentences"]);
    here.refuses("augment data.csv --method lwtr -o new.jsonl", &["need tagged sentences"]);
}
