//! Labelled examples: read from people's files, described, and split.

pub mod answers;
mod carried;
mod catalogue;
mod columns;
mod coverage;
mod distinct;
pub mod formats;
mod gather;
mod inspection;
mod labels;
mod lineage;
mod locate;
pub mod questions;
mod split;
mod starter;
mod unlabelled;
mod write;

use std::borrow::Cow;
use std::path::PathBuf;

use unicode_normalization::UnicodeNormalization;

pub use columns::LABELS as LABEL_COLUMNS;
pub use inspection::Inspection;
pub use split::{Part, Splits};
pub use starter::write_study_file;
pub use write::{Destination, squad_json};

use crate::study::{DatasetSpec, Layout, TaskKind};
use crate::system::error::Result;
use crate::system::hash;
use crate::text::prose::{agreeing, counted};
use gather::Gatherer;

use questions::Gold;

/// A text or a pair with its label; or a question, its context as the second text, and its answers.
#[derive(Debug, Clone, PartialEq)]
pub struct Example {
    pub text: String,
    pub text_b: Option<String>,
    pub label: Label,
    pub gold: Option<Box<Gold>>,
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
    pub fn new(text: String, text_b: Option<String>, label: Label) -> Self {
        Self { text, text_b, label, gold: None }
    }

    /// The same for two examples whose texts differ at most in case and spacing. Questions must share their id too.
    pub fn identity(&self) -> String {
        let mut identity = String::with_capacity(self.text.len());
        let parts = [Some(&self.text), self.text_b.as_ref(), self.gold.as_ref().map(|gold| &gold.id)];
        for (index, text) in parts.into_iter().flatten().enumerate() {
            identity.extend((index > 0).then_some('\t'));
            for (index, word) in composed(text).to_lowercase().split_whitespace().enumerate() {
                identity.extend((index > 0).then_some(' '));
                identity.push_str(word);
            }
        }
        identity
    }

    pub fn words(&self) -> usize {
        self.text.split_whitespace().count() + self.text_b.as_ref().map_or(0, |text| text.split_whitespace().count())
    }

    /// Without what a file's format may add: outer spaces, carriage returns, and accents apart from their letters.
    pub fn tidied(&self) -> Self {
        // Offsets point into a context as it is.
        let second = |text: &String| if self.gold.is_some() { text.clone() } else { tidy(text).into_owned() };
        Self {
            text: tidy(&self.text).into(),
            text_b: self.text_b.as_ref().map(second),
            gold: self.gold.clone(),
            ..*self
        }
    }
}

fn tidy(text: &str) -> Cow<'_, str> {
    let text = composed(text.trim());
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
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
    /// Read to score against, so an answer need not be found in its context.
    Scored,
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
    /// The size of the pool that a catalogue's dataset asks for.
    pool: Option<usize>,
    /// Answers that were not at their offsets, and were found elsewhere.
    pub repaired: usize,
    /// Where the files are on this machine.
    pub files: Vec<PathBuf>,
    /// Every file that was read, those inside folders included.
    pub opened: Vec<PathBuf>,
    /// The rows that `augment` wrote; empty unless labels are required.
    derived: Vec<lineage::Derived>,
    /// Empty unless labels are ignored.
    pub carried: carried::Carried,
    /// How each file was read.
    pub readings: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

impl Dataset {
    /// `paths` are files, folders or `hf://` addresses, or one name from the catalogue.
    pub fn read(paths: &[PathBuf], layout: &Layout, labels: Labels) -> Result<Self> {
        Self::gather(&DatasetSpec { paths: paths.into(), layout: layout.clone(), ..DatasetSpec::default() }, labels)
    }

    /// A study's dataset. Its sets are the main files, the validation files, the test files, and then each domain's.
    pub fn of(spec: &DatasetSpec) -> Result<Self> {
        let mut dataset = Self::gather(spec, Labels::Required)?;
        if dataset.task == TaskKind::Qa {
            unlabelled::label_test(&mut dataset, spec)?;
        }
        Ok(dataset)
    }

    fn gather(spec: &DatasetSpec, labels: Labels) -> Result<Self> {
        let located = locate::locate(spec)?;
        let mut gatherer = Gatherer::new(&located.layout, labels);
        located.built_in.map_or(Ok(()), |(name, bytes)| gatherer.add_bytes(name, bytes.to_vec()))?;
        for paths in &located.sets {
            gatherer.add_files(paths)?;
            gatherer.end_set();
        }
        let mut dataset = gatherer.finish()?;
        dataset.files = located.sets.concat();
        if let Some(entry) = located.entry {
            dataset.pool = entry.pool;
            if entry.by_first_text && dataset.groups.is_empty() {
                dataset.groups = dataset.examples.iter().map(|example| tidy(&example.text).to_lowercase()).collect();
            }
        }
        dataset.notes.extend(located.notes.into_iter().chain(catalogue::phrase_warning(&dataset.examples)));
        Ok(dataset)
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
        let one = |example: &Example| {
            let label =
                example.gold.as_ref().map_or_else(|| self.spell(example.label).to_lowercase(), |gold| gold.spelt());
            let (text, text_b) = (tidy(&example.text), tidy(example.text_b.as_deref().unwrap_or_default()));
            hash::raw_digest([&text[..], &text_b, &label])
        };
        let mut each: Vec<[u8; 32]> = examples.into_iter().map(one).collect();
        each.sort_unstable();
        hash::digest(each)
    }

    /// A line for each reason that rows were skipped.
    fn skips(&self) -> Vec<String> {
        let skipped = self.skipped.iter().map(|Skipped { reason, count, places }| {
            let more = if *count > places.len() { "; ..." } else { "" };
            format!("skipped {} {reason} ({}{more})", counted(*count, "row"), places.join("; "))
        });
        skipped.collect()
    }

    /// The notes, and then the skips.
    pub fn warnings(&self) -> Vec<String> {
        let repaired = (self.repaired > 0).then(|| {
            format!(
                "{} found in one other place",
                agreeing(
                    self.repaired,
                    "answer was not at its offset, and was",
                    "answers were not at their offsets, and were"
                )
            )
        });
        self.notes.iter().cloned().chain(repaired).chain(self.skips()).collect()
    }
}
