//! The layouts in which other tools export data.

use serde_json::{Value, json};

use crate::workspace::Workspace;

/// Twelve texts of two classes. Some have commas, quotes and apostrophes.
fn reviews() -> Vec<(String, &'static str)> {
    let text = |row: usize| match row % 4 {
        0 => format!("Fan {row} is a \"bargain\", they say"),
        1 => format!("It's clock {row} that broke"),
        2 => format!("Stool {row} is sturdy, and neat"),
        _ => format!("A dull mug, number {row}"),
    };
    (0..12).map(|row| (text(row), ["pos", "neg"][row % 2])).collect()
}

fn lines(line: impl Fn(&str, &str) -> String) -> String {
    reviews().iter().map(|(text, label)| line(text, label) + "\n").collect()
}

fn records(record: impl Fn(&str, &str) -> Value) -> String {
    lines(|text, label| record(text, label).to_string())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// A workspace whose `plain.jsonl` holds `plain`.
fn with_plain(plain: &str) -> (Workspace, Value) {
    let here = Workspace::new();
    here.write("plain.jsonl", plain);
    let found = here.json("inspect plain.jsonl");
    (here, found)
}

fn with_reviews() -> (Workspace, Value) {
    let (here, plain) = with_plain(&records(|text, label| json!({"text": text, "label": label})));
    assert_eq!(plain["labels"], json!({"neg": 6, "pos": 6}));
    (here, plain)
}

/// Writes the file that `arguments` start with, and checks that it gives the examples of `plain`.
#[track_caller]
pub fn same(here: &Workspace, plain: &Value, arguments: &str, contents: impl AsRef<[u8]>) -> Value {
    here.write(arguments.split(' ').next().unwrap(), contents);
    let found = here.json(&format!("inspect {arguments}"));
    assert!(found["digest"] == plain["digest"] && found["task"] == plain["task"], "{arguments}: {found}");
    found
}

#[track_caller]
pub fn assert_noted(found: &Value, words: &str) {
    assert!(found["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(words)), "{found}");
}

/// A file that `tests/reference/export_files.py` had the real library write.
fn export(here: &Workspace, name: &str) -> Value {
    let mut command = here.command(&format!("inspect --json {name}"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/files/exports"));
    serde_json::from_str(&Workspace::finish(command, 0).0).unwrap()
}

#[test]
fn what_pandas_and_datasets_write_is_read_with_the_names_of_its_labels() {
    let texts = ["A \"fine\" café, really", "It's dull", "NA", "Good", "Too long, and\nslow", "Worth it"];
    let (here, plain) =
        with_plain(&json!({"text": texts, "label": ["pos", "neg", "neg", "pos", "neg", "pos"]}).to_string());
    let orients =
        ["split", "index", "values", "table", "columns", "records"].map(|orient| format!("reviews-{orient}.json"));
    let others =
        ["reviews", "reviews/train reviews/test", "reviews.feather", "reviews-escaped.csv", "reviews-single.csv"];
    for name in orients.iter().map(String::as_str).chain(others) {
        assert_eq!(export(&here, name)["digest"], plain["digest"], "{name}");
    }
    // CSV and JSON have the labels' numbers, but not their names.
    for (name, task, named, numbered) in [
        ("topics", "multi_label", json!({"late": 1, "price": 2}), json!({"0": 1, "1": 2})),
        ("places", "tagging", json!({"LOC": 2}), json!({"0": 4, "1": 2, "2": 1})),
    ] {
        for (ending, labels) in [("", &named), (".parquet", &named), (".csv", &numbered), (".jsonl", &numbered)] {
            let found = export(&here, &format!("{name}{ending}"));
            assert_eq!((&found["task"], &found["labels"]), (&json!(task), labels), "{name}{ending}");
        }
    }
    assert_noted(&export(&here, "places.csv"), "the tags are numbers");
    for name in ["questions", "questions.parquet", "questions.csv"] {
        let found = export(&here, name);
        assert_eq!((&found["answers"], &found["repaired"], &found["skipped"]), (&json!(3), &json!(0), &json!(0)));
        assert_eq!(found["digest"], export(&here, "questions.jsonl")["digest"], "{name}");
    }
}

#[test]
fn splits_and_rows_in_json_lists_are_read() {
    let (here, plain) = with_reviews();
    let rows = reviews();
    let splits = json!({"train": rows[..8], "val": rows[8..10], "oos_test": rows[10..]});
    assert_noted(&same(&here, &plain, "clinc.json", splits.to_string()), "train, val and oos_test are read as one");
    let objects: Vec<Value> = rows.iter().map(|(text, label)| json!({"text": text, "label": label})).collect();
    same(&here, &plain, "objects.json", json!({"train": objects[..8], "test": objects[8..]}).to_string());
    same(
        &here,
        &plain,
        "rows.jsonl",
        "[\"label\", \"text\"]\n".to_owned() + &records(|text, label| json!([label, text])),
    );
}

#[test]
fn doccano_spacy_and_one_hot_vectors_give_one_label_each() {
    let (here, plain) = with_reviews();
    let doccano = records(|text, label| json!({"id": 1, "text": text, "label": [label], "Comments": []}));
    let found = same(&here, &plain, "doccano.jsonl", doccano + "{\"text\": \"Not yet seen\", \"label\": []}\n");
    assert_eq!(found["skipped"], 1);
    let cats = |label: &str| json!({"pos": f64::from(label == "pos"), "neg": label == "neg"});
    same(
        &here,
        &plain,
        "spacy.jsonl",
        records(|text, label| json!({"text": text, "cats": cats(label), "kind": text.len() % 2})),
    );
    same(&here, &plain, "pairs.jsonl", records(|text, label| json!([text, {"cats": cats(label)}])));
    same(
        &here,
        &plain,
        "pandas.csv",
        "text,label\n".to_owned() + &lines(|text, label| format!("{},['{label}']", quoted(text))),
    );
    for (label, expected) in [
        ((|yes| json!([u8::from(!yes), u8::from(yes)])) as fn(bool) -> Value, json!({"0": 6, "1": 6})),
        (|yes| json!({"GOOD": u8::from(yes)}), json!({"GOOD": 6, "not GOOD": 6})),
    ] {
        here.write("a.jsonl", records(|text, own| json!({"text": text, "label": label(own == "pos")})));
        let found = here.json("inspect a.jsonl");
        assert_eq!((&found["task"], &found["labels"]), (&json!("classification"), &expected));
    }
}

#[test]
fn prodigy_gives_only_the_rows_that_were_accepted() {
    let (here, plain) = with_reviews();
    let row = |text: &str, label: &str, answer: &str| json!({"text": text, "label": label, "_task_hash": 1, "answer": answer});
    let others = format!("{}\n{}\n", row("Wrong", "pos", "reject"), row("Unclear", "neg", "ignore"));
    let found = same(&here, &plain, "binary.jsonl", records(|text, label| row(text, label, "accept")) + &others);
    assert_noted(&found, "1 row that the annotator rejected (binary.jsonl, line 13)");
    assert_eq!(found["skipped"], 2);
    let options = json!([{"id": "pos", "text": "pos"}, {"id": "neg", "text": "neg"}]);
    same(
        &here,
        &plain,
        "choice.jsonl",
        records(|text, label| json!({"text": text, "options": options, "accept": [label], "answer": "accept"})),
    );
    here.write("one.jsonl", records(|text, label| row(text, "GOOD", if label == "pos" { "accept" } else { "reject" })));
    assert_eq!(here.json("inspect one.jsonl")["labels"], json!({"GOOD": 6, "not GOOD": 6}));
    assert_eq!(here.json("inspect one.jsonl --label answer")["labels"], json!({"accept": 6, "reject": 6}));
}

#[test]
fn label_studio_gives_what_most_annotators_chose() {
    let (here, plain) = with_reviews();
    let result =
        |control: &str, label: &str| json!({"from_name": control, "type": "choices", "value": {"choices": [label]}});
    let said = |label: &str| json!({"result": [result("mood", label)], "was_cancelled": false});
    let cancelled = json!({"result": [result("mood", "other")], "was_cancelled": true});
    let task = |text: &str, annotations: Value| json!({"id": 1, "data": {"body": text}, "annotations": annotations, "predictions": [said("other")]});
    let mut tasks: Vec<Value> = reviews()
        .iter()
        .map(|(text, label)| task(text, json!([said("other"), cancelled, said(label), said(label)])))
        .collect();
    tasks.extend([task("Disputed", json!([said("pos"), said("neg")])), task("Unseen", json!([]))]);
    let found = same(&here, &plain, "full.json", json!(tasks).to_string());
    assert_noted(&found, "1 task has no label, because the annotators disagree");
    assert_eq!(found["skipped"], 2);

    let two = records(|text, label| task(text, json!([{"result": [result("topic", "home"), result("mood", label)]}])));
    same(&here, &plain, "two.jsonl --label mood", two);
    here.refuses("inspect two.jsonl", &["--label topic or --label mood"]);
    let flat = |text: &str, label: &str| json!({"text": text, "mood": label, "annotator": text.len() % 2, "annotation_id": 1, "lead_time": 2.5 + text.len() as f64});
    same(&here, &plain, "min.jsonl", records(flat));
}

#[test]
fn texts_and_labels_may_be_in_two_files() {
    let (here, plain) = with_reviews();
    here.write("y.txt", lines(|_, label| label.into()).replacen('\n', "\npos\n", 1));
    // The blank second text takes the second label with it.
    assert_eq!(
        same(&here, &plain, "x.txt y.txt", lines(|text, _| text.into()).replacen('\n', "\n\n", 1))["skipped"],
        1
    );
    here.write("both/texts.csv", "text\r\n".to_owned() + &lines(|text, _| quoted(text) + "\r"));
    here.write("both/labels.csv", "label\n".to_owned() + &lines(|_, label| label.into()) + "\n");
    assert_eq!(here.json("inspect both")["digest"], plain["digest"]);
    here.write("short.txt", lines(|text, _| text.into()));
    here.refuses("inspect y.txt short.txt", &["12 lines of texts, and 13 of labels", "--format lines"]);
    here.refuses("inspect x.txt short.txt y.txt", &["y.txt: the file seems to hold labels", "--format lines"]);
    assert_eq!(here.json("inspect y.txt short.txt --format lines")["labels"], json!({"short": 12, "y": 13}));
}

#[test]
fn quotes_may_be_single_or_escaped() {
    let (here, plain) = with_reviews();
    let table = |header: &str, field: fn(&str) -> String| {
        header.to_owned() + &lines(|text, label| format!("{},{}", field(text), field(label)))
    };
    same(&here, &plain, "spark.csv", table("text,label\n", |text| format!("\"{}\"", text.replace('"', "\\\""))));
    same(&here, &plain, "doubled.csv", table("'text','label'\n", |text| format!("'{}'", text.replace('\'', "''"))));
    same(&here, &plain, "weka.csv", table("text,label\n", |text| format!("'{}'", text.replace('\'', "\\'"))));
    same(&here, &plain, "careless.csv", table("text,label\n", |text| format!("'{text}'")));

    // These backslashes and apostrophes are part of the texts.
    let rows = [("C:\\", "a"), ("'Tis \\\"so\\\"", "b"), ("'Hello'", "a"), ("plain", "b")];
    // In a TSV file, the quotes of the next two rows would otherwise join them.
    let rows = [&rows[..], &[("'Twas \"odd", "a"), ("\"So", "a"), ("it ends\"", "b")]].concat();
    let (here, plain) = with_plain(&json!(rows).to_string());
    same(
        &here,
        &plain,
        "a.csv",
        rows.iter().fold("text,label\n".to_owned(), |all, (text, label)| format!("{all}{},{label}\n", quoted(text))),
    );
    same(
        &here,
        &plain,
        "a.tsv",
        rows.iter().fold("text\tlabel\n".to_owned(), |all, (text, label)| format!("{all}{text}\t{label}\n")),
    );
}

#[test]
fn a_carriage_return_ends_a_line_only_where_lines_end_so() {
    let (here, plain) = with_reviews();
    for (name, text) in [
        ("fast.txt", lines(|text, label| format!("__label__{label} {text}"))),
        ("first.txt", lines(|text, label| format!("{label} {text}"))),
    ] {
        same(&here, &plain, name, text.trim_end().replace('\n', "\r") + "\n");
    }
    same(
        &here,
        &plain,
        "mixed.tsv",
        "text\tlabel\n".to_owned() + &lines(|text, label| format!("{text}\t{label}")).replacen('\n', "\r", 5),
    );
    let (here, plain) = with_plain(&records(|text, label| json!([text.replace("clock 1 ", "clock\n1 "), label])));
    let table = "text\tlabel\n".to_owned() + &lines(|text, label| format!("{text}\t{label}"));
    for end in ["\n", "\r\n"] {
        same(&here, &plain, "inside.tsv", table.replace('\n', end).replace("clock 1 ", "clock\r1 "));
    }
}

#[test]
fn fasttext_may_have_unlabelled_lines_labels_last_and_quoted_lines() {
    let (here, plain) = with_reviews();
    let found =
        same(&here, &plain, "a.txt", lines(|text, label| format!("__label__{label}\t{text}\n\tThe other {text}")));
    assert_eq!(found["skipped"], 12);
    same(&here, &plain, "last.txt", lines(|text, label| format!("{text} __label__{label}")));
    let (here, plain) = with_plain(&records(|text, label| json!([format!("Dear shop\n\n{text}"), label])));
    same(
        &here,
        &plain,
        "b.txt",
        lines(|text, label| format!("__label__{label}\t{}", quoted(&format!("Dear shop\n\n{text}")))),
    );
}

#[test]
fn a_label_may_follow_an_at_sign_and_yaml_is_refused() {
    let (here, plain) = with_plain(&records(|text, label| json!([format!("Sales @home: {text}"), label])));
    same(&here, &plain, "bank.txt", lines(|text, label| format!("Sales @home: {text}@{label}\r")));
    here.write("tilde.txt", lines(|text, label| format!("Sales of {}~{label}", text.replace(',', ""))));
    here.refuses("inspect tilde.txt", &["--separator"]);
    here.write("tweets.txt", lines(|text, _| format!("{} @user", text.replace(',', ""))));
    here.refuses("inspect tweets.txt", &["no label column"]);
    for name in ["nlu.yml", "nlu"] {
        here.write(name, "version: \"3.1\"\nnlu:\n- intent: greet\n  examples: |\n    - hello there\n");
        here.refuses(&format!("inspect {name}"), &["YAML"]);
    }
}

#[test]
fn a_first_row_that_is_only_guessed_to_be_the_header_is_noted() {
    let (here, _) = with_reviews();
    here.write(
        "a.csv",
        "Neither good nor bad,neutral\n".to_owned() + &lines(|text, label| format!("{},{label}", quoted(text))),
    );
    assert_noted(
        &here.json("inspect a.csv"),
        "line 1 is taken for the header; if it is an example, set --header false",
    );
    assert_eq!(here.json("inspect a.csv --header false")["rows"], 13);
}

#[test]
fn glues_own_files_need_no_flags() {
    let bit = |label: &str| u8::from(label == "pos");
    let (here, plain) = with_plain(&records(
        |text, label| json!({"text": text, "text_b": format!("\" So , {text}"), "label": bit(label)}),
    ));
    let pairs = |label_first: bool| {
        lines(|text, label| {
            if label_first {
                format!("{}\t1\t{}\t{text}\t\" So , {text}", bit(label), text.len() % 2)
            } else {
                format!("1\t2\t3\t{text}\t\" So , {text}\t{}", bit(label))
            }
        })
    };
    same(&here, &plain, "mrpc.tsv", "\u{feff}Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n".to_owned() + &pairs(true));
    same(&here, &plain, "qqp.tsv", "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n".to_owned() + &pairs(false));
    let (here, plain) = with_plain(&records(|text, label| json!([text, bit(label)])));
    same(
        &here,
        &plain,
        "cola.tsv",
        lines(|text, label| {
            format!("s{}\t{}\t{}\t{text}", text.len() % 2, bit(label), ["*", ""][usize::from(bit(label))])
        }),
    );
}

#[test]
fn texts_that_spill_into_unnamed_columns_are_joined_again_and_remarks_are_not() {
    let (here, plain) = with_reviews();
    let row = |text: &str, label: &str| {
        if text.contains("sturdy") { format!("{label},{text},") } else { format!("{label},{},,", quoted(text)) }
    };
    assert_noted(&same(&here, &plain, "spam.csv", "v1,v2,,\n".to_owned() + &lines(row)), "3 texts run on");
    let row = |text: &str, label: &str| {
        format!("{label},{},{}", quoted(text), if text.contains("sturdy") { "check this one again" } else { "" })
    };
    assert_noted(&same(&here, &plain, "remarks.csv", "v1,v2,\n".to_owned() + &lines(row)), "are not read");
}

#[test]
fn several_columns_can_be_joined_into_one_text() {
    let (here, plain) = with_reviews();
    let row = |text: &str, label: &str| {
        let (title, rest) =
            text.split_once(", ").map_or((text.to_owned(), ""), |(title, rest)| (format!("{title},"), rest));
        format!("{label},{},{}", quoted(&title), quoted(rest))
    };
    same(&here, &plain, "a.csv --text title+rest", "mood,title,rest\n".to_owned() + &lines(row));
    same(&here, &plain, "b.csv --text 2+3 --header false", lines(row));
    here.refuses("inspect a.csv --text title+best", &["unknown column `best`"]);
}

const CONTEXT: &str = "The bus leaves at six and returns at six [1].";

#[test]
fn answers_may_be_flat_lists() {
    let question = |id: &str, key: &str, answers: Value, starts: Value| {
        format!(
            "{}\n",
            json!({"id": id, "question": "When?", "context": CONTEXT, key: answers, "answer_start": starts})
        )
    };
    let nested = question("1", "answers", json!({"text": ["at six", "six"], "answer_start": [34, 37]}), Value::Null)
        + &question("2", "answers", json!([{"text": "[1]", "answer_start": 41}]), Value::Null);
    let (here, plain) = with_plain(&nested);
    for (key, second) in [("answers", json!(["[1]"])), ("answer", json!("[1]"))] {
        let flat =
            question("1", key, json!(["at six", "six"]), json!([34, 37])) + &question("2", key, second, json!(41));
        assert_eq!(same(&here, &plain, "flat.jsonl", flat)["repaired"], 0);
        here.write("p.json", r#"{"1": "six", "2": "[1]"}"#);
        assert_eq!(here.json("score flat.jsonl --predictions p.json")["exact_match"], 100.0);
    }
}

/// Exact match and F1, to two decimals, and the whole of `score --json`.
fn score(here: &Workspace, golds: &[&[&str]], name: &str, predictions: &str) -> (String, Value) {
    let question = |(answers, id): (&&[&str], usize)| {
        format!(
            "{}\n",
            json!({"id": format!("q{id}"), "question": "?", "context": answers.join(" "), "answers": answers})
        )
    };
    here.write("gold.jsonl", golds.iter().zip(1..).map(question).collect::<String>());
    here.write(name, predictions);
    let found = here.json(&format!("score gold.jsonl --predictions {name}"));
    (format!("{:.2} {:.2}", found["exact_match"].as_f64().unwrap(), found["f1"].as_f64().unwrap()), found)
}

#[test]
fn the_likeliest_of_several_predictions_is_scored_and_two_of_equal_rank_are_refused() {
    let here = Workspace::new();
    for (name, predictions) in [
        (
            "a.json",
            r#"{"q1": [{"text": "no", "probability": 0.1}, {"text": "red bus", "probability": 0.9}], "q2": ["six", "no"]}"#,
        ),
        (
            "b.json",
            r#"{"q1": {"answer": "red bus"}, "q2": [{"text": "no", "start_logit": 3, "end_logit": 0}, {"text": "six", "start_logit": 2, "end_logit": 2}]}"#,
        ),
        ("c.csv", "id,prediction,score\nq1,no,0.1\nq1,red bus,0.8\nq2,six,0.6\nq2,no,0.3\n"),
        ("d.json", r#"{"q1": "red bus", "q2": "six", "q1": "red bus"}"#),
    ] {
        assert_eq!(score(&here, &[&["red bus"], &["six"]], name, predictions).0, "100.00 100.00", "{name}");
    }
    here.write("twice.json", r#"{"q1": "red bus", "q2": "six", "q1": "no"}"#);
    here.refuses("score gold.jsonl --predictions twice.json", &["twice.json: \"q1\" has a second"]);
    here.write("other.json", r#"{"0": "red bus", "1": "six"}"#);
    here.refuses("score gold.jsonl --predictions other.json", &["no id", "\"0\"", "\"q1\""]);
    assert!(!here.path("reports").exists());
}

#[test]
fn scripts_without_spaces_are_scored_by_characters() {
    let here = Workspace::new();
    // Two of four characters, three of three, and `1990` but not `年`: F1 is 2/3, 1 and 2/3.
    let predictions = r#"{"q1": "东门", "q2": "「さくら」。", "q3": "1990"}"#;
    assert_eq!(score(&here, &[&["学校东门"], &["さくら"], &["1990年"]], "p.json", predictions).0, "33.33 77.78");
    assert!(here.run("score gold.jsonl --predictions p.json").contains("character"));
    // One such answer among English ones changes no rule.
    assert_eq!(
        score(&here, &[&["学校东门"], &["a"], &["b"], &["c"], &["d"]], "p.json", r#"{"q1": "东门"}"#).0,
        "0.00 0.00"
    );
}

#[test]
fn unanswerable_questions_are_scored_as_squad_2_scores_them() {
    let here = Workspace::new();
    let predictions = r#"{"q1": "the", "q2": "", "q3": "red", "q4": "", "q5": "bus"}"#;
    let (total, found) = score(&here, &[&["A"], &["F", "."], &["red bus"], &[], &[]], "p.json", predictions);
    assert_eq!(total, "40.00 53.33");
    assert_eq!(
        found["unanswerable"],
        json!({"exact_match": 50.0, "f1": 50.0, "questions": 2, "kinds": found["unanswerable"]["kinds"]})
    );
    assert!(
        found["answerable"]["questions"] == 3
            && (found["answerable"]["f1"].as_f64().unwrap() - 500.0 / 9.0).abs() < 1e-9
    );
    assert!(
        here.run("score gold.jsonl --predictions p.json").contains("2 questions with no answer: exact match 50.00")
    );
    // SQuAD 1.1's script keeps a gold answer of nothing, and gives a match with it no F1.
    let (total, found) = score(&here, &[&["F", "."]], "p.json", r#"{"q1": ""}"#);
    assert!(total == "100.00 0.00" && found.get("answerable").is_none());
}

const TOPICS: [&str; 3] = ["cost", "late", "worn"];

/// Each text of `reviews` with one or two of `TOPICS`.
fn topics(line: impl Fn(&str, &[&str]) -> String) -> String {
    let sets: [&[usize]; 6] = [&[0], &[1], &[0, 1], &[2], &[2, 1], &[1, 0]];
    let own = |row: usize| sets[row % 6].iter().map(|&topic| TOPICS[topic]).collect::<Vec<_>>();
    reviews().iter().enumerate().map(|(row, (text, _))| line(text, &own(row)) + "\n").collect()
}

#[test]
fn every_way_of_writing_several_labels_gives_the_same_examples() {
    let (here, plain) = with_plain(&topics(|text, own| json!({"text": text, "labels": own}).to_string()));
    assert_eq!((&plain["task"], &plain["labels"]), (&json!("multi_label"), &json!({"cost": 6, "late": 8, "worn": 4})));
    let table = |header: &str, cells: &dyn Fn(&[&str]) -> String| {
        header.to_owned() + &topics(|text, own| format!("{},{}", quoted(text), cells(own)))
    };
    for separator in ["|", ",", ", ", ";", "#", "+", " "] {
        same(&here, &plain, "joined.csv", table("text,labels\n", &|own| quoted(&own.join(separator))));
        assert_eq!(here.json("inspect joined.csv --task multi_label")["digest"], plain["digest"]);
    }
    assert_eq!(here.json("inspect joined.csv --task classification")["labels"].as_object().unwrap().len(), 6);
    same(&here, &plain, "python.csv", table("text,labels\n", &|own| format!("\"['{}']\"", own.join("', '"))));
    let bits = |own: &[&str]| TOPICS.map(|topic| u8::from(own.contains(&topic)).to_string()).join(",");
    same(&here, &plain, "columns.csv", table("text,cost,late,worn\n", &bits));
    same(&here, &plain, "sparse.csv", table("text,cost,late,worn\n", &|own| bits(own).replace('0', "")));
    same(
        &here,
        &plain,
        "rival.csv --label cost+late+worn",
        table("text,cost,late,worn,shop\n", &|own| format!("{},{}", bits(own), own[0])),
    );
    here.refuses("inspect rival.csv", &["--label shop or join them with --label cost+late+worn"]);
    same(
        &here,
        &plain,
        "numbered.csv --label topic1+topic2",
        table("text,topic1,topic2\n", &|own| format!("{},{}", own[0], own.get(1).unwrap_or(&""))),
    );
    here.refuses("inspect numbered.csv", &["--label topic1+topic2"]);
    for gap in [" ", " , ", ","] {
        let labels = |own: &[&str]| own.iter().map(|topic| format!("__label__{topic}")).collect::<Vec<_>>().join(gap);
        same(&here, &plain, "fast.txt", topics(|text, own| format!("{} {text}", labels(own))));
    }
    let cats = |own: &[&str]| TOPICS.iter().map(|topic| (*topic, own.contains(topic))).collect::<Value>();
    same(&here, &plain, "cats.jsonl", topics(|text, own| json!({"text": text, "cats": cats(own)}).to_string()));
    here.write("vectors.csv", table("text,label\n", &|own| format!("\"[{}]\"", bits(own))));
    assert_eq!(here.json("inspect vectors.csv")["labels"], json!({"0": 6, "1": 8, "2": 4}));
}

#[test]
fn labels_that_only_look_like_several_are_classes_or_are_refused() {
    let here = Workspace::new();
    let write = |labels: &[&str]| {
        here.write(
            "a.tsv",
            (0..24).fold("text\tlabel\n".to_owned(), |all, row| {
                format!("{all}Text number {row}\t{}\n", labels[row % labels.len()])
            }),
        );
    };
    for labels in [
        &["FOOD#PRICE", "FOOD#TASTE", "WINE#PRICE"][..],
        &["Food, Drink", "Home", "[deleted]"],
        &["very good", "good", "very bad", "bad"],
        &["1", "1,5", "2", "2,5", "5"],
    ] {
        write(labels);
        let found = here.json("inspect a.tsv");
        assert!(found["task"] == "classification" && found["notes"] == json!([]), "{found}");
        assert_eq!(found["labels"].as_object().unwrap().len(), labels.len());
    }
    write(&["sport", "sport|golf", "news"]);
    assert_noted(&here.json("inspect a.tsv"), "if it is several labels, set --task multi_label");
    write(&["1", "2", "3", "1,2", "2,3"]);
    here.refuses("inspect a.tsv", &["line 5", "one number or two labels", "--task multi_label"]);
    assert_eq!(here.json("inspect a.tsv --task multi_label")["labels"].as_object().unwrap().len(), 3);
    write(&["['a', 'a', 'b', 'a']", "['b', 'b', 'b', 'a']"]);
    here.refuses("inspect a.tsv", &["votes"]);
    write(&["[0.2, 0.8]", "[0.7, 0.3]"]);
    here.refuses("inspect a.tsv", &["neither a name nor a list of names"]);
}

/// Words with their tags in BIO, IOB1 and BIOES.
const SENTENCES: [&[[&str; 4]]; 3] = [
    &[
        ["Zoé", "B-PER", "I-PER", "S-PER"],
        ["saw", "O", "O", "O"],
        ["New", "B-LOC", "I-LOC", "B-LOC"],
        ["York", "I-LOC", "I-LOC", "E-LOC"],
    ],
    &[
        ["#", "O", "O", "O"],
        ["\"", "O", "O", "O"],
        ["Oslo", "B-LOC", "I-LOC", "S-LOC"],
        ["Bergen", "B-LOC", "B-LOC", "S-LOC"],
        [",", "O", "O", "O"],
    ],
    &[["Nobody", "O", "O", "O"], ["saw", "O", "O", "O"], ["it", "O", "O", "O"]],
];

fn sentences(sentence: impl Fn(usize, &[[&str; 4]]) -> String) -> String {
    SENTENCES.iter().enumerate().map(|(index, words)| sentence(index, words) + "\n").collect()
}

fn column<'a>(words: &[[&'a str; 4]], column: usize) -> Vec<&'a str> {
    words.iter().map(|word| word[column]).collect()
}

#[test]
fn every_way_of_writing_tags_gives_the_same_sentences() {
    let (here, plain) = with_plain(&sentences(|_, words| {
        json!({"tokens": column(words, 0), "ner_tags": column(words, 1)}).to_string()
    }));
    assert_eq!(
        (&plain["task"], &plain["rows"], &plain["labels"]),
        (&json!("tagging"), &json!(3), &json!({"LOC": 3, "PER": 1}))
    );
    let rows = |row: &dyn Fn(usize, usize, &[&str; 4]) -> String| {
        sentences(|index, words| words.iter().zip(1..).map(|(word, id)| row(index, id, word) + "\n").collect())
    };
    for scheme in 1..4 {
        for (name, gap) in [("a.conll", "\t"), ("a.txt", " "), ("a.tsv", "\t"), ("a", " NN ")] {
            let found = same(
                &here,
                &plain,
                name,
                "-DOCSTART- -X- O\n\n".to_owned() + &rows(&|_, _, word| format!("{}{gap}{}", word[0], word[scheme])),
            );
            assert_eq!(found["repaired"], 0, "{found}");
        }
    }
    let conll_u = rows(&|_, id, word| {
        format!(
            "{}{id}\t{}\t_\tX\t_\t_\t0\t_\t_\t{}",
            if id == 1 { "# text = a\tb\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n" } else { "" },
            word[0],
            word[1]
        )
    });
    same(&here, &plain, "a.conllu --label misc", conll_u.replace('\n', "\r\n"));
    assert_eq!(here.json("inspect a.conllu")["labels"], json!({"X": 12}));
    let numbered = rows(&|index, id, word| {
        format!(
            "{},{},NN,{}",
            if id == 1 { format!("Sentence: {index}") } else { String::new() },
            quoted(word[0]),
            word[1]
        )
    });
    same(&here, &plain, "kaggle.csv", "Sentence #,Word,POS,Tag\n".to_owned() + &numbered.replace("\n\n", "\n"));
    let gaps = "text,label\n".to_owned() + &rows(&|_, _, word| format!("{},{}", quoted(word[0]), word[1]));
    same(&here, &plain, "gaps.csv", &gaps);
    same(&here, &plain, "quoted.txt", rows(&|_, _, word| format!("{}\t{}", quoted(word[0]), quoted(word[1]))));
    same(&here, &plain, "reversed.txt", rows(&|_, _, word| format!("{}\t{}\tchecked", word[1], word[0])));
    here.write("phrases.csv", gaps.replace("saw", "did see"));
    here.refuses("inspect phrases.csv", &["the labels are the tags of words", "--task classification"]);
    here.write("endless.csv", gaps.replace("\n\n", "\n"));
    here.refuses("inspect endless.csv", &["where a sentence ends", "--task classification"]);
    assert_eq!(here.json("inspect endless.csv --task classification")["rows"], 12);

    let joined = |words: &[[&str; 4]], index: usize| column(words, index).join(" ");
    same(
        &here,
        &plain,
        "joined.csv",
        "text,label\n".to_owned()
            + &sentences(|_, words| format!("{},{}", quoted(&joined(words, 0)), joined(words, 3))),
    );
    here.write("seq.out", sentences(|_, words| joined(words, 1)));
    same(&here, &plain, "seq.in seq.out", sentences(|_, words| joined(words, 0)));
    let with_intents = sentences(|index, words| {
        json!({"text": joined(words, 0), "label": index % 2, "slots": joined(words, 1)}).to_string()
    });
    same(&here, &plain, "intents.jsonl --task tagging", with_intents);
    assert_noted(&here.json("inspect intents.jsonl"), "`slots` tags the words; --task tagging");

    let texts = ["Zoé saw New York", "#\"Oslo  Bergen,", "Nobody saw it"];
    let spans: [&[(usize, usize, &str)]; 3] = [&[(8, 16, "LOC"), (0, 3, "PER")], &[(2, 6, "LOC"), (8, 14, "LOC")], &[]];
    let each = |index: usize, span: fn(usize, usize, &str) -> Value| {
        spans[index].iter().map(|&(start, end, kind)| span(start, end, kind)).collect::<Value>()
    };
    let exports: [&dyn Fn(usize) -> Value; 5] = [
        &|index| json!({"text": texts[index], "label": spans[index]}),
        &|index| json!([texts[index], {"entities": spans[index]}]),
        &|index| json!({"text": texts[index], "relations": [], "entities": each(index, |start, end, kind| json!({"label": kind, "start_offset": start, "end_offset": end}))}),
        &|index| json!({"text": texts[index], "answer": "accept", "spans": (index < 2).then(|| each(index, |start, end, kind| json!({"start": start, "end": end, "label": kind})))}),
        &|index| json!({"data": {"text": texts[index]}, "annotations": [{"result": each(index, |start, end, kind| json!({"from_name": "ner", "type": "labels", "value": {"start": start, "end": end, "labels": [kind]}}))}]}),
    ];
    for export in exports {
        assert_eq!(same(&here, &plain, "spans.jsonl", sentences(|index, _| export(index).to_string()))["repaired"], 0);
    }
}

#[test]
fn malformed_tags_and_spans_are_repaired_or_skipped_and_counted_with_their_lines() {
    let (here, plain) =
        with_plain(r#"[{"tokens": ["Ann", "saw", "New", "York"], "tags": ["B-PER", "O", "B-LOC", "I-LOC"]}]"#);
    let found = same(&here, &plain, "a.conll", "No O\ntag\n\nAnn B-PER\nsaw O\nNew I-LOC\nYork I-LOC\n");
    assert_noted(
        &found,
        "repaired 1 entity span that had no B tag, by starting it at its first word (a.conll, line 4, word 3)",
    );
    assert_noted(&found, "skipped 1 row with a line that has too few or too many fields (a.conll, line 2)");
    assert_noted(&same(&here, &plain, "b.conll", "Ann S-PER\nsaw O\nNew B-LOC\nYork I-LOC\n"), "no E tag");
    let rows = [
        json!({"text": "Ann saw New York", "label": [[0, 2, "PER"], [12, 16, "ORG"], [8, 16, "LOC"]]}),
        json!({"text": "Short", "label": [[0, 9, "PER"]]}),
        json!({"text": "😀 Bob", "label": [{"start": 3, "end": 5, "label": "PER", "text": "Bob"}]}),
    ];
    let found = same(&here, &plain, "c.jsonl", rows.map(|row| format!("{row}\n")).concat());
    assert_eq!((&found["repaired"], &found["skipped"]), (&json!(2), &json!(2)));
    assert_noted(&found, "that cut a word, by widening it to the whole word (c.jsonl, line 1)");
    assert_noted(&found, "outside the text (c.jsonl, line 2)");
}

#[test]
fn a_list_of_words_with_classes_is_not_taken_for_tagged_sentences() {
    let here = Workspace::new();
    let row = |row: usize| format!("word{row}\t{}\n{}", ["pos", "neg"][row % 2], if row % 5 == 4 { "\n" } else { "" });
    here.write("words.txt", (0..30).map(row).collect::<String>());
    assert_eq!(here.json("inspect words.txt")["labels"], json!({"neg": 15, "pos": 15}));
    here.write(
        "tagged.txt",
        "The DET\ncat NOUN\nsat VERB\n\nThe DET\ndog NOUN\nsat VERB\n\nA DET\ncat NOUN\nran VERB\n",
    );
    let found = here.json("inspect tagged.txt");
    assert_eq!((&found["task"], &found["rows"]), (&json!("tagging"), &json!(3)));
}
