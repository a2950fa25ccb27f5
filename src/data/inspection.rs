//! What `inspect` says of some files.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::dataset::{Dataset, Labels};
use super::distinct::Distinct;
use super::example::{Example, Label};
use crate::stats::entities::are_bio;
use crate::study::{Layout, TaskKind};
use crate::system::error::Result;
use crate::text::prose::{agreeing, counted};

/// How some files are read, and what they hold. It displays as text, and serialises as `inspect --json`.
#[derive(Debug, Serialize)]
pub struct Inspection {
    files: Vec<String>,
    rows: usize,
    task: TaskKind,
    pairs: bool,
    labels: serde_json::Map<String, serde_json::Value>,
    /// The lowest and the highest label of a regression.
    range: Option<[f64; 2]>,
    #[serde(flatten)]
    questions: Option<Questions>,
    #[serde(flatten)]
    entities: Option<Entities>,
    words: Lengths,
    repeats: usize,
    conflicts: usize,
    #[serde(skip)]
    conflicting: Vec<String>,
    skipped: usize,
    notes: Vec<String>,
    digest: String,
}

#[derive(Debug, Serialize)]
struct Questions {
    contexts: usize,
    answers: usize,
    unanswerable: usize,
    unlabelled: usize,
    repaired: usize,
}

impl Questions {
    fn of(dataset: &Dataset) -> Self {
        let golds = || dataset.examples.iter().map(Example::gold);
        Self {
            contexts: dataset.examples.iter().map(Example::context).collect::<HashSet<_>>().len(),
            answers: golds().map(|gold| gold.answers.len()).sum(),
            unanswerable: golds().filter(|gold| gold.answers.is_empty() && !gold.unlabelled).count(),
            unlabelled: golds().filter(|gold| gold.unlabelled).count(),
            repaired: dataset.repaired,
        }
    }
}

#[derive(Debug, Serialize)]
struct Entities {
    entities: usize,
    repaired: usize,
}

/// How often each class, label, type of entity or plain tag occurs.
fn label_counts(dataset: &Dataset) -> Vec<(&str, usize)> {
    let is_multi_label = dataset.task == TaskKind::MultiLabel;
    let names = if is_multi_label { &dataset.label_sets.names } else { &dataset.classes };
    let mut counts: Vec<(&str, usize)> = names.iter().map(|name| (name.as_str(), 0)).collect();
    for example in &dataset.examples {
        let own = match &example.label {
            Label::Class(class) if is_multi_label => &dataset.label_sets.members[*class as usize],
            Label::Class(class) => std::slice::from_ref(class),
            _ => example.tags.as_deref().unwrap_or_default(),
        };
        own.iter().for_each(|&index| counts[index as usize].1 += 1);
    }
    if dataset.task == TaskKind::Tagging && are_bio(names) {
        // Each entity has one B tag.
        return counts.into_iter().filter_map(|(tag, count)| Some((tag.strip_prefix("B-")?, count))).collect();
    }
    counts
}

#[derive(Debug, Serialize)]
struct Lengths {
    mean: f64,
    median: u32,
    longest: u32,
}

impl Inspection {
    /// Reads `paths` as one dataset.
    pub fn of(paths: &[PathBuf], layout: &Layout) -> Result<Self> {
        let dataset = Dataset::read(paths, layout, Labels::Required)?;
        let examples = &dataset.examples;
        let values =
            examples.iter().map(|example| example.label.number()).filter(|_| dataset.task == TaskKind::Regression);
        let range = values.map(|x| [x, x]).reduce(|[low, high], [x, _]| [low.min(x), high.max(x)]);
        let labels = label_counts(&dataset);
        let entities = (dataset.task == TaskKind::Tagging && are_bio(&dataset.classes)).then(|| Entities {
            entities: labels.iter().map(|(_, count)| count).sum(),
            repaired: dataset.repaired_entities.total(),
        });
        let mut words: Vec<u32> = examples.iter().map(|example| example.words() as u32).collect();
        words.sort_unstable();
        let distinct = Distinct::among(&dataset, 0..examples.len());
        Ok(Self {
            files: dataset.readings.clone(),
            rows: examples.len(),
            task: dataset.task,
            pairs: examples[0].text_b.is_some(),
            labels: labels.into_iter().map(|(name, count)| (name.to_owned(), count.into())).collect(),
            entities,
            range,
            questions: (dataset.task == TaskKind::Qa).then(|| Questions::of(&dataset)),
            words: Lengths {
                mean: words.iter().map(|&count| f64::from(count)).sum::<f64>() / words.len() as f64,
                median: words[words.len() / 2],
                longest: words[words.len() - 1],
            },
            repeats: distinct.repeats,
            conflicts: distinct.conflicts.len(),
            conflicting: distinct
                .conflicts
                .iter()
                .take(3)
                .map(|&row| examples[row].text.chars().take(70).collect())
                .collect(),
            skipped: dataset.skipped.total(),
            notes: dataset.warnings(),
            digest: dataset.digest(examples),
        })
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 30;
        self.files.iter().try_for_each(|file| writeln!(out, "{file}"))?;
        if let Some(Questions { contexts, answers, unanswerable, unlabelled, .. }) = self.questions {
            writeln!(out, "examples   {} on {}", counted(self.rows, "question"), counted(contexts, "context"))?;
            writeln!(out, "task       question answering, {}", counted(answers, "answer"))?;
            writeln!(
                out,
                "           {} unanswerable, and {unlabelled} unlabelled",
                agreeing(unanswerable, "question is", "questions are")
            )?;
        } else {
            let noun = if self.task == TaskKind::Tagging {
                "sentence"
            } else if self.pairs {
                "pair"
            } else {
                "text"
            };
            writeln!(out, "examples   {}", counted(self.rows, noun))?;
            let labels = |noun: &str| counted(self.labels.len(), noun);
            match (self.task, self.range, &self.entities) {
                (_, Some([low, high]), _) => writeln!(out, "task       regression, from {low} to {high}")?,
                (_, _, Some(own)) => writeln!(
                    out,
                    "task       tagging, {} of {}",
                    agreeing(own.entities, "entity", "entities"),
                    labels("type")
                )?,
                (TaskKind::Tagging, ..) => writeln!(out, "task       tagging, {}", labels("tag"))?,
                (TaskKind::MultiLabel, ..) => {
                    writeln!(out, "task       multi-label classification, {}", labels("label"))?
                }
                _ => writeln!(out, "task       classification, {}", labels("label"))?,
            }
        }
        for (label, count) in self.labels.iter().take(SHOWN) {
            writeln!(out, "  {:>7}  {}", count.to_string(), label.escape_debug())?;
        }
        if self.labels.len() > SHOWN {
            writeln!(out, "           and {} more", self.labels.len() - SHOWN)?;
        }
        let Lengths { mean, median, longest } = self.words;
        writeln!(out, "words      mean {mean:.1}, median {median}, longest {longest}")?;
        writeln!(out, "repeats    {} the text of an earlier row", agreeing(self.repeats, "row has", "rows have"))?;
        writeln!(out, "conflicts  {} more than one label", agreeing(self.conflicts, "text has", "texts have"))?;
        self.conflicting.iter().try_for_each(|text| writeln!(out, "           {text:?}"))?;
        writeln!(out, "skipped    {}", counted(self.skipped, "row"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "note       {note}"))?;
        write!(out, "digest     {}", self.digest)
    }
}
