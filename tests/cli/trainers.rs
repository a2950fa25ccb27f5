//! Studies whose trainer is the user's own.

use std::sync::Mutex;

use augstudy::{Assignment, Message, Result, RunOptions, Study, Trained, Trainer};
use serde_json::Value;

use crate::questions::{lines, questions};
use crate::tasks::{sentences, topics};
use crate::workspace::Workspace;

const PAPER: &str = "{ configs = 2, search_seeds = 1, final_seeds = 3, keep = 2 }";
const ROUNDS: &str = "{ kind = 'rounds', configs = 2, max_rounds = 6 }";

/// A study of `data` whose model has these keys.
fn study(data: &str, arm: &str, protocol: &str, model: &str) -> String {
    format!(
        "name = 's'\nsizes = ['full']\naugmentations = ['none', '{arm}']\nprotocol = {protocol}\n\
         dataset = [{{ path = '{data}' }}]\nmodel = [{{ name = 'mine', {model} }}]\n"
    )
}

/// A study whose trainer is a shell script that calls a text positive if it has a kind word. Before each answer it runs
/// `hook.sh`, where `$n` counts its trials.
fn with_script(protocol: &str) -> Workspace {
    let here = Workspace::new();
    here.write(
        "train.sh",
        r#"echo started >>starts
while read -r line; do
    n=$((n + 1)) kind='was [gfb][oie]' keep=p
    printf '%s\n' "$line" >>requests
    folder=$(printf %s "$line" | sed -n 's/.*"save":"\([^"]*\)".*/\1/p')
    [ -z "$folder" ] || echo "$kind" >"$folder/words.txt"
    . ./hook.sh
    said=$(printf %s "$line" | sed 's/.*"predict":\[\([^]]*\)\].*/\1/' | tr '}' '\n' | grep text |
        sed "/$kind/{s/.*/\"pos\"/;b
}
s/.*/\"neg\"/" | sed -n "$keep" | paste -sd, -)
    echo "{\"predictions\": [$said]}"
done
"#,
    );
    here.write("hook.sh", "");
    let model = "command = 'sh train.sh', timeout = 20, search = { c = [0.1, 100] }";
    here.write("s.toml", study("data.csv", "aeda", protocol, model));
    here
}

#[test]
#[cfg(unix)]
fn a_command_starts_once_and_gets_paired_samples_without_the_tested_texts() {
    for protocol in [PAPER, ROUNDS] {
        let here = with_script(protocol);
        here.run("run s.toml --jobs 1 --save m");
        assert_eq!(here.read("starts"), "started\n");
        let mut tested = here.column("results/s", "test").into_iter().filter_map(|score| score.parse::<f64>().ok());
        assert!(tested.clone().count() >= 6 && tested.all(|score| score > 60.0));

        let requests = here.json_lines("requests");
        for request in &requests {
            let (train, predict) = (request["train"].as_array().unwrap(), request["predict"].as_array().unwrap());
            assert!((0.1..=100.0).contains(&request["params"]["c"].as_f64().unwrap()));
            assert!(
                predict.iter().all(|one| one["label"].is_null() && train.iter().all(|row| row["text"] != one["text"]))
            );
            let source = |row: &Value| row["source"].as_u64().map(|place| &train[place as usize]);
            assert!(train.iter().all(|row| source(row).is_none_or(|source| source["label"] == row["label"])));
            let weight: f64 = train.iter().map(|row| row["weight"].as_f64().unwrap()).sum();
            let counted = train.iter().filter(|row| protocol == PAPER || source(row).is_none()).count();
            assert!((weight - counted as f64).abs() < 1e-5, "{weight} {counted}");
        }
        assert!(requests.iter().any(|request| request.to_string().contains("\"source\":0")));
        assert!(here.path("m/words.txt").exists() && here.read("m/README.md").contains("sh train.sh"));
        assert!(here.read("reports/s/index.html").contains("sh train.sh"));
    }
}

