//! The `augment` command, and a user's own methods as arms.

use crate::workspace::{Workspace, csv, examples};

#[test]
fn the_same_seed_gives_the_same_bytes_and_an_input_is_never_overwritten() {
    let here = Workspace::new();
    for method in ["eda", "aeda"] {
        let rows = |seed: u32| {
            assert!(
                here.run(&format!("augment data.csv --method {method} --dose 1.5 --seed {seed} -o out.csv"))
                    .starts_with("180 new rows")
            );
            here.read("out.csv")
        };
        assert!(rows(1) == rows(1) && rows(1) != rows(2));
        assert!(here.read("out.csv").starts_with("text,text_b,label,source,operation\n"));
    }
    here.refuses("augment data.csv -o ./data.csv", &["also an input"]);
    here.refuses("augment data.csv --rate 2 -o out.csv", &["`rate` cannot be 2"]);
}

#[test]
fn rows_keep_their_sources_label_and_one_half_of_a_pair() {
    let here = Workspace::new();
    here.write(
        "pairs.csv",
        examples(40)
            .iter()
            .fold("text,text_b,label\n".to_owned(), |all, (text, label)| format!("{all}{text},And {text},{label}\n")),
    );
    here.run("augment pairs.csv --method aeda --with-originals -o out.jsonl");
    let rows = here.json_lines("out.jsonl");
    let kept = |side: &str| {
        rows[40..].iter().filter(|row| row[side] == rows[row["source"].as_u64().unwrap() as usize][side]).count()
    };
    assert!(kept("label") == 40 && kept("text") + kept("text_b") == 40 && kept("text").min(kept("text_b")) > 5);
}

#[test]
fn a_file_of_numbers_is_text_that_cannot_be_changed() {
    let here = Workspace::new();
    here.write("numbers.txt", "123\n007\n");
    assert!(here.run("augment numbers.txt -o out.csv").contains("2 new rows from 2 examples; 2 of them are unchanged"));
}

#[test]
fn foreign_text_gets_a_warning_or_the_users_synonyms() {
    let here = Workspace::new();
    here.write("de.txt", "Der Film war wirklich gut gemacht\nDie Handlung bleibt leider ziemlich dünn\n".repeat(10));
    assert!(here.run("augment de.txt -o out.jsonl").contains("does not look like English"));
    here.write("words.txt", "gut, prima\n");
    assert!(!here.run("augment de.txt --synonyms words.txt --operations sr -o out.jsonl").contains("English"));
    assert_eq!(here.json_lines("out.jsonl")[0]["text"], "Der Film war wirklich prima gemacht");
}

