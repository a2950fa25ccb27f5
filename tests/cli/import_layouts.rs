//! Other tools' tables of trials, and scores of which lower is better.

use serde_json::json;

use crate::importing::import;
use crate::reports::unwrapped;
use crate::workspace::Workspace;

/// A table of two arms with four configs of three seeds. Config 1 is the best, with a test accuracy of 80% without
/// augmentation and 86% with it, and a test loss of 0.4 and 0.28. `row` is a row with these in braces: `n`, `arm`,
/// `config`, `lr`, `width`, `seed`, the accuracies `val` and `test`, and `val_loss` and `test_loss`.
fn export(header: &str, row: &str) -> String {
    let mut table = format!("{header}\n");
    for n in 0..24 {
        let (arm, config, seed) = (n / 12, n / 3 % 4, n % 3);
        let test = 0.8 + [0.0, 0.06][arm] - [0.01, 0.0, 0.02, 0.04][config] + [-0.002, 0.0, 0.002][seed];
        let val = test + [0.003, -0.001, 0.001][seed];
        let scores = [("val", val), ("test", test), ("val_loss", 2.0 - 2.0 * val), ("test_loss", 2.0 - 2.0 * test)];
        let counts = [("n", n), ("config", config), ("width", 64 << config), ("seed", seed)];
        let values = (scores.iter().map(|(name, score)| (*name, format!("{score:.4}"))))
            .chain(counts.map(|(name, count)| (name, count.to_string())))
            .chain([("arm", ["none", "eda"][arm].into()), ("lr", format!("{}e-5", config + 1))]);
        table += &values.fold(format!("{row}\n"), |row, (name, value)| row.replace(&format!("{{{name}}}"), &value));
    }
    table
}

/// The import must find the best config of [`export`], with these means. Gives what it printed.
#[track_caller]
fn finds(table: &str, flags: &str, means: [f64; 2]) -> String {
    let (said, summary) = import(&Workspace::new(), table, flags);
    for (cell, mean) in summary["cells"].as_array().unwrap().iter().zip(means) {
        assert!((cell["mean"].as_f64().unwrap() - mean).abs() < 1e-9 && cell["n"] == 3, "{said}");
    }
    assert_eq!(summary["comparisons"][0]["verdict"], "helps", "{said}");
    unwrapped(&said)
}

#[track_caller]
fn refuses(table: &str, flags: &str, words: &[&str]) {
    let here = Workspace::new();
    here.write("trials.csv", table);
    here.refuses(format!("import trials.csv --name t {flags}").trim(), words);
}

const ACCURACIES: [f64; 2] = [80.0, 86.0];
const LOSSES: [f64; 2] = [0.4, 0.28];

fn optuna(objective: &str, value: &str, test: &str, score: &str) -> String {
    export(
        &format!("number,{objective},params_augmentation,params_lr,params_seed,user_attrs_{test},state"),
        &format!("{{n}},{value},{{arm}},{{lr}},{{seed}},{score},COMPLETE"),
    )
}

fn named(validation: &str, test: &str) -> String {
    export(&format!("augmentation,lr,seed,{validation},{test}"), "{arm},{lr},{seed},{val_loss},{test_loss}")
}

#[test]
fn each_tools_layout_is_read_without_flags() {
    let dashboard = |objective: &str| {
        export(
            &format!("Number,State,{objective},Param augmentation,Param lr,Param seed,UserAttribute test_accuracy"),
            "{n},COMPLETE,{val},{arm},{lr},{seed},{test}",
        )
    };
    let ray = |prefix: &str| {
        export(
            &format!("val_acc,test_acc,done,trial_id,time_total_s,{prefix}augmentation,{prefix}l1,{prefix}seed,logdir"),
            "{val},{test},False,a_{n},5{n},{arm},{width},{seed},a_{n}",
        )
    };
    let trainer = export(
        "augmentation,learning_rate,seed,epoch,do_predict,eval_accuracy,eval_loss,\
         predict_accuracy,predict_loss,predict_samples",
        "{arm},{lr},{seed},3.0,True,{val},{val_loss},{test},{test_loss},500",
    );
    for table in [
        optuna("value_accuracy", "{val}", "test_accuracy", "{test}"),
        optuna("value_loss", "{val_loss}", "test_accuracy", "{test}"),
        dashboard("Value"),
        dashboard("macro f1"),
        ray("config/"),
        ray("config/train_loop_config/"),
        trainer,
    ] {
        finds(&table, "", ACCURACIES);
    }
    let several = optuna("values_accuracy,values_latency", "{val},{n}", "test_accuracy", "{test}");
    refuses(&several, "", &["values_accuracy, values_latency", "--map validation="]);
}

