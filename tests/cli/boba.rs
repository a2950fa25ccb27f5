//! BoBA's stages: run, shared, resumed and reported.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::questions::{lines, questions};
use crate::workspace::{Workspace, model};

/// The stages of every variant, with two domains on each side.
const STAGES: usize = 24;

/// With `s.toml` as a study of BoBA.
pub fn boba(seeds: u32) -> Workspace {
    let here = Workspace::new();
    let mut study = format!(
        "name = 's'\nmodel = [{{ id = '{}', max_length = 32 }}]\nqa = {{ overlap = 6 }}\n",
        model("distilbert")
    );
    for (domain, answer) in [("a", "cat"), ("b", "film"), ("x", "coast"), ("y", "morning")] {
        here.write(&format!("{domain}.jsonl"), lines(&questions(domain, answer, 40)));
        study += &format!("[[dataset]]\npath = '{domain}.jsonl'\n");
    }
    study += &format!("[boba]\nin_domain = ['a', 'b']\nout_of_domain = ['x', 'y']\nseeds = {seeds}\n");
    for (stage, epochs) in [(1, 3), (2, 2), (3, 1), (4, 2)] {
        study += &format!("stage{stage} = {{ batch_size = 8, learning_rate = 1e-2, epochs = {epochs} }}\n");
    }
    here.write("s.toml", study);
    here
}

fn row<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["cells"].as_array().unwrap().iter().find(|cell| cell["augmentation"] == name).unwrap()
}

#[test]
fn every_variant_runs_from_its_parents_and_is_reported() {
    let here = boba(2);
    assert_eq!(here.json("plan s.toml")["trials"], 2 * STAGES);
    assert!(here.run("run s.toml").contains("Out of domain, BoBA"));
    let summary = here.json("summary results/s");
    assert_eq!((summary["cells"].as_array().unwrap().len(), &summary["unfinished"]), (18, &json!([])));
    assert!(
        row(&summary, "boba")["mean"].as_f64().unwrap() > row(&summary, "untrained")["mean"].as_f64().unwrap() + 30.0,
        "{summary}"
    );

    let [keys, parents] = ["key", "parent"].map(|name| here.column("results/s", name));
    let parent = |stage: &str| {
        parents[keys.iter().position(|key| key.ends_with(&format!("/{stage}/r0/c0/s1"))).unwrap()]
            .replace("distilbert/domains/full/", "")
    };
    assert_eq!(
        ["m", "expert-x", "stage3", "boba"].map(parent),
        ["", "m/r0/c0/s1", "expert-x/r0/c0/s1 expert-y/r0/c0/s1", "stage3/r0/c0/s1"]
    );

    let page = here.read("reports/s/index.html");
    for part in [
        "table-mixture",
        "table-baselines",
        "table-controls",
        "table-gate",
        "table-in-domain-test",
        "figure-mixture",
        "Out-Val F1*",
        "<ins>",
    ] {
        assert!(page.contains(part), "{part}");
    }
    for weights in here.read("reports/s/tables/gate.csv").lines().skip(1) {
        assert!(
            (weights.split(',').skip(1).map(|weight| weight.parse::<f64>().unwrap()).sum::<f64>() - 100.0).abs() < 0.11
        );
    }
    here.run("report results/s --check");

    // The saved mixture, given the test questions alone, scores what its trial recorded.
    let (facts, all) = (
        here.json_file("results/s/extras/datasets.json"),
        [questions("x", "coast", 40), questions("y", "morning", 40)],
    );
    let tested = ["x", "y"].iter().zip(&all).flat_map(|(name, all)| {
        facts[name]["test_rows"].as_array().unwrap().iter().map(|row| all[row.as_u64().unwrap() as usize].clone())
    });
    here.write("test.jsonl", lines(&tested.collect::<Vec<_>>()));
    here.run("predict test.jsonl --model results/s/checkpoints/boba/seed1 -o answers.json");
    let recorded: f64 = here.column("results/s", "test")
        [keys.iter().position(|key| key.ends_with("/boba/r0/c0/s1")).unwrap()]
    .parse()
    .unwrap();
    assert!((here.json("score test.jsonl --predictions answers.json")["f1"].as_f64().unwrap() - recorded).abs() < 1e-6);

    (1..=2).for_each(|shard| _ = here.run(&format!("run s.toml --jobs 1 --shard {shard}/2 --results part{shard}")));
    assert!(here.read("reports/s/index.html").contains("unfinished: 18 of its 18 rows"));
    here.run("merge part1/s part2/s --results joined");
    assert_eq!(here.json("summary joined/s"), summary);
}

