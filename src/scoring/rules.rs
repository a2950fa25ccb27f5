//! The variants of SQuAD's rules, and which of them a file of gold answers calls for.

use crate::data::Example;
use crate::stats::squad::{Judgement, judge, words};
use crate::text::words::{has_unspaced_script, spaced_out};

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// Whether each character of Chinese, Japanese or Thai counts as a word, and all punctuation is dropped, as in MLQA.
    pub by_characters: bool,
    /// Whether gold answers of nothing but articles and punctuation are dropped, as SQuAD 2.0's script drops them.
    drops_empty_answers: bool,
}

impl Rules {
    pub fn for_file(questions: &[Example]) -> Self {
        let answers = || questions.iter().flat_map(|question| &question.gold().answers);
        Self {
            // English SQuAD has a few Chinese answers, and Chinese files have many that are only a number.
            by_characters: answers().filter(|answer| has_unspaced_script(answer)).count() * 4 > answers().count(),
            drops_empty_answers: questions.iter().any(|question| question.gold().answers.is_empty()),
        }
    }

    pub fn judge(self, predicted: &str, golds: &[String]) -> Judgement {
        let prepared = |text: &str| if self.by_characters { spaced_out(text) } else { text.to_owned() };
        let all = golds.iter().map(|gold| prepared(gold)).enumerate();
        let (places, kept): (Vec<usize>, Vec<String>) =
            all.filter(|(_, gold)| !self.drops_empty_answers || !words(gold).is_empty()).unzip();
        let judgement = judge(&prepared(predicted), &kept);
        Judgement { nearest: places.get(judgement.nearest).copied().unwrap_or(0), ..judgement }
    }
}
