//! Labelled examples: read from people's files, described, and split.

mod columns;
pub mod formats;
mod gather;
mod inspection;
mod labels;
mod split;
mod starter;
mod write;

use std::borrow::Cow;
use std::path::PathBuf;

use unicode_normalization::UnicodeNormalization;

pub use inspection::Inspection;
pub use split::{Part, Split};
pub use starter::write_study_file;
pub use write::Destination;

use crate::error::{Error, Result};
use crate::hash;
use crate::study::{DatasetSpec, Layout, TaskKind};
use gather::Gatherer;

#[derive(Debug, Clone, PartialEq)]
pub struct Example {
    pub text: String,
    pub text_b: Option<String>,
    pub label: Label,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Label {
    /// A place in the dataset's `classes`.
    Class(u32),
    Value(f64),
    Unknown,
}

impl Label {
    pub fn spelt(self, classes: &[String]) -> String {
        match self {
            Self::Class(class) => classes[class as usize].clone(),
            Self::Value(value) => value.to_string(),
            Self::Unknown => String::new(),
        }
    }

    /// The class's number, or the value.
    pub fn number(self) -> f64 {
        match self {
            Self::Class(class) => f64::from(class),
            Self::Value(value) => value,
            Self::Unknown => f64::NAN,
        }
    }
}

impl Example {
    /// The same for two examples whose texts differ at most in case and spacing.
    pub fn identity(&self) -> String {
        let squeeze = |text: &str| composed(text).to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        squeeze(&self.text) + &self.text_b.as_deref().map_or(String::new(), |text| format!("\t{}", squeeze(text)))
    }

    pub fn words(&self) -> usize {
        self.text.split_whitespace().count() + self.text_b.as_ref().map_or(0, |text| text.split_whitespace().count())
    }

    /// Without what a file's format may add: outer spaces, carriage returns, and accents apart from their letters.
    pub fn tidied(&self) -> Self {
        let tidy = |text: &str| composed(text.trim()).replace("\r\n", "\n").replace('\r', "\n");
        Self { text: tidy(&self.text), text_b: self.text_b.as_deref().map(tidy), label: self.label }
    }
}

/// In Unicode's composed form. macOS, for one, may store `é` as `e` and an accent.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

/// Rows that were not used, all for one reason.
#[derive(Debug, Clone)]
pub struct Skipped {
    pub reason: &'static str,
    pub count: usize,
    /// The places of the first few.
    pub places: Vec<String>,
}

/// What is done with a file that has no labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Labels {
    Required,
    /// Read if there are any.
    Optional,
    Ignored,
}

/// The examples of one or more files.
#[derive(Debug, Clone)]
pub struct Dataset {
    pub examples: Vec<Example>,
    pub task: TaskKind,
    /// Empty for a regression.
    pub classes: Vec<String>,
    /// Each example's group; empty when there is no group column.
    pub groups: Vec<String>,
    /// Where each set of files ends among the examples.
    ends: Vec<usize>,
    /// How each file was read.
    pub readings: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

const TOPICS: &[u8] = include_bytes!("../../assets/wordnet/topics.tsv.gz");

impl Dataset {
    pub fn read(paths: &[PathBuf], layout: &Layout, labels: Labels) -> Result<Self> {
        let mut gatherer = Gatherer::new(layout, labels);
        gatherer.add_files(paths)?;
        gatherer.end_set();
        gatherer.finish()
    }

    /// A study's dataset. Its sets are the main files, the validation files, the test files, and then each domain's.
    pub fn of(spec: &DatasetSpec) -> Result<Self> {
        let mut gatherer = Gatherer::new(&spec.layout, Labels::Required);
        match (spec.paths.is_empty(), spec.name.as_str()) {
            (false, _) => gatherer.add_files(&spec.paths)?,
            (true, "wordnet-topics") => gatherer.add_bytes("wordnet-topics.tsv", TOPICS.to_vec())?,
            (true, name) => {
                return Err(Error::input(format!("the dataset {name} has no path")).help("add path = \"my.csv\""));
            }
        }
        gatherer.end_set();
        for paths in [&spec.validation, &spec.test].into_iter().chain(spec.domains.values()) {
            gatherer.add_files(paths)?;
            gatherer.end_set();
        }
        gatherer.finish()
    }

    fn set(&self, index: usize) -> std::ops::Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]
    }

    /// A label as a file would have it.
    pub fn spell(&self, label: Label) -> String {
        label.spelt(&self.classes)
    }

    /// The same for the same examples, whatever their order and whatever held them.
    pub fn digest<'a>(&self, examples: impl IntoIterator<Item = &'a Example>) -> String {
        let parts = |example: &Example| {
            let Example { text, text_b, label } = example.tidied();
            [text, text_b.unwrap_or_default(), self.spell(label).to_lowercase()]
        };
        let mut each: Vec<[u8; 32]> = examples.into_iter().map(|example| hash::raw_digest(parts(example))).collect();
        each.sort_unstable();
        hash::digest(each)
    }

    /// The notes, and a line for each reason that rows were skipped.
    pub fn warnings(&self) -> Vec<String> {
        let skipped = self.skipped.iter().map(|Skipped { reason, count, places }| {
            let more = if *count > places.len() { "; ..." } else { "" };
            format!(
                "skipped {count} {} {reason} ({}{more})",
                if *count == 1 { "row" } else { "rows" },
                places.join("; ")
            )
        });
        self.notes.iter().cloned().chain(skipped).collect()
    }
}