#[test]
fn variants_share_stages_and_a_changed_stage_is_refused() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['expert']");
    here.run("run s.toml");
    let seconds = here.column("results/s", "seconds");
    here.edit("['expert']", "['m', 'boba']");
    let plan = here.json("plan s.toml");
    assert_eq!((&plan["trials"], &plan["done"]), (&json!(5), &json!(3)));
    // The experts' weights were not kept, since nothing then started from them.
    here.run("run s.toml");
    assert!(seconds.iter().all(|seconds| here.column("results/s", "seconds").contains(seconds)));
    here.run("run s.toml --results fresh");
    assert_eq!(here.scores("results/s"), here.scores("fresh/s"));

    here.edit("stage2 = { batch_size = 8", "stage2 = { batch_size = 9");
    here.refuses("run s.toml", &["batch_size of settings of the arm expert-x was 8"]);
    here.edit("stage2 = { batch_size = 9", "stage2 = { batch_sise = 8");
    here.refuses("run s.toml", &["did you mean `batch_size`"]);

    // A checkpoint in place of M gives the same experts, and so the same BoBA.
    here.edit("batch_sise = 8", "start = 'fresh/s/checkpoints/m/seed0', batch_size = 8");
    here.edit("['m', 'boba']", "['boba']");
    here.run("run s.toml --results started");
    assert_eq!(
        here.scores("started/s"),
        here.scores("fresh/s").into_iter().filter(|trial| !trial.contains("/m/")).collect::<Vec<_>>()
    );
    here.edit("stage3 = {", "stage3 = { start = 'fresh/s/checkpoints/m/seed0',");
    here.refuses("run s.toml --results other", &["stage 3 cannot start from"]);
}

#[test]
fn a_stage_that_is_killed_goes_on_from_its_checkpoint() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['boba']\ncheckpoint_seconds = 0");
    here.run("run s.toml --results alone");
    let mut resumed = 0;
    for stage in ["m", "expert-y", "stage3", "boba"] {
        let mut child =
            here.command("run s.toml --jobs 1").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        while child.try_wait().unwrap().is_none()
            && !here.path(&format!("results/s/checkpoints/{stage}/seed0/progress.safetensors")).exists()
        {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        resumed +=
            String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap().matches("going on from step").count();
    }
    here.run("run s.toml");
    assert!(resumed > 0);
    for file in ["checkpoints/boba/seed0/model.safetensors", "curves.parquet", "predictions.parquet"] {
        assert!(
            std::fs::read(here.path("results/s").join(file)).unwrap()
                == std::fs::read(here.path("alone/s").join(file)).unwrap(),
            "{file}"
        );
    }
}

#[test]
fn a_stage_that_fails_is_tried_again_and_one_that_diverges_is_scored_as_silent() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['baseline', 'expert']");
    here.write("results/s/checkpoints/m/seed0.lock", "");
    here.write("results/s/checkpoints/m/seed0/config.json/in-the-way", "");
    assert!(Workspace::finish(here.command("run s.toml"), 1).0.contains("1 trial failed, and will be tried again"));
    assert_eq!(here.column("results/s", "status"), ["ok", "failed"]);
    std::fs::remove_dir_all(here.path("results/s/checkpoints/m")).unwrap();
    here.run("run s.toml");
    assert_eq!(here.column("results/s", "status"), ["ok"; 4]);

    here.edit("learning_rate = 1e-2, epochs = 3", "learning_rate = 1e12, epochs = 3");
    assert!(here.run("run s.toml --results wild").contains("4 trials diverged"));
    assert_eq!(here.column("wild/s", "test"), ["0.0"; 4]);
}

#[test]
fn test_questions_are_labelled_from_other_files_or_else_contexts_are_held_out() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['untrained']");
    let labelled = questions("later", "coast", 12);
    let mut bare = labelled.clone();
    bare.iter_mut().for_each(|question| question["answers"] = json!([]));
    here.write("labelled.jsonl", lines(&labelled[..9]));
    here.write("bare.jsonl", lines(&bare));
    here.write("dev.jsonl", lines(&[questions("dev", "coast", 10), questions("x", "coast", 4)].concat()));
    here.edit("'x.jsonl'", "'x.jsonl'\nvalidation = 'dev.jsonl'\ntest = 'bare.jsonl'");
    let sizes = |results: &str| {
        here.run(&format!("run s.toml --results {results}"));
        let dataset = here.json_file(&format!("{results}/s/manifest.json"))["study"]["setup"]["datasets"][2].clone();
        ["train", "validation", "test"].map(|part| dataset[part].as_u64().unwrap())
    };
    assert_eq!(sizes("held"), [36, 7, 7]);
    here.edit("test = ", "answers = 'labelled.jsonl'\ntest = ");
    assert_eq!(sizes("found"), [36, 14, 9]);
}

