//! The linear models, and networks that are partly frozen.

use serde_json::Value;

use crate::trainers::{every_task, lowest_score};
use crate::workspace::{Workspace, csv, examples, model};

fn study(data: &str, arms: &str, model: &str) -> String {
    format!(
        "name = 's'\nsizes = ['full']\naugmentations = [{arms}]\nprotocol = {{ kind = 'rounds', configs = 2, max_rounds = 5 }}\n\
         dataset = [{{ path = '{data}' }}]\nmodel = [{{ {model} }}]\n"
    )
}

fn scores_of(here: &Workspace, folder: &str, arm: &str) -> Vec<String> {
    let both = here.column(folder, "augmentation").into_iter().zip(here.column(folder, "test"));
    both.filter(|(own, score)| own == arm && !score.is_empty()).map(|(_, score)| score).collect()
}

#[test]
fn ngrams_learn_each_task_and_the_saved_model_predicts_it() {
    let (here, _) = every_task();
    let pair = |row: usize| {
        format!(
            "a {} {row},the {},{}\n",
            ["cat", "film"][row % 2],
            ["cat", "film"][row / 2 % 2],
            ["same", "other"][(row + row / 2) % 2]
        )
    };
    here.write("pairs.csv", format!("premise,hypothesis,label\n{}", String::from_iter((0..120).map(pair))));
    for file in ["data.csv", "values.csv", "topics.jsonl", "pairs.csv"] {
        here.write("s.toml", study(file, "'none', 'duplicate', 'eda'", "id = 'ngrams'"));
        here.run(&format!("run s.toml --results {file}-results --out {file}-report --save {file}-model"));
        let folder = format!("{file}-results/s");
        assert!(lowest_score(&here, &folder) > 60.0, "{file}");
        assert_eq!(scores_of(&here, &folder, "duplicate"), scores_of(&here, &folder, "none"));
        here.run(&format!("predict {file} --model {file}-model -o {file}.jsonl"));
    }
    let said = |file: &str, row: usize, column: &str| here.json_lines(&format!("{file}.jsonl"))[row][column].clone();
    assert_eq!([said("data.csv", 2, "label"), said("data.csv", 3, "label")], ["pos", "neg"]);
    assert_eq!([said("pairs.csv", 0, "label"), said("pairs.csv", 1, "label")], ["same", "other"]);
    assert!((said("values.csv", 50, "label").as_f64().unwrap() - 2.5).abs() < 0.3);
    assert!(said("topics.jsonl", 6, "labels").as_array().unwrap().contains(&"coast".into()));
    here.refuses("predict data.csv --model pairs.csv-model -o out.csv", &["pairs of texts"]);
    here.write("data.csv-model/ngrams.json", "[]");
    here.refuses("predict data.csv --model data.csv-model -o out.csv", &["do not fit"]);
}

#[test]
fn copies_do_not_weaken_the_regularisation_under_the_papers_protocol_either() {
    let here = Workspace::new();
    let text = study("data.csv", "'none', 'duplicate'", "id = 'ngrams', search = { c = 0.3, dose = 2 }");
    here.write(
        "s.toml",
        text.replace("kind = 'rounds', configs = 2, max_rounds = 5", "configs = 1, final_seeds = 3, keep = 2"),
    );
    here.run("run s.toml");
    assert_eq!(scores_of(&here, "results/s", "duplicate"), scores_of(&here, "results/s", "none"));
}

#[test]
fn what_is_kept_of_a_text_does_not_depend_on_the_order_of_the_trials() {
    let here = Workspace::new();
    for (nth, keys) in
        ["frozen = true", "frozen_layers = 1, linear_head = true, search = { steps = 10 }"].iter().enumerate()
    {
        here.write("s.toml", study("data.csv", "'none', 'eda'", &format!("id = '{}', {keys}", model("bert"))));
        here.run(&format!("run s.toml --jobs 1 --results one{nth}"));
        here.run(&format!("run s.toml --jobs 3 --until search --results two{nth}"));
        here.run(&format!("run s.toml --jobs 3 --results two{nth}"));
        let predictions =
            |folder: &str| std::fs::read(here.path(&format!("{folder}{nth}/s/predictions.parquet"))).unwrap();
        let rounds = |folder: &str| scores_of(&here, &format!("{folder}{nth}/s"), "eda");
        assert!(rounds("one").len() == 5 && rounds("one") == rounds("two") && predictions("one") == predictions("two"));
    }
}

