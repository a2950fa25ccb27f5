//! Easy Data Augmentation (Wei and Zou 2019), with the part-of-speech consistency of Longpre et al. 2020.

mod synonyms;
#[cfg(test)]
pub mod tests;

use std::cell::OnceCell;
use std::ops::Range;

use super::augmenter::{Augmenter, Definition};
use super::edit::{Draft, Edit, in_case_of};
use super::english;
use super::request::{Request, Sink};
use super::words::{Kind, Scanner, Token, editable, words_to_edit};
use crate::stats::random::Rng;
use crate::study::{MethodSettings, Operation};
use crate::system::error::Result;
use crate::text::segments::is_unspaced;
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

/// A synonym for the word at `range`.
pub struct Synonym {
    pub range: Range<usize>,
    pub text: String,
    /// False if the word is a name, or the synonym is offensive.
    pub is_allowed: bool,
}

/// Which synonyms a draw may give.
#[derive(Clone, Copy, PartialEq)]
pub enum Draw {
    Any,
    Allowed,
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
        self.scan_with(draft, self.scanner.needs_thorough_scan(&draft.text))
    }

    fn scan_with(&self, draft: &Draft, is_thorough: bool) -> Scanned {
        let mut tokens = self.scanner.scan(draft, is_thorough);
        if is_thorough {
            tokens = self.synonyms.keep_listed_words_whole(&draft.text, &tokens);
        }
        Scanned { draft: draft.clone(), words: editable(&tokens), tokens, tags: OnceCell::new() }
    }

    /// The edits of one operation, or `None` if it drew a synonym that is not allowed.
    fn edit(
        &self,
        scanned: &Scanned,
        (operation, rate): (Operation, f64),
        rng: &mut Rng,
        draw: Draw,
    ) -> Option<Vec<Edit>> {
        let (text, words) = (&scanned.draft.text, &scanned.words);
        let count = words_to_edit(rate, words.len());
        let mut drawn = match operation {
            Operation::Rs => return Some(swap(text, words, count, rng)),
            Operation::Rd => return Some(delete(text, words, rate, rng)),
            Operation::Sr | Operation::Ri => self.draw_synonyms(scanned, count, rng, draw),
        };
        // For insertion, a word may give a synonym more than once.
        while operation == Operation::Ri && !drawn.is_empty() && drawn.len() < count {
            drawn.extend(self.draw_synonyms(scanned, count - drawn.len(), rng, draw));
        }
        let are_allowed = drawn.iter().all(|synonym| synonym.is_allowed);
        let edit = |Synonym { range, text: synonym, .. }| {
            if operation == Operation::Sr {
                return Edit { text: in_case_of(&text[range.clone()], &synonym), range };
            }
            let at = words[rng.below(words.len())].start;
            let space = if synonym.ends_with(is_unspaced) && text[at..].starts_with(is_unspaced) { "" } else { " " };
            Edit {
                range: at..at,
                text: if text.contains(char::is_lowercase) { synonym } else { synonym.to_uppercase() } + space,
            }
        };
        Some(drawn.into_iter().map(edit).collect()).filter(|_| are_allowed)
    }

    /// Up to `count` different words that are not stop words, each with one of its synonyms.
    pub fn draw_synonyms(&self, scanned: &Scanned, count: usize, rng: &mut Rng, draw: Draw) -> Vec<Synonym> {
        let Scanned { draft: Draft { text, .. }, tokens, tags, .. } = scanned;
        let tags = tags.get_or_init(|| self.synonyms.tags(text, tokens));
        let (from_wordnet, is_english) = (self.synonyms.is_english(), self.is_english(text));
        let order = rng.permutation(tokens.len()).into_iter().filter(|&place| tokens[place].kind == Kind::Word);
        let synonym = |place: usize| {
            let (range, tag) = (tokens[place].range.clone(), tags.get(place).copied());
            let word =
                Some(text[range.clone()].to_lowercase()).filter(|word| !is_english || !english::is_stop_word(word))?;
            let synonym = self.synonyms.draw(&word, tag, rng)?;
            // A user's own synonyms are taken as they are.
            let is_allowed =
                !from_wordnet || !english::is_name(text, tokens, tags, place) && !english::is_offensive(&synonym);
            Some(Synonym { range, text: synonym, is_allowed })
        };
        order.filter_map(synonym).filter(|synonym| draw == Draw::Any || synonym.is_allowed).take(count).collect()
    }

    /// A text is taken to be English unless the synonyms are a user's own, which may be in any language.
    fn is_english(&self, text: &str) -> bool {
        self.synonyms.is_english() || english::is_english(text)
    }

    /// `edits` that put in synonyms, and those that make each article fit the synonym after it.
    pub fn with_articles(&self, Scanned { draft, words, .. }: &Scanned, mut edits: Vec<Edit>) -> Vec<Edit> {
        if self.is_english(&draft.text) {
            edits.extend(english::refit_articles(&draft.text, words, &edits));
        }
        edits
    }
}

fn takes_synonyms(operation: &Operation) -> bool {
    matches!(operation, Operation::Sr | Operation::Ri)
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
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let rate = request.setting("rate", self.rate, DEFAULT_RATE);
        let mut scanned = self.scan(&Draft::default());
        let (mut thorough, mut second_rng) = (None, request.stream.child("second draws").rng());
        request.rewrite(sink, |draft, rng| {
            if scanned.draft != *draft {
                scanned = self.scan_with(draft, false);
                thorough = self.scanner.needs_thorough_scan(&draft.text).then(|| self.scan(draft));
            }
            let operation = self.operations[rng.below(self.operations.len())];
            let name = match operation {
                Operation::Sr => "sr",
                Operation::Ri => "ri",
                Operation::Rs => "rs",
                Operation::Rd => "rd",
            };
            // Every row is first drawn from the plain words and any synonyms. One that needs more care is drawn again,
            // from another generator, so that the rules about names, slurs and slots change no other row of a seed.
            let first = self.edit(&scanned, (operation, rate), rng, Draw::Any).filter(|_| thorough.is_none());
            let scanned = thorough.as_ref().unwrap_or(&scanned);
            let edits = first.or_else(|| self.edit(scanned, (operation, rate), &mut second_rng, Draw::Allowed));
            let edits = edits.unwrap_or_default();
            draft.edit(if takes_synonyms(&operation) { self.with_articles(scanned, edits) } else { edits });
            Ok(name)
        })
    }

    fn digest(&self) -> String {
        self.synonyms.digest()
    }

    fn needs_english(&self) -> bool {
        self.synonyms.is_english() && self.operations.iter().any(takes_synonyms)
    }
}
