//! Easy Data Augmentation (Wei and Zou 2019), with the part-of-speech consistency of Longpre et al. 2020.

mod synonyms;
#[cfg(test)]
pub mod tests;

use std::cell::OnceCell;
use std::ops::Range;

use super::augmenter::{Augmenter, Definition};
use super::edit::{Draft, Edit, in_case_of};
use super::english;
use super::request::{Request, Row};
use super::words::{Kind, Scanner, Token, editable, words_to_edit};
use crate::stats::random::Rng;
use crate::study::{MethodSettings, Operation};
use crate::system::error::Result;
use synonyms::Synonyms;

pub const DEFINITION: Definition = Definition {
    settings: &["rate", "operations", "pos", "protect", "protect_pattern", "synonyms"],
    describe: |settings| {
        let is_tagged = settings.pos != Some(false) && settings.synonyms.is_none();
        format!("EDA (Wei and Zou, 2019){}", if is_tagged { " with part-of-speech consistency" } else { "" })
    },
    build: |settings, _| Ok(Box::new(Eda::new(settings)?)),
    ..Definition::DEFAULT
};

const DEFAULT_RATE: f64 = 0.1;

pub struct Eda {
    scanner: Scanner,
    synonyms: Synonyms,
    operations: Vec<Operation>,
    rate: Option<f64>,
}

/// A text with its tokens and tags, which are found once for all the rows that are made from it.
pub struct Scanned {
    pub draft: Draft,
    tokens: Vec<Token>,
    pub words: Vec<Range<usize>>,
    /// Found on first use, because tagging is slow and swaps and deletions do not need it.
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

    pub fn scan(&self, draft: &Draft) -> Scanned {
        let tokens = self.scanner.tokens(draft);
        Scanned { draft: draft.clone(), words: editable(&tokens), tokens, tags: OnceCell::new() }
    }

    fn edit(&self, scanned: &Scanned, operation: Operation, rate: f64, rng: &mut Rng) -> Vec<Edit> {
        let (text, words) = (&scanned.draft.text, &scanned.words);
        let count = words_to_edit(rate, words.len());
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
                // A word may give a synonym more than once.
                while !drawn.is_empty() && drawn.len() < count {
                    drawn.extend(self.draw_synonyms(scanned, count - drawn.len(), rng));
                }
                let in_capitals = !text.contains(char::is_lowercase);
                let insert = |(_, synonym): (Range<usize>, String)| {
                    let at = words[rng.below(words.len())].start;
                    Edit { range: at..at, text: if in_capitals { synonym.to_uppercase() } else { synonym } + " " }
                };
                drawn.into_iter().map(insert).collect()
            }
            Operation::Rs => swap(text, words, count, rng),
            Operation::Rd => delete(text, words, rate, rng),
        }
    }

    /// Up to `count` different words that are not stop words, each with one of its synonyms.
    pub fn draw_synonyms(&self, scanned: &Scanned, count: usize, rng: &mut Rng) -> Vec<(Range<usize>, String)> {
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

/// Swaps two random words, `count` times.
fn swap(text: &str, words: &[Range<usize>], count: usize, rng: &mut Rng) -> Vec<Edit> {
    let mut order: Vec<&Range<usize>> = words.iter().collect();
    for _ in (0..count).filter(|_| words.len() > 1) {
        let first = rng.below(words.len());
        order.swap(first, (first + 1 + rng.below(words.len() - 1)) % words.len());
    }
    let moved = words.iter().zip(order).filter(|(place, word)| place != word);
    moved.map(|(place, word)| Edit { range: place.clone(), text: text[word.clone()].to_owned() }).collect()
}

/// Drops each word with probability `rate`, but never all of them. Each run of dropped words takes one
/// space with it.
pub fn delete(text: &str, words: &[Range<usize>], rate: f64, rng: &mut Rng) -> Vec<Edit> {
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