#[test]
fn a_metrics_name_says_that_lower_is_better() {
    for (validation, test) in [("dev_wer", "test_wer"), ("eval_loss", "predict_loss"), ("val/RMSE", "test/RMSE")] {
        assert!(finds(&named(validation, test), "", LOSSES).contains("lower is better"));
    }
    let column =
        export("augmentation,config,seed,metric,validation,test", "{arm},{config},{seed},mae,{val_loss},{test_loss}");
    assert!(finds(&column, "", LOSSES).contains("MAE changes by -0.1200"));
    finds(&named("validation", "test"), "--set metric=perplexity", LOSSES);
    finds(&named("val_wer", "test_wer"), "--scale 100", [40.0, 28.0]);
    // The loss chooses, and the accuracy judges.
    finds(&export("augmentation,lr,seed,val_loss,test_acc", "{arm},{lr},{seed},{val_loss},{test}"), "", ACCURACIES);
}

#[test]
fn a_nameless_metric_is_maximised_unless_the_flag_says_otherwise() {
    let said = finds(&optuna("value", "{val}", "test_accuracy", "{test}"), "", ACCURACIES);
    assert!(said.contains("no known metric for `value`. Such a score is maximised"), "{said}");
    assert!(!finds(&named("validation", "test"), "--direction min", LOSSES).contains("maximised"));
    let misnamed = export("augmentation,lr,seed,val_error,test_error", "{arm},{lr},{seed},{val},{test}");
    assert!(finds(&misnamed, "--direction max", ACCURACIES).contains("overrules"));
}

#[test]
fn a_nameless_metric_that_runs_against_the_test_score_is_asked_about() {
    let loss = optuna("value", "{val_loss}", "test_accuracy", "{test}");
    refuses(&loss, "", &["trials.csv", "`value`", "--direction min"]);
    finds(&loss, "--direction min", ACCURACIES);
    let (said, summary) = import(&Workspace::new(), &loss, "--direction max");
    assert!(summary["cells"][0]["mean"] == 76.0 && unwrapped(&said).contains("have a worse"), "{said}");

    let both = optuna("value", "{val_loss}", "test_wer", "{test_loss}");
    refuses(&both, "", &["`value`", "--direction min"]);
    finds(&both, "--direction min", LOSSES);

    let neither = optuna("value", "{val_loss}", "test", "{test}");
    refuses(&neither, "--direction min", &["--set metric=accuracy"]);
    finds(&neither, "--direction min --set metric=accuracy", ACCURACIES);

    let test = export("augmentation,lr,seed,val_loss,test", "{arm},{lr},{seed},{val_loss},{test}");
    refuses(&test, "--direction min", &["leave --direction out"]);
    finds(&test, "", ACCURACIES);
    // With one config for each arm, nothing shows which way the test score is better.
    refuses("augmentation,seed,val_loss,test\nnone,0,0.4,0.5\neda,0,0.3,0.4\n", "", &["`test`", "--direction min"]);
}

#[test]
fn the_best_seeds_of_a_minimised_score_are_the_lowest() {
    let (_, summary) = import(&Workspace::new(), &named("val_loss", "test_loss"), "--keep 1");
    let cell = &summary["cells"][0];
    assert_eq!([&cell["kept_seeds"], &cell["mean"], &cell["validation"]], [&json!([2]), &json!(0.396), &json!(0.394)]);
}

