//! Data that would give a wrong number: held-out examples that leak into training, and labels that mislead.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use crate::workspace::{Workspace, csv, examples, model};

const PREPARE: &str = "run s.toml --until prepare";

/// A study of the CNN without augmentation, whose `[[dataset]]` has these keys.
fn study(here: &Workspace, dataset: &str) {
    let protocol = "protocol = { configs = 1, search_seeds = 1, final_seeds = 1, keep = 1 }";
    let start = "name = 's'\nsizes = ['full']\naugmentations = ['none']\nmodel = [{ id = 'cnn' }]";
    here.write("s.toml", format!("{start}\n{protocol}\n[[dataset]]\nname = 'd'\n{dataset}\n"));
    let _ = std::fs::remove_dir_all(here.path("results"));
}

/// The sizes of the training, validation and test sets, and the notes in the manifest.
fn prepare(here: &Workspace, dataset: &str) -> ([u64; 3], String) {
    study(here, dataset);
    here.run(PREPARE);
    let manifest = here.json_file("results/s/manifest.json");
    let setup = &manifest["study"]["setup"]["datasets"][0];
    (["train", "validation", "test"].map(|part| setup[part].as_u64().unwrap()), manifest["notes"].to_string())
}

#[track_caller]
fn refuses(here: &Workspace, dataset: &str, words: &[&str]) {
    study(here, dataset);
    here.refuses(PREPARE, words);
}

/// Writes a file with the `header`, and the row that `line` gives for each number.
fn table(here: &Workspace, name: &str, header: &str, rows: Range<usize>, line: impl Fn(usize) -> String) {
    here.write(name, rows.fold(format!("{header}\n"), |all, row| all + &line(row) + "\n"));
}

/// Writes four reviews of each of the `products`, with texts that no other file has.
fn reviews(here: &Workspace, name: &str, products: Range<usize>) {
    let rows = 4 * products.start..4 * products.end;
    table(here, name, "text,label,product", rows, |row| format!("{name} review {row},{},p{}", row % 2, row / 4));
}

#[test]
fn a_group_in_a_ready_made_file_is_left_out_of_training() {
    let here = Workspace::new();
    reviews(&here, "train.csv", 0..20);
    reviews(&here, "test.csv", 17..22);
    reviews(&here, "dev.csv", 15..18);
    reviews(&here, "other.csv", 0..1);
    let grouped = |files: &str| prepare(&here, &format!("path = 'train.csv'\ngroup = 'product'\n{files}"));

    let ([train, validation, test], notes) = grouped("test = 'test.csv'");
    assert_eq!((train + validation, test), (68, 20));
    assert!(notes.contains("12 training examples are left out for having a group that is held out"), "{notes}");
    let ([train, validation, test], _) = grouped("validation = 'dev.csv'");
    assert_eq!((train + test, validation), (68, 12));

    let (sizes, notes) = grouped("test = 'test.csv'\nvalidation = 'dev.csv'\ndomains = { other = 'other.csv' }");
    assert_eq!(sizes, [56, 8, 20]);
    assert!(notes.contains("4 validation examples are left out") && notes.contains("24 training examples"), "{notes}");

    reviews(&here, "test.csv", 0..20);
    refuses(
        &here,
        "path = 'train.csv'\ngroup = 'product'\ntest = 'test.csv'",
        &["too few groups of their own", "80 training"],
    );
}

/// Writes two questions on each of the `contexts`, in words that no other file has.
fn questions(here: &Workspace, name: &str, contexts: Range<usize>) {
    let question = |row: usize| {
        let context = format!("The story of the film {} was told on the coast", row / 2);
        format!("Where in {name} is {row}?,{context},coast")
    };
    table(here, name, "question,context,answer", 2 * contexts.start..2 * contexts.end, question);
}

fn study_of_questions(here: &Workspace, dataset: &str) {
    study(here, &format!("task = 'qa'\n{dataset}"));
    here.edit("'cnn'", &format!("'{}'", model("bert")));
    here.edit("[[dataset]]", "qa = { overlap = 4 }\n[[dataset]]");
}

