//! Which back-translations can be used, and in what order.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::augment::cache::Cached;
use crate::augment::distance::word_distance;
use crate::augment::english::is_english_word;
use crate::augment::words::Scanner;
use crate::text::spacing::lower_case_words;

/// A sentence, its translation into the other language, and the translations of that back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Translation {
    pub text: String,
    pub pivot: String,
    /// `None` for one that the model did not finish.
    pub candidates: Vec<Option<String>>,
    /// Its share of the time that its batch took to translate.
    pub seconds: f64,
}

impl Cached for Translation {
    const FOLDER: &'static str = "translations";

    fn key(&self) -> &str {
        &self.text
    }
}

/// How many pairs of neighbouring words repeat an earlier pair.
fn repeats(words: &[String]) -> usize {
    words.len().saturating_sub(1) - words.windows(2).collect::<HashSet<_>>().len()
}

/// Whether `word` was left untranslated: it is the word `foreign`, a part of it, or that word with another ending.
fn is_from(word: &str, foreign: &str) -> bool {
    word == foreign || word.len() > 4 && foreign.contains(&word[..word.floor_char_boundary(6)])
}

/// The candidates that are not broken. The checks are strict, because a broken candidate is always far from its source,
/// and the furthest is the one that is used.
pub fn usable<'a>(translation: &'a Translation, scanner: &Scanner, is_english: bool) -> Vec<&'a str> {
    let (source, pivot) = (lower_case_words(&translation.text), lower_case_words(&translation.pivot));
    let is_usable = |candidate: &&str| {
        let found = lower_case_words(candidate);
        let is_empty = found.len() * 3 < source.len() || found.is_empty();
        let loops = found.len() > 2 * source.len() + 4 || repeats(&found) > repeats(&source) + 1;
        let strange: Vec<&String> = found
            .iter()
            .filter(|word| {
                word.len() > 2 && word.contains(char::is_alphabetic) && !source.contains(word) && !is_english_word(word)
            })
            .collect();
        let is_foreign = strange.iter().any(|word| pivot.iter().any(|foreign| is_from(word, foreign)))
            || strange.len() > 1 && strange.len() * 3 > found.len();
        !(is_empty || loops || is_english && is_foreign) && scanner.keeps_protected(&translation.text, candidate)
    };
    translation.candidates.iter().flatten().map(|candidate| candidate.trim()).filter(is_usable).collect()
}

/// The distinct candidates, the furthest from `source` first. At equal distances the likelier comes first.
pub fn furthest_first<'a>(source: &str, mut candidates: Vec<&'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    candidates.retain(|candidate| seen.insert(candidate.to_lowercase()));
    candidates.sort_by_cached_key(|candidate| std::cmp::Reverse(word_distance(source, candidate)));
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::MethodSettings;

    #[test]
    fn broken_candidates_are_dropped_and_the_rest_go_furthest_first() {
        let good = ["What is the capital of Peru?", "Which city is Peru's capital?", "What's the capital of Peru?"];
        let bad = [
            "",
            "?",
            "Was ist die Hauptstadt von Peru?",
            "What is the Hauptstadt of Peru?",
            "What are the Hauptstadts of Peru?",
            "What is the Stadt of Peru?",
            "What is the the the the capital of Peru?",
            "What is the capital of Chile?",
        ];
        let candidates = good.iter().chain(&bad).map(|&text| Some(text.to_owned())).chain([None]).collect();
        let translation = Translation {
            text: good[0].into(),
            pivot: "Was ist die Hauptstadt von Peru?".into(),
            candidates,
            seconds: 0.0,
        };
        let scanner =
            Scanner::new(&MethodSettings { protect: vec!["peru".into()], ..MethodSettings::default() }).unwrap();
        assert_eq!(furthest_first(good[0], usable(&translation, &scanner, true)), [good[1], good[2], good[0]]);

        // Words that are not English are no flaw in a German text.
        let [text, pivot, candidate] =
            ["Das Essen war kalt.", "The food was cold.", "Die Speisen waren kalt."].map(String::from);
        let german = Translation { text, pivot, candidates: vec![Some(candidate)], seconds: 0.0 };
        assert_eq!([true, false].map(|is_english| usable(&german, &scanner, is_english).len()), [0, 1]);
    }
}
