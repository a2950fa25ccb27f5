//! What the user has put in a results folder is kept, or the command is refused.

use crate::boba::boba;
use crate::clusters::small;

const TRIALS: &str = "model,dataset,size,augmentation,config,seed,validation,test\n\
    m,d,100,none,0,0,70,71\nm,d,100,none,0,1,72,70\nm,d,100,eda,0,0,75,76\nm,d,100,eda,0,1,74,77\n";

#[test]
fn a_gitignore_and_any_other_file_beside_the_results_are_kept() {
    let here = small();
    here.write("trials.csv", TRIALS);
    let commands = [
        ("results/s", "run s.toml --until final"),
        ("joined/s", "merge results/s --results joined"),
        ("results/kept", "import trials.csv --name kept --replace"),
    ];
    let names =
        [".gitignore", ".lock", "notes.md", "journal/monday.jsonl", "journal/trial-notes.jsonl", "extras/a.json"];
    for (folder, line) in commands {
        names.iter().for_each(|name| here.write(&format!("{folder}/{name}"), "*\n"));
        here.run(line);
        here.run(line);
        for name in names {
            assert_eq!(here.read(&format!("{folder}/{name}")), "*\n", "{folder}/{name}");
        }
    }

    // Ours is written where there is none, and a line that is added to it stays.
    here.run("run s.toml --until prepare --results fresh");
    let lines = here.read("fresh/s/.gitignore") + "drafts\n";
    assert!(lines.contains("checkpoints/"));
    here.write("fresh/s/.gitignore", &lines);
    here.run("run s.toml --until prepare --results fresh");
    assert_eq!(here.read("fresh/s/.gitignore"), lines);
}

#[test]
fn a_file_that_has_the_name_of_one_of_ours_is_not_replaced() {
    let here = small();
    here.write("trials.csv", TRIALS);
    here.run("run s.toml --until search --results part");
    for name in ["trials.parquet", "scores.parquet", "curves.parquet", "predictions.parquet", "extras/datasets.json"] {
        let path = format!("results/s/{name}");
        here.write(&path, "mine");
        for line in
            ["plan s.toml", "run s.toml", "submit s.toml --dry-run", "merge part/s", "import trials.csv --name s"]
        {
            here.refuses(line, &[&format!("{path} would be overwritten")]);
        }
        assert_eq!(here.read(&path), "mine");
        std::fs::remove_file(here.path(&path)).unwrap();
    }
}

#[test]
fn a_model_of_the_users_is_not_saved_over() {
    let (labels, questions) = (small(), boba(1));
    labels.edit("sizes", "save_best = true\nsizes");
    for (here, path) in [
        (&labels, "results/s/checkpoints/bert/data/20/none/model.safetensors"),
        (&labels, "results/s/checkpoints/bert/data/20/duplicate/trial.txt"),
        (&questions, "results/s/checkpoints/m/seed0/config.json"),
    ] {
        here.write(path, "mine");
        for line in ["plan s.toml", "run s.toml"] {
            here.refuses(line, &[&format!("{path} would be overwritten")]);
        }
        assert_eq!(here.read(path), "mine");
        std::fs::remove_file(here.path(path)).unwrap();
    }
}

#[test]
fn a_stage_that_is_not_kept_takes_only_its_own_files_with_it() {
    let here = boba(2);
    here.edit("seeds = 2", "seeds = 2\nvariants = ['untrained']");
    here.write("results/s/checkpoints/untrained/seed0/notes.md", "mine");
    here.run("run s.toml --until stage1");
    assert_eq!(here.files("results/s/checkpoints/untrained/seed0"), [("notes.md".into(), b"mine".into())]);
    assert!(!here.path("results/s/checkpoints/untrained/seed1").exists());
}