#[test]
#[cfg(unix)]
fn a_faulty_command_is_named_with_its_last_words_and_no_finished_trial_is_lost() {
    let whole = with_script(PAPER);
    whole.run("run s.toml --jobs 1");
    for (fault, said) in [
        ("exit 3", "ended without an answer"),
        ("sleep 600", "silent for 2 seconds"),
        ("echo Loading weights", "\"Loading weights\", which is not an answer"),
        ("keep=1,2p", "2 predictions for"),
        ("echo '{\"predictions\": [\"maybe\"]}'; sleep 600", "its prediction 1 is \"maybe\""),
    ] {
        let here = with_script(PAPER);
        here.edit("timeout = 20", if fault == "sleep 600" { "timeout = 2" } else { "timeout = 20" });
        here.write("hook.sh", format!("if [ $n = 5 ]; then echo last words >&2; {fault}; fi"));
        let (_, error) = Workspace::finish(here.command("run s.toml --jobs 1"), 1);
        assert!(["the trainer mine", said, "last words", "help: "].iter().all(|part| error.contains(part)), "{error}");

        let kept = here.column("results/s", "seconds");
        here.write("hook.sh", "");
        here.run("run s.toml");
        assert!(kept.len() == 3 && kept.iter().all(|own| here.column("results/s", "seconds").contains(own)));
        assert_eq!(here.scores("results/s"), whole.scores("results/s"));
    }
}

#[test]
#[cfg(unix)]
fn an_edited_trainer_is_noticed_by_what_it_predicts() {
    let here = with_script(ROUNDS);
    here.run("run s.toml");
    here.write("train.sh", format!("# A comment changes no prediction.\n{}", here.read("train.sh")));
    here.run("run s.toml");
    here.write("hook.sh", "kind=good");
    here.refuses("run s.toml", &["mine", "predict"]);
}

#[test]
#[cfg(unix)]
fn shards_and_a_scheduler_give_a_commands_trials_as_one_run_does() {
    let here = with_script(PAPER);
    here.run("run s.toml --results alone");
    here.run("run s.toml --shard 1/2 --results one");
    here.run("run s.toml --shard 2/2 --results two");
    here.run("merge one/s two/s --results merged");
    assert_eq!(here.scores("merged/s"), here.scores("alone/s"));

    here.write("jobs.sh", here.run("submit s.toml --dry-run --tasks 2"));
    crate::slurm::run_jobs(&here);
    assert_eq!(here.scores("results/s"), here.scores("alone/s"));
}

#[test]
fn a_model_is_a_network_or_a_command_and_not_both() {
    let here = Workspace::new();
    here.write("s.toml", study("data.csv", "aeda", PAPER, "id = 'cnn', command = 'true'"));
    here.refuses("run s.toml", &["s.toml", "`id` has no use"]);
}

/// A workspace with a file for each task, and for each its name and an arm that suits it.
pub fn every_task() -> (Workspace, [(&'static str, &'static str); 5]) {
    let here = Workspace::new();
    here.write("topics.jsonl", lines(&topics()));
    here.write("tags.jsonl", lines(&sentences()));
    here.write("qa.jsonl", lines(&questions("q", "cat", 120)));
    let value = |row: usize| format!("a {} film {row},{}.{row}\n", ["bad", "fine", "good"][row % 3], row % 3);
    here.write("values.csv", format!("text,score\n{}", String::from_iter((0..120).map(value))));
    let files = ["data.csv", "values.csv", "topics.jsonl", "tags.jsonl", "qa.jsonl"];
    (here, files.map(|file| (file, if file == "qa.jsonl" { "boba" } else { "duplicate" })))
}

pub fn lowest_score(here: &Workspace, folder: &str) -> f64 {
    here.column(folder, "test").iter().filter_map(|score| score.parse().ok()).reduce(f64::min).unwrap()
}

/// Gives a text the label of the row that has the most words in the same places.
struct Nearest;

