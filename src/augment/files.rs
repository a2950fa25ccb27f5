//! The `augment` command: files in, a file of new rows out.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Request, Row, build, foreign_text_warning};
use crate::data::{Dataset, Destination, Example, Label, Labels};
use crate::error::Result;
use crate::random::Stream;
use crate::study::{Config, Dimension, Layout, Method, MethodSettings, Search};

/// A method with its settings, to apply outside a study.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Augmentation {
    /// How new rows are made
    #[arg(long, default_value = "eda")]
    pub method: Method,
    /// New rows for each example
    #[arg(long, default_value_t = 1.0)]
    pub dose: f64,
    /// The same seed gives the same rows
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Write the examples themselves first, with the operation "original"
    #[arg(long)]
    pub with_originals: bool,
    /// Where a translator runs: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// The method's own settings.
    #[command(flatten)]
    pub settings: MethodSettings,
}

/// What came of augmenting some files. It displays as a few lines for the user.
#[derive(Debug)]
pub struct Augmented {
    examples: usize,
    rows: usize,
    unchanged: usize,
    notes: Vec<String>,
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
        self.settings.check(self.method)?;
        Search::of([("dose", Dimension::Fixed(self.dose))]).check(false)?;
        let augmenter = build(self.method, &self.settings, &self.device)?;
        notes.extend(foreign_text_warning(augmenter.as_ref(), examples));
        let (sources, config): (Vec<&Example>, _) =
            (examples.iter().collect(), Config::from([("dose".into(), self.dose)]));
        let indices: Vec<usize> = (0..examples.len()).collect();
        let rows = augmenter.rows(&Request::new(
            &sources,
            &indices,
            classes,
            &config,
            Stream::new(self.seed).child("augment"),
        ))?;
        notes.extend(augmenter.notes());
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
        let example = Example { text: text.to_owned(), text_b: None, label: Label::Unknown };
        Ok(self.rows(&[example], &[], &mut Vec::new())?.into_iter().map(|row| row.example.text).collect())
    }

    /// Writes the new rows for the examples in `paths` to `output`, in the format that its extension names.
    pub fn of_files(&self, paths: &[PathBuf], layout: &Layout, output: &Path) -> Result<Augmented> {
        let destination = Destination::new(output, paths)?;
        let dataset = Dataset::read(paths, layout, Labels::Optional)?;
        let (examples, mut notes) = (&dataset.examples, dataset.warnings());
        let rows = self.rows(examples, &dataset.classes, &mut notes)?;

        let cells = |source: usize, example: &Example, operation: &str| {
            let label = match example.label {
                Label::Class(_) => json!(dataset.spell(example.label)),
                Label::Value(value) => json!(value),
                Label::Unknown => Value::Null,
            };
            vec![json!(example.text), json!(example.text_b), label, json!(source), json!(operation)]
        };
        let originals = examples
            .iter()
            .enumerate()
            .filter(|_| self.with_originals)
            .map(|(source, example)| cells(source, example, "original"));
        let table: Vec<Vec<Value>> =
            originals.chain(rows.iter().map(|row| cells(row.source, &row.example, row.operation))).collect();
        destination.write(&["text", "text_b", "label", "source", "operation"], &table)?;
        let unchanged = rows.iter().filter(|row| row.example == examples[row.source]).count();
        Ok(Augmented { examples: examples.len(), rows: rows.len(), unchanged, notes })
    }
}

impl fmt::Display for Augmented {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))?;
        write!(out, "{} new rows from {} examples; {} of them are unchanged", self.rows, self.examples, self.unchanged)
    }
}