#[test]
fn the_verdict_on_a_minimised_score_does_not_depend_on_its_units() {
    let comparison =
        |flags: &str| import(&Workspace::new(), &named("val_mse", "test_mse"), flags).1["comparisons"][0].clone();
    let (plain, small) = (comparison(""), comparison("--scale 0.001"));
    for key in ["difference", "ci_low", "ci_high", "detectable", "margin"] {
        let ratio = plain[key].as_f64().unwrap() / small[key].as_f64().unwrap();
        assert!((ratio - 1000.0).abs() < 1e-3, "{key}: {ratio}");
    }
    let found = ["direction", "margin", "verdict", "chance_of_beating"].map(|key| &plain[key]);
    assert_eq!(json!(found), json!(["min", 0.004, "helps", 1.0]));
    assert!(plain["ci_high"].as_f64().unwrap() < 0.0 && plain["p_less"].as_f64().unwrap() < 0.001);
    assert_eq!(comparison("--margin 1")["verdict"], "no_useful_effect");
    let swapped = named("val_mse", "test_mse").replace("none", "other").replace("eda", "none");
    assert_eq!(import(&Workspace::new(), &swapped, "").1["comparisons"][0]["verdict"], "hurts");
}

#[test]
fn a_report_keeps_a_minimised_score_in_its_own_units_and_says_so_everywhere() {
    let here = Workspace::new();
    let losses =
        export("dataset,augmentation,lr,seed,val_rmse,test_rmse", "a,{arm},{lr},{seed},{val_loss},{test_loss}");
    let worse = losses.lines().filter(|row| row.contains(",none,")).map(|row| row.replace(",none,", ",bt,") + "\n");
    let losses = worse.fold(losses.clone(), |all, row| all + &row);
    let second: String = losses.lines().skip(1).map(|row| format!("b{}\n", &row[1..])).collect();
    import(&here, &(losses + &second), "");
    here.run("report");
    assert!(
        !here.read("reports/t/index.html").contains("points of")
            && !here.read("reports/t/index.html").contains("(points)")
    );
    let files = here.files("reports/t");
    let shown: Vec<_> = (files.iter())
        .filter(|(path, _)| {
            path.extension().is_some_and(|extension| ["tex", "md", "svg"].iter().any(|one| extension == *one))
        })
        .inspect(|(path, bytes)| assert!(String::from_utf8_lossy(bytes).contains("lower is better"), "{path:?}"))
        .collect();
    assert!(shown.len() > 25);
    for (name, row) in [
        ("cells", "a,EDA,0.2800,0.0099\n"),
        ("gains", "better by test,-0.1200\n"),
        ("gains", "better by validation,-0.1200\n"),
        ("head-to-head", "Back-translation,EDA,2,0,0,0,0.1200\n"),
        ("rejections", "model,4,0,50,50,0\n"),
        ("all-seeds", "EDA,No augmentation,-0.1200,100,"),
        ("pooled", ",helps\n"),
    ] {
        let table = here.read(&format!("reports/t/tables/{name}.csv"));
        assert!(table.contains(row), "{row} is not in {table}");
    }
    assert!(here.read("reports/t/numbers.tex").contains("eda/vs/none/difference}{$-$0.1200}"));

    let results = augstudy::Results::open(here.path("results/t")).unwrap();
    assert!(results.summary().unwrap().comparisons().unwrap().column("direction").is_ok());
    let lenient = json!(results.with_margin(0.5).unwrap().summary().unwrap());
    assert_eq!(lenient["comparisons"][0]["verdict"], "no_useful_effect");
}

