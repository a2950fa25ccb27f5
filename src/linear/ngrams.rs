//! TF-IDF of words and of characters, in any script. It is defined so that scikit-learn's `TfidfVectorizer` gives the same.

use polars::prelude::PlHashMap;
use serde::{Deserialize, Serialize};

use super::solver::Features;

/// A vocabulary keeps at most so many of its commonest terms.
const MOST_TERMS: usize = 100_000;

/// The characters that are each a word: punctuation, Chinese and Japanese, and emoji.
const SINGLES: [(char, char); 10] = [
    ('!', '/'),
    (':', '@'),
    ('[', '`'),
    ('{', '~'),
    ('\u{60c}', '\u{60c}'),
    ('\u{61f}', '\u{61f}'),
    ('\u{2010}', '\u{2027}'),
    ('\u{3001}', '\u{9fff}'),
    ('\u{ff01}', '\u{ff0f}'),
    ('\u{1f300}', '\u{1faff}'),
];

/// What a vocabulary counts, by scikit-learn's name for it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Analyzer {
    /// Words, and pairs of neighbouring words.
    #[serde(rename = "word")]
    Words,
    /// Runs of two to four characters of a word that has a space on each side.
    #[serde(rename = "char_wb")]
    Characters,
}

pub struct Vocabulary {
    pub analyzer: Analyzer,
    columns: PlHashMap<Box<str>, u32>,
    /// Each column's inverse document frequency.
    pub idf: Vec<f32>,
}

/// The regular expression that finds the same words in Python.
pub fn word_pattern() -> String {
    let ranges = SINGLES.map(|(first, last)| format!("\\U{:08x}-\\U{:08x}", first as u32, last as u32));
    format!("[^\\s{}]+|\\S", ranges.concat())
}

fn words(piece: &str) -> impl Iterator<Item = &str> {
    let is_single =
        |c: char| !c.is_ascii_alphanumeric() && SINGLES.iter().any(|&(first, last)| (first..=last).contains(&c));
    let parts = piece.split_inclusive(is_single).flat_map(move |part| {
        let run = part.strip_suffix(is_single).unwrap_or(part);
        [run, &part[run.len()..]]
    });
    parts.filter(|word| !word.is_empty())
}

impl Analyzer {
    pub fn lengths(self) -> [usize; 2] {
        match self {
            Self::Words => [1, 2],
            Self::Characters => [2, 4],
        }
    }

    fn each_term(self, text: &str, mut take: impl FnMut(&str)) {
        let (text, mut term, mut ends) = (text.to_lowercase(), String::new(), Vec::new());
        // Python also takes the four separators of ASCII for spaces.
        let pieces =
            text.split(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)).filter(|own| !own.is_empty());
        let mut before = None;
        for piece in pieces {
            match self {
                Self::Words => words(piece).for_each(|word| {
                    take(word);
                    if let Some(before) = before.replace(word) {
                        term.clear();
                        term.extend([before, " ", word]);
                        take(&term);
                    }
                }),
                Self::Characters => {
                    term.clear();
                    term.extend([" ", piece, " "]);
                    ends.clear();
                    ends.extend(term.char_indices().map(|(at, _)| at).chain([term.len()]));
                    let [shortest, longest] = self.lengths();
                    for length in shortest..=longest {
                        ends.windows(length + 1).for_each(|run| take(&term[run[0]..run[length]]));
                    }
                }
            }
        }
    }
}

impl Vocabulary {
    pub fn new(analyzer: Analyzer, terms: Vec<Box<str>>, idf: Vec<f32>) -> Self {
        Self { analyzer, columns: terms.into_iter().zip(0..).collect(), idf }
    }

    /// Has the terms of all the texts. Only the `labelled` ones count towards a term's frequency, so that copies of them
    /// change nothing.
    pub fn fit(analyzer: Analyzer, labelled: &[&str], added: &[&str]) -> Self {
        // For each term: its column, the labelled texts that have it, and the last text that did.
        let mut seen: PlHashMap<Box<str>, (u32, u32, usize)> = PlHashMap::default();
        for (nth, text) in labelled.iter().chain(added).enumerate() {
            let counts = u32::from(nth < labelled.len());
            analyzer.each_term(text, |term| match seen.get_mut(term) {
                Some((_, texts, last)) if *last < nth => (*texts, *last) = (*texts + counts, nth),
                Some(_) => {}
                None => _ = seen.insert(term.into(), (seen.len() as u32, counts, nth)),
            });
        }
        let mut terms = Vec::from_iter(seen);
        terms.sort_unstable_by_key(|&(_, (column, texts, _))| (std::cmp::Reverse(texts), column));
        let idf = |texts: u32| ((1 + labelled.len()) as f32 / (1 + texts) as f32).ln() + 1.0;
        let (terms, idf) = terms.into_iter().take(MOST_TERMS).map(|(term, (_, texts, _))| (term, idf(texts))).unzip();
        Self::new(analyzer, terms, idf)
    }

    /// In the order of their columns.
    pub fn terms(&self) -> Vec<&str> {
        let mut terms = vec![""; self.idf.len()];
        self.columns.iter().for_each(|(term, &column)| terms[column as usize] = term);
        terms
    }

    /// A vector of length one, unless the text has no known term. A term that comes n times counts 1 + ln n.
    pub fn features(&self, text: &str) -> Features {
        let mut columns: Vec<u32> = Vec::with_capacity(3 * text.len());
        self.analyzer.each_term(text, |term| columns.extend(self.columns.get(term)));
        columns.sort_unstable();
        let times = |count: usize| if count == 1 { 1.0 } else { 1.0 + (count as f32).ln() };
        let weigh = |same: &[u32]| (same[0], times(same.len()) * self.idf[same[0] as usize]);
        let mut features: Features = columns.chunk_by(PartialEq::eq).map(weigh).collect();
        let length = features.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        features.iter_mut().for_each(|(_, value)| *value /= length);
        features
    }
}
