//! What an example's right answer is, and what a model predicts for it, in any task.

use crate::data::{Dataset, Example};
use crate::study::TaskKind;

/// A label or a prediction. Each number of a class, a label or a tag is a place in [`crate::Assignment::labels`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// In classification, the text's class.
    Class(usize),
    /// In regression, the text's value.
    Value(f64),
    /// In multi-label classification, the labels that apply.
    Labels(Vec<usize>),
    /// In tagging, a tag for each word. The words are the pieces of the text between its spaces.
    Tags(Vec<usize>),
    /// For a question, its answer.
    Answer {
        /// It is empty if the question has no answer.
        text: String,
        /// The byte of the context at which the answer starts. A prediction may leave it out.
        start: Option<usize>,
    },
}

impl Target {
    /// The right answer for an example of `dataset`. Of a question's answers it is the first.
    pub(crate) fn of(example: &Example, dataset: &Dataset) -> Self {
        let places = |numbers: &[u32]| numbers.iter().map(|&number| number as usize).collect();
        match dataset.task {
            TaskKind::Classification => Self::Class(example.label.number() as usize),
            TaskKind::Regression => Self::Value(example.label.number()),
            TaskKind::MultiLabel => Self::Labels(places(&dataset.label_sets.members[example.label.number() as usize])),
            TaskKind::Tagging => Self::Tags(places(example.tags.as_deref().unwrap_or_default())),
            TaskKind::Qa => {
                let span = example.gold().spans.first().cloned();
                let text = example.context()[span.clone().unwrap_or_default()].into();
                Self::Answer { text, start: span.map(|span| span.start) }
            }
        }
    }

    /// The numbers of its class, its labels or its tags.
    pub(crate) fn numbers(&self) -> &[usize] {
        match self {
            Self::Class(class) => std::slice::from_ref(class),
            Self::Labels(numbers) | Self::Tags(numbers) => numbers,
            Self::Value(_) | Self::Answer { .. } => &[],
        }
    }
}
