//! A saved model is whole and replaces nothing of the user's, and what `predict` and `augment` write is safe to use.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rounds::rounds;
use crate::workspace::{Workspace, csv, examples, model};

/// A short study whose model learns enough to be saved.
pub fn saveable() -> Workspace {
    let here = rounds(2);
    here.edit("[16]", "['full']");
    here.edit("\"duplicate\", ", "");
    here.edit("configs = 2", "configs = 1");
    here.edit("[1e-3, 1e-2]\nepochs = [1, 2]", "5e-3\nepochs = 4");
    here
}

/// Writes `other.toml`, which is the study with these changes.
fn other_study(here: &Workspace, changes: &[(&str, &str)]) {
    here.write("other.toml", changes.iter().fold(here.read("s.toml"), |study, (from, to)| study.replace(from, to)));
}

#[test]
fn a_save_replaces_only_the_same_studys_unchanged_model() {
    let here = saveable();
    here.run("run s.toml --save m");
    let saved = here.files("m");
    here.write("other.csv", csv(&examples(100)));
    let renamed = ("name = \"s\"", "name = 'other'");
    for (change, cause) in [
        (renamed, "another study, \"s\""),
        (("data.csv", "other.csv"), "other data"),
        (("data.csv", "m/training-rows.jsonl"), "training-rows.jsonl would be overwritten, and the study reads it"),
        ((&model("bert"), "./m"), "the study reads it"),
    ] {
        other_study(&here, &[change]);
        here.refuses("run other.toml --results other --save m", &[cause]);
        assert!(here.files("m") == saved && !here.path("other").exists(), "{cause}");
    }
    let card = here.read("m/README.md");
    here.write("m/README.md", card.clone() + "Mine.\n");
    here.refuses("run s.toml --save m", &["README.md would be overwritten, and it is not as --save left it"]);
    here.write("m/README.md", card);

    // The user's own files stay, whether the folders change places or the files move one by one.
    other_study(&here, &[("epochs = 4", "epochs = 5")]);
    for (mine, line) in [("m/notes.txt", "other.toml --results other"), ("m/more/notes.txt", "s.toml")] {
        here.write(mine, "mine");
        let before = fs::read(here.path("m/model.safetensors")).unwrap();
        here.run(&format!("run {line} --save m"));
        assert!(here.read(mine) == "mine" && fs::read(here.path("m/model.safetensors")).unwrap() != before);
    }
    let mut now = here.files("m");
    now.retain(|(_, bytes)| bytes != b"mine");
    assert!(now == saved);
}

#[test]
fn save_best_keeps_a_model_that_the_user_has_changed() {
    let here = saveable();
    here.edit("sizes", "save_best = true\nsizes");
    here.run("run s.toml");
    let config = "results/s/checkpoints/bert/data/full/eda/config.json";
    here.write(config, here.read(config).replace("\"pos\"", "\"positive\""));
    here.refuses("run s.toml --redo eda", &["config.json has changed"]);
    assert!(here.read(config).contains("positive"));
}

#[test]
fn the_folder_is_fit_to_upload() {
    let here = saveable();
    let (_, said) = Workspace::finish(here.command("run s.toml --save m"), 0);
    assert!(said.contains("training-rows.jsonl holds your data"), "{said}");
    assert!(
        here.read("m/README.md")
            .starts_with("---\nlibrary_name: transformers\npipeline_tag: text-classification\n---\n")
    );
    let weights = fs::read(here.path("m/model.safetensors")).unwrap();
    let length = u64::from_le_bytes(weights[..8].try_into().unwrap()) as usize;
    assert_eq!(
        serde_json::from_slice::<Value>(&weights[8..8 + length]).unwrap()["__metadata__"],
        json!({"format": "pt"})
    );
    let mode = |name: &str| fs::metadata(here.path(name)).unwrap().permissions();
    assert_eq!([mode("m/model.safetensors"), mode("m")], [mode("s.toml"), mode("results")]);

    here.edit("sizes", "store_text = false\nsizes");
    here.run("run s.toml --save m");
    for (path, bytes) in here.files("m") {
        assert!(!String::from_utf8_lossy(&bytes).contains("The film was"), "{path:?}");
    }
}

