//! Questions and their answers as a results folder keeps them: enough for the error analysis, with or without text.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::trial::Trial;
pub use crate::data::Answered;
use crate::data::Example;
use crate::stats::squad::{Judgement, Kind};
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

impl Answered {
    /// Stores each of [`Self::COLUMNS`] under the split's name, a slash and the column's name.
    pub fn store(all: &[Self], split: &str, trial: &mut Trial) {
        trial
            .predictions
            .extend(Self::columns(all).into_iter().map(|(name, values)| (format!("{split}/{name}"), values)));
    }

    pub fn stored(trial: &Trial, split: &str) -> Option<Vec<Self>> {
        let columns: Vec<Vec<f64>> =
            Self::COLUMNS.iter().map(|name| trial.predictions_of(&format!("{split}/{name}"))).collect::<Option<_>>()?;
        let one = |(row, &f1): (usize, &f64)| {
            let whole = |column: usize| Some(*columns[column].get(row)? as usize);
            let judgement = Judgement { kind: *Kind::ALL.get(whole(1)?)?, f1, nearest: whole(2)? };
            Some(Self { judgement, lengths: [whole(3)?, whole(4)?], span: [whole(5)?, whole(6)?] })
        };
        columns[0].iter().enumerate().map(one).collect()
    }
}
