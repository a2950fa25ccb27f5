//! Trials that were run elsewhere.

use serde_json::{Value, json};

use crate::workspace::Workspace;

const HEADER: &str = "model,dataset,size,augmentation,config,seed,validation,test";

/// One config for each arm, with these test scores and validation scores that fall with the seed.
pub fn table(arms: &[(&str, &[f64])]) -> String {
    let rows = arms.iter().flat_map(|(arm, scores)| {
        scores.iter().zip(0..).map(move |(score, seed)| format!("m,d,500,{arm},0,{seed},{},{score}\n", 90 - seed))
    });
    rows.fold(format!("{HEADER}\n"), |all, row| all + &row)
}

pub fn import(here: &Workspace, table: &str, flags: &str) -> (String, Value) {
    here.write("trials.csv", table);
    (here.run(format!("import trials.csv --name t --replace {flags}").trim()), here.json("summary results/t"))
}

#[test]
fn welchs_test_gives_the_known_value() {
    let (_, summary) = import(
        &Workspace::new(),
        &table(&[("none", &[83., 84., 84., 85., 84.]), ("eda", &[84., 85., 86., 87., 88.])]),
        "",
    );
    assert_eq!(summary["comparisons"][0]["difference"], 2.0);
    assert!((summary["comparisons"][0]["p_greater"].as_f64().unwrap() - 0.022_408).abs() < 5e-7);
}

#[test]
fn each_verdict_can_come_up() {
    let base: Vec<f64> = (0..10).map(|seed| 80.0 + f64::from(seed % 3) / 5.0).collect();
    let arm =
        |shift: f64, spread: f64| base.iter().map(|score| 80.2 + shift + (score - 80.2) * spread).collect::<Vec<_>>();
    let arms = [
        ("none", arm(0.0, 1.0)),
        ("up", arm(3.0, 1.0)),
        ("down", arm(-3.0, 1.0)),
        ("slight", arm(0.5, 1.0)),
        ("noisy", arm(0.5, 30.0)),
    ];
    let (_, summary) =
        import(&Workspace::new(), &table(&arms.each_ref().map(|(name, scores)| (*name, &scores[..]))), "");
    let verdicts: Vec<&Value> =
        summary["comparisons"].as_array().unwrap().iter().map(|comparison| &comparison["verdict"]).collect();
    assert_eq!(verdicts, ["helps", "hurts", "no_useful_effect", "cannot_tell"]);
}

#[test]
fn ties_go_by_config_and_seed_and_not_by_test_score_or_row() {
    let rows = ["m,d,500,none,7,0,80,99", "m,d,500,none,7,1,80,99", "m,d,500,none,3,1,80,90", "m,d,500,none,3,0,80,50"];
    let (_, summary) = import(&Workspace::new(), &format!("{HEADER}\n{}\n", rows.join("\n")), "--keep 1");
    assert_eq!((&summary["cells"][0]["config"], &summary["cells"][0]["mean"]), (&json!(3), &json!(50.0)));
}

#[test]
fn one_trial_or_no_variance_gives_no_nan_and_says_why() {
    for scores in [&[80.1][..], &[80.1; 3]] {
        let here = Workspace::new();
        let (said, summary) = import(&here, &table(&[("none", scores), ("eda", &vec![80.099; scores.len()])]), "");
        assert!(said.contains("0.00 points") && !said.contains("-0.00") && said.contains("no interval"), "{said}");
        assert_eq!(
            (&summary["comparisons"][0]["p_greater"], &summary["comparisons"][0]["verdict"]),
            (&Value::Null, &json!("cannot_tell"))
        );
        here.run("report");
        assert!(here.read("reports/t/index.html").contains("they need at least two kept trials"));
        for (path, bytes) in here
            .files("reports")
            .iter()
            .filter(|(path, _)| path.extension().is_some_and(|extension| extension != "pdf"))
            // A figure's points are not rounded to two decimals, so -0.001 is right there.
            .filter(|(path, _)| !(path.starts_with("t/figures") && path.extension().unwrap() == "csv"))
        {
            assert!(
                ["NaN", "-0.00", "$-$0.00"].iter().all(|bad| !String::from_utf8_lossy(bytes).contains(bad)),
                "{path:?}"
            );
        }
    }
}

