//! Bad input gets its cause and a remedy, before anything is written.

use crate::clusters::{small, with_command};
use crate::workspace::{Workspace, csv, examples, study};

#[test]
fn bad_data_is_refused() {
    let here = Workspace::new();
    here.refuses("run --data missing.csv", &["missing.csv does not exist"]);
    here.refuses("run data.csv", &["--data data.csv"]);
    here.refuses("run --data data.csv --label lable", &["did you mean `label`"]);
    here.write(
        "texts.csv",
        examples(50).iter().fold("id,text\n".to_owned(), |all, (text, _)| format!("{all}{},{text}\n", all.len())),
    );
    here.refuses("run --data texts.csv", &["texts.csv", "no label column", "found: id, text"]);
    here.write(
        "two.csv",
        examples(50).iter().fold("review,stars,sentiment\n".to_owned(), |all, (text, label)| {
            format!("{all}{text},{},{label}\n", text.len() % 5)
        }),
    );
    here.refuses("run --data two.csv", &["--label stars or --label sentiment"]);
    here.write("one.csv", csv(&examples(50)).replace(",neg", ",pos"));
    here.refuses("run --data one.csv", &["only one class"]);
    here.write("few.csv", csv(&examples(9)));
    here.refuses("run --data few.csv", &["too few distinct examples"]);
    assert!(!here.path("results").exists());
}

#[test]
fn a_bad_study_file_is_refused_with_its_line() {
    let here = Workspace::new();
    for (from, to, words) in [
        ("batch_size", "batchsize", &["s.toml, line 11", "did you mean `batch_size`"][..]),
        ("keep = 3", "kep = 3", &["line 4", "did you mean `keep`"]),
        ("keep = 3", "keep = 5", &["`keep` is out of range"]),
        ("learning_rate", "learning_rat", &["line 14", "did you mean `learning_rate`"]),
        ("[1, 3]", "[3, 1]", &["line 15", "runs backwards"]),
        ("[1, 3]", "0", &["`epochs` cannot be 0"]),
        ("[1, 3]", "nan", &["finite"]),
        ("\"eda\"", "\"edaa\"", &["line 3", "did you mean `eda`"]),
        ("\"eda\"", "\"none\"", &["twice"]),
        ("[20, ", "[61, ", &["the size 61 is more than data has", "up to 60"]),
        ("[20, ", "[0, ", &["line 2", "positive whole number"]),
        ("name = \"s\"", "name = \"../s\"", &["cannot name a folder"]),
        ("name = \"s\"", "", &["missing key `name`"]),
        ("[search]", "[split]\ntest = 1000\n[search]", &["too few"]),
        ("[search]", "[augmentation.eda]\nrat = 1\n[search]", &["did you mean `rate`"]),
        ("[search]", "[augmentation.duplicate]\nrate = 1\n[search]", &["not a setting of duplicate"]),
        ("path = ", "metric = \"pearson\"\npath = ", &["pearson does not suit"]),
        ("batch_size = 8", "max_length = 100", &["reads at most 44 tokens"]),
        ("/bert'", "/nothing'", &["neither a folder nor a hub id"]),
    ] {
        here.write("s.toml", study());
        here.edit(from, to);
        here.refuses("run s.toml", words);
    }
    assert!(!here.path("results").exists());
}

#[test]
fn a_device_that_is_not_there_is_no_reason_to_use_another() {
    let here = Workspace::new();
    here.refuses("run s.toml --device cuda:99", &["cuda:99 is not available"]);
    here.refuses("run s.toml --device gpu", &["unknown device"]);
}

#[test]
fn the_quickstart_names_what_it_could_not_download() {
    Workspace::new().refuses("run", &["bert_uncased_L-2_H-128_A-2", "HF_HUB_OFFLINE"]);
}

#[test]
fn init_writes_a_study_that_can_be_planned_and_overwrites_nothing() {
    let here = Workspace::new();
    assert_eq!(here.run("init data.csv --label label --protocol paper -o studies/mine.toml"), "studies/mine.toml\n");
    here.refuses("init data.csv -o studies/mine.toml", &["exists already"]);
    let written = here.read("studies/mine.toml").replace("\"google/bert_uncased_L-2_H-128_A-2\"", "\"cnn\"");
    here.write("studies/mine.toml", written);
    assert_eq!(here.json("plan studies/mine.toml")["trials"], 3 * 28);
}

#[test]
fn tens_of_millions_of_trials_are_refused_with_their_count() {
    let here = small();
    here.edit("configs = 1, search_seeds = 1", "configs = 100000, repeats = 100, search_seeds = 2");
    for command in ["plan s.toml", "run s.toml", "submit s.toml --dry-run"] {
        here.refuses(command, &["has 40,000,000 trials", "2 cells of 20,000,000 trials", "lower `configs`"]);
    }
    assert!(!here.path("results").exists());
    here.edit("repeats = 100", "repeats = 2");
    assert_eq!(here.json("plan s.toml")["left"], 800_000);
}

#[test]
fn plan_refuses_what_run_refuses() {
    let both = |here: &Workspace, flags: &str, status: i32, cause: &str| {
        for command in ["plan", "run"] {
            let (_, said) = Workspace::finish(here.command(&format!("{command} s.toml{flags}")), status);
            assert!(said.contains(cause), "{command}: {said}");
        }
    };
    both(&with_command("echo no such module >&2; exit 3"), "", 1, "no such module");
    both(&with_command("head -n 5"), "", 2, "there are 5 usable rows for 20 examples");

    let here = small();
    both(&here, " --until stage2", 2, "unknown phase");
    both(&here, " --results data.csv", 1, "cannot write data.csv/s");
    here.edit("\"duplicate\"", "\"boba\"");
    here.edit("[search]", "[augmentation.boba]\nsearch.back_translation = [0.1, 0.5]\n[search]");
    both(&here, "", 2, "no translator was loaded");

    // Only a third of the examples have a row.
    let here = small();
    let rows = examples(120).into_iter().step_by(3).map(|(text, _)| format!("{text},another text\n"));
    here.write("rows.csv", format!("source_text,text\n{}", rows.collect::<String>()));
    here.edit("\"duplicate\"", "\"mine\"");
    here.edit("[search]", "[augmentation.mine]\nrows = 'rows.csv'\n[search]");
    both(&here, "", 2, "usable rows for 20 examples");
    assert!(!here.path("results").exists());
}
