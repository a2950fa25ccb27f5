//! Tagged and multi-label files in layouts that could be taken for others. Each is read rightly, or refused with its cause.

use serde_json::{Value, json};

use crate::layouts::{assert_noted, same};
use crate::workspace::Workspace;

/// An entity is written as its type, a colon, and its words with `_` between them.
const SENTENCES: [&str; 6] = [
    "🌧 🌧 Storms hit LOC:Cape_Verro on DATE:Sunday .",
    "ORG:Tallow_Works hired nine people in LOC:Ostrey .",
    "Nothing was said about it .",
    "🌧 🌧 The train to LOC:Ostrey stops in DATE:late_May .",
    "She left ORG:Pell_and_Sons on DATE:Friday .",
    "The road to LOC:Upper_Hale is shut .",
];

/// A sentence's words, and its entities as their first word, the word after their last, and their type.
type Sentence = (Vec<&'static str>, Vec<(usize, usize, &'static str)>);

fn sentences() -> Vec<Sentence> {
    let parse = |sentence: &'static str| {
        let (mut words, mut entities) = (Vec::new(), Vec::new());
        for item in sentence.split(' ') {
            let (start, (kind, text)) = (words.len(), item.split_once(':').unwrap_or(("", item)));
            words.extend(text.split('_'));
            entities.extend((!kind.is_empty()).then_some((start, words.len(), kind)));
        }
        (words, entities)
    };
    SENTENCES.map(parse).into()
}

fn tags((words, entities): &Sentence) -> Vec<String> {
    let mut tags = vec!["O".to_owned(); words.len()];
    for &(start, end, kind) in entities {
        (start..end).for_each(|word| tags[word] = format!("{}-{kind}", if word == start { "B" } else { "I" }));
    }
    tags
}

/// `line` is given each word's number from 1, the word and its tag.
fn conll(before: &str, line: impl Fn(usize, &str, &str) -> String) -> String {
    let block = |sentence: &Sentence| {
        let words = sentence.0.iter().zip(tags(sentence)).zip(1..);
        before.to_owned()
            + &words.map(|((word, tag), number)| line(number, word, &tag) + "\n").collect::<String>()
            + "\n"
    };
    sentences().iter().map(block).collect()
}

fn each(line: impl Fn(&Sentence) -> String) -> String {
    sentences().iter().map(|sentence| line(sentence) + "\n").collect()
}

fn with_plain() -> (Workspace, Value) {
    let here = Workspace::new();
    here.write("plain.conll", conll("", |_, word, tag| format!("{word} {tag}")));
    let plain = here.json("inspect plain.conll");
    assert_eq!(plain["labels"], json!({"DATE": 3, "LOC": 4, "ORG": 2}));
    (here, plain)
}

#[test]
fn a_column_of_nested_entities_is_offered_and_not_taken() {
    let (here, plain) = with_plain();
    let line = |number, word: &str, tag: &str| {
        format!("{number}\t{word}\t{tag}\t{}", if word == "Pell" { "B-LOC" } else { "O" })
    };
    assert_noted(&same(&here, &plain, "nested.tsv", conll("", line)), "--label 4");
    same(&here, &plain, "comments.tsv", conll("#\ta paper, page 2\t[2021-03-04]\t\n", line));
    let inner = |own: &Sentence| Vec::from_iter(own.0.iter().map(|word| if *word == "Pell" { "B-LOC" } else { "O" }));
    let lists = each(|own| json!({"tokens": own.0, "outer": tags(own), "inner": inner(own)}).to_string());
    assert_noted(&same(&here, &plain, "lists.jsonl", lists), "--label inner");
    same(&here, &plain, "rows.csv", "n,word,outer,inner\n".to_owned() + &conll("", line).replace('\t', ","));
    same(
        &here,
        &plain,
        "three.tsv",
        conll("#\ta paper\t[2021-03-04]\n", |number, word, tag| format!("{number}\t{word}\t{tag}")),
    );
}

