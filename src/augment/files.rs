//! The `augment` command: files in, a file of new rows out.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::methods::{build, check_settings, check_suits, foreign_text_warning};
use super::request::{Request, Row, SYNTHETIC};
use crate::data::{Dataset, Destination, Example, Label, Labels, squad_json};
use crate::options::Augmentation;
use crate::stats::random::Stream;
use crate::study::{Config, Dimension, Layout, Method, MethodSettings, Search, TaskKind};
use crate::system::error::{Error, Result};
use crate::text::prose::{agreeing, counted};

/// The counts and notes from augmenting some files. It displays as a few lines for the user.
#[derive(Debug)]
pub struct Augmented {
    examples: usize,
    rows: usize,
    unchanged: usize,
    notes: Vec<String>,
}

/// A text and what was made of it. It displays a line for each row, and in evcxr with the changes marked.
#[derive(Debug, Clone)]
pub struct Rewrites {
    pub(crate) source: String,
    /// Each new text, after the name of its operation.
    pub(crate) rows: Vec<(&'static str, String)>,
}

impl fmt::Display for Rewrites {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.iter().try_for_each(|(operation, text)| writeln!(out, "{operation}: {text}"))
    }
}

impl Augmentation {
    /// `method` at dose 1 and seed 1, with its default settings.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            dose: 1.0,
            seed: 1,
            with_originals: false,
            device: "auto".into(),
            settings: MethodSettings::default(),
        }
    }

    fn rows(&self, examples: &[Example], classes: &[String], notes: &mut Vec<String>) -> Result<Vec<Row>> {
        check_settings(self.method, &self.settings)?;
        Search::of([("dose", Dimension::Fixed(self.dose))]).check(false)?;
        check_suits(self.method, examples)?;
        let augmenter = build(self.method, &self.settings, &self.device)?;
        notes.extend(foreign_text_warning(augmenter.as_ref(), examples));
        let (sources, config): (Vec<&Example>, _) = (examples.iter().collect(), Config::with_dose(self.dose));
        let indices: Vec<usize> = (0..examples.len()).collect();
        augmenter.check(examples, &indices, classes)?;
        augmenter.keep_apart_from(&[])?;
        let request = Request::new(&sources, &indices, classes, &config, Stream::new(self.seed).child("augment"));
        let rows = augmenter.rows(&request)?;
        notes.extend(augmenter.notes(&request));
        Ok(rows)
    }

    /// The new texts for one text.
    ///
    /// ```
    /// let mut eda = augstudy::Augmentation::new(augstudy::Method::Eda);
    /// eda.dose = 4.0;
    /// assert_eq!(eda.of_text("She bought two cars.")?.len(), 4);
    /// # Ok::<(), augstudy::Error>(())
    /// ```
    pub fn of_text(&self, text: &str) -> Result<Vec<String>> {
        Ok(self.show(text)?.rows.into_iter().map(|(_, text)| text).collect())
    }

    /// The same texts as [`Self::of_text`] gives, each with its changes marked.
    pub fn show(&self, text: &str) -> Result<Rewrites> {
        let rows = self.rows(&[Example::new(text.into(), None, Label::Unknown)], &[], &mut Vec::new())?;
        Ok(Rewrites {
            source: text.into(),
            rows: rows.into_iter().map(|row| (row.operation, row.example.text)).collect(),
        })
    }

    /// Writes the new rows for the examples in `paths` to `output`, in the format that its extension names.
    pub fn of_files(&self, paths: &[PathBuf], layout: &Layout, output: &Path) -> Result<Augmented> {
        let destination = Destination::new(output, &[paths, &self.settings.inputs()].concat())?;
        let dataset = Dataset::read(paths, layout, Labels::Optional)?;
        destination.spare(&dataset.opened)?;
        let (examples, mut notes) = (&dataset.examples, dataset.warnings());
        if dataset.task == TaskKind::Qa && !destination.is_json() {
            return Err(Error::input("questions are written as SQuAD JSON").help("end the output's name in .json"));
        }
        let rows = self.rows(examples, &dataset.classes, &mut notes)?;
        let originals = examples.iter().enumerate().filter(|_| self.with_originals);
        let originals = originals.map(|(source, example)| (source, example, "original"));
        let all = originals.chain(rows.iter().map(|row| (row.source, &row.example, row.operation)));
        if dataset.task == TaskKind::Qa {
            let question = |((source, example, operation), nth): ((usize, _, &str), usize)| {
                let own = &examples[source].gold().id;
                let id = if operation == "original" { own.clone() } else { format!("{own}-{operation}-{nth}") };
                (example, json!({"id": id, "source": source, "operation": operation}))
            };
            destination.write_json(&squad_json(all.zip(0..).map(question)))?;
        } else {
            destination.write_examples(
                &dataset,
                all.map(|(source, example, operation)| {
                    ((operation != SYNTHETIC).then_some(source), example, operation)
                }),
            )?;
        }
        let unchanged = rows.iter().filter(|row| row.example == examples[row.source]).count();
        Ok(Augmented { examples: examples.len(), rows: rows.len(), unchanged, notes })
    }
}

impl fmt::Display for Augmented {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))?;
        write!(
            out,
            "{} from {}; {} unchanged",
            counted(self.rows, "new row"),
            counted(self.examples, "example"),
            agreeing(self.unchanged, "of them is", "of them are")
        )
    }
}
