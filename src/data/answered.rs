//! A predicted answer, judged against its question's gold answers.

use std::ops::Range;

use super::example::Example;
use crate::stats::squad::{Judgement, judge};
use crate::text::offsets::code_points;

#[derive(Debug, Clone, PartialEq)]
pub struct Answered {
    pub judgement: Judgement,
    /// The words of the answer, and of the nearest gold one.
    pub lengths: [usize; 2],
    /// In code points; empty if it is not in the context.
    pub span: [usize; 2],
}

impl Answered {
    /// The numbers that are stored of each answer.
    pub const COLUMNS: [&str; 7] = ["f1", "kind", "nearest", "words", "gold_words", "start", "end"];

    /// `span` is in bytes. A question with no `text` has no prediction.
    pub fn new(example: &Example, text: Option<&str>, span: Range<usize>) -> Self {
        let golds = &example.gold().answers;
        let judgement = text.map_or(Judgement::MISSING, |text| judge(text, golds));
        let texts = [text, golds.get(judgement.nearest).map(String::as_str)];
        let lengths = texts.map(|text| text.unwrap_or_default().split_whitespace().count());
        Self { judgement, lengths, span: [span.start, span.end].map(|at| code_points(example.context(), at)) }
    }

    /// Each of [`Self::COLUMNS`], with a number for each answer.
    pub fn columns(all: &[Self]) -> Vec<(&'static str, Vec<f32>)> {
        let numbers = |Self { judgement: Judgement { kind, f1, nearest }, lengths, span }: &Self| {
            let wholes = [*kind as usize, *nearest, lengths[0], lengths[1], span[0], span[1]];
            [&[*f1 as f32][..], &wholes.map(|whole| whole as f32)].concat()
        };
        let rows: Vec<Vec<f32>> = all.iter().map(numbers).collect();
        Self::COLUMNS
            .into_iter()
            .zip(0..)
            .map(|(name, index)| (name, rows.iter().map(|row| row[index]).collect()))
            .collect()
    }
}