#[test]
fn words_that_are_all_numbers_are_refused_with_a_flag_that_works() {
    let (here, plain) = with_plain();
    same(
        &here,
        &plain,
        "offsets.conll --text 2",
        conll("", |number, word, tag| format!("{} {word} {tag}", 200 + number)),
    );
    here.refuses("inspect offsets.conll", &["nearly all numbers", "--text"]);
}

#[test]
fn tags_in_other_spellings_are_the_same_tags() {
    let (here, plain) = with_plain();
    let spellings: [fn(&str) -> String; 4] = [
        |tag| tag.rsplit('-').collect::<Vec<_>>().join("-"),
        |tag| tag.rsplit('-').collect::<Vec<_>>().join("_"),
        |tag| tag.replace('-', "_"),
        str::to_lowercase,
    ];
    for spell in spellings {
        same(&here, &plain, "spelt.txt", conll("", |_, word, tag| format!("{word} {}", spell(tag))));
        let record =
            |own: &Sentence| json!({"tokens": own.0, "tags": Vec::from_iter(tags(own).iter().map(|tag| spell(tag)))});
        same(&here, &plain, "spelt.jsonl", each(|own| record(own).to_string()));
    }
}

#[test]
fn tags_are_found_beside_their_words_and_among_attributes() {
    let (here, plain) = with_plain();
    for (name, between) in [("bars.iob", "|"), ("bars.txt", "|X|"), ("slashes.txt", "/")] {
        let items = |own: &Sentence| {
            Vec::from_iter(own.0.iter().zip(tags(own)).map(|(word, tag)| format!("{word}{between}{tag}")))
        };
        same(&here, &plain, name, each(|own| items(own).join(" ")));
    }
    let misc = conll("# sent_id = 1\n", |number, word, tag| {
        format!("{number}\t{word}\t_\tX\t_\t_\t0\tdep\t_\tSpaceAfter=No|name={tag}")
    });
    same(&here, &plain, "misc.conllu --label misc", &misc);
    same(&here, &plain, "misc.conllu --label name", &misc);
    assert_noted(&here.json("inspect misc.conllu"), "`name` has tags of entities");

    here.write(
        "spaced.conll",
        conll("", |_, word, tag| format!("{word} -X- _ {}", tag.replace("ORG", "Company name"))),
    );
    assert_eq!(here.json("inspect spaced.conll")["labels"], json!({"Company name": 2, "DATE": 3, "LOC": 4}));
}

#[test]
fn an_intent_among_the_tags_is_refused() {
    let here = Workspace::new();
    here.write("intents.iob", each(|own| format!("BOS {} EOS\tO {} news", own.0.join(" "), tags(own).join(" "))));
    here.refuses("inspect intents.iob", &["line 1: \"news\" stands among tags", "intent"]);
}

#[test]
fn offsets_are_counted_in_the_units_that_fit() {
    let (here, plain) = with_plain();
    type Length = fn(&str) -> usize;
    let units: [(Length, usize, &str); 3] = [
        (|text| text.encode_utf16().count(), 0, "UTF-16"),
        (str::len, 0, "bytes"),
        (|text| text.chars().count(), 1, "include their end"),
    ];
    for (length, less, note) in units {
        let record = |(words, entities): &Sentence| {
            let before = |word: usize| words[..word].iter().map(|own| length(own) + 1).sum::<usize>();
            let spans = entities.iter().map(|&(start, end, kind)| json!([before(start), before(end) - 1 - less, kind]));
            json!({"text": words.join(" "), "label": Value::from_iter(spans)}).to_string()
        };
        assert_noted(&same(&here, &plain, "spans.jsonl", each(record)), note);
    }
    // One span that is a letter short does not make the others include their end.
    let rows = [("Ostrey, at last", 6), ("In Hale", 0), ("Verro is near", 4), ("Tallow hired me", 6)];
    let slip = rows.map(|(text, end)| {
        format!("{}\n", json!({"text": text, "label": if end > 0 { json!([[0, end, "LOC"]]) } else { json!([]) }}))
    });
    here.write("slip.jsonl", slip.concat());
    assert!(here.run("inspect slip.jsonl").contains(", character spans in column"));
    let spans = |own: &Sentence, span: fn(usize, usize, &str) -> Value| {
        Value::from_iter(own.1.iter().map(|&(start, end, kind)| span(start, end, kind)))
    };
    let inclusive = |own: &Sentence| json!({"tokenized_text": own.0, "ner": spans(own, |start, end, kind| json!([start, end - 1, kind]))});
    assert_noted(
        &same(&here, &plain, "words.jsonl", each(|own| inclusive(own).to_string())),
        "count words and include",
    );
    let objects = |own: &Sentence| {
        let entities = spans(own, |start, end, kind| json!({"type": kind, "start": start, "end": end}));
        json!({"tokens": own.0, "entities": entities, "relations": []}).to_string()
    };
    same(&here, &plain, "objects.jsonl", each(objects));
    same(&here, &plain, "objects.jsonl --text tokens", each(objects));

    here.write(
        "neither.jsonl",
        each(|own| {
            json!({"tokens": own.0, "spans": spans(own, |start, end, kind| json!([6 * start, 6 * end, kind]))})
                .to_string()
        }),
    );
    here.refuses("inspect neither.jsonl", &["the spans do not count those words"]);
}

