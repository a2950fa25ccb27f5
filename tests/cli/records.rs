//! A study gives the same trials however it is run, and never loses or mixes them.

use std::process::Stdio;
use std::time::Duration;

use crate::clusters::{small, with_command};
use crate::workspace::{Workspace, csv, examples};

const TRIALS: usize = 2 * 3 * (3 * 2 + 2);

#[test]
fn jobs_shards_and_rival_runs_change_no_trial() {
    let here = Workspace::new();
    here.run("run s.toml --jobs 1");
    let expected = here.scores("results/s");
    assert_eq!(expected.len(), TRIALS);
    assert!(here.column("results/s", "test").iter().collect::<std::collections::HashSet<_>>().len() > 3);

    here.run("run s.toml --jobs 2 --results two");
    assert_eq!(here.scores("two/s"), expected);
    assert_eq!(here.read("two/s/extras/edits.json"), here.read("results/s/extras/edits.json"));

    (1..=3).for_each(|shard| _ = here.run(&format!("run s.toml --shard {shard}/3 --results part{shard}")));
    assert!(here.run("summary part1/s").contains("unfinished: 4 of its 6 cells"));
    here.run("merge part1/s part2/s part3/s --results joined");
    assert_eq!(here.scores("joined/s"), expected);
    assert_eq!(here.json("summary joined/s"), here.json("summary results/s"));

    std::thread::scope(|scope| {
        for out in ["a", "b"] {
            let here = &here;
            scope.spawn(move || here.run(&format!("run s.toml --results both --out {out}")));
        }
    });
    assert_eq!(here.scores("both/s"), expected);
}

#[test]
fn a_study_killed_fifty_times_ends_as_one_left_alone() {
    let here = Workspace::new();
    here.edit("configs = 3", "configs = 12");
    here.run("run s.toml --results alone");
    // A draft is not yet a stored trial.
    let journalled = || {
        let files = std::fs::read_dir(here.path("results/s/journal")).unwrap().flatten();
        files.filter(|file| file.file_name().to_string_lossy().starts_with("trial-")).count()
    };
    std::fs::create_dir_all(here.path("results/s/journal")).unwrap();
    for kill in 0..50u64 {
        let before = journalled();
        let mut child =
            here.command("run s.toml --jobs 2").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Every other kill waits for a trial, so that some fall in the middle of the study on a machine of any speed.
        while kill % 2 == 0 && child.try_wait().unwrap().is_none() && journalled() == before {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(if kill % 2 == 0 { kill % 5 } else { kill * 37 % 120 }));
        child.kill().and_then(|()| child.wait()).unwrap();
        if kill == 0 {
            let plan = here.json("plan s.toml");
            assert!(plan["done"].as_u64() > Some(0) && plan["left"].as_u64() > Some(0), "{plan}");
        }
    }
    here.write("results/s/journal/worker-torn.jsonl", r#"{"key":{"cell":{"model":"be"#);
    here.run("run s.toml");
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
    assert!(here.files("results/s/journal").is_empty());
    for file in ["predictions.parquet", "curves.parquet", "scores.parquet"] {
        assert!(
            std::fs::read(here.path("results/s").join(file)).unwrap()
                == std::fs::read(here.path("alone/s").join(file)).unwrap(),
            "{file}"
        );
    }
}

#[test]
fn a_failed_trial_is_reported_and_tried_again() {
    let here = Workspace::new();
    here.run("run s.toml --results alone");
    here.run("run s.toml --until prepare");
    let cell = serde_json::json!({"model": "bert", "dataset": "data", "size": "20", "augmentation": "eda"});
    let failed = serde_json::json!({"key": {"cell": cell, "repeat": 0, "slot": {"config": 1, "seed": 0, "short": false}}, "config": {},
        "metric": "accuracy", "status": "failed", "error": "the device fell off", "scores": [], "curve": [], "predictions": []});
    here.write("results/s/journal/worker-old.jsonl", format!("{failed}\n"));
    assert!(here.run("summary results/s").replace("\n  ", " ").contains("The first said: the device fell off"));
    here.run("run s.toml");
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
}

#[test]
fn a_full_disk_costs_only_the_trials_in_progress() {
    let here = Workspace::new();
    here.run("run s.toml --results alone");
    here.run("run s.toml --until prepare");
    // No file may grow past so many blocks. With one, no trial can be stored. With 16, only the Parquet files cannot.
    for (blocks, stored) in [(1, 0), (16, TRIALS)] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run s.toml --jobs 1");
        let mut limited = std::process::Command::new("sh");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_augstudy")]).current_dir(here.path(""));
        assert!(Workspace::finish(limited, 1).1.contains("free space"));
        assert_eq!(here.scores("results/s").len(), stored);
    }
    here.run("run s.toml");
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
}

