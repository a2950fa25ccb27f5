//! A program that uses every public item of the release's library. A change that breaks it would break users' programs,
//! so mend the library, and leave this file as it is.

use std::fmt::{Debug, Display};
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use augstudy::polars::prelude::DataFrame;
use augstudy::{
    Augmentation, Augmented, Checkup, Error, Figure, Format, Import, Inspection, Layout, Method, MethodSettings,
    Operation, Phase, Plan, Prediction, Report, ReportOptions, Result, Results, Rewrites, RunOptions, Scores, Shard,
    Slurm, Storing, Study, Submission, Summary, Table, TaskKind, write_study_file,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::released;

/// This compiles only if each type has each bound.
macro_rules! implement {
    ([$($bounds:tt)*]: $($type:ty),*) => {{
        fn has<T: $($bounds)*>() {}
        $(has::<$type>();)*
    }};
}

/// This compiles only if `$owner` has each field, with its type.
macro_rules! fields {
    ($owner:ty { $($field:ident: $type:ty),* }) => {
        $(let _: fn($owner) -> $type = |owner| owner.$field;)*
    };
}

type Text = Option<String>;

#[test]
fn the_types_keep_their_traits_fields_and_variants() {
    implement!([Debug + Send + Sync]: Augmented, Checkup, Inspection, Plan, Report);
    implement!([Debug + Clone + Send + Sync]: Error, Figure, Results, Rewrites, Scores, Storing, Study, Summary, Table);
    implement!([Debug + Clone + Send + Sync + clap::Args]: Augmentation, Import, Prediction);
    implement!([Debug + Clone + Send + Sync + clap::Args + Default]:
        Layout, MethodSettings, ReportOptions, RunOptions, Slurm, Submission);
    implement!([Debug + Copy + Eq + clap::ValueEnum]: Format, Method, Operation, Phase, TaskKind);
    implement!([Debug + Copy + std::str::FromStr<Err = Error>]: Shard);
    implement!([Display]: Augmented, Checkup, Inspection, Plan, Rewrites, Scores, Summary, Table);
    implement!([Serialize]: Inspection, Method, MethodSettings, Operation, Plan, Scores, Summary, TaskKind);
    implement!([DeserializeOwned]: Format, Method, MethodSettings, Operation, Slurm, TaskKind);
    implement!([PartialEq]: MethodSettings);
    implement!([std::error::Error + From<augstudy::polars::error::PolarsError> + From<candle_core::Error>]: Error);

    fields!(Augmentation {
        method: Method,
        dose: f64,
        seed: u64,
        with_originals: bool,
        device: String,
        settings: MethodSettings
    });
    fields!(Import {
        name: String, results: PathBuf, map: Vec<String>, set: Vec<String>, baseline: Text, scale: Option<f64>,
        keep: u32, margin: f64, predictions: Option<PathBuf>, replace: bool
    });
    fields!(Layout {
        text: Text, text_b: Text, label: Text, group: Text, task: Option<TaskKind>, bins: Option<u32>,
        format: Option<Format>, separator: Text, header: Option<bool>, quotes: Option<bool>, encoding: Text,
        sheet: Text, data_dir: Option<PathBuf>
    });
    fields!(MethodSettings {
        rate: Option<f64>, operations: Vec<Operation>, pos: Option<bool>, protect: Vec<String>,
        protect_pattern: Vec<String>, synonyms: Option<PathBuf>, forward: Text, backward: Text, pivot: Text,
        candidates: Option<NonZeroU8>, sample: Option<bool>, masked_model: Text, rows: Option<PathBuf>, command: Text,
        beta: Option<f64>, gamma: Option<f64>, insertion: Option<f64>, deletion: Option<f64>,
        back_translation: Option<f64>
    });
    fields!(Prediction {
        model: String, device: String, max_length: Option<u16>, overlap: Option<usize>, max_answer: Option<usize>,
        length_penalty: Option<f64>, no_answer: Option<bool>
    });
    fields!(ReportOptions { out: PathBuf, templates: Option<PathBuf> });
    fields!(RunOptions {
        results: PathBuf, jobs: Option<u16>, device: String, shard: Option<Shard>, until: Option<Phase>
    });
    fields!(Slurm {
        partition: Text, account: Text, gpus: Option<u32>, cpus: Option<NonZeroU32>, memory: Text, time: Text,
        tasks: Option<NonZeroU16>, sbatch: Vec<String>
    });
    fields!(Storing { name: String, results: PathBuf, note: Text, replace: bool });
    fields!(Submission { dry_run: bool, program: Option<PathBuf>, data_dir: Option<PathBuf>, slurm: Slurm });

    let _ = [Format::Delimited, Format::Json, Format::LabelFirst, Format::Lines];
    let _ = [Method::None, Method::Duplicate, Method::Eda, Method::Bt, Method::Aeda, Method::Contextual];
    let _ = [Method::File, Method::Command, Method::Boba];
    let _ = [Operation::Sr, Operation::Ri, Operation::Rs, Operation::Rd];
    let _ = [Phase::Prepare, Phase::Search, Phase::Final, Phase::Stage1, Phase::Stage2, Phase::Stage3, Phase::Stage4];
    let _ = [TaskKind::Classification, TaskKind::Regression, TaskKind::Qa];
}

#[test]
fn data_is_inspected_and_augmented() -> Result<()> {
    let here = released();
    let (files, layout) = ([here.path("texts.csv")], Layout::default());
    assert_eq!(serde_json::json!(Inspection::of(&files, &layout)?)["rows"], 100);
    let written: PathBuf = write_study_file(&files, &layout, Some(&here.path("new.toml")))?;
    assert_eq!(Study::read(&written)?.name(), "texts-study");
    assert_eq!(Study::of_files(&files, &layout).with_model("cnn").with_data_dir(&here.path("")).name(), "texts-cnn");
    assert_eq!(Study::quickstart().name(), "quickstart");

    let mut augmentation = Augmentation::new(Method::Aeda);
    augmentation.dose = 2.0;
    let texts: Vec<String> = augmentation.of_text("She bought two cars")?;
    assert_eq!(texts.len(), 2);
    augmentation.show("She bought two cars")?.evcxr_display();
    let _: Augmented = augmentation.of_files(&files, &layout, &here.path("new.csv"))?;
    assert_eq!(here.read("new.csv").lines().count(), 201);
    Ok(())
}

#[test]
fn a_study_is_planned_run_merged_and_its_model_used() -> Result<()> {
    let here = released();
    let (file, mut options) = (here.path("halving.toml"), RunOptions::default());
    here.write(
        "halving.toml",
        format!("save_best = true\n{}", here.read("halving.toml").replace("configs = 6", "configs = 1")),
    );
    (options.results, options.jobs) = (here.path("parts"), Some(1));
    let study = Study::read(&file)?;
    assert_eq!(serde_json::json!(study.plan(&options)?)["cells"], 2);

    let mut submission = Submission::default();
    submission.dry_run = true;
    assert!(submission.of_file(&file, &options, &ReportOptions::default())?.contains("sbatch"));

    options.shard = Some("1/1".parse()?);
    let results: Results = study.run(&options)?;
    let merged = Results::merge(&[here.path("parts/halving")], &here.path("merged"))?;
    assert_eq!(merged.trials()?.height(), results.trials()?.height());
    assert!(!merged.with_text(&study)?.summary()?.is_held_up());

    let model = here.path("parts/halving/checkpoints/bert/texts/20/none");
    let prediction = Prediction::new(model.to_str().unwrap());
    assert_eq!(prediction.of_files(&[here.path("texts.csv")], &Layout::default(), &here.path("labelled.csv"))?, 100);
    assert!(Checkup::run()?.passed());
    Ok(())
}

#[test]
fn results_are_imported_narrowed_and_reported() -> Result<()> {
    let here = released();
    let mut import = Import::new("again");
    import.results = here.path("results");
    let results = import.of_files(&[here.path("trials.csv")])?.with_keep(2)?.with_margin(2.0)?;
    assert!(Results::folders(&import.results)?.contains(&here.path("results").join(results.name())));
    let summary: Summary = results.summary()?;
    let (cells, comparisons): (DataFrame, DataFrame) = (summary.cells()?, summary.comparisons()?);
    assert_eq!((cells.shape(), comparisons.shape()), ((2, 10), (1, 11)));
    assert_eq!(results.only("augmentation", &["eda"])?.trials()?.height(), 9);
    summary.evcxr_display();

    let (table, figure): (Table, Figure) = (results.table("cells")?, results.figure("scores")?);
    table.save(here.path("table.tex"))?;
    figure.save(here.path("figure.svg"))?;
    assert!(here.read("table.tex") == table.latex() && here.read("figure.svg").starts_with("<svg"));
    Table::of_frame(&cells, "The cells.")?.evcxr_display();
    figure.evcxr_display();

    let mut options = ReportOptions::default();
    options.out = here.path("paper");
    options.check()?;
    let reports: [Report; 1] = [results.report(&options)?];
    Report::check_apart(&reports)?;
    for report in reports.iter().chain([&Report::index(&reports, &options)?.unwrap()]) {
        report.write()?;
        assert!(report.page().is_file() && report.outdated().is_empty());
    }
    assert_eq!(Results::open(here.path("nothing")).unwrap_err().exit_status(), 2);
    Ok(())
}

#[test]
fn answers_are_scored_and_stored() -> Result<()> {
    let here = released();
    let scores = Scores::of(&[here.path("a.jsonl")], here.path("answers.json"))?;
    assert_eq!(format!("{:.2} {:.2}", scores.exact_match(), scores.f1()), "33.33 55.56");
    let mut storing = Storing::new("again");
    storing.results = here.path("results");
    assert_eq!(scores.store(&storing)?.name(), "again");

    let scores = scores.against(here.path("answers.json"))?;
    let _: (Report, Table, Figure) =
        (scores.report(&ReportOptions::default())?, scores.table("answers")?, scores.figure("lengths")?);
    scores.evcxr_display();
    Ok(())
}