#[test]
fn a_byte_level_tagger_is_saved_with_a_space_before_every_word() {
    let here = saveable();
    let sentence = |(text, _): (String, &str)| {
        let words: Vec<&str> = text.split(' ').collect();
        format!("{}\n", json!({"tokens": words, "tags": ["O", "B-THING", "O", "O", "O", "B-PLACE", "O"]}))
    };
    here.write("data.jsonl", examples(60).into_iter().map(sentence).collect::<String>());
    here.edit("data.csv", "data.jsonl");
    here.edit(&model("bert"), &model("roberta"));
    here.run("run s.toml --save m");
    assert_eq!(here.json_file("m/tokenizer.json")["pre_tokenizer"]["add_prefix_space"], true);
    assert_eq!(here.json_file("m/tokenizer_config.json")["add_prefix_space"], true);

    // Words that are given as lists, or one to a line, each get a tag.
    here.write(
        "lists.jsonl",
        "{\"id\": 0, \"tokens\": [\"The\", \"U.K.\", \"film\"]}\n{\"id\": 1, \"tokens\": [\"A\", \"cat\"]}\n",
    );
    here.write("words.txt", "The\nU.K.\nfilm\n\nA\ncat\n");
    for input in ["lists.jsonl", "lists.jsonl --text tokens", "words.txt --format conll"] {
        here.run(&format!("predict {input} --model m -o said.jsonl"));
        let said = here.json_lines("said.jsonl");
        assert_eq!(json!([said[0]["tokens"], said[1]["tokens"]]), json!([["The", "U.K.", "film"], ["A", "cat"]]));
        assert_eq!(said[0]["tags"].as_array().unwrap().len(), 3);
    }
    assert!(
        Workspace::finish(here.command("predict words.txt --model m -o said.jsonl"), 0).1.contains("--format conll")
    );
}

#[test]
fn the_answer_and_the_report_come_before_a_model_that_cannot_be_saved() {
    let here = saveable();
    // No word of these texts says anything of their labels.
    let row = |row: usize| format!("The film {row},{}\n", ["pos", "neg"][usize::from(row.is_multiple_of(3))]);
    here.write("data.csv", format!("text,label\n{}", String::from_iter((1000..1120).map(row))));
    let (answer, said) = Workspace::finish(here.command("run s.toml --save m"), 1);
    assert!(answer.contains("Report: ") && said.contains("no model was saved"), "{answer}{said}");
    assert!(here.path("reports/s/index.html").exists() && !here.path("m").exists());
}

