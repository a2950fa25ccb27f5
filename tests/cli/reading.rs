//! Files as people have them.

use std::io::Write;

use serde_json::json;

use crate::workspace::Workspace;

const ROWS: [(&str, &str); 8] = [
    ("A café, \"really\" good; yes", "pos"),
    ("NA", "neg"),
    ("\"Quoted\" at the start… and on", "None"),
    ("007", "pos"),
    ("null", "neg"),
    ("Two\nlines, of it", "None"),
    ("It costs 4,50 or so", "pos"),
    ("n/a", "neg"),
];

fn delimited(separator: &str, end: &str) -> String {
    let quote = |text: &str| {
        if text.contains(['"', '\n']) || text.contains(separator) {
            format!("\"{}\"", text.replace('"', "\"\""))
        } else {
            text.into()
        }
    };
    ROWS.iter().fold(format!("text{separator}label{end}"), |all, (text, label)| {
        format!("{all}{}{separator}{label}{end}", quote(text))
    })
}

#[test]
fn every_way_of_saving_gives_the_same_digest() {
    let here = Workspace::new();
    let records: Vec<_> = ROWS.iter().map(|(text, label)| json!({"label": label, "text": text})).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(delimited("\t", "\n").as_bytes()).unwrap();
    let files: Vec<(&str, Vec<u8>)> = vec![
        ("plain.csv", delimited(",", "\n").into()),
        ("excel.csv", format!("\u{feff}sep=;\r\n{};\r\n", delimited(";", "\r\n")).into()),
        ("mac.csv", delimited(",", "\r").trim_end().into()),
        ("titled.csv", format!("My reviews\n\n{}", delimited(",", "\n")).into()),
        ("headless.csv", delimited(",", "\n").replace("text,label\n", "").into()),
        ("renamed.csv", delimited(",", "\n").replace("text,label", "Rezension,Urteil").into()),
        ("decomposed.csv", delimited(",", "\n").replace('é', "e\u{301}").into()),
        ("windows.csv", encoding_rs::WINDOWS_1252.encode(&delimited(",", "\r\n")).0.into()),
        (
            "unicode.txt",
            format!("\u{feff}{}", delimited("\t", "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("packed.tsv.gz", gzip.finish().unwrap()),
        ("lines.jsonl", records.iter().map(|record| format!("{record}\n\n")).collect::<String>().into()),
        ("list.json", format!("{:#}", json!(records)).into()),
        ("columns.json", json!({"text": ROWS.map(|row| row.0), "label": ROWS.map(|row| row.1)}).to_string().into()),
    ];
    files.iter().for_each(|(name, bytes)| here.write(name, bytes));
    ROWS.iter().zip(0..).for_each(|((text, label), index)| here.write(&format!("folders/{label}/{index}.txt"), text));
    here.run("augment plain.csv --method duplicate -o copy.parquet");
    let expected = here.json("inspect plain.csv");
    assert_eq!((&expected["rows"], &expected["labels"]), (&json!(8), &json!({"neg": 3, "None": 2, "pos": 3})));
    for name in files.iter().map(|(name, _)| *name).chain(["folders", "copy.parquet"]) {
        assert_eq!(here.json(&format!("inspect {name}"))["digest"], expected["digest"], "{name}");
    }
    here.write("plain.csv", delimited(",", "\n").replace("007", "7"));
    assert_ne!(here.json("inspect plain.csv")["digest"], expected["digest"]);
}

#[test]
fn a_loose_quote_swallows_no_row() {
    let here = Workspace::new();
    let rows = ["\"Well, he said\t1", "a plain one\t0", "and so it ends\"\t1", "5\" nails\t0"];
    here.write("loose.tsv", format!("sentence\tlabel\n{}\n", rows.join("\n")));
    assert_eq!(here.json("inspect loose.tsv")["rows"], 4);
    here.write("open.csv", "text,label\nfine,1\n\"never closed, alas,0\nnext,1\n");
    here.refuses("inspect open.csv", &["open.csv: line 3 has 3 fields"]);
    here.write("broken.jsonl", "{\"text\": \"a\", \"label\": 1}\n{\"text\": \"b\" \"label\": 0}\n");
    here.refuses("inspect broken.jsonl", &["line 2"]);
}

#[test]
fn stray_bytes_are_text_and_not_line_ends() {
    let here = Workspace::new();
    here.write("rt.pos", b"good \x85 very good , this one \nfine film of its kind \n");
    here.write("rt.neg", b"bad \xf0 and dull from the start \nthin plot \nlong \n");
    assert_eq!(here.json("inspect rt.pos rt.neg")["labels"], json!({"neg": 3, "pos": 2}));
    here.run("augment rt.pos rt.neg --method duplicate -o out.jsonl");
    assert_eq!(here.json_lines("out.jsonl")[0]["text"], "good … very good , this one ");
}

#[test]
fn an_encoding_other_than_utf8_is_named_and_one_that_cannot_be_read_is_refused() {
    let here = Workspace::new();
    let table =
        |text: &str| (0..6).fold("text,label\n".to_owned(), |all, row| format!("{all}{text} {row},{}\n", row % 2));
    for (encoding, text) in [
        (encoding_rs::WINDOWS_1252, "Très déçu par la théière"),
        (encoding_rs::WINDOWS_1251, "Этот чайник работает хорошо"),
        (encoding_rs::GBK, "这个水壶很好用，外观也漂亮"),
    ] {
        here.write("utf8.csv", table(text));
        here.write("other.csv", encoding.encode(&table(text)).0);
        here.write("folders/a/1.txt", encoding.encode(&table(text)).0);
        let (plain, other) = (here.json("inspect utf8.csv"), here.json("inspect other.csv"));
        assert_eq!((&other["digest"], &plain["notes"]), (&plain["digest"], &json!([])));
        for found in [other, here.json("inspect folders")] {
            assert!(found["notes"].to_string().contains(&format!("read as {}", encoding.name())), "{found}");
        }
        here.refuses("inspect other.csv --encoding utf-8", &["line 2 is not valid UTF-8", "--encoding"]);
    }
    here.write("utf8.csv", table("Zoé"));
    here.write("bare.csv", table("Zoé").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    here.refuses("inspect bare.csv", &["UTF-16", "--encoding"]);
    assert_eq!(here.json("inspect bare.csv --encoding utf-16le")["digest"], here.json("inspect utf8.csv")["digest"]);
}

#[test]
fn a_named_dataset_states_its_encoding_but_not_that_of_the_users_files() {
    let here = Workspace::new();
    let questions = |word: &str| (0..30).map(|row| format!("A{}:b {word} {row} ?\n", row % 2)).collect::<String>();
    // These two bytes are also valid UTF-8, so only the catalogue can say that they are two characters.
    here.write("copies/trec/train_5500.label", questions("é"));
    here.write("copies/trec/TREC_10.label", questions("Who"));
    here.write("same.label", questions("Ã©") + &questions("Who"));
    assert_eq!(here.json("inspect trec --data-dir copies")["digest"], here.json("inspect same.label")["digest"]);
    here.write("mine.label", questions("Où"));
    here.edit("path = \"data.csv\"", "name = 'trec'\ntest = 'mine.label'");
    let (_, said) = Workspace::finish(here.command("run s.toml --until prepare --data-dir copies"), 0);
    assert!(said.contains("train_5500.label: read as windows-1252") && !said.contains("mine.label: read as"), "{said}");
}

#[test]
fn rows_without_a_gold_label_are_counted() {
    let here = Workspace::new();
    let pairs = |labels: &[&str]| {
        labels.iter().zip(0..).fold("premise,hypothesis,label\n".to_owned(), |all, (label, index)| {
            format!("{all}p {index},h {index},{label}\n")
        })
    };
    for (labels, rows, classes) in [
        (&["a", "b", "-", ""][..], 2, 2),
        (&["0", "1", "2", "-1"], 3, 3),
        (&["-1", "1", "-1"], 3, 2),
        (&["Yes", "yes ", "no", "1.0", "1"], 5, 3),
    ] {
        here.write("pairs.csv", pairs(labels));
        let found = here.json("inspect pairs.csv");
        assert_eq!(
            (&found["rows"], &found["skipped"], found["labels"].as_object().unwrap().len()),
            (&json!(rows), &json!(labels.len() - rows), classes)
        );
    }
    here.write("pairs.csv", pairs(&["-1", "-1"]));
    here.refuses("inspect pairs.csv", &["2 rows with no gold label"]);
}

#[test]
fn a_workbook_fasttext_and_parquets_label_names_give_the_same_examples() {
    let here = Workspace::new();
    here.write("plain.csv", "text,label\nA fine film.,pos\nNA,neg\n007,neg\nZoé liked it,pos\n");
    here.write("fast.txt", "__label__pos A fine film.\n__label__neg NA\n__label__neg 007\n__label__pos Zoé liked it\n");
    here.write("book.xlsx", include_bytes!("../reference/files/book.xlsx"));
    here.write("named.parquet", include_bytes!("../reference/files/named.parquet"));
    for (file, skipped) in [("fast.txt", 0), ("book.xlsx", 1), ("named.parquet", 1)] {
        let found = here.json(&format!("inspect {file}"));
        assert_eq!(
            (&found["digest"], &found["skipped"]),
            (&here.json("inspect plain.csv")["digest"], &json!(skipped)),
            "{file}"
        );
    }
}

#[test]
fn a_label_on_one_row_is_pointed_out() {
    let here = Workspace::new();
    here.write(
        "data.csv",
        here.read("data.csv").replace(",pos", ",1").replace(",neg", ",0").replacen(",1\n", ",1.00E+00\n", 1)
            + "Total,60\n",
    );
    let found = here.json("inspect data.csv");
    assert_eq!(found["labels"].as_object().unwrap().keys().collect::<Vec<_>>(), ["0", "1", "60"]);
    assert!(
        found["notes"].to_string().contains("only one row has the label \\\"60\\\" (data.csv, line 122)"),
        "{found}"
    );
}

#[test]
fn decimal_commas_make_a_regression() {
    let here = Workspace::new();
    here.write(
        "scores.csv",
        (0..30).fold("text;score\n".to_owned(), |all, index| format!("{all}text number {index};{index},5\n")),
    );
    let found = here.json("inspect scores.csv");
    assert_eq!((&found["task"], &found["range"]), (&json!("regression"), &json!([0.5, 29.5])));
    assert_eq!(here.json("inspect scores.csv --bins 2")["labels"], json!({"0.5 to 15": 15, "15 to 29.5": 15}));
}

#[test]
fn splits_share_no_text_or_group_and_a_sorted_file_gives_every_label() {
    let here = Workspace::new();
    let row = |index: usize| {
        format!(
            "{} {},{},g{}\n",
            if index < 200 { "Text" } else { "TEXT  " },
            index % 200,
            index % 200 / 70,
            index % 200 % 50
        )
    };
    here.write(
        "data.csv",
        (0..260).map(row).fold("text,label,author\n".to_owned(), |all, row| all + &row) + "text 199,0,g49\n",
    );
    let found = here.json("inspect data.csv");
    assert_eq!((&found["repeats"], &found["conflicts"]), (&json!(61), &json!(1)));
    here.edit("path = ", "group = \"author\"\npath = ");
    here.edit("configs = 3", "configs = 1");
    let (_, said) = Workspace::finish(here.command("run s.toml"), 0);
    assert!(
        said.contains("with 199 examples, fewer than 4000") && said.contains("1 text has more than one label"),
        "{said}"
    );
    let facts = &here.json_file("results/s/extras/datasets.json")["data"];
    let set = |name: &str, part: fn(u64) -> u64| {
        facts[name]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| part(row.as_f64().unwrap() as u64))
            .collect::<std::collections::HashSet<_>>()
    };
    assert!(set("test_rows", |row| row % 50).is_disjoint(&set("validation_rows", |row| row % 50)));
    assert_eq!(set("test_rows", |row| row % 200).len(), facts["test_rows"].as_array().unwrap().len());
    assert_eq!([set("test_gold", |label| label).len(), set("validation_gold", |label| label).len()], [3, 3]);
}

#[test]
fn a_size_may_give_the_examples_of_each_class() {
    let here = Workspace::new();
    here.edit("[20, \"full\"]", "['4/class']");
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "configs = 1, search_seeds = 2, final_seeds = 2, keep = 2",
    );
    here.run("run s.toml");
    assert!(here.column("results/s", "examples").iter().all(|count| count == "8"));
    assert!(here.column("results/s", "size").iter().all(|size| size == "4/class"));
    here.edit("4/class", "40/class");
    here.refuses("plan s.toml", &["training examples, too few for the size 40/class"]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_papers_datasets_are_read_without_flags() {
    let cases = [
        ("sst2/stsa.binary.train", 6920, 2),
        ("sst2/stsa.binary.train sst2/stsa.binary.dev sst2/stsa.binary.test", 9613, 2),
        ("sst2/glue/train.sample.tsv", 1000, 2),
        ("subj/quote.tok.gt9.5000 subj/plot.tok.gt9.5000", 10_000, 2),
        ("rt/rt-polarity.pos rt/rt-polarity.neg", 10_662, 2),
        ("trec/train_5500.label", 5452, 6),
        ("trec/TREC_10.label --label fine", 500, 42),
        ("stsb/train.tsv", 5749, 0),
        ("stsb/dev.tsv", 1500, 0),
        ("stsb/original/sts-test.tsv --text 6 --text-b 7 --label 5", 1379, 0),
        ("mnli/train.sample.jsonl.gz", 10_471, 3),
        ("mnli/dev_matched.jsonl.gz", 9815, 3),
        ("mnli/glue/train.sample.tsv", 48, 3),
    ];
    let here = Workspace::new();
    for (files, rows, labels) in cases {
        let mut command = here.command(&format!("inspect --json {files}"));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data"));
        let found: serde_json::Value = serde_json::from_str(&Workspace::finish(command, 0).0).unwrap();
        assert_eq!(
            (&found["rows"], found["labels"].as_object().unwrap().len(), &found["skipped"]),
            (&json!(rows), labels, &json!(0)),
            "{files}"
        );
    }
}
