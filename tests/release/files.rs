//! The release 17f358b's study files, results folders and reports.

use std::fs;

use augstudy::Study;
use serde_json::{Value, json};

use crate::released;
use crate::workspace::Workspace;

/// `new` must have all that `old` has. It may have more keys, and its numbers may differ by rounding.
pub fn assert_holds(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (_, Value::Object(old)) => old.iter().for_each(|(key, old)| {
            assert_holds(new.get(key).unwrap_or_else(|| panic!("{place} lacks {key}")), old, &format!("{place}/{key}"));
        }),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter()
                .zip(old)
                .enumerate()
                .for_each(|(nth, (new, old))| assert_holds(new, old, &format!("{place}/{nth}")));
        }
        (Value::Number(new), Value::Number(old)) => {
            assert!((new.as_f64().unwrap() - old.as_f64().unwrap()).abs() < 1e-9, "{place} was {old} and is {new}");
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn its_study_files_are_read() {
    let here = released();
    let studies = here.files("studies");
    assert_eq!(studies.len(), 10);
    for (path, _) in studies {
        assert_eq!(path.file_stem().unwrap(), Study::read(&here.path("studies").join(&path)).unwrap().name());
    }
}

#[test]
fn its_results_give_the_same_cells_and_verdicts() {
    let here = released();
    let summaries = here.files("summaries");
    assert_eq!(summaries.len(), 9);
    for (path, bytes) in summaries {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut old: Value = serde_json::from_slice(&bytes).unwrap();
        assert!(old["cells"][0]["mean"].is_number(), "{name}");
        // The release wrongly said that repeats on every example cover the training sample.
        for comparison in old["comparisons"].as_array_mut().unwrap().iter_mut().filter(|one| one["size"] == "full") {
            comparison["covers"].as_array_mut().unwrap().retain(|source| source != "training_sample");
        }
        assert_holds(&here.json(&format!("summary results/{name}")), &old, name);
    }
    assert!(here.run("summary results/rmse").contains("imported as if a higher rmse were better"));
}

#[test]
fn its_table_of_trials_is_imported_as_it_was() {
    let here = released();
    here.run("import trials.csv --name imported --keep 2 --replace");
    assert_holds(&here.json("summary results/imported"), &here.json_file("summaries/imported.json"), "imported");
}

#[test]
fn its_report_is_rebuilt_in_place() {
    let here = released();
    let before = here.files("reports/imported");
    here.run("import trials.csv --name imported --keep 1 --replace");
    here.run("report results/imported");
    here.run("report results/imported --out fresh");
    assert!(here.files("reports/imported") != before && here.files("reports/imported") == here.files("fresh/imported"));
}

#[test]
fn its_finished_studies_have_nothing_left_to_train() {
    let here = released();
    for name in ["labels", "halving", "questions"] {
        let plan = here.json(&format!("plan {name}.toml"));
        assert_eq!(json!([plan["left"], plan["done"]]), json!([0, plan["trials"]]), "{name}");
    }
}

/// Runs a study that was left half done to its end. Its trials so far must stay as they are, down to their seconds.
fn resume(here: &Workspace, name: &str) {
    let folder = format!("unfinished/{name}");
    let trials = || here.scores(&folder).into_iter().zip(here.column(&folder, "seconds")).collect::<Vec<_>>();
    let before = trials();
    here.run(&format!("run {name}.toml --jobs 1 --results unfinished"));
    let after = trials();
    assert!(!before.is_empty() && before.len() < after.len() && before.iter().all(|trial| after.contains(trial)));
    assert_eq!(here.json(&format!("summary {folder}"))["unfinished"], json!([]));
}

#[test]
#[cfg(unix)]
fn a_study_that_was_killed_resumes_without_training_any_trial_again() {
    let here = released();
    let journals = here.files("unfinished/half/journal");
    assert!(journals.iter().any(|(_, bytes)| String::from_utf8_lossy(bytes).contains(r#""augmentation":"copy""#)));
    let old = here.json_file("half.json");
    assert_eq!(here.json("plan half.toml --results unfinished")["done"], old["done"]);
    assert_eq!(old["done"], here.scores("unfinished/half").len());
    here.write("calls", "");
    resume(&here, "half");
    // A trial that ran again would have called the arm's command once more than the release did to finish the study.
    assert!(here.read("calls").lines().count() as u64 <= old["calls_to_finish"].as_u64().unwrap());
}

#[test]
fn a_study_of_boba_resumes_from_its_checkpoints() {
    let here = released();
    let written = |stage: &str| {
        let weights = format!("unfinished/half-boba/checkpoints/{stage}/seed0/model.safetensors");
        fs::metadata(here.path(&weights)).and_then(|found| found.modified()).unwrap()
    };
    let before = ["m", "expert-x", "expert-y"].map(written);
    resume(&here, "half-boba");
    assert_eq!(["m", "expert-x", "expert-y"].map(written), before);
}