#[test]
fn a_context_in_a_further_domain_is_left_out_of_training() {
    let here = Workspace::new();
    questions(&here, "train.csv", 0..20);
    questions(&here, "other.csv", 17..22);
    study_of_questions(&here, "path = 'train.csv'\ndomains = { other = 'other.csv' }");
    let said = Workspace::finish(here.command(PREPARE), 0).1;
    assert!(said.contains("6 training questions are left out for having a context that is held out"), "{said}");
}

#[test]
fn the_output_of_augment_is_refused_where_one_source_would_be_on_two_sides() {
    let here = Workspace::new();
    here.run("augment data.csv --method aeda --dose 2 --with-originals -o all.csv");
    here.run("augment data.csv --method aeda --dose 2 -o twice.jsonl");
    here.run("augment data.csv --method aeda --seed 2 -o once.parquet");
    here.write("test.csv", csv(&examples(10)));
    here.write("dev.csv", csv(&examples(140)[120..]));
    let lines: Vec<String> = here.read("all.csv").lines().map(|line| format!("{line}\n")).collect();
    here.write("head.csv", lines[..=240].concat());
    here.write("tail.csv", lines[0].clone() + &lines[341..].concat());
    for (dataset, found) in [
        ("path = 'all.csv'", "both in training and held out"),
        ("path = 'twice.jsonl'", "both in training and held out"),
        ("path = ['data.csv', 'once.parquet']", "pooled with other examples"),
        ("path = 'all.csv'\nvalidation = 'dev.csv'\ntest = 'test.csv'", "10 sources have rows both"),
        ("path = 'head.csv'\nvalidation = 'dev.csv'\ntest = 'tail.csv'", "10 sources have rows both"),
    ] {
        refuses(&here, dataset, &["was written by `augment`", found, "the `rows` of an arm"]);
    }

    questions(&here, "asked.csv", 0..30);
    here.run("augment asked.csv --task qa --method aeda -o asked.json");
    study_of_questions(&here, "path = 'asked.json'");
    here.refuses(PREPARE, &["asked.json was written by `augment`", "a rewritten context"]);
}

#[test]
fn the_output_of_augment_is_data_where_nothing_leaks() {
    let (here, all) = (Workspace::new(), examples(161));
    here.write("dev.csv", csv(&all[120..141]));
    here.write("test.csv", csv(&all[141..]));
    here.run("augment data.csv --method aeda --with-originals -o all.csv");
    here.run("augment data.csv --method aeda -o once.csv");
    here.run("augment test.csv --method aeda --with-originals -o noisy.csv");
    assert_eq!(prepare(&here, "path = 'once.csv'").0, [60, 30, 30]);
    assert_eq!(prepare(&here, "path = 'all.csv'\ngroup = 'source'").0, [120, 60, 60]);
    assert_eq!(prepare(&here, "path = 'all.csv'\nvalidation = 'dev.csv'\ntest = 'test.csv'").0, [240, 21, 20]);
    assert_eq!(prepare(&here, "path = 'all.csv'\nvalidation = 'dev.csv'\ntest = 'noisy.csv'").0, [240, 21, 40]);
}

/// Writes `count` texts that no other file has, whose labels go round `labels`.
fn labelled(here: &Workspace, name: &str, count: usize, labels: &[&str]) {
    table(here, name, "text,label", 0..count, |row| format!("{name} review {row},{}", labels[row % labels.len()]));
}

