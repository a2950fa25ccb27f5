//! What the last release's README, docs, notebooks and examples show of the library. A change that breaks this would
//! break programs that follow them.

use std::path::PathBuf;

use augstudy::polars::prelude::DataFrame;
use augstudy::{
    Augmentation, Import, Inspection, Method, Operation, ReportOptions, Result, Results, RunOptions, Scores, Study,
    Table,
};

use crate::released;

#[test]
fn data_is_inspected_and_a_sentence_augmented() -> Result<()> {
    let inspection = Inspection::of(&[released().path("texts.csv")], &Default::default())?;
    assert!(inspection.to_string().contains("100"));

    let mut eda = Augmentation::new(Method::Eda);
    (eda.dose, eda.settings.operations, eda.settings.rate) = (3.0, vec![Operation::Sr], Some(0.4));
    (eda.settings.pos, eda.settings.protect) = (Some(false), vec!["bought".into()]);
    let texts: Vec<String> = eda.of_text("She bought two cars")?;
    assert!(texts.len() == 3 && texts.iter().all(|text| text.contains("bought")));

    let mut boba = Augmentation::new(Method::Boba);
    (boba.dose, boba.settings.beta, boba.settings.gamma) = (2.0, Some(0.8), Some(0.9));
    for augmentation in [boba, Augmentation::new(Method::Aeda)] {
        augmentation.show("She bought two cars")?.evcxr_display();
    }
    Ok(())
}

#[test]
fn a_study_is_run_and_reported() -> Result<()> {
    let here = released();
    here.write("halving.toml", here.read("halving.toml").replace("configs = 6", "configs = 1"));
    let (mut options, mut report) = (RunOptions::default(), ReportOptions::default());
    (options.results, report.out) = (here.path("new"), here.path("paper"));
    let results: Results = Study::read(&here.path("halving.toml"))?.run(&options)?;
    assert!(results.summary()?.to_string().contains("EDA"));
    results.report(&report)?.write()?;
    assert!(here.path("paper/halving/index.html").is_file());
    assert_eq!(Study::quickstart().name(), "quickstart");
    Ok(())
}

#[test]
fn results_are_imported_narrowed_and_shown() -> Result<()> {
    let here = released();
    let mut import = Import::new("again");
    (import.results, import.replace, import.set) = (here.path("results"), true, Vec::<String>::new());
    import.of_files(&[here.path("trials.csv")])?;
    let results = Results::open(here.path("results/again"))?.with_keep(2)?.with_margin(2.0)?;
    let summary = results.summary()?;
    let (cells, comparisons): (DataFrame, DataFrame) = (summary.cells()?, summary.comparisons()?);
    assert_eq!((cells.shape(), comparisons.shape()), ((2, 10), (1, 11)));
    assert_eq!(results.only("augmentation", &["eda"])?.trials()?.height(), 9);
    summary.evcxr_display();

    let (table, figure) = (results.table("cells")?, results.figure("scores")?);
    table.save(here.path("table.tex"))?;
    figure.save(here.path("figure.svg"))?;
    assert!(here.read("table.tex") == table.latex() && here.read("figure.svg").starts_with("<svg"));
    assert!(Table::of_frame(&cells, "The cells.")?.to_string().contains("eda"));
    table.evcxr_display();
    figure.evcxr_display();
    Ok(())
}

#[test]
fn answers_are_scored() -> Result<()> {
    let here = released();
    let gold: PathBuf = here.path("a.jsonl");
    let scores = Scores::of(&[gold], here.path("answers.json"))?;
    assert_eq!(format!("{:.2} {:.2}", scores.exact_match(), scores.f1()), "33.33 55.56");
    scores.evcxr_display();
    Ok(())
}