#[test]
fn each_dataset_has_its_own_direction_and_unlike_ones_are_not_averaged() {
    let here = Workspace::new();
    let rows = "a,acc,{arm},{lr},{seed},{val},{test}\nb,rmse,{arm},{lr},{seed},{val_loss},{test_loss}";
    let table = export("dataset,metric,augmentation,lr,seed,validation,test", rows);
    let (_, summary) = import(&here, &table, "");
    let found = |index: usize| ["direction", "margin", "verdict"].map(|key| &summary["comparisons"][index][key]);
    assert_eq!(json!([found(0), found(1)]), json!([["max", 1.0, "helps"], ["min", 0.004, "helps"]]));
    here.run("report");
    assert!(here.read("reports/t/index.html").contains("scores are in different units"));
    assert!(!here.path("reports/t/tables/pooled.csv").exists() && !here.path("reports/t/tables/gains.csv").exists());
    refuses(&table.replace("\nb,", "\na,"), "", &["line 3", "not all scored alike"]);
}

#[test]
fn configs_are_never_pooled_as_seeds_without_a_word() {
    let table = |column: &str| export(&format!("augmentation,{column},validation,test"), "{arm},{width},{val},{test}");
    assert!(
        finds(&table("hidden_size"), "", ACCURACIES).contains("rows with the same hidden_size count as one config")
    );
    refuses(&table("prompt"), "", &["found: prompt", "--map config=prompt", "--set config=0"]);
    finds(&table("prompt"), "--map config=prompt", ACCURACIES);
    assert_eq!(import(&Workspace::new(), &table("prompt"), "--set config=0").1["cells"][0]["n"], 10);

    let two = export("augmentation,lr,prompt,seed,validation,test", "{arm},1e-5,p{config},{seed},{val},{test}");
    refuses(&two, "", &["--map config=lr,prompt"]);
    finds(&two, "--map config=lr,prompt", ACCURACIES);
    // A column with another value in every row may be a result as well as a setting.
    let each = export("augmentation,lr,noise,validation,test", "{arm},{lr},0.{n}1,{val},{test}");
    assert!(finds(&each, "", ACCURACIES).contains("differ in noise"));
}

#[test]
fn test_scores_alone_are_all_compared_and_choose_nothing() {
    let row = |n: u32| format!("{},{},{}\n", ["none", "eda"][n as usize / 12], n % 12, 70 + n % 12 + n / 12 * 6);
    let table = (0..24).map(row).fold("augmentation,seed,test\n".to_owned(), |all, row| all + &row);
    for flags in ["", "--map validation=test", "--keep 2"] {
        let here = Workspace::new();
        let (said, summary) = import(&here, &table, flags);
        let found = ["n", "mean", "validation"].map(|key| &summary["cells"][0][key]);
        assert_eq!(json!(found), json!([12, 75.5, null]));
        assert!(summary["comparisons"][0]["verdict"] == "helps" && said.contains("nothing was chosen"), "{said}");
        here.run("report");
        let page = here.read("reports/t/index.html");
        assert!(!page.contains("NaN") && !page.contains("validation score") && page.contains("no run failed"));
    }
    let searched = export("augmentation,lr,seed,test", "{arm},{lr},{seed},{test}");
    for flags in ["", "--map validation=test"] {
        refuses(&searched, flags, &["line 2", "line 5", "--map validation=COLUMN"]);
    }
}

#[test]
fn the_rows_of_a_training_log_are_one_trial() {
    let header = "augmentation,lr,seed,epoch,step,train_loss,val_acc,test_acc";
    let rows = ["0,9,0.7,,", "0,9,,0.9{config},", "1,19,,{val},", "2,20,,,{test}"]
        .map(|row| format!("{{arm}},{{lr}},{{seed}},{row}"));
    let log = export(header, &rows.join("\n"));
    assert!(finds(&log, "", ACCURACIES).contains("the last one logged"));
    let reversed: Vec<&str> = log.lines().skip(1).collect::<Vec<_>>().into_iter().rev().collect();
    finds(&format!("{header}\n{}\n", reversed.join("\n")), "", ACCURACIES);
    refuses(&log.replacen("seed", "version", 1), "", &["line 5 and line 9", "--map seed=COLUMN"]);
}