#[test]
fn a_held_out_file_without_gold_labels_is_refused() {
    let here = Workspace::new();
    let scores: Vec<String> = (0..20).map(|score| format!("{score}.5")).collect();
    let scores: Vec<&str> = scores.iter().map(String::as_str).collect();
    for (trained, hidden, more) in [
        (&["0", "1"][..], &["-1"][..], ""),
        (&["0", "1"], &["-1.0"], ""),
        (&["-1", "1"], &["-1"], ""),
        (&["pos", "neg"], &["?"], ""),
        (&["pos", "neg"], &["-"], ""),
        (&["pos", "neg"], &[""], ""),
        (&["pos", "neg"], &["0", "1"], ""),
        (&scores, &["-1"], ""),
        (&scores, &["0.0"], ""),
        (&scores, &["-1"], "bins = 4"),
    ] {
        labelled(&here, "train.csv", 40, trained);
        labelled(&here, "hidden.csv", 8, hidden);
        for role in ["test", "validation"] {
            let dataset = format!("path = 'train.csv'\n{role} = 'hidden.csv'\n{more}");
            refuses(&here, &dataset, &[&format!("the {role} files of d have no gold labels")]);
        }
    }
    refuses(
        &here,
        "path = 'train.csv'\ndomains = { other = 'hidden.csv' }",
        &["8 rows with no gold label (hidden.csv, line 2"],
    );
}

#[test]
fn minus_one_is_skipped_where_it_hides_a_label_and_is_a_class_elsewhere() {
    let here = Workspace::new();
    labelled(&here, "train.csv", 40, &["0", "1"]);
    labelled(&here, "partly.csv", 12, &["0", "1", "-1"]);
    let (sizes, notes) = prepare(&here, "path = 'train.csv'\ntest = 'partly.csv'");
    assert!(sizes == [30, 10, 8] && notes.contains("skipped 4 rows with no gold label"), "{sizes:?} {notes}");

    labelled(&here, "minus.csv", 8, &["-1"]);
    labelled(&here, "plus.csv", 8, &["1"]);
    assert_eq!(here.json("inspect train.csv minus.csv")["labels"], json!({"0": 20, "1": 20}));
    assert_eq!(here.json("inspect plus.csv minus.csv")["labels"], json!({"-1": 8, "1": 8}));
    assert_eq!(here.json("inspect train.csv partly.csv")["labels"], json!({"-1": 4, "0": 24, "1": 24}));
}

#[test]
fn a_class_that_is_never_scored_is_noted() {
    let here = Workspace::new();
    labelled(&here, "train.csv", 120, &["bad", "neutral", "good"]);
    labelled(&here, "two.csv", 8, &["bad", "good"]);
    for (files, note) in [
        ("test = 'two.csv'", "no test example has the label neutral, so it is never tested"),
        ("validation = 'two.csv'", "no validation example has the label neutral"),
        ("domains = { shop = 'two.csv' }", "no shop test example has the label neutral"),
        ("split = { test = 2 }", "no test example has the label"),
    ] {
        let (_, notes) = prepare(&here, &format!("path = 'train.csv'\n{files}"));
        assert!(notes.contains(note) && notes.matches("example has the label").count() == 1, "{notes}");
    }
    assert!(!prepare(&here, "path = 'train.csv'").1.contains("has the label"));
}