#[test]
fn tuners_exports_are_read_and_their_unfinished_rows_are_no_results() {
    // The page of MLflow 3.18 and W&B's both quote every field, and give settings and scores their bare names.
    let page = |header: &str, first: &str, [done, undone]: [&str; 2]| {
        let rows = [
            format!("{first},{done},none,1e-5,1,0.8,0.7,'-0.1"),
            format!("{first},{done},none,0.00001,2,0.8,0.72,0"),
            format!("{first},{undone},none,3e-5,1,0.99,0.99,0"),
            format!("{first},{done},eda,1e-5,1,0.8,0.75,0"),
            format!("{first},{done},eda,5e-5,1,'-0.02,'-0.01,0"),
        ];
        [header.to_owned()]
            .iter()
            .chain(&rows)
            .map(|line| format!("\"{}\"\n", line.replace(',', "\",\"")))
            .collect::<String>()
    };
    let exports = [
        include_str!("../reference/files/optuna.csv").to_owned(),
        include_str!("../reference/files/mlflow.csv").to_owned(),
        page(
            "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,augmentation,lr,seed,val_mcc,test_mcc,val_loss",
            "2026-01-01 10:00:00,1.2min,0f,a-run,LOCAL,train.py,",
            ["FINISHED", "KILLED"],
        ),
        page(
            "Name,Created,Runtime,output_dir,do_eval,eval_delay,State,augmentation,learning_rate,seed,eval/accuracy,test/accuracy,eval/loss",
            "a-run,2026-01-01T10:00:00.000Z,498,./out,true,0",
            ["finished", "crashed"],
        ),
    ];
    for export in exports {
        let (said, summary) = import(&Workspace::new(), &export, "--set dataset=sst2");
        assert_eq!(
            (&summary["cells"][0]["mean"], &summary["cells"][0]["dataset"], &summary["comparisons"][0]["difference"]),
            (&json!(71.0), &json!("sst2"), &json!(4.0))
        );
        assert!(
            ["were fractions", "is no result", "budgets are unequal"]
                .iter()
                .all(|words| said.replace("\n  ", " ").contains(words)),
            "{said}"
        );
    }
}

#[test]
fn names_that_differ_only_in_their_spelling_are_pointed_out() {
    let arms = ["none", "eda", "EDA.", "eda+"].map(|arm| (arm, &[80.0][..]));
    let (_, summary) = import(&Workspace::new(), &table(&arms), "");
    assert!(summary["warnings"].to_string().contains("count as different ones: EDA. and eda.\""), "{summary}");
}

#[test]
fn an_unclear_table_is_refused() {
    let here = Workspace::new();
    for (table, words) in [
        (
            "augmentation,seed,val_f1,val_acc,test\nnone,1,1,2,3\n".to_owned(),
            &["val_f1, val_acc", "--map validation="][..],
        ),
        (format!("{HEADER}\n"), &["no rows"]),
        ("augmentation,seed,validation\nnone,1,80\n".into(), &["no column for the test"]),
        (format!("{HEADER}\nm,d,500,none,0,0,80,81\nm,d,500,none,0,0,80,82\n"), &["line 3", "line 2", "one trial"]),
        (format!("{HEADER}\nm,d,500,none,0,0,80,81\nm,d,500,eda,0,0,0.8,0.82\n"), &["fractions"]),
        (format!("{HEADER}\nm,d,500,none,0,0,80,good\n"), &["line 2", "not a number"]),
    ] {
        here.write("trials.csv", table);
        here.refuses("import trials.csv --name t", words);
    }
    import(&here, &table(&[("none", &[80.0])]), "");
    here.refuses("import trials.csv --name t", &["holds results already"]);
}

#[test]
fn predictions_let_the_verdict_cover_the_test_examples() {
    let here = Workspace::new();
    let right =
        |arm: &str, seed: usize, example: usize| if arm == "none" { example < 60 + seed } else { example >= 36 - seed };
    let mut rows = "model,dataset,size,augmentation,config,seed,example,gold,prediction\n".to_owned();
    for (arm, seed, example) in
        ["none", "eda"].into_iter().flat_map(|arm| (0..300).map(move |index| (arm, index / 100, index % 100)))
    {
        rows += &format!(
            "m,d,500,{arm},0,{seed},e{example},{},{}\n",
            example % 2,
            (example + usize::from(!right(arm, seed, example))) % 2
        );
    }
    here.write("predictions.csv", rows);
    let trials = table(&[("none", &[60., 61., 62.]), ("eda", &[64., 65., 66.])]);
    assert_eq!(import(&here, &trials, "").1["comparisons"][0]["verdict"], "helps");
    let comparison = &import(&here, &trials, "--predictions predictions.csv").1["comparisons"][0];
    assert_eq!(
        (&comparison["verdict"], &comparison["covers"]),
        (&json!("cannot_tell"), &json!(["seeds", "test_examples"]))
    );
    here.write("trials.csv", trials.replace(",66", ",76"));
    here.refuses("import trials.csv --name u --predictions predictions.csv", &["do not give its trials' test scores"]);
}