#[test]
fn withheld_text_is_read_again_only_into_a_folder_that_git_ignores() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['m']");
    here.edit("name = 's'", "name = 's'\nstore_text = false");
    here.run("run s.toml");
    let quotes = |folder: &str| {
        here.files(folder)
            .iter()
            .any(|(path, bytes)| !path.starts_with("checkpoints") && String::from_utf8_lossy(bytes).contains("coast"))
    };
    here.run("report results/s --with-text --study s.toml");
    assert!(!quotes("results/s") && !quotes("reports/s") && quotes("reports/with-text/s"));
    assert_eq!(here.read("reports/with-text/s/.gitignore"), "*\n");
    assert_eq!(here.read("reports/with-text/s/tables/answers.csv"), here.read("reports/s/tables/answers.csv"));
    here.write("x.jsonl", lines(&questions("x", "coast", 41)));
    here.refuses("report results/s --with-text --study s.toml", &["has since changed"]);
}

/// A study of M and its two experts, with M trained.
fn after_stage_1() -> Workspace {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['expert']");
    here.run("run s.toml --until stage1");
    here
}

/// Inverts a stretch in the middle of a file, which leaves a file of tensors readable.
fn spoil(here: &Workspace, name: &str) {
    let mut bytes = std::fs::read(here.path(name)).unwrap();
    bytes.iter_mut().rev().skip(2000).take(4000).for_each(|byte| *byte ^= 0x15);
    here.write(name, bytes);
}

#[test]
fn a_run_that_leaves_a_stage_untrained_fails() {
    let here = after_stage_1();
    // M's trial is stored, and its weights cannot be made again.
    std::fs::remove_dir_all(here.path("results/s/checkpoints/m/seed0")).unwrap();
    here.write("results/s/checkpoints/m/seed0/config.json/in-the-way", "");
    for line in ["run s.toml", "run s.toml --until stage2"] {
        let (_, said) = Workspace::finish(here.command(line), 1);
        assert!(said.contains("error: the run is unfinished") && said.contains("found: distilbert/domains/full/m/"));
    }
    here.run("run s.toml --until stage2 --keep-going");
    assert_eq!(here.column("results/s", "status"), ["ok"]);
}

#[test]
fn a_damaged_checkpoint_is_trained_again() {
    let alone = after_stage_1();
    alone.run("run s.toml --until stage2");
    let file = |name: &str| format!("results/s/checkpoints/m/seed0/{name}");
    let damages: [&dyn Fn(&Workspace); 4] = [
        &|here| spoil(here, &file("model.safetensors")),
        &|here| std::fs::remove_file(here.path(&file("tokenizer.json"))).unwrap(),
        &|here| here.write(&file("config.json"), "{"),
        // Version 0.1.0 recorded no digest.
        &|here| {
            let mut stage = here.json_file(&file("stage.json"));
            stage.as_object_mut().unwrap().retain(|key, _| !["model", "hardware"].contains(&key.as_str()));
            here.write(&file("stage.json"), stage.to_string());
            here.write(&file("model.safetensors"), "cut short");
        },
    ];
    for damage in damages {
        let here = after_stage_1();
        damage(&here);
        let (_, said) = Workspace::finish(here.command("run s.toml --until stage2"), 0);
        assert!(said.contains("m/seed0 is damaged") && !said.contains("but its trial scored"), "{said}");
        assert_eq!(here.scores("results/s"), alone.scores("results/s"));
    }
}

#[test]
fn damaged_progress_is_not_gone_on_from() {
    let here = boba(1);
    here.edit("seeds = 1", "seeds = 1\nvariants = ['m']\ncheckpoint_seconds = 0");
    here.edit("name = 's'", "name = 's'\nsave_best = true");
    // Every epoch scores the same, so the first stays the best.
    here.edit("learning_rate = 1e-2, epochs = 3", "learning_rate = 1e-9, epochs = 12");
    here.run("run s.toml --until stage1 --results alone");
    for name in ["progress.safetensors", "model.safetensors"] {
        let file = |file: &str| format!("{name}/s/checkpoints/m/seed0/{file}");
        let run = || here.command(&format!("run s.toml --until stage1 --results {name}"));
        let mut child = run().stderr(Stdio::null()).spawn().unwrap();
        // An epoch has fewer steps than this, so the first is saved by then.
        let saves =
            || std::fs::read_to_string(here.path(&file("progress.sha256"))).map_or(0, |all| all.lines().count());
        while saves() < 30 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().and_then(|()| child.wait()).unwrap();

        spoil(&here, &file(name));
        assert!(Workspace::finish(run(), 0).1.contains("m/seed0 is damaged"));
        let weights = |results: &str| std::fs::read(here.path(results).join("s/checkpoints/m/seed0/model.safetensors"));
        assert!(weights(name).unwrap() == weights("alone").unwrap());
    }
}
