//! Every kind of model and task, from a study to a saved model.

use serde_json::json;

use crate::workspace::{Workspace, csv, examples, model};

fn one_cell(here: &Workspace) {
    here.edit(r#"["none", "duplicate", "eda"]"#, r#"["none"]"#);
    here.edit(r#"[20, "full"]"#, r#"["full"]"#);
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "configs = 1, search_seeds = 1, final_seeds = 1, keep = 1",
    );
}

#[test]
fn every_architecture_learns_and_its_saved_model_predicts_as_it_did() {
    for name in ["bert", "roberta", "distilbert", "xlnet", "modernbert", "lstm", "cnn"] {
        let (here, pretrained) = (Workspace::new(), !["lstm", "cnn"].contains(&name));
        one_cell(&here);
        here.write("data.csv", csv(&examples(400)));
        here.edit("[1e-3, 1e-2]\nepochs = [1, 3]", "5e-3\nepochs = 10\ndropout = 0.02");
        here.edit(&model("bert"), &if pretrained { model(name) } else { name.into() });
        here.edit("sizes", &format!("save_best = {pretrained}\nsizes"));
        here.run("run s.toml");
        let score = here.json("summary results/s")["cells"][0]["mean"].as_f64().unwrap();
        assert!(score > 68.0, "{name} scores {score}");
        if pretrained {
            here.run(&format!("predict data.csv --model results/s/checkpoints/{name}/data/full/none -o out.jsonl"));
            let (rows, all) = (here.json_lines("out.jsonl"), examples(400));
            let test: Vec<usize> =
                serde_json::from_value(here.json_file("results/s/extras/datasets.json")["data"]["test_rows"].clone())
                    .unwrap();
            assert_eq!(test.iter().filter(|&&row| rows[row]["label"] == all[row].1).count() as f64, score);
        }
    }
}

#[test]
fn a_regression_on_pairs_predicts_in_its_own_units_and_scores_other_domains() {
    let here = Workspace::new();
    one_cell(&here);
    let rows = |range: std::ops::Range<usize>| {
        range.fold("sentence1,sentence2,score\n".to_owned(), |all, index| {
            format!("{all}film {index},{},{}.5\n", ["good", "bad"][index % 2], 5000 + index % 2 * 1000 + index % 13)
        })
    };
    here.write("data.csv", rows(0..160));
    here.write("other.csv", rows(150..200));
    here.edit("path = ", "metric = \"pearson\"\ndomains = { other = \"other.csv\" }\npath = ");
    here.edit("[1e-3, 1e-2]\nepochs = [1, 3]", "5e-3\nepochs = 12");
    here.edit(
        "batch_size = 8",
        "batch_size = 8\nmicro_batch = 3\nschedule = \"linear\"\nwarmup = 0.1\nweight_decay = 0.01\nclip = 1.0",
    );
    here.edit("sizes", "save_best = true\nsizes");
    here.run("run s.toml");
    assert!(here.json("summary results/s")["cells"][0]["mean"].as_f64().unwrap() > 90.0);
    assert!(
        here.read("reports/s/tables/domains.csv")
            .split("No augmentation,other,")
            .nth(1)
            .unwrap()
            .trim()
            .parse::<f64>()
            .unwrap()
            > 90.0
    );
    here.run("predict other.csv --model results/s/checkpoints/bert/data/full/none -o out.jsonl");
    let values: Vec<f64> = here.json_lines("out.jsonl").iter().map(|row| row["label"].as_f64().unwrap()).collect();
    assert!((values[0] - 5000.0).abs() < 300.0 && (values[1] - 6000.0).abs() < 300.0, "{values:?}");
}

#[test]
fn a_diverged_trial_scores_as_the_constant_predictor() {
    let here = Workspace::new();
    one_cell(&here);
    here.edit("[1e-3, 1e-2]", "1e12");
    here.edit("epochs = [1, 3]", "epochs = 3\nweight_decay = 1");
    here.write("data.csv", csv(&examples(120)).replacen(",neg", ",pos", 30));
    assert!(here.run("run s.toml").contains("1 trial diverged"));
    assert_eq!(here.column("results/s", "status"), ["diverged"]);
    let facts = &here.json_file("results/s/extras/datasets.json")["data"];
    let positive = facts["test_gold"].as_array().unwrap().iter().filter(|gold| **gold == json!(1.0)).count();
    assert_eq!(here.json("summary results/s")["cells"][0]["mean"], 100.0 * positive as f64 / 30.0);
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused() {
    let here = Workspace::new();
    for file in ["config.json", "model.safetensors", "vocab.txt"] {
        here.write(&format!("mine/{file}"), std::fs::read(format!("{}/{file}", model("bert"))).unwrap());
    }
    here.edit(&model("bert"), "mine");
    here.refuses("predict data.csv --model mine -o out.csv", &["classifier.weight is missing", "fine-tuned"]);
    let config = here.read("mine/config.json");
    for (from, to, named) in [
        (
            "\"num_hidden_layers\": 2",
            "\"num_hidden_layers\": 3",
            "bert.encoder.layer.2.attention.self.query.weight is missing",
        ),
        ("\"intermediate_size\": 28", "\"intermediate_size\": 30", "has the shape [28, 20], not [30, 20]"),
        ("\"model_type\": \"bert\"", "\"model_type\": \"gpt2\"", "bert, roberta, xlm-roberta, distilbert, xlnet"),
    ] {
        here.write("mine/config.json", config.replace(from, to));
        here.refuses("run s.toml", &[named]);
    }
    here.write("mine/config.json", config);
    here.write("mine/model.safetensors", "half a file");
    here.refuses("run s.toml", &["not a readable checkpoint"]);
}

#[test]
fn the_doctor_passes_the_cpu() {
    assert!(Workspace::new().run("doctor").lines().any(|line| line.contains("cpu f32") && line.contains(" ok ")));
}