#[test]
fn ready_made_rows_with_labels_of_their_own_are_refused() {
    let (here, all) = (Workspace::new(), examples(120));
    here.edit(r#""duplicate", "eda"]"#, r#""mine"]"#);
    here.edit("[search]", "[augmentation.mine]\nrows = 'rows.csv'\nsearch = { dose = 1 }\n[search]");
    let write = |column: &str, cell: &dyn Fn(usize) -> String| {
        table(&here, "rows.csv", &format!("source_text,text,{column}"), 0..120, |row| {
            format!("{},new {row},{}", all[row].0, cell(row))
        });
    };
    let flipped = |row: usize| if all[row].1 == "pos" { "neg" } else { "pos" }.to_owned();
    for column in ["label", "class", "sentiment"] {
        write(column, &flipped);
        let words = ["rows.csv, line ", "but its source has", &format!("the column `{column}`")];
        here.refuses("plan s.toml", &words);
        here.refuses("augment data.csv --method file --rows rows.csv -o out.csv", &words);
    }
    write("label", &|row| all[row].1.to_uppercase());
    here.run(PREPARE);
    write("variant", &|row| (row % 2).to_string());
    here.run(PREPARE);
}

#[test]
#[cfg(unix)]
fn a_commands_rows_with_labels_of_their_own_are_refused() {
    let here = Workspace::new();
    here.write("flip.sh", "sed 's/\"label\":\"pos\"/\"label\":\"neg\"/'");
    let mut command = here.command("augment data.csv --method command -o out.csv");
    command.args(["--command", "sh flip.sh"]);
    assert!(Workspace::finish(command, 2).1.contains(r#"has the label "neg", but its source has "pos""#));
}

/// Writes the tiny BERT, fine-tuned, to the folder `tuned`.
fn fine_tune(here: &Workspace) {
    study(here, "path = 'data.csv'\n[search]\nepochs = 1");
    here.edit("[{ id = 'cnn' }]", &format!("[{{ id = '{}' }}]\nsave_best = true", model("bert")));
    here.run("run s.toml");
    std::fs::rename(here.path("results/s/checkpoints/bert/d/full/none"), here.path("tuned")).unwrap();
}

#[test]
fn no_output_replaces_a_file_that_the_command_reads() {
    let here = Workspace::new();
    fine_tune(&here);
    here.run("augment data.csv -o rows.csv");
    here.write("words.csv", "good, fine\n");
    here.write("parts/one.csv", here.read("data.csv"));
    here.write("classes/pos/one.csv", "A fine film");
    let before = here.files(".");
    for line in [
        "augment data.csv --method file --rows rows.csv -o ./rows.csv",
        "augment data.csv --synonyms words.csv -o words.csv",
        "augment data.csv --method command --command cat<rows.csv -o rows.csv",
        "augment data.csv --method contextual --masked-model tuned -o tuned/tokenizer.json",
        "augment parts -o parts/one.csv",
        "augment classes -o classes/pos/one.csv",
        "predict parts --model tuned -o parts/one.csv",
        "predict data.csv --model tuned -o tuned/config.json",
    ] {
        here.refuses(line, &["is also an input, and would be lost"]);
    }
    assert!(here.files(".") == before);
    // An earlier output is no input, wherever it lies.
    for _ in 0..2 {
        here.run("predict data.csv --model tuned -o tuned/predicted.json");
    }
}

#[test]
fn each_prediction_keeps_its_rows_id_and_number() {
    let here = Workspace::new();
    fine_tune(&here);
    let predict = |files: &str, columns: &[&str]| -> Value {
        here.run(&format!("predict {files} --model tuned -o out.jsonl"));
        let cells = |row: &Value| columns.iter().map(|column| row[column].clone()).collect::<Value>();
        here.json_lines("out.jsonl").iter().map(cells).collect()
    };
    here.write("a.csv", "id,text,source\n007,A fine film,web\n8,,web\n9,It rains,mail\n");
    assert_eq!(predict("a.csv", &["id", "source", "input_source"]), json!([["007", 0, "web"], ["9", 2, "mail"]]));
    here.write("b.jsonl", r#"{"ticket": 17, "text": "A dull plot", "label": "mine"}"#);
    assert_eq!(predict("b.jsonl", &["ticket", "input_label"]), json!([[17, null]]));
    assert_eq!(
        predict("a.csv b.jsonl", &["id", "ticket", "source"]),
        json!([["007", null, 0], ["9", null, 2], [null, "17", 3]])
    );
    here.write("texts/new/one.txt", "A fine film");
    assert_eq!(predict("texts", &["file"]), json!([["texts/new/one.txt"]]));

    here.run("predict a.csv --model tuned -o out.csv");
    assert!(here.read("out.csv").starts_with("text,text_b,label,probability,source,id,input_source\n"));
}

#[test]
fn a_split_without_a_leak_has_the_rows_that_it_always_had() {
    let here = Workspace::new();
    reviews(&here, "train.csv", 0..20);
    reviews(&here, "test.csv", 20..25);
    prepare(&here, "path = 'train.csv'\ngroup = 'product'\ntest = 'test.csv'");
    let rows = here.json_file("results/s/extras/datasets.json")["d"]["validation_rows"].clone();
    let products: BTreeSet<usize> =
        serde_json::from_value::<Vec<usize>>(rows).unwrap().iter().map(|row| row / 4).collect();
    assert_eq!(products, BTreeSet::from([0, 3, 11, 13, 15]));
}