/// A saved model runs all its layers, so its score shows that the kept outputs were those of the lower ones.
#[test]
fn frozen_layers_stay_as_they_were_and_the_saved_model_scores_as_its_trial_did() {
    let here = Workspace::new();
    here.edit("batch_size = 8", "batch_size = 8\nfrozen_layers = 1");
    here.edit("name = \"s\"", "name = \"s\"\nsave_best = true");
    here.run("run s.toml");
    let folder = "results/s/checkpoints/bert/data/full/none";
    assert_eq!(here.json_file(&format!("{folder}/augstudy-check.json"))["agrees"], true);
    let files =
        [here.path(folder), model("bert").into()].map(|own| std::fs::read(own.join("model.safetensors")).unwrap());
    let [saved, original] = files.each_ref().map(|bytes| safetensors::SafeTensors::deserialize(bytes).unwrap());
    for (name, tensor) in saved.iter().filter(|(name, _)| name.ends_with("dense.weight") && name.contains("layer")) {
        let before = original.tensor(name).or_else(|_| original.tensor(&name["bert.".len()..])).unwrap();
        assert_eq!(before.data() == tensor.data(), name.contains("layer.0."), "{name}");
    }
}

#[test]
fn a_frozen_encoder_is_saved_with_its_model() {
    let here = Workspace::new();
    for (path, bytes) in here.files(&model("bert")) {
        here.write(&format!("encoder/{}", path.display()), bytes);
    }
    here.write("encoder/1_Pooling/config.json", r#"{"pooling_mode_max_tokens": true}"#);
    here.write("s.toml", study("data.csv", "'none'", "id = 'encoder', frozen = true, ngrams = true"));
    here.run("run s.toml --save m");
    here.run("run s.toml --save m");
    assert!(here.read("reports/s/methods.tex").contains("the maximum of the outputs"));
    std::fs::remove_dir_all(here.path("encoder")).unwrap();
    here.write("new.csv", csv(&examples(4)[1..]));
    here.run("predict new.csv --model m -o new.jsonl");
    assert_eq!(
        Value::from_iter(here.json_lines("new.jsonl").iter().map(|row| row["label"].clone())),
        serde_json::json!(["neg", "pos", "neg"])
    );
    assert!(here.path("m/encoder/1_Pooling/config.json").exists());
}

#[test]
fn settings_that_a_model_does_not_have_are_refused() {
    let (here, _) = every_task();
    let bert = |keys: &str| format!("id = '{}', {keys}", model("bert"));
    for (data, keys, said) in [
        ("data.csv", "id = 'ngrams', batch_size = 4".into(), "`batch_size` has no use"),
        ("data.csv", "id = 'ngrams', search = { epochs = 3 }".into(), "epochs"),
        ("data.csv", "id = 'ngrams', search = { c = 0 }".into(), "`c` is out of range"),
        ("data.csv", "id = 'cnn', frozen = true".into(), "pretrained encoder"),
        ("data.csv", "id = 'auto', frozen = true".into(), "chosen by a race"),
        ("data.csv", bert("ngrams = true"), "unless `frozen`"),
        ("data.csv", bert("frozen_layers = 9"), "leave at least one"),
        ("values.csv", bert("linear_head = true"), "one class"),
        ("tags.jsonl", "id = 'ngrams'".into(), "cannot tag"),
    ] {
        here.write("s.toml", study(data, "'none'", &keys));
        here.refuses("run s.toml", &[said]);
    }
}
