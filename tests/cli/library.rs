//! The library, as a notebook calls it.

use augstudy::{Results, Study};

use crate::workspace::Workspace;

fn shipped(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn another_keep_or_margin_gives_what_a_study_with_it_would() {
    let here = Workspace::new();
    here.run("run s.toml");
    let results = Results::open(here.path("results/s")).unwrap();
    let changed = results.with_keep(2).unwrap().with_margin(30.0).unwrap().summary().unwrap();
    assert_ne!(serde_json::json!(changed)["cells"], here.json("summary results/s")["cells"]);
    here.edit("keep = 3", "keep = 2, margin = 30");
    here.run("run s.toml --results other");
    assert_eq!(serde_json::json!(changed), here.json("summary other/s"));
    assert!(results.with_keep(5).is_err() && results.with_margin(f64::NAN).is_err());

    let narrowed = results.only("size", &["20"]).unwrap().only("augmentation", &["none", "eda"]).unwrap();
    assert_eq!(
        (narrowed.trials().unwrap().height(), narrowed.summary().unwrap().comparisons().unwrap().height()),
        (16, 1)
    );
    assert!(results.only("augmentation", &["edda"]).unwrap_err().to_string().contains("did you mean `eda`"));
}

#[test]
fn a_table_or_a_panel_is_saved_as_the_report_has_it() {
    let (here, results) = (Workspace::new(), Results::open(shipped("results/longpre2020")).unwrap());
    for extension in ["tex", "md", "csv"] {
        results.table("gains").unwrap().save(here.path(&format!("t.{extension}"))).unwrap();
        let reported = std::fs::read_to_string(shipped(&format!("reports/longpre2020/tables/gains.{extension}")));
        assert_eq!(here.read(&format!("t.{extension}")), reported.unwrap());
    }
    for (name, nested) in [("overview", 0), ("scores-rt", 0), ("scores", 6)] {
        results.figure(name).unwrap().save(here.path("f.svg")).unwrap();
        assert_eq!(here.read("f.svg").matches("<svg").count(), 1 + nested);
    }
    assert!(results.table("gain").unwrap_err().to_string().contains("did you mean `gains`"));
    assert!(results.figure("scores").unwrap().save(here.path("f.png")).is_err());
}

#[test]
fn every_shipped_study_file_is_read() {
    for entry in std::fs::read_dir(shipped("studies")).unwrap() {
        let path = entry.unwrap().path();
        assert_eq!(Some(Study::read(&path).unwrap().name()), path.file_stem().unwrap().to_str());
    }
}