#[test]
fn test_labels_choose_nothing() {
    let here = Workspace::new();
    here.run("run s.toml");
    let rows: Vec<usize> =
        serde_json::from_value(here.json_file("results/s/extras/datasets.json")["data"]["test_rows"].clone()).unwrap();
    let (original, mut shuffled) = (examples(120), examples(120));
    rows.iter().zip(rows.iter().cycle().skip(7)).for_each(|(&row, &other)| shuffled[row].1 = original[other].1);
    here.write("data.csv", csv(&shuffled));
    here.run("run s.toml --results shuffled");

    let part = |folder: &str, name: &str| {
        here.json(&format!("summary {folder}/s"))["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cell| cell[name].clone())
            .collect::<Vec<_>>()
    };
    for name in ["config", "kept_seeds", "validation"] {
        assert_eq!(part("results", name), part("shuffled", name));
    }
    assert_ne!(part("results", "mean"), part("shuffled", "mean"));
}

#[test]
fn arms_are_paired_and_the_dose_sets_the_rows() {
    let here = Workspace::new();
    here.run("run s.toml");
    let [arm, config, rate, epochs, dose, examples, rows, steps] =
        ["augmentation", "config", "learning_rate", "epochs", "dose", "examples", "train_rows", "steps"]
            .map(|name| here.column("results/s", name));
    let number = |text: &String| text.parse::<f64>().unwrap();
    for trial in 0..TRIALS {
        let first = config.iter().position(|other| *other == config[trial]).unwrap();
        assert_eq!((&rate[trial], &epochs[trial]), (&rate[first], &epochs[first]));
        assert_eq!(number(&dose[trial]) == 0.0, arm[trial] == "none");
        assert_eq!(number(&rows[trial]), number(&examples[trial]) * (1.0 + number(&dose[trial])));
        assert_eq!(number(&steps[trial]), number(&epochs[trial]) * (number(&rows[trial]) / 8.0).ceil());
    }
}

#[test]
fn a_study_that_grows_reuses_its_trials() {
    let here = Workspace::new();
    here.run("run s.toml");
    let (scores, seconds) = (here.scores("results/s"), here.column("results/s", "seconds"));
    here.edit("configs = 3, search_seeds = 2, final_seeds = 4", "configs = 6, search_seeds = 2, final_seeds = 4");
    here.edit(r#"sizes = [20, "full"]"#, r#"sizes = [20, 30, "full"]"#);
    here.edit(r#""eda"]"#, r#""eda", "aeda"]"#);
    let plan = here.json("plan s.toml");
    assert_eq!((plan["trials"].as_u64(), plan["done"].as_u64()), (Some(12 * 14), Some(6 * 6)));
    here.run("run s.toml");
    let (grown, grown_seconds) = (here.scores("results/s"), here.column("results/s", "seconds"));
    assert!(
        scores.iter().all(|trial| grown.contains(trial))
            && seconds.iter().all(|seconds| grown_seconds.contains(seconds))
    );
    here.run("run s.toml --results fresh");
    assert_eq!(here.json("summary results/s"), here.json("summary fresh/s"));
}

#[test]
fn a_change_behind_stored_trials_is_refused_and_named() {
    let here = Workspace::new();
    here.run("run s.toml");
    let before = here.files("results");
    for (from, to, named) in [
        ("batch_size = 8", "batch_size = 9", "batch_size of training of the model bert was 8 and is now 9"),
        ("epochs = [1, 3]", "epochs = [1, 4]", "epochs of the search of eda"),
        ("name = \"s\"", "name = \"s\"\nseed = 2", "the seed was 1"),
        ("[search]", "[augmentation.eda]\nrate = 0.3\n[search]", "rate of settings of the arm eda"),
        ("/bert'", "/distilbert'\nname = 'bert'", "weights of the model bert"),
    ] {
        here.edit(from, to);
        here.refuses("run s.toml", &[named]);
        here.edit(to, from);
    }
    here.write("data.csv", csv(&examples(121)));
    here.refuses("run s.toml", &["examples of the dataset data"]);
    assert!(here.files("results") == before);

    here.write(
        "results/s/manifest.json",
        here.read("results/s/manifest.json").replace("\"format\": 3", "\"format\": 4"),
    );
    here.refuses("summary results/s", &["has format 4"]);
}

#[test]
fn the_same_examples_give_the_same_study_in_any_format_and_order() {
    let here = Workspace::new();
    here.run("run s.toml");
    here.write(
        "data.jsonl",
        examples(120)
            .iter()
            .rev()
            .map(|(text, label)| format!("{{\"sentence\": \" {text}\", \"class\": \"{}\"}}\n", label.to_uppercase()))
            .collect::<String>(),
    );
    here.edit("data.csv", "data.jsonl");
    here.run("run s.toml --results other");
    assert_eq!(here.scores("other/s"), here.scores("results/s"));
}

#[test]
fn repeats_and_halving_run_their_budgets() {
    let here = Workspace::new();
    here.edit("configs = 3,", "configs = 9, repeats = 2, search = \"halving\",");
    here.edit(r#"[20, "full"]"#, "[20]");
    assert!(here.run("run s.toml").contains("Over repeated training samples"));
    let statuses = here.column("results/s", "status");
    assert_eq!(
        (statuses.len(), statuses.iter().filter(|status| *status == "pruned").count()),
        (3 * 2 * (9 + 3 + 2 + 2), 3 * 2 * 9)
    );
    assert_eq!(here.json("plan s.toml")["done"], statuses.len());
}

#[test]
fn an_arm_with_a_seed_has_its_own_draws_and_each_repeat_is_judged_alone() {
    let here = Workspace::new();
    here.edit(r#"[20, "full"]"#, "[40]");
    here.edit(r#""duplicate", "eda"]"#, r#""same", "twin"]"#);
    here.edit("[search]", "[augmentation]\nsame.method = 'none'\ntwin = { method = 'none', seed = 2 }\n[search]");
    here.run("run s.toml --results once");
    let [arms, rates] = ["augmentation", "learning_rate"].map(|name| here.column("once/s", name));
    let rates_of =
        |arm: &str| (0..arms.len()).filter(|&row| arms[row] == arm).map(|row| &rates[row]).collect::<Vec<_>>();
    assert!(
        rates_of("same") == rates_of("none") && rates_of("twin").iter().all(|rate| !rates_of("none").contains(rate))
    );

    // The first repeat is the study above, so each count is at least what that gave.
    let once = here.json("summary once/s")["comparisons"][1].clone();
    here.edit("configs = 3,", "configs = 3, repeats = 3,");
    here.run("run s.toml");
    let table = here.read("reports/s/tables/repeats.csv");
    let counts: Vec<usize> = table.lines().nth(2).unwrap().split(',').skip(2).map(|n| n.parse().unwrap()).collect();
    let verdicts = ["helps", "hurts", "no_useful_effect", "cannot_tell"];
    assert_eq!((counts[0], counts[1..5].iter().sum()), (3, 3), "{table}");
    assert!(counts[1 + verdicts.iter().position(|verdict| once["verdict"] == *verdict).unwrap()] > 0, "{table}");
    assert!(table.contains("\nsame,No augmentation,3,0,0,0,3,0,0\n"), "{table}");

    here.edit("seed = 2", "seed = 3");
    here.refuses("run s.toml", &["seed of the arm twin was 2"]);
}

#[test]
fn merge_refuses_different_studies_of_one_name_and_writes_nothing() {
    let here = small();
    let study = here.read("s.toml");
    here.write("other.csv", csv(&examples(100)));
    here.run("run s.toml --shard 1/2 --results first");
    let first = here.files("first");
    for (nth, (from, to, named)) in [
        ("data.csv", "other.csv", "only the second has the cell bert/other/20/none"),
        ("\"duplicate\"", "\"aeda\"", "only the first has the cell bert/data/20/duplicate"),
        ("keep = 2", "keep = 1", "keep of [protocol] of the study was 2 and is now 1"),
        // The first folder has no trial of this arm.
        ("[search]", "[augmentation.duplicate]\nsearch.dose = 3\n[search]", "dose of the search of duplicate"),
    ]
    .into_iter()
    .enumerate()
    {
        here.write("s.toml", study.replace(from, to));
        here.run(&format!("run s.toml --shard 2/2 --results other{nth} --until search"));
        here.refuses(&format!("merge first/s other{nth}/s"), &["hold different studies", named]);
        here.refuses(&format!("merge other{nth}/s --results first"), &["hold different studies"]);
    }
    assert!(!here.path("results").exists() && here.files("first") == first);

    // The advice for a study that has grown makes its shards merge.
    here.write("s.toml", study.replace("final_seeds = 2", "final_seeds = 3"));
    here.run("run s.toml --shard 2/2 --results second");
    here.refuses("merge first/s second/s", &["--until prepare"]);
    here.run("run s.toml --until prepare --results first");
    here.run("merge first/s second/s --results first");
    assert_eq!(here.scores("first/s").len(), 2 + 3);
}

#[test]
fn the_methods_name_every_machine_that_trained_a_trial_and_no_other() {
    let here = small();
    let hardware = |folder: &str| here.json_file(&format!("{folder}/s/manifest.json"))["hardware"].clone();
    // Makes a folder look as if its trials were trained elsewhere.
    let move_to = |folder: &str, machine: &str| {
        let mut manifest = here.json_file(&format!("{folder}/s/manifest.json"));
        manifest["hardware"] = machine.into();
        here.write(&format!("{folder}/s/manifest.json"), manifest.to_string());
    };
    here.run("run s.toml --until prepare --results idle");
    assert!(hardware("idle").is_null());
    for (shard, folder) in [(1, "first"), (2, "second")] {
        here.run(&format!("run s.toml --shard {shard}/2 --results {folder} --until final"));
    }
    let this = hardware("first").as_str().unwrap().to_owned();
    for folder in ["first", "second", "idle"] {
        move_to(folder, &format!("the {folder} node"));
    }

    here.run("merge first/s second/s idle/s");
    here.run("run s.toml");
    assert!(here.read("reports/s/methods.tex").contains("GPU, on the first node and on the second node. "));
    here.run("run s.toml --results first --until final");
    assert_eq!(hardware("first"), format!("{this} and on the first node"));
}

#[test]
fn a_saved_model_is_checked_against_its_trial() {
    // The command's rows change after its trial, so the model that is saved is not the trial's.
    let here = with_command(
        r#"echo >>calls; if [ "$(wc -l <calls)" -gt 2 ]; then sed 's/good/@/;s/bad/good/;s/@/bad/;s/fine/@/;s/dull/fine/;s/@/dull/;s/better/@/;s/thin/better/;s/@/thin/'; else cat; fi"#,
    );
    here.edit("sizes = [20]", "save_best = true\nsizes = ['full']");
    here.edit("final_seeds = 2, keep = 2", "final_seeds = 1, keep = 1");
    here.edit("epochs = 1", "epochs = 8");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    let check = |arm: &str| here.json_file(&format!("results/s/checkpoints/bert/data/full/{arm}/augstudy-check.json"));
    let tests: Vec<f64> = here.column("results/s", "test").iter().map(|test| test.parse().unwrap()).collect();
    assert_eq!((&check("none")["model"]["test"], &check("none")["agrees"]), (&tests[1].into(), &true.into()));
    assert_eq!((&check("mine")["trial"]["test"], &check("mine")["agrees"]), (&tests[0].into(), &false.into()));
    let own = check("mine")["model"]["test"].as_f64().unwrap();
    assert!(said.contains(&format!("and {own:.2} on test, but its trial scored")), "{said}");
    assert_eq!(said.matches("but its trial scored").count(), 1, "{said}");

    // A model that has lost a file is saved again, and the other is still warned of.
    here.write("calls", "");
    std::fs::remove_file(here.path("results/s/checkpoints/bert/data/full/none/model.safetensors")).unwrap();
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert_eq!((said.matches("saved results").count(), said.matches("but its trial scored").count()), (1, 1));
}

#[test]
fn a_study_that_began_without_bf16_goes_on_in_f32() {
    let here = Workspace::new();
    let curves = |folder: &str| std::fs::read(here.path(folder).join("curves.parquet")).unwrap();
    here.run("run s.toml --device cpu --until final --results exact");
    here.edit("batch_size = 8", "batch_size = 8\nprecision = \"bf16\"");
    here.run("run s.toml --device cpu --until final --results rounded");
    let has_bf16 = here.json_file("rounded/s/manifest.json")["cpu_bf16"] == true;
    assert_eq!(curves("rounded/s") != curves("exact/s"), has_bf16);

    // Earlier versions wrote no such field.
    here.run("run s.toml --device cpu --until prepare");
    let mut manifest = here.json_file("results/s/manifest.json");
    manifest.as_object_mut().unwrap().remove("cpu_bf16");
    here.write("results/s/manifest.json", manifest.to_string());
    for phase in ["search", "final"] {
        let (_, said) = Workspace::finish(here.command(&format!("run s.toml --device cpu --until {phase}")), 0);
        assert!(said.contains("trains in f32"), "{said}");
    }
    assert!(curves("results/s") == curves("exact/s"));
    if has_bf16 {
        here.refuses("merge results/s rounded/s --results merged", &["in bf16, and the other in f32"]);
    }
}
