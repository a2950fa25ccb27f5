//! Easy Data Augmentation (Wei and Zou 2019), with the part-of-speech consistency of Longpre et al. 2020.

mod every_word;
mod synonyms;
#[cfg(test)]
pub mod tests;

use std::cell::OnceCell;
use std::ops::Range;

use super::edit::{Draft, Edit, in_case_of};
use super::words::{Kind, Scanner, Token, editable};
use super::{Augmenter, Request, Row, english, touched};
use crate::stats::random::Rng;
use crate::study::{MethodSettings, Operation};
use crate::system::error::Result;
pub use every_word::EveryWord;
use synonyms::Synonyms;

const DEFAULT_RATE: f64 = 0.1;

pub struct Eda {
    scanner: Scanner,
    synonyms: Synonyms,
    operations: Vec<Operation>,
    rate: Option<f64>,
}

/// A text with what is known of it, which serves all the rows made from it.
struct Scanned {
    draft: Draft,
    tokens: Vec<Token>,
    words: Vec<Range<usize>>,
    /// Tagging is the slow part, and swaps and deletions do without.
    tags: OnceCell<Vec<english::Tag>>,
}

impl Eda {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        let all = [Operation::Sr, Operation::Ri, Operation::Rs, Operation::Rd];
        let chosen = |operation: &Operation| settings.operations.is_empty() || settings.operations.contains(operation);
        let operations = all.into_iter().filter(chosen).collect();
        Ok(Self {
            scanner: Scanner::new(settings)?,
            synonyms: Synonyms::new(settings)?,
            operations,
            rate: settings.rate,
        })
    }

    fn scan(&self, draft: &Draft) -> Scanned {
        let tokens = self.scanner.tokens(draft);
        Scanned { draft: draft.clone(), words: editable(&tokens), tokens, tags: OnceCell::new() }
    }

    fn edit(&self, scanned: &Scanned, operation: Operation, rate: f64, rng: &mut Rng) -> Vec<Edit> {
        let (text, words) = (&scanned.draft.text, &scanned.words);
        let count = touched(rate, words.len());
        match operation {
            Operation::Sr => {
                let replace = |(range, synonym): (Range<usize>, String)| Edit {
                    text: in_case_of(&text[range.clone()], &synonym),
                    range,
                };
                self.draw_synonyms(scanned, count, rng).into_iter().map(replace).collect()
            }
            Operation::Ri => {
                let mut drawn = self.draw_synonyms(scanned, count, rng);
                // A word may lend a synonym more than once.
                while !drawn.is_empty() && drawn.len() < count {
                    drawn.extend(self.draw_synonyms(scanned, count - drawn.len(), rng));
                }
                let shouted = !text.contains(char::is_lowercase);
                let insert = |(_, synonym): (Range<usize>, String)| {
                    let at = words[rng.below(words.len())].start;
                    Edit { range: at..at, text: if shouted { synonym.to_uppercase() } else { synonym } + " " }
                };
                drawn.into_iter().map(insert).collect()
            }
            Operation::Rs => swap(text, words, count, rng),
            Operation::Rd => delete(text, words, rate, rng),
        }
    }

    /// Up to `count` different words that are not stop words, each with one of its synonyms.
    fn draw_synonyms(&self, scanned: &Scanned, count: usize, rng: &mut Rng) -> Vec<(Range<usize>, String)> {
        let Scanned { draft: Draft { text, .. }, tokens, tags, .. } = scanned;
        let tags = tags.get_or_init(|| self.synonyms.tags(text, tokens));
        let order = rng.permutation(tokens.len()).into_iter().filter(|&index| tokens[index].kind == Kind::Word);
        let draw = |index: usize| {
            let word = text[tokens[index].range.clone()].to_lowercase();
            let synonym =
                (!english::is_stop_word(&word)).then(|| self.synonyms.draw(&word, tags.get(index).copied(), rng))??;
            Some((tokens[index].range.clone(), synonym))
        };
        order.filter_map(draw).take(count).collect()
    }
}

fn swap(text: &str, words: &[Range<usize>], count: usize, rng: &mut Rng) -> Vec<Edit> {
    let mut order: Vec<&Range<usize>> = words.iter().collect();
    for _ in (0..count).filter(|_| words.len() > 1) {
        let first = rng.below(words.len());
        order.swap(first, (first + 1 + rng.below(words.len() - 1)) % words.len());
    }
    let moved = words.iter().zip(order).filter(|(place, word)| place != word);
    moved.map(|(place, word)| Edit { range: place.clone(), text: text[word.clone()].to_owned() }).collect()
}

/// Drops each word with probability `rate`, but never all of them. A run of words takes one space with it.
fn delete(text: &str, words: &[Range<usize>], rate: f64, rng: &mut Rng) -> Vec<Edit> {
    let mut runs: Vec<Range<usize>> = words.iter().filter(|_| rng.unit() < rate).cloned().collect();
    if !runs.is_empty() && runs.len() == words.len() {
        runs.remove(rng.below(runs.len()));
    }
    runs.dedup_by(|next, run| {
        let joined = text[run.end..next.start].trim().is_empty();
        run.end = if joined { next.end } else { run.end };
        joined
    });
    let space = |c: Option<char>| c.filter(|c| c.is_whitespace()).map(char::len_utf8);
    let with_space =
        |run: Range<usize>| match (space(text[..run.start].chars().next_back()), space(text[run.end..].chars().next()))
        {
            (Some(before), _) => run.start - before..run.end,
            (None, after) => run.start..run.end + after.unwrap_or(0),
        };
    runs.into_iter().map(|run| Edit { range: with_space(run), text: String::new() }).collect()
}

impl Augmenter for Eda {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        let rate = request.setting("rate", self.rate, DEFAULT_RATE);
        let mut scanned = self.scan(&Draft::default());
        request.rewrite(|draft, rng| {
            if scanned.draft != *draft {
                scanned = self.scan(draft);
            }
            let operation = self.operations[rng.below(self.operations.len())];
            let name = match operation {
                Operation::Sr => "sr",
                Operation::Ri => "ri",
                Operation::Rs => "rs",
                Operation::Rd => "rd",
            };
            draft.edit(self.edit(&scanned, operation, rate, rng));
            Ok(name)
        })
    }

    fn digest(&self) -> String {
        self.synonyms.digest()
    }

    fn needs_english(&self) -> bool {
        self.synonyms.is_english()
    }
}
