//! Questions: read, augmented, answered and scored.

use serde_json::{Value, json};

use crate::workspace::{Workspace, model, shared};

/// Flat records. The answer is the one word of the context that is `answer`, and long contexts take two windows.
pub fn questions(domain: &str, answer: &str, count: usize) -> Vec<Value> {
    let words = ["the", "plot", "was", "and", "café", "to"];
    let question = |index: usize| {
        let filler = |from: usize, count: usize| {
            (from..from + count).map(|nth| format!("{} ", words[nth * (index + 1) % 7 % 6])).collect::<String>()
        };
        let before = filler(0, index * 5 % 13);
        let context = format!("{before}{answer} {}{domain}{index}", filler(index, index % 9));
        let answers = json!({"text": [answer], "answer_start": [before.chars().count()]});
        json!({"id": format!("{domain}{index}"), "context": context, "question": "a?", "answers": answers})
    };
    (0..count).map(question).collect()
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn squad(context: &str, qas: Value) -> String {
    json!({"data": [{"title": "t", "paragraphs": [{"context": context, "qas": qas}]}]}).to_string()
}

fn asked(id: &str, answer: &str, start: i64) -> Value {
    json!({"id": id, "question": format!("Who is {id}?"), "answers": [{"text": answer, "answer_start": start}]})
}

/// Each question of a SQuAD file has all its answers at their offsets. Gives how many answers there are.
fn check_offsets(file: &Value) -> usize {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let mut count = 0;
    for paragraph in list(&file["data"]).iter().flat_map(|article| list(&article["paragraphs"])) {
        for answer in list(&paragraph["qas"]).iter().flat_map(|question| list(&question["answers"])) {
            let rest: String = paragraph["context"]
                .as_str()
                .unwrap()
                .chars()
                .skip(answer["answer_start"].as_u64().unwrap() as usize)
                .collect();
            assert!(rest.starts_with(answer["text"].as_str().unwrap()), "{answer} in {paragraph}");
            count += 1;
        }
    }
    count
}

const CONTEXT: &str = "Zoé 😀 bought the old car from Ann, and then sold the car to Bob.";

#[test]
fn every_layout_gives_the_same_questions_with_offsets_in_code_points() {
    let here = Workspace::new();
    here.write("squad", squad(CONTEXT, json!([asked("1", "car", 53), asked("2", "Zoé", 0)])));
    let mrqa = |id: &str, answer: &str, span: [u32; 2]| json!({"qid": id, "question": format!("Who is {id}?"), "answers": [answer], "detected_answers": [{"text": answer, "char_spans": [span]}]});
    here.write(
        "mrqa.jsonl",
        lines(&[
            json!({"header": {}}),
            json!({"context": CONTEXT, "qas": [mrqa("1", "car", [53, 55]), mrqa("2", "Zoé", [0, 2])]}),
        ]),
    );
    let flat = |id: &str, answer: &str, start: u32| json!({"id": id, "context": CONTEXT, "question": format!("Who is {id}?"), "answers": {"text": [answer], "answer_start": [start]}});
    here.write("flat.jsonl", lines(&[flat("1", "car", 53), flat("2", "Zoé", 0)]));
    here.write("plain.csv", format!("id,question,context,answer,answer_start\n1,Who is 1?,\"{CONTEXT}\",car,53\n2,Who is 2?,\"{CONTEXT}\",Zoé,0\n"));
    here.write("flat.parquet", include_bytes!("../reference/files/questions.parquet"));
    let expected = here.json("inspect squad");
    assert_eq!((&expected["rows"], &expected["task"], &expected["contexts"]), (&json!(2), &json!("qa"), &json!(1)));
    for file in ["squad", "mrqa.jsonl", "flat.jsonl", "plain.csv", "flat.parquet"] {
        let found = here.json(&format!("inspect {file}"));
        assert_eq!((&found["digest"], &found["repaired"]), (&expected["digest"], &json!(0)), "{file}");
        here.run(&format!("augment {file} --method duplicate -o copy.json"));
        assert_eq!(
            here.json_file("copy.json")["data"][0]["paragraphs"][0]["qas"][0]["answers"],
            json!([{"text": "car", "answer_start": 53}])
        );
    }
    here.write("apart.csv", "Id,Predicted\n1,car\n2,Zoe\u{301}\n");
    here.write("padded.csv", here.read("plain.csv").replace(",Zoé,", ", Zoé,"));
    assert_eq!(here.json("inspect padded.csv")["digest"], expected["digest"]);
    assert_eq!(here.json("score squad --predictions apart.csv")["exact_match"], 100.0);
    here.refuses("inspect squad data.csv", &["some files hold questions"]);
}

#[test]
fn a_wrong_offset_is_repaired_or_skipped_and_counted() {
    let here = Workspace::new();
    let impossible = json!({"id": "5", "question": "Why?", "answers": [], "is_impossible": true});
    here.write(
        "q.json",
        squad(
            CONTEXT,
            json!([
                asked("1", "Ann", 3),
                asked("2", "car", 1),
                asked("3", "Eve", 0),
                asked("4", "Bob", -1),
                impossible
            ]),
        ),
    );
    let found = here.json("inspect q.json");
    assert_eq!(
        ["rows", "repaired", "skipped", "unanswerable"].map(|key| found[key].clone()),
        [3, 2, 2, 1].map(|count| json!(count))
    );
    assert!(found["notes"].to_string().contains("q.json, question 2"), "{found}");

    here.write("answers.json", r#"{"1": "ann.", "2": "old car", "4": "Ann", "5": "", "9": "x"}"#);
    let scores = here.json("score q.json --predictions answers.json");
    assert_eq!(["questions", "missing", "unused"].map(|key| scores[key].clone()), [5, 1, 1].map(|count| json!(count)));
    assert_eq!(
        (&scores["exact_match"], &scores["kinds"]),
        (&json!(40.0), &json!({"exact": 2, "missed": 2, "overlapping": 1, "partial": 0}))
    );
    assert!((scores["f1"].as_f64().unwrap() - (200.0 + 200.0 / 3.0) / 5.0).abs() < 1e-9);
}

#[test]
fn two_files_of_predictions_are_compared_and_their_errors_shown_as_text() {
    let here = Workspace::new();
    let records = questions("<b>", "cat", 40);
    here.write("gold.jsonl", lines(&records));
    let file = |right: fn(usize) -> bool| {
        (0..40).map(|nth| format!("<b>{nth},{}\r\n", if right(nth) { "cat" } else { "<script>" })).collect::<String>()
    };
    here.write("old.csv", format!("Id,Predicted\r\n{}", file(|nth| nth < 10)));
    here.write("new.csv", format!("Id,Predicted\r\n{}", file(|nth| nth > 1)));
    let change = &here.json("score gold.jsonl --predictions new.csv --baseline old.csv")["change"];
    assert_eq!(
        [&change["fixed"], &change["broken"], &change["f1"]["difference"]],
        [&json!(30), &json!(2), &json!(70.0)]
    );
    // The standard error of thirty 100s, two -100s and eight 0s is 8.9.
    assert!((50.0..54.0).contains(&change["f1"]["ci_low"].as_f64().unwrap()), "{change}");
    assert!(!here.path("reports").exists());

    here.run("score gold.jsonl --predictions new.csv --baseline old.csv");
    let (page, errors) = (here.read("reports/new-scores/index.html"), here.read("reports/new-scores/errors.html"));
    assert!(
        page.contains("id=\"table-fixed\"")
            && page.contains("href=\"errors.html\"")
            && errors.contains(r#"["cat",1,0]"#)
    );
    assert!([page, errors].iter().all(|page| page.matches("<script>").count() == 1 && !page.contains("<b>")));

    here.write("twice.csv", "Id,Predicted\n1,a\n1,b\n");
    here.refuses("score gold.jsonl --predictions twice.csv", &["twice.csv", "line 3"]);
    here.write("unlabelled.json", squad(CONTEXT, json!([{"id": "1", "question": "Who?", "answers": []}])));
    here.refuses("score unlabelled.json --predictions new.csv", &["no answers"]);
}

#[test]
fn stored_scores_give_the_same_tables_with_none_of_the_text() {
    let here = Workspace::new();
    here.write("zoo.jsonl", lines(&questions("zoo", "cat", 20)));
    here.write("farm.jsonl", lines(&questions("farm", "cat", 10)));
    let answer = |nth: usize| format!("zoo{nth},{0}\nfarm{nth},{0}\n", ["cat", "big cat", "dog"][nth % 3]);
    here.write("new.csv", format!("Id,Predicted\n{}", (1..10).map(answer).collect::<String>()));
    let score = "score zoo.jsonl farm.jsonl --predictions new.csv --name mine --note Tiny.";
    let said = here.run(score);
    here.run("report");
    for file in ["tables/answers.csv", "tables/question-words.csv", "figures/lengths-overlapping.svg"] {
        assert_eq!(here.read(&format!("reports/mine/{file}")), here.read(&format!("reports/new-scores/{file}")));
    }
    here.write("two.jsonl", lines(&questions("zoo", "cat", 4)[2..]));
    here.run("score two.jsonl --predictions new.csv --name two");
    assert!(here.json("summary results/two")["cells"][0]["ci_low"].is_null());
    let page = here.read("reports/mine/index.html");
    assert!(page.contains("Tiny.") && page.contains("no prediction for 12 questions"));
    assert!(here.run("summary results/mine").starts_with(said.lines().next().unwrap()));
    let cells = &here.json("summary results/mine")["cells"];
    assert_eq!((&cells[1]["dataset"], cells[1]["mean"].as_f64().unwrap().round()), (&json!("farm"), 50.0));
    let has_text = |(_, bytes): &(_, Vec<u8>)| {
        ["café", "big cat"].iter().any(|text| String::from_utf8_lossy(bytes).contains(text))
    };
    assert!(!here.files("results").iter().chain(&here.files("reports/mine")).any(has_text));

    here.refuses(score, &["holds results already", "--replace"]);
    here.run(&format!("{score} --replace"));
    here.refuses("score zoo.jsonl zoo.jsonl --predictions new.csv --name twice", &["two gold files"]);
    here.refuses("score zoo.jsonl --predictions new.csv --name ../up", &["cannot name a folder"]);
}

#[test]
fn algorithm_1_trains_a_reader_whose_saved_model_gives_its_recorded_score() {
    let here = Workspace::new();
    for (name, count) in [("train", 60), ("validation", 20), ("test", 20)] {
        here.write(&format!("{name}.jsonl"), lines(&questions(name, "cat", count)));
    }
    let study = format!(
        "name = 'q'\nsizes = ['full']\naugmentations = ['none', 'boba']\nsave_best = true\n\
         dataset = [{{ path = 'train.jsonl', validation = 'validation.jsonl', test = 'test.jsonl' }}]\n\
         model = [{{ id = '{}', max_length = 32, batch_size = 8 }}]\nqa = {{ overlap = 6 }}\n\
         protocol = {{ configs = 2, search_seeds = 1, final_seeds = 3, keep = 1 }}\n\
         search = {{ learning_rate = [5e-3, 1e-2], epochs = 6, dose = 1, beta = [0.1, 0.5] }}\n",
        model("bert")
    );
    here.write("q.toml", study);
    assert!(here.run("run q.toml").contains("Test F1 of BERT"));
    let summary = here.json("summary results/q");
    assert!(summary["cells"][0]["mean"].as_f64() > Some(80.0), "{summary}");
    assert_eq!(here.column("results/q", "params").iter().filter(|params| params.contains("beta")).count(), 4);
    for output in ["answers.json", "answers.csv"] {
        here.run(&format!("predict test.jsonl --model results/q/checkpoints/bert/train/full/none -o {output}"));
        assert_eq!(here.json(&format!("score test.jsonl --predictions {output}"))["f1"], summary["cells"][0]["mean"]);
    }
    assert!(here.read("answers.csv").starts_with("Id,Predicted\ntest0,"));
    here.refuses(&format!("predict test.jsonl --model {} -o out.json", model("bert")), &["not fine-tuned"]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_papers_datasets_of_questions_are_read_scored_and_augmented() {
    let here = Workspace::new();
    std::os::unix::fs::symlink(shared(), here.path("d")).unwrap();
    let sets = ["duorc", "race", "relation_extraction"];
    let course = |part: &str| sets.map(|name| format!("d/robustqa/oodomain_{part}/{name}"));
    let mut counts: Vec<(String, u64)> = [
        ("squad/dev-v1.1.json.gz", 10_570),
        ("mrqa/dev/SQuAD.jsonl.gz", 10_507),
        ("mrqa/dev/NewsQA.jsonl.gz", 4212),
        ("nq/train.sample.json.gz", 1985),
        ("nq/train.hard.json.gz", 2835),
        ("nq/dev.sample.json.gz", 2048),
        ("robustqa/indomain_val/newsqa.gz", 4212),
        ("robustqa/oodomain_test/duorc", 1248),
        ("robustqa/oodomain_test/race", 419),
        ("robustqa/oodomain_test/relation_extraction.gz", 2693),
    ]
    .map(|(file, rows)| (format!("d/{file}"), rows))
    .into();
    counts.extend(
        (42..=46)
            .map(|seed| (format!("d/mrqa/train-samples/squad-train-seed-{seed}-num-examples-1024.jsonl.gz"), 1024)),
    );
    counts.extend(course("train").into_iter().zip([127; 3]).chain(course("val").into_iter().zip([126, 128, 128])));
    for (file, rows) in counts {
        let found = here.json(&format!("inspect {file}"));
        assert_eq!(
            ["rows", "skipped", "repaired"].map(|key| found[key].as_u64()),
            [Some(rows), Some(0), Some(0)],
            "{file}"
        );
    }

    let scores =
        |found: &Value| format!("{:.4} {:.4}", found["exact_match"].as_f64().unwrap(), found["f1"].as_f64().unwrap());
    for (name, expected) in [
        ("bert-ensemble", "86.2062 92.1956"),
        ("match-lstm-ensemble", "67.6348 76.7556"),
        ("logistic-regression", "40.1419 50.9815"),
    ] {
        assert_eq!(
            scores(&here.json(&format!(
                "score d/squad/dev-v1.1.json.gz --predictions d/predictions/squad-dev-v1.1.{name}.json"
            ))),
            expected
        );
    }
    let found = here.json(&format!(
        "score {} --predictions d/predictions/robustqa-oodomain_val.distilbert-baseline.csv",
        course("val").join(" ")
    ));
    assert_eq!(scores(&found), "32.9843 47.3150");
    assert_eq!(
        sets.map(|name| scores(&found["domains"][name])),
        ["34.1270 41.8145", "25.7812 35.0929", "39.0625 64.9517"]
    );

    let others = [course("train"), course("val")].concat().join(" ") + " d/robustqa/indomain_val/newsqa.gz";
    for files in ["d/squad/dev-v1.1.json.gz", &others] {
        let said = here.run(&format!("augment {files} --method boba --beta 0.9 --gamma 0.9 -o more.json"));
        assert!(said.contains("; 0 of them are unchanged") || files == others, "{said}");
        assert_eq!(check_offsets(&here.json_file("more.json")), here.json(&format!("inspect {files}"))["answers"]);
    }
}
