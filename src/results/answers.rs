//! Questions and their answers as a results folder keeps them: enough for the error analysis, with or without text.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Trial;
use crate::data::Example;
use crate::stats::squad::{Judgement, Kind, judge};
use crate::text::offsets::code_points;

const QUESTION_WORDS: [(&str, &str); 9] = [
    ("what", "what"),
    ("who", "who"),
    ("whom", "who"),
    ("whose", "who"),
    ("when", "when"),
    ("where", "where"),
    ("which", "which"),
    ("why", "why"),
    ("how", "how"),
];

/// The questions of one split, in the order of their predictions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Questions {
    /// The number of each one's context.
    pub contexts: Vec<u32>,
    /// Each one's first question word, or `other`.
    pub words: Vec<String>,
    /// These two are empty with `store_text = false`.
    pub context_texts: Vec<String>,
    pub texts: Vec<QuestionText>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QuestionText {
    pub id: String,
    pub question: String,
    pub answers: Vec<String>,
    /// In code points.
    pub spans: Vec<[usize; 2]>,
}

impl Questions {
    pub fn of(examples: &[Example]) -> Self {
        let (mut all, mut numbers) = (Self::default(), HashMap::new());
        for example in examples {
            let (context, gold) = (example.context(), example.gold());
            all.contexts.push(*numbers.entry(context).or_insert_with(|| {
                all.context_texts.push(context.to_owned());
                all.context_texts.len() as u32 - 1
            }));
            let known = |word: &str| QUESTION_WORDS.iter().find(|(known, _)| word.eq_ignore_ascii_case(known));
            let word = example.text.split(|c: char| !c.is_alphabetic()).find_map(known);
            all.words.push(word.map_or("other", |(_, word)| word).into());
            let spans =
                gold.spans.iter().map(|span| [span.start, span.end].map(|at| code_points(context, at))).collect();
            all.texts.push(QuestionText {
                id: gold.id.clone(),
                question: example.text.clone(),
                answers: gold.answers.clone(),
                spans,
            });
        }
        all
    }

    pub fn forget_text(&mut self) {
        (self.context_texts, self.texts) = (Vec::new(), Vec::new());
    }
}

/// One answer, judged.
#[derive(Debug, Clone, PartialEq)]
pub struct Answered {
    pub judgement: Judgement,
    /// The words of the answer, and of the nearest gold one.
    pub lengths: [usize; 2],
    /// In code points; empty if it is not in the context.
    pub span: [usize; 2],
}

/// What is stored of each question, under a split's name, a slash and one of these.
const COLUMNS: [&str; 7] = ["f1", "kind", "nearest", "words", "gold_words", "start", "end"];

impl Answered {
    /// `span` is in bytes. A question with no `text` has no prediction.
    pub fn new(example: &Example, text: Option<&str>, span: Range<usize>) -> Self {
        let golds = &example.gold().answers;
        let judgement = text.map_or(Judgement::MISSING, |text| judge(text, golds));
        let texts = [text, golds.get(judgement.nearest).map(String::as_str)];
        let lengths = texts.map(|text| text.unwrap_or_default().split_whitespace().count());
        Self { judgement, lengths, span: [span.start, span.end].map(|at| code_points(example.context(), at)) }
    }

    pub fn store(all: &[Self], split: &str, trial: &mut Trial) {
        let numbers = |Self { judgement: Judgement { kind, f1, nearest }, lengths, span }: &Self| {
            [
                *f1 as f32,
                *kind as u8 as f32,
                *nearest as f32,
                lengths[0] as f32,
                lengths[1] as f32,
                span[0] as f32,
                span[1] as f32,
            ]
        };
        for (index, name) in COLUMNS.iter().enumerate() {
            trial.predictions.push((format!("{split}/{name}"), all.iter().map(|one| numbers(one)[index]).collect()));
        }
    }

    pub fn stored(trial: &Trial, split: &str) -> Option<Vec<Self>> {
        let columns: Vec<Vec<f64>> =
            COLUMNS.iter().map(|name| trial.predictions_of(&format!("{split}/{name}"))).collect::<Option<_>>()?;
        let one = |(row, &f1): (usize, &f64)| {
            let whole = |column: usize| Some(*columns[column].get(row)? as usize);
            let judgement = Judgement { kind: *Kind::ALL.get(whole(1)?)?, f1, nearest: whole(2)? };
            Some(Self { judgement, lengths: [whole(3)?, whole(4)?], span: [whole(5)?, whole(6)?] })
        };
        columns[0].iter().enumerate().map(one).collect()
    }
}
