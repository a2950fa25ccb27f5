//! The race between models, the score of `ngrams` beside a model's, and the budget of `--minutes`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::workspace::{Workspace, model};

/// Puts a tiny random BERT into the workspace's cache under a hub id, with its last layer repeated until it has six.
fn cache(here: &Workspace, id: &str) {
    let (folder, commit) = (format!("hub/hub/models--{}", id.replace('/', "--")), "1".repeat(40));
    here.write(&format!("{folder}/refs/main"), &commit);
    for (path, mut bytes) in here.files(&model("bert")) {
        if path.ends_with("config.json") {
            let mut config: Value = serde_json::from_slice(&bytes).unwrap();
            config["num_hidden_layers"] = 6.into();
            bytes = config.to_string().into();
        } else if path.ends_with("model.safetensors") {
            let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
            let copies = tensors.iter().flat_map(|(name, tensor)| {
                (1..6).map(move |layer| (name.replace("layer.1.", &format!("layer.{layer}.")), tensor))
            });
            bytes = safetensors::serialize(BTreeMap::from_iter(copies), None).unwrap();
        }
        here.write(&format!("{folder}/snapshots/{commit}/{}", path.display()), bytes);
    }
}

fn unwrapped(said: &str) -> String {
    said.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn mean(scores: impl IntoIterator<Item = String>) -> f64 {
    let scores = Vec::from_iter(scores.into_iter().filter_map(|score| score.parse::<f64>().ok()));
    scores.iter().sum::<f64>() / scores.len() as f64
}

#[test]
fn the_race_uses_what_it_has_and_its_winner_is_the_model_of_the_answer_and_of_later_runs() {
    let here = Workspace::new();
    cache(&here, "sentence-transformers/all-MiniLM-L6-v2");
    assert_eq!(here.json("plan --data data.csv")["done"], 0);
    assert!(!here.path("results").exists());
    here.refuses("run --data data.csv --shard 1/2", &["--until prepare"]);
    let said = unwrapped(&here.run("run --data data.csv --save m"));
    let summary = here.json("summary results/data");
    let (race, winner) = (&summary["race"], summary["cells"][0]["model"].as_str().unwrap());
    assert!(
        said.contains(&format!("This answer is about {winner}")) && said.contains("lacked intfloat/e5-small-v2"),
        "{said}"
    );
    assert!(summary["cells"].as_array().unwrap().iter().all(|cell| cell["model"] == winner));

    // Each score is that of the model's best config in `trials.parquet`, where the race has seen no test score.
    let [models, configs, scores, tests] = ["model", "config", "validation", "test"]
        .map(|name| here.column_where("results/data", name, |stage| stage == "race"));
    let entrants = race["entrants"].as_array().unwrap();
    assert!(entrants.len() == 4 && tests.iter().all(String::is_empty));
    for entrant in entrants {
        let of_config = |config: &String| {
            mean(
                (0..models.len())
                    .filter(|&row| entrant["model"] == models[row] && configs[row] == *config)
                    .map(|row| scores[row].clone()),
            )
        };
        assert!((configs.iter().map(of_config).fold(0.0, f64::max) - entrant["score"].as_f64().unwrap()).abs() < 1e-9);
        assert!(entrant["against_winner"].as_f64().unwrap() <= 1.0);
    }
    let chosen = summary["cells"]
        .as_array()
        .unwrap()
        .iter()
        .find(|cell| cell["augmentation"] == summary["advice"][0]["augmentation"]);
    let expected = chosen.unwrap()["mean"].as_f64().unwrap() - race["optimism"].as_f64().unwrap();
    assert!((here.json_file("m/augstudy-recipe.json")["expected_score"].as_f64().unwrap() - expected).abs() < 1e-9);

    here.run("merge results/data --results merged");
    assert_eq!(here.column_where("merged/data", "validation", |stage| stage == "race"), scores);

    cache(&here, "intfloat/e5-small-v2");
    here.run("run --data data.csv --save m");
    assert_eq!(here.json("summary results/data"), summary);
}

#[test]
fn the_answer_says_when_ngrams_scores_higher_on_the_same_rounds() {
    let here = Workspace::new();
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "kind = 'rounds', configs = 1, max_rounds = 12",
    );
    here.edit("[20, \"full\"]", "[\"full\"]");
    here.edit("[1e-3, 1e-2]\nepochs = [1, 3]", "1e-5\nepochs = 1");
    assert!(unwrapped(&here.run("run s.toml")).contains("So ngrams scores higher"));
    let reference = &here.json("summary results/s")["references"][0];
    let of_ngrams = here.column_where("results/s", "test", |stage| stage == "reference");
    let rounds = here.column("results/s", "augmentation").into_iter().zip(here.column("results/s", "test"));
    let own = rounds.filter(|(arm, score)| arm == "none" && !score.is_empty()).map(|(_, score)| score).take(10);
    for (found, expected) in [(&reference["ngrams"], mean(of_ngrams)), (&reference["mean"], mean(own))] {
        assert!((found.as_f64().unwrap() - expected).abs() < 1e-9);
    }
    assert!(here.path("reports/s/tables/reference.tex").exists());
}