fn with_arm(settings: &str) -> Workspace {
    let here = Workspace::new();
    here.edit(r#"["none", "duplicate", "eda"]"#, r#"["none", "mine"]"#);
    here.edit("[search]", &format!("[augmentation.mine]\n{settings}\n[search]"));
    here
}

#[test]
fn ready_made_rows_reach_training_only_through_their_sources() {
    let here = with_arm("rows = \"rows.csv\"\nsearch = { dose = 1 }");
    here.run("augment data.csv --method aeda --with-originals -o rows.csv");
    here.run("run s.toml");
    assert!(here.column("results/s", "train_rows").contains(&"40".into()));

    // Each row is now another example's text, and half of those are held out.
    let all = examples(120);
    here.write(
        "rows.csv",
        (0..120).fold("source_text,text\n".to_owned(), |rows, index| {
            format!("{rows}{},{}\n", all[index].0, all[(index + 2) % 120].0.to_uppercase())
        }),
    );
    here.refuses("run s.toml", &["files of the arm mine"]);
    assert!(here.run("run s.toml --results leaky").contains("equalled a validation or test text"));
    let facts = &here.json_file("leaky/s/extras/datasets.json")["data"];
    let held_out = |row: usize| {
        ["test_rows", "validation_rows"].iter().any(|name| facts[name].as_array().unwrap().contains(&row.into()))
    };
    let leaks = (0..120).filter(|&row| !held_out(row) && held_out((row + 2) % 120)).count();
    assert_eq!(
        here.column("leaky/s", "dropped_rows").iter().map(|count| count.parse::<usize>().unwrap()).max(),
        Some(leaks)
    );

    here.write("rows.csv", format!("source_text,text\n{},one row\n", all[0].0));
    here.refuses("run s.toml --results few", &["a dose of 1 needs 20"]);
    here.write(
        "rows.csv",
        (0..120)
            .fold("source,label,text\n".to_owned(), |rows, index| format!("{rows}{},{},x\n", index + 1, all[index].1)),
    );
    here.refuses("run s.toml --results shifted", &["but example"]);
}

#[test]
#[cfg(unix)]
fn a_command_gets_its_searched_settings_and_its_failure_stops_the_study() {
    let here = with_arm("command = \"sh mine.sh\"\nsearch = { dose = 1, warmth = { choices = [0.25] } }");
    here.write("mine.sh", "tee -a seen.jsonl | sed 's/\"text\":\"/&$(touch pwned) /'");
    here.run("run s.toml --jobs 1");
    let seen = here.json_lines("seen.jsonl");
    assert!(seen.iter().all(|line| line["params"] == serde_json::json!({"warmth": 0.25}) && line["count"] == 1));
    assert_eq!(seen.iter().map(|line| line["text"].to_string()).collect::<std::collections::HashSet<_>>().len(), 60);
    assert!(here.column("results/s", "params").contains(&r#"{"warmth":0.25}"#.into()) && !here.path("pwned").exists());

    for (script, status, said) in [
        ("echo out of words >&2; exit 3", 1, "out of words"),
        ("head -n 3", 2, "there are 3 usable rows"),
        ("echo hello", 1, "line 1 of the output"),
    ] {
        here.write("mine.sh", script);
        assert!(Workspace::finish(here.command("run s.toml --results failed"), status).1.contains(said), "{script}");
    }
}

#[test]
fn translations_are_cached_and_a_broken_translator_damages_nothing() {
    let here = Workspace::new();
    here.write("few.txt", "It rains.\nA fine film. We liked it!\n123\n");
    let translators = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/translators");
    let translate = || {
        let mut command = here.command("augment few.txt --method bt --dose 2 --protect it --protect film -o out.jsonl");
        command.args(["--forward", &format!("{translators}/marian"), "--backward", &format!("{translators}/t5")]);
        Workspace::finish(command, 0)
    };
    let (first, second) = (translate(), translate());
    assert!(first.1.contains("translating 3 sentences") && !second.1.contains("translating"), "{first:?}");
    assert!(
        first.0 == second.0
            && first.0.contains("were dropped")
            && first.0.contains("6 new rows from 3 examples; 6 of them are unchanged"),
        "{first:?}"
    );
}

#[test]
fn a_datasets_dropped_translations_do_not_count_those_of_another() {
    let here = Workspace::new();
    let translators = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/translators");
    let arm = format!(
        "[augmentation.bt]\nforward = '{translators}/marian'\nbackward = '{translators}/t5'\nprotect = ['was']"
    );
    here.write("other.csv", here.read("data.csv").replace("The", "A"));
    here.edit(r#"[20, "full"]"#, "[4]");
    here.edit(r#""duplicate", "eda"]"#, r#""bt"]"#);
    here.edit("[[model]]", &format!("[[dataset]]\npath = 'other.csv'\n{arm}\n[[model]]"));
    let note = || {
        let (_, said) = Workspace::finish(here.command("run s.toml --until prepare"), 0);
        said.lines().find(|line| line.contains("bt on other: of ")).unwrap().to_owned()
    };
    let beside_another = note();
    here.edit("[[dataset]]\npath = \"data.csv\"", "");
    assert_eq!(note(), beside_another);
}

#[test]
fn rare_classes_get_the_rows_first() {
    let here = Workspace::new();
    let label = |index: usize| if index < 4 { "rare" } else { "usual" };
    let uneven: Vec<_> = examples(40).into_iter().zip(0..).map(|((text, _), index)| (text, label(index))).collect();
    here.write("uneven.csv", csv(&uneven));
    for method in ["duplicate", "eda", "aeda"] {
        here.run(&format!("augment uneven.csv --method {method} --classes rare -o out.jsonl"));
        let rows = here.json_lines("out.jsonl");
        assert_eq!((rows.len(), rows.iter().filter(|row| row["label"] == "rare").count()), (40, 36));
    }
    here.write("plain.txt", "It rains.\nIt is cold.\n");
    here.refuses("augment plain.txt --classes rare -o out.jsonl", &["one class each"]);
    with_arm("method = 'none'\nclasses = 'rare'")
        .refuses("run s.toml", &["line", "`classes` is not a setting of none"]);
}

#[test]
fn rows_without_a_source_keep_their_labels_and_stay_apart_from_held_out_texts() {
    let here = with_arm("rows = \"rows.csv\"\nsearch = { dose = 1 }");
    let wrong =
        |index: usize| (format!("Invented text {index} is {}", ["bad", "good"][index % 2]), ["POS", "neg"][index % 2]);
    let mut rows: Vec<(String, &str)> = (0..80).map(wrong).collect();
    here.write("rows.csv", csv(&rows));
    here.run("augment data.csv --method file --rows rows.csv --dose 0.5 -o out.jsonl");
    for row in here.json_lines("out.jsonl") {
        assert!(row["source"].is_null() && row["text"].as_str().unwrap().ends_with("bad") == (row["label"] == "pos"));
    }

    // Nine further rows are test texts with one word added.
    let test_rows = {
        here.run("run s.toml --until prepare --results first");
        here.json_file("first/s/extras/datasets.json")["data"]["test_rows"].as_array().unwrap().clone()
    };
    let near_copy =
        |row: &serde_json::Value| (format!("{} truly!", examples(120)[row.as_u64().unwrap() as usize].0), "pos");
    rows.extend(test_rows.iter().take(9).map(near_copy));
    here.write("rows.csv", csv(&rows));
    here.run("run s.toml");
    let page = here.read("reports/s/index.html");
    assert!(page.contains("89 rows, 9 were dropped") && page.contains("cannot know what their generator saw"));
    assert!(here.column("results/s", "train_rows").contains(&"120".into()) && page.contains("disputes"));
    let disputed = &here.json_file("results/s/extras/agreement.json")["data"]["bert"]["disputed"]["mine"][0];
    assert!(disputed["changes"][0]["text"].as_str().unwrap().starts_with("Invented text"), "{disputed}");

    here.edit("name = \"s\"", "name = \"private\"\nstore_text = false");
    here.run("run s.toml");
    assert!(
        here.files("results/private").iter().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("Invented"))
    );
    here.write("rows.csv", csv(&rows[..30]));
    here.refuses("run s.toml --results few", &["30 usable rows for 60 examples"]);
    here.write("rows.csv", "text,label\nFine,pos\nSo so,neutral\n");
    here.refuses("run s.toml --results other", &["rows.csv, line 3", "\"neutral\" is not a label"]);
}

#[test]
fn chinese_is_edited_with_the_users_synonyms_and_gets_advice_without_them() {
    let here = Workspace::new();
    here.write("zh.txt", "这家餐厅的菜很好吃。\n快递太慢了。\n");
    assert!(here.run("augment zh.txt -o out.jsonl").contains("`contextual` with a multilingual"));
    here.write("words.txt", "好吃,美味\n快递,物流\n");
    here.run("augment zh.txt --synonyms words.txt --operations sr -o out.jsonl");
    let rows = here.json_lines("out.jsonl");
    assert_eq!([&rows[0]["text"], &rows[1]["text"]], ["这家餐厅的菜很美味。", "物流太慢了。"]);
}
