//! What makes a decision of rounds right: one recipe, enough training, gains that add up, and grounds.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rounds::{rounds, rows};
use crate::workspace::{Workspace, csv, examples, model};

const ARMS: &str = "\"none\", \"duplicate\", \"eda\"";

/// A study whose CNN learns its task.
fn learning(max_rounds: u32, arms: &str) -> Workspace {
    let here = rounds(max_rounds);
    here.edit(&model("bert"), "cnn");
    here.edit(ARMS, arms);
    here.edit("[16]", "[48]");
    here.edit("[1e-3, 1e-2]\nepochs = [1, 2]", "[5e-3, 1e-2]\nsteps = 30\ndose = 1");
    here
}

/// With the arm `mine`, whose command is a script that reads another.
fn with_script(here: &Workspace, method: &str) {
    here.edit("[search]", "[augmentation.mine]\ncommand = 'sh main.sh'\n[search]");
    here.write("main.sh", ". ./method.sh\n");
    here.write("method.sh", method);
}

fn unwrapped(said: &str) -> String {
    said.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn table(here: &Workspace, name: &str) -> Vec<Vec<String>> {
    let text = here.read(&format!("reports/s/{name}.csv"));
    text.lines().map(|line| line.split(',').map(String::from).collect()).collect()
}

#[test]
fn each_gain_is_the_difference_of_two_printed_rows_and_is_the_same_in_every_output() {
    let here = learning(26, ARMS);
    here.edit("cnn", &model("bert"));
    here.edit("margin = 25", "margin = 0.1");
    here.edit("[48]", "['full']");
    here.edit("steps = 30", "steps = 60");
    let (said, summary) = (here.run("run s.toml --save model"), here.json("summary results/s"));
    let [duplicate, eda] = &summary["comparisons"].as_array().unwrap()[..] else { panic!("{summary}") };
    // Unchanged copies equal the baseline exactly, which shows that the arms are paired. So that arm stops early.
    assert_eq!(json!([duplicate["ci_low"], duplicate["ci_high"], duplicate["decision"]]), json!([0.0, 0.0, "skip"]));
    assert!(duplicate["rounds"] == 20 && eda["rounds"].as_u64() > Some(20), "{summary}");

    let printed: Vec<(&str, f64)> = (said.lines().filter_map(|line| line.split_once(" ± ")?.0.trim().rsplit_once(' ')))
        .filter_map(|(name, mean)| Some((name.trim(), mean.parse().ok()?)))
        .collect();
    let (numbers, card) = (here.read("reports/s/numbers.tex"), unwrapped(&here.read("model/README.md")));
    let trials = rows(&here, "results/s", ["augmentation", "repeat", "test"]);
    for (comparison, title) in [(duplicate, "Duplication"), (eda, "EDA")] {
        let (arm, gain) = (comparison["augmentation"].as_str().unwrap(), comparison["difference"].as_f64().unwrap());
        let (rounds, decision) = (comparison["rounds"].as_u64().unwrap(), comparison["decision"].as_str().unwrap());
        let mean = |arm: &str| {
            let own =
                trials.iter().filter(|[own, round, _]| own == arm && (1..=rounds).contains(&round.parse().unwrap()));
            own.map(|[.., test]| test.parse::<f64>().unwrap()).sum::<f64>() / rounds as f64
        };
        assert!((mean(arm) - mean("none") - gain).abs() < 1e-9);

        let row = printed.iter().position(|(name, _)| *name == title).unwrap();
        let reference = printed.get(row + 1).filter(|(name, _)| *name == "Its baseline").unwrap_or(&printed[0]);
        assert!((printed[row].1 - reference.1 - gain).abs() <= 0.01 + 1e-9, "{said}");
        for (_, score) in [&printed[row], reference] {
            assert!(
                ["main", "cells"]
                    .iter()
                    .all(|name| here.read(&format!("reports/s/tables/{name}.csv")).contains(&format!("{score:.2}")))
            );
        }

        let shown = if gain == 0.0 { "0.00".into() } else { format!("{gain:+.2}") };
        let sentence = format!("{shown} points of accuracy after {rounds} rounds");
        assert!(unwrapped(&said).contains(&sentence) && card.contains(&sentence), "{sentence}: {card}");
        for name in ["decisions", "verdicts", "all-seeds", "gains", "t-tests"] {
            let found =
                table(&here, &format!("tables/{name}")).into_iter().find(|row| row.iter().any(|entry| entry == title));
            // Equal scores have no t-test.
            let Some(row) = found else { continue };
            assert!(row.contains(&shown), "{name}: {row:?}");
            assert!(!["decisions", "verdicts"].contains(&name) || row.iter().any(|entry| entry == decision), "{row:?}");
        }
        for name in ["gains", "effects"] {
            let near = |entry: &String| entry.parse::<f64>().is_ok_and(|value| (value - gain).abs() < 0.006);
            assert!(table(&here, &format!("figures/{name}")).concat().iter().any(near), "{name}");
        }
        let macro_of = |key: &str| numbers.lines().find(|line| line.contains(&format!("{arm}/vs/none/{key}"))).unwrap();
        assert!(macro_of("difference").contains(&shown[1..]) && macro_of("decision").contains(decision));
    }

    let recipe = here.json_file("model/augstudy-recipe.json");
    let measured =
        rows(&here, "results/s", ["stage", "learning_rate", "steps"]).into_iter().filter(|row| row[0] == "round");
    let measured: BTreeSet<_> =
        measured.map(|[_, rate, steps]| json!([rate.parse::<f32>().unwrap(), steps]).to_string()).collect();
    let saved = json!([recipe["config"]["learning_rate"].as_f64().unwrap() as f32, recipe["steps"].to_string()]);
    assert_eq!(measured, [saved.to_string()].into());
    let [low, high] = [0, 1].map(|end| recipe["expected_interval"][end].as_f64().unwrap());
    assert!(card.contains(&format!("{low:.1} to {high:.1}")) && high - low > 10.0, "{card}");
}

#[test]
fn a_length_that_is_not_written_is_found_and_one_that_is_too_short_is_named() {
    let here = learning(1, "'none', 'eda'");
    here.edit("[5e-3, 1e-2]\nsteps = 30\ndose = 1", "2e-4\ndose = 20");
    here.edit("configs = 2", "configs = 1");
    assert!(!here.run("run s.toml").contains("undertrained"));
    let trials = rows(&here, "results/s", ["stage", "steps", "augmentation"]);
    let steps = |stage: &str| trials.iter().filter(|row| row[0] == stage).map(|row| row[1].parse().unwrap()).collect();
    let (tried, chosen): (BTreeSet<u32>, BTreeSet<u32>) = (steps("tune"), steps("round"));
    // 21 versions of 48 examples take 126 steps of 8.
    assert!(tried.first() == Some(&200) && chosen.len() == 1 && tried.last() > chosen.last(), "{tried:?} {chosen:?}");

    here.edit("2e-4\ndose = 20", "5e-3\nsteps = 8\ndose = 1");
    let said = unwrapped(&here.run("run s.toml --results short"));
    assert!(said.contains("the model is undertrained: twice the written length gains"), "{said}");
    assert!(rows(&here, "short/s", ["stage", "steps"]).iter().all(|[stage, steps]| stage != "round" || steps == "8"));
    here.edit("steps = 8", "steps = 8\nepochs = 2");
    here.refuses("run s.toml", &["both say how long to train"]);
}

#[test]
fn a_pair_that_is_compared_keeps_both_its_arms_running() {
    let here = learning(24, ARMS);
    here.edit("margin = 25", "margin = 0.1");
    here.edit("[[dataset]]", "compare = [['eda', 'duplicate']]\n[[dataset]]");
    here.run("run s.toml");
    let all = here.json("summary results/s")["comparisons"].clone();
    assert!(all[2]["baseline"] == "duplicate" && all[2]["rounds"].as_u64() > Some(20), "{all}");
    assert!(all[0]["rounds"] == all[2]["rounds"] && all[1]["difference"] == all[2]["difference"], "{all}");
}

#[test]
fn a_model_that_learnt_nothing_is_undecided_in_every_task() {
    let text = |row: usize| format!("word{row} and word{}", row + 500);
    let labelled: [fn(usize) -> Value; 3] = [
        |row| json!(["a", "b", "a"][row % 3]),
        |row| json!([["a", "b"], ["a", "c"], ["a", "d"]][row % 3]),
        |row| json!((row * 37 % 101) as f64 / 7.0),
    ];
    for label in labelled {
        let here = learning(20, "'none', 'aeda'");
        here.edit("steps = 30", "steps = 2");
        here.edit("data.csv", "data.jsonl");
        let lines = (0..120).map(|row| format!("{}\n", json!({"text": text(row), "label": label(row)})));
        here.write("data.jsonl", lines.collect::<String>());
        let (said, summary) = (here.run("run s.toml"), here.json("summary results/s"));
        let comparison = &summary["comparisons"][0];
        assert!(comparison["decision"] == "undecided" && summary["advice"] == json!([]), "{summary}");
        assert!(comparison["reason"].as_str().unwrap().contains("no better than") && said.contains("cannot be judged"));
        assert!(here.read("reports/s/tables/decisions.csv").contains("undecided (learnt nothing)"));
    }
}

#[test]
#[cfg(unix)]
fn an_arm_whose_rows_do_not_reach_training_is_undecided() {
    let here = learning(20, "'none', 'mine'");
    here.edit("path = ", "test = 'test.csv'\npath = ");
    here.write("test.csv", csv(&examples(400)[200..]));
    // Every row equals a test text, and so is dropped.
    with_script(&here, &format!(r#"sed 's/"text":"[^"]*"/"text":"{}"/'"#, examples(201)[200].0));
    here.run("run s.toml");
    let comparison = &here.json("summary results/s")["comparisons"][0];
    assert!(
        comparison["decision"] == "undecided" && comparison["reason"].to_string().contains("only 0 of its 48 rows")
    );
}

#[test]
#[cfg(unix)]
fn an_edited_command_is_noticed_by_what_it_writes_and_only_its_arm_trains_again() {
    let here = learning(2, "'none', 'eda', 'mine'");
    with_script(&here, "sed 's/ was / is /'");
    here.run("run s.toml");
    here.write("main.sh", "# A comment changes no row.\n. ./method.sh\n");
    here.edit("max_rounds = 2", "max_rounds = 3");
    here.run("run s.toml");

    let trials = |is_mine: bool| {
        let mut all = rows(&here, "results/s", ["augmentation", "key", "seconds"]);
        all.retain(|[arm, ..]| (arm == "mine") == is_mine);
        BTreeSet::from_iter(all)
    };
    let (mine, others) = (trials(true), trials(false));
    here.write("method.sh", "sed 's/ was / seems /'");
    here.refuses("run s.toml", &["the arm mine now writes other rows", "--redo mine"]);
    here.refuses("run s.toml --redo mien", &["mine"]);
    here.refuses("run s.toml --redo eda", &["--redo mine"]);
    here.run("plan s.toml --redo mine");
    assert!(trials(true) == mine && trials(false) == others);
    here.run("run s.toml --redo mine");
    assert!(trials(true).len() == 3 && trials(true).is_disjoint(&mine) && trials(false) == others);

    // A further arm leaves the recipe, and so the others' rounds, as they are.
    here.edit("'mine']", "'mine', 'aeda']");
    here.run("run s.toml");
    assert!(trials(false).len() == others.len() + 3 && trials(false).is_superset(&others));
}

#[test]
#[cfg(unix)]
fn a_command_that_ignores_its_seed_can_still_be_resumed() {
    let here = learning(1, "'none', 'mine'");
    with_script(&here, "sed \"s/ was / $$ /\"");
    here.run("run s.toml");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(said.contains("writes other rows each time"), "{said}");
    here.write("main.sh", "sed \"s/ on / $$ /\"");
    here.refuses("run s.toml", &["--redo mine"]);
}

#[test]
fn near_copies_stay_on_one_side_of_every_split() {
    let here = learning(5, "'none', 'aeda'");
    let copies = examples(60)
        .into_iter()
        .flat_map(|(text, label)| ["", " ?", " thanks"].map(|end| (format!("{text}{end}"), label)));
    here.write("data.csv", csv(&copies.collect::<Vec<_>>()));
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(said.contains("180 rows are near copies, in 60 sets"), "{said}");

    here.edit("[[dataset]]", "split = { validation = 30, test = 60 }\n[[dataset]]");
    here.run("run s.toml --until prepare --results fixed");
    for (part, sets) in [("validation_rows", 10), ("test_rows", 20)] {
        let rows = here.json_file("fixed/s/extras/datasets.json")["data"][part].clone();
        assert_eq!(
            rows.as_array().unwrap().iter().map(|row| row.as_u64().unwrap() / 3).collect::<BTreeSet<_>>().len(),
            sets
        );
    }
}

#[test]
fn texts_are_read_whole_and_a_cut_is_counted_in_the_answer() {
    let here = learning(1, "'none', 'aeda'");
    let long = examples(120).into_iter().enumerate().map(|(row, (text, label))| {
        let before = (0..150).filter(|_| row < 3).map(|word| format!("w{row}x{word} "));
        (before.collect::<String>() + &text, label)
    });
    here.write("data.csv", csv(&long.collect::<Vec<_>>()));
    assert!(!here.run("run s.toml").contains(" cut "));
    let said = unwrapped(&here.run("run s.toml --max-length 100 --results cut"));
    assert!(said.contains("3 of the 120 texts of data are cut after 100 tokens"), "{said}");
}