#[test]
fn a_budget_that_is_far_too_small_still_gives_a_report_and_a_model_and_its_plan_stays() {
    let here = Workspace::new();
    let line = format!("run --data data.csv --model {} --save m", model("bert"));
    let said = unwrapped(&here.run(&format!("{line} --minutes 0.0001")));
    assert!(
        said.contains("every trial takes 25 steps") && here.path("reports/data-bert/index.html").exists(),
        "{said}"
    );
    assert!(here.read("m/README.md").contains("its score is not known"));
    here.run("predict data.csv --model m -o out.csv");

    here.run(&format!("{} --until final", line.replace(" --save m", "")));
    assert!(here.column("results/data-bert", "stage").iter().all(|stage| stage == "round"));
    assert!(here.column("results/data-bert", "steps").iter().all(|steps| steps == "25"));
}

#[test]
fn a_study_with_only_the_baseline_trains_and_saves_and_the_remedies_need_no_tables() {
    let here = Workspace::new();
    here.run("init data.csv");
    let written = here.read("data.toml");
    assert!(written.contains("id = \"auto\""));
    here.write("data.toml", written.replace("[\"none\", \"eda\"]", "[\"none\"]"));
    let (said, notes) = Workspace::finish(here.command("run data.toml --save m"), 0);
    assert!(said.contains("only trains and scores") && notes.contains("expected to take"), "{said}{notes}");
    assert!(
        here.read("m/README.md").contains("Expect a score")
            && here.json("summary results/data-study")["cells"][0]["n"] == 10
    );

    here.write("data.toml", written.replace("\"eda\"]", "\"oversample\", \"weighted\"]").replace("400", "2"));
    here.run("run data.toml");
    let arms = &here.json_file("results/data-study/manifest.json")["study"]["setup"]["arms"];
    assert!(arms[1]["settings"]["classes"] == "rare" && arms[2]["settings"]["class_weights"] == true);
    here.write("data.toml", written.replace("kind = \"rounds\"", "").replace("max_rounds = 400", ""));
    here.refuses("run data.toml", &["\"auto\" must be the only one"]);
}

#[test]
#[ignore = "downloads a model"]
fn an_english_model_on_arabic_gets_a_warning() {
    let here = Workspace::new();
    let row = |row: usize| format!("{} {row},{}\n", ["الفيلم كان جميلا", "القصة مملة جدا"][row % 2], row % 2);
    here.write("data.csv", format!("text,label\n{}", String::from_iter((0..60).map(row))));
    for (id, is_warned) in [("google/bert_uncased_L-2_H-128_A-2", true), (&model("bert")[..], false)] {
        let mut command = here.command(&format!("run --data data.csv --frozen --model {id}"));
        command.env_remove("HF_HUB_OFFLINE");
        assert_eq!(unwrapped(&Workspace::finish(command, 0).0).contains("knows only English"), is_warned);
    }
}