impl Trainer for Nearest {
    fn train(&self, assignment: &Assignment<'_>) -> Result<Trained> {
        let likeness = |a: &str, b: &str| {
            let words = |text: &str| text.split(' ').count();
            (words(a) == words(b), a.split(' ').zip(b.split(' ')).filter(|(a, b)| a == b).count())
        };
        let nearest = |text: &str| assignment.train.iter().max_by_key(|row| likeness(text, row.text)).unwrap();
        assert!((1.0..=9.0).contains(&assignment.params["k"]));
        Ok(Trained::new(assignment.predict.iter().map(|one| nearest(one.text).label.clone()).collect()))
    }

    fn search(&self) -> Vec<(&str, [f64; 2])> {
        vec![("k", [1.0, 9.0])]
    }
}

#[test]
fn a_rust_program_brings_its_own_trainer_and_augmenter_and_hears_the_progress() {
    static DONE: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    augstudy::listen(|message| {
        if let Message::Progress { unit: "trials", done, .. } = message {
            DONE.lock().unwrap().push(done);
        }
    });
    let (here, tasks) = every_task();
    for ((file, arm), protocol) in tasks.into_iter().flat_map(|task| [(task, PAPER), (task, ROUNDS)]) {
        here.write("s.toml", study(file, arm, protocol, "id = 'any'"));
        let mut study = Study::read(&here.path("s.toml")).unwrap().with_trainer("nearest", Nearest).unwrap();
        if file == "data.csv" {
            study = study.with_augmenter("shout", |text, _| Ok(text.to_uppercase())).unwrap();
        }
        let (mut options, folder) = (RunOptions::default(), format!("{file}-{}", protocol.len()));
        options.results = here.path(&folder);
        let results = study.run(&options).unwrap();
        let folder = format!("{folder}/{}", results.name());
        assert!(lowest_score(&here, &folder) > 50.0, "{file}: {:?}", here.column(&folder, "test"));
        assert_eq!(here.column(&folder, "augmentation").contains(&"shout".into()), file == "data.csv");
    }
    assert!(DONE.lock().unwrap().iter().any(|&done| done >= 6));
}

#[test]
#[ignore = "needs Python"]
fn a_command_reads_and_answers_every_task_in_json() {
    let (here, tasks) = every_task();
    here.write(
        "nearest.py",
        r#"import json, sys
for line in sys.stdin:
    trial = json.loads(line)
    def nearest(one):
        words = one["text"].split(" ")
        def likeness(row):
            other = row["text"].split(" ")
            return len(other) == len(words), sum(a == b for a, b in zip(words, other))
        return max(reversed(trial["train"]), key=likeness)["label"]
    if trial["task"] == "qa":
        assert all(row["text_b"][row["label"]["start"]:].startswith(row["label"]["text"]) for row in trial["train"])
    answers = [nearest(one) for one in trial["predict"]]
    print(json.dumps({"predictions": [one["text"] if trial["task"] == "qa" else one for one in answers]}))
"#,
    );
    for ((file, arm), protocol) in tasks.into_iter().flat_map(|task| [(task, PAPER), (task, ROUNDS)]) {
        here.write("s.toml", study(file, arm, protocol, "command = 'python3 nearest.py'"));
        let folder = format!("{file}-{}", protocol.len());
        here.run(&format!("run s.toml --results {folder} --out {folder}/reports"));
        assert!(lowest_score(&here, &format!("{folder}/s")) > 50.0, "{file}");
    }
}

#[test]
#[ignore = "needs Python with scikit-learn"]
fn the_scikit_learn_example_learns_and_saves() {
    let (here, tasks) = every_task();
    let command = format!("command = 'python3 {}/examples/sklearn_trainer.py'", env!("CARGO_MANIFEST_DIR"));
    for (file, arm) in &tasks[..3] {
        here.write("s.toml", study(file, arm, ROUNDS, &command));
        here.run(&format!("run s.toml --results {file}-results --out {file}-report --save {file}-model"));
        assert!(lowest_score(&here, &format!("{file}-results/s")) > 60.0, "{file}");
        assert!(here.path(&format!("{file}-model/model.joblib")).exists());
    }
}