#[test]
#[cfg(unix)]
fn an_interrupt_during_the_last_training_keeps_the_answer() {
    let here = saveable();
    // The data comes through a pipe, so the final model, which reads it again, waits until the interrupt has been sent.
    let data = here.read("data.csv");
    fs::remove_file(here.path("data.csv")).unwrap();
    std::process::Command::new("mkfifo").arg(here.path("data.csv")).status().unwrap();
    let mut run = here.command("run s.toml --save m").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    here.write("data.csv", &data);
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("done already")));
    let mut pipe = fs::File::create(here.path("data.csv")).unwrap();
    std::process::Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap();
    pipe.write_all(data.as_bytes()).unwrap();
    drop(pipe);
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stdout).contains("Report: ") && !here.path("m").exists());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "takes half a minute"]
fn each_of_200_kills_during_a_save_leaves_the_old_model_or_the_new_one() {
    let here = saveable();
    other_study(&here, &[("epochs = 4", "epochs = 5")]);
    here.write("m/notes.txt", "mine");
    let lines = ["run s.toml --save m", "run other.toml --results other --out other --save m"];
    let models = lines.map(|line| (here.run(line), here.files("m")).1);
    assert!(models[0] != models[1]);
    // The delay before a kill is random, and its limit follows the length of a save on this machine.
    let (mut held, mut replaced, mut limit, mut random) = (1, 0, 0.01, 1_u64);
    for _ in 0..200 {
        let changed = || fs::metadata(here.path("m")).and_then(|folder| folder.modified()).ok();
        let before = changed();
        let mut run = here.command(lines[1 - held]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while changed() == before {
            assert!(run.try_wait().unwrap().is_none() || changed() != before, "it ended without saving");
            std::thread::sleep(Duration::from_micros(100));
        }
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(Duration::from_secs_f64(limit * (random >> 40) as f64 / f64::from(1 << 24)));
        run.kill().and_then(|()| run.wait()).unwrap();
        let found = models.iter().position(|model| *model == here.files("m")).expect("a mixture of two models");
        (replaced, limit) = if found == held { (replaced, limit * 1.05) } else { (replaced + 1, limit * 0.85) };
        held = found;
    }
    assert!((10..190).contains(&replaced), "{replaced} kills came after the new model was in place");
    here.run(lines[0]);
    assert!(
        fs::read_dir(here.path(".")).unwrap().all(|entry| !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with(".partial"))
    );
}

#[test]
fn a_predicted_row_has_no_formula() {
    let here = saveable();
    here.run("run s.toml --save m");
    here.write("new.csv", "text,=note,change\n=1+1,@SUM(A1),-2.5\n-,+ 1,+3\n");
    here.run("predict new.csv --model m -o said.csv");
    let said = here.read("said.csv");
    let ends = |line: &str| {
        (line.split(',').next().unwrap().to_owned(), line.rsplitn(3, ',').take(2).collect::<Vec<_>>().join(" "))
    };
    let expected = [("text", "change '=note"), ("'=1+1", "-2.5 '@SUM(A1)"), ("-", "+3 '+ 1")];
    assert!(said.lines().map(ends).eq(expected.map(|(first, last)| (first.into(), last.into()))), "{said}");
    here.run("predict new.csv --model m -o said.jsonl");
    assert_eq!(here.json_lines("said.jsonl")[0]["text"], "=1+1");
}

#[test]
fn an_arm_that_does_not_suit_some_dataset_is_refused_before_any_trial() {
    let here = Workspace::new();
    let scored =
        examples(120).into_iter().zip(0..).map(|((text, _), row)| format!("{text},{}\n", f64::from(row) / 7.0));
    here.write("values.csv", "text,label\n".to_owned() + &scored.collect::<String>());
    here.write("words.conll", (0..120).map(|row| format!("In O\nLima B-LOC\nn{row} O\n\n")).collect::<String>());
    for (second, arm, cause) in [
        ("values.csv", "{ method = 'none', class_weights = true }", "values has no classes to weight"),
        ("words.conll", "{ command = 'cat' }", "words: the method command does not take tagged sentences"),
    ] {
        let arms = format!("\"mine\"]\naugmentation.mine = {arm}");
        other_study(
            &here,
            &[("\"eda\"]", &arms), ("[[model]]", &format!("[[dataset]]\npath = '{second}'\n[[model]]"))],
        );
        here.refuses("plan other.toml", &[cause]);
    }
}

#[test]
#[cfg(unix)]
fn a_dose_that_cannot_fit_in_memory_is_written_as_it_is_made() {
    // A million rows are due, in 200 MB of memory. The first two are read from a pipe.
    let here = Workspace::new();
    here.write("many.csv", csv(&examples(1000)));
    std::os::unix::fs::symlink("/dev/stdout", here.path("out.jsonl")).unwrap();
    let mut command = std::process::Command::new("sh");
    let line = "ulimit -d 200000; \"$0\" augment many.csv --method duplicate --dose 1000 -o out.jsonl | head -n 2";
    command.args(["-c", line, env!("CARGO_BIN_EXE_augstudy")]);
    command.current_dir(here.path("."));
    assert_eq!(Workspace::finish(command, 0).0.lines().filter(|row| row.contains("\"copy\"")).count(), 2);
}

#[test]
fn every_format_holds_the_same_rows_past_a_group_of_parquet() {
    let here = Workspace::new();
    let digests = ["parquet", "json", "csv"].map(|format| {
        here.run(&format!("augment data.csv --method aeda --dose 900 --with-originals -o more.{format}"));
        let found = here.json(&format!("inspect more.{format}"));
        assert_eq!(found["rows"], 120 * 901);
        found["digest"].clone()
    });
    assert!(digests[0] == digests[1] && digests[1] == digests[2]);
}

#[test]
#[cfg(unix)]
fn a_command_is_given_ascii_and_so_reads_the_same_in_any_code_page() {
    let here = Workspace::new();
    here.write("few.csv", "text,label\nUn café 🌧 中,pos\n");
    here.write("copy.sh", "tee given");
    let mut command = here.command("augment few.csv --method command -o out.jsonl");
    command.args(["--command", "sh copy.sh"]);
    Workspace::finish(command, 0);
    assert!(here.read("given").is_ascii() && here.json_lines("out.jsonl")[0]["text"] == "Un café 🌧 中");
}
