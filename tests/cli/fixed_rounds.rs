//! Rounds that run to a number or to a width, and not to a decision.

use serde_json::Value;

use crate::workspace::{Workspace, csv, examples};

/// A study of `ngrams` on two files, with these keys under `[protocol]`.
fn write_study(here: &Workspace, keys: &str) {
    here.write("other.csv", csv(&examples(300)[120..]));
    let study = format!(
        "name = 's'\nsizes = [24]\naugmentations = ['none', 'eda', 'aeda']\nprotocol = {{ kind = 'rounds', {keys} }}\n\
         dataset = [{{ path = 'data.csv' }}, {{ path = 'other.csv' }}]\nmodel = [{{ id = 'ngrams' }}]\nsearch = {{ dose = 1 }}\n"
    );
    here.write("s.toml", study);
}

fn numbers(summary: &Value, key: &str) -> Vec<f64> {
    summary["comparisons"].as_array().unwrap().iter().map(|one| one[key].as_f64().unwrap()).collect()
}

#[test]
fn a_decided_study_goes_on_to_a_number_of_rounds_and_its_gains_are_then_plain_means() {
    let here = Workspace::new();
    write_study(&here, "configs = 1, margin = 20");
    here.run("run s.toml");
    assert_eq!(numbers(&here.json("summary results/s"), "rounds"), [20.0; 4]);
    let earlier = here.column("results/s", "seconds");

    here.run("run s.toml --rounds 30");
    let (summary, seconds) = (here.json("summary results/s"), here.column("results/s", "seconds"));
    assert!(numbers(&summary, "rounds") == [30.0; 4] && earlier.iter().all(|own| seconds.contains(own)));
    let [datasets, arms, scores] = ["dataset", "augmentation", "test"].map(|name| here.column("results/s", name));
    for one in summary["comparisons"].as_array().unwrap() {
        let total = |arm: &str| -> f64 {
            let rows = (0..arms.len()).filter(|&row| one["dataset"] == datasets[row] && arms[row] == arm);
            rows.filter_map(|row| scores[row].parse::<f64>().ok()).sum()
        };
        let gain = (total(one["augmentation"].as_str().unwrap()) - total("none")) / 30.0;
        assert!((one["difference"].as_f64().unwrap() - gain).abs() < 1e-9);
    }
    assert!(here.read("reports/s/methods.tex").contains("Every arm was given 30 rounds"));

    // The same rounds have a wider interval if they could have stopped at any point.
    write_study(&here, "configs = 1, margin = 0, max_rounds = 30");
    here.run("run s.toml --results open");
    let open = here.json("summary open/s");
    let widths = |summary: &Value| {
        Vec::from_iter(numbers(summary, "ci_high").iter().zip(numbers(summary, "ci_low")).map(|(high, low)| high - low))
    };
    assert!(widths(&summary).iter().zip(widths(&open)).all(|(fixed, open)| *fixed < open));
}

#[test]
fn arms_go_on_together_until_the_widest_interval_is_narrow_enough() {
    let here = Workspace::new();
    write_study(&here, "configs = 1, rounds = 20");
    here.run("run s.toml");
    let reach = |summary: &Value| {
        let ends = numbers(summary, "ci_low").into_iter().zip(numbers(summary, "ci_high"));
        ends.zip(numbers(summary, "difference"))
            .map(|((low, high), gain)| (gain - low).max(high - gain))
            .fold(0.0, f64::max)
    };
    let wanted = 0.9 * reach(&here.json("summary results/s"));
    write_study(&here, &format!("configs = 1, half_width = {wanted}"));
    here.run("run s.toml --jobs 3");
    here.run("run s.toml --jobs 1 --results alone");
    let summary = here.json("summary results/s");
    let rounds = numbers(&summary, "rounds");
    assert!(rounds[0] == rounds[1] && rounds[2] == rounds[3] && rounds.iter().any(|&count| count > 20.0), "{rounds:?}");
    assert!(reach(&summary) <= wanted, "{summary}");
    assert_eq!(summary["comparisons"], here.json("summary alone/s")["comparisons"]);
}

#[test]
fn goals_that_cannot_work_are_refused_or_warned_of() {
    let here = Workspace::new();
    here.refuses("plan s.toml --rounds 30", &["kind = \"rounds\""]);
    write_study(&here, "rounds = 30, half_width = 0.5");
    here.refuses("plan s.toml", &["without `rounds`"]);
    write_study(&here, "rounds = 10");
    assert!(Workspace::finish(here.command("plan s.toml"), 0).1.contains("10 rounds can decide nothing"));
}