#[test]
fn a_second_type_of_a_span_is_counted_and_an_unknown_form_of_span_is_shown_the_known_one() {
    let here = Workspace::new();
    let value = json!({"start": 0, "end": 4, "text": "Pell", "labels": ["ORG", "EMPLOYER"]});
    let result = json!([{"from_name": "label", "type": "labels", "value": value}]);
    here.write(
        "two.json",
        json!([{"data": {"text": "Pell hired me"}, "annotations": [{"result": result}]}]).to_string(),
    );
    assert!(here.run("inspect two.json").contains("1 entity span that overlapped"));

    here.write(
        "by-type.jsonl",
        format!("{}\n", json!({"text": "他去了柳溪村。", "label": {"place": {"柳溪村": [[3, 5]]}}})).repeat(3),
    );
    for flags in ["", " --task tagging"] {
        here.refuses(&format!("inspect by-type.jsonl{flags}"), &["[[0, 4, \"LOC\"]]"]);
    }
}

#[test]
fn lists_without_quotes_and_vectors_without_brackets_are_several_labels() {
    let here = Workspace::new();
    let file = |labels: [&str; 4]| {
        "text,labels\n".to_owned()
            + &labels.iter().zip(0..).map(|(label, row)| format!("Text {row},\"{label}\"\n")).collect::<String>()
    };
    for (labels, expected) in [
        (["[slow, very dear]", "[slow]", "[]", "[torn, slow]"], json!({"slow": 3, "torn": 1, "very dear": 1})),
        (["{slow,torn}", "{slow}", "{torn}", "{slow}"], json!({"slow": 3, "torn": 2})),
        (["0 1 1", "1 0 0", "0 0 1", "0 0 0"], json!({"0": 1, "1": 1, "2": 2})),
        (["0,1,1", "1,0,0", "0,0,1", "0,0,0"], json!({"0": 1, "1": 1, "2": 2})),
    ] {
        here.write("labels.csv", file(labels));
        for flags in ["", " --task multi_label"] {
            let found = here.json(&format!("inspect labels.csv{flags}"));
            assert!(found["task"] == "multi_label" && found["labels"] == expected, "{found}");
        }
    }
    here.write("labels.csv", file(["+", "-", "0", "-"]));
    assert_eq!(here.json("inspect labels.csv")["labels"], json!({"+": 1, "-": 2, "0": 1}));
}

#[test]
fn chats_and_lists_are_not_read_as_texts() {
    let here = Workspace::new();
    let chat = |own: &Sentence| json!({"messages": [{"role": "user", "content": own.0.join(" ")}, {"role": "assistant", "content": "news"}]});
    here.write("chats.jsonl", each(|own| chat(own).to_string()));
    for flags in ["", " --text messages"] {
        here.refuses(&format!("inspect chats.jsonl{flags}"), &["`messages` holds chats"]);
    }
    here.write("lists.jsonl", each(|own| json!({"text": own.0, "label": own.1.len()}).to_string()));
    here.refuses("inspect lists.jsonl", &["holds lists, and not texts", "--task"]);
    here.run("inspect lists.jsonl --task classification");
}
