//! What the augmenters know of English: stop words, parts of speech, inflection, names and WordNet's synonyms.

mod articles;
mod asset;
mod inflect;
mod names;
mod offensive;
mod tagger;
#[cfg(test)]
mod tagger_recipe;
mod wordnet;

use std::collections::HashSet;
use std::sync::LazyLock;

pub use articles::refit_articles;
pub use names::is_name;
pub use offensive::is_offensive;
pub use tagger::{Tag, tag};

use crate::stats::random::Rng;
use inflect::Form;
use wordnet::Part;

/// Pronouns, determiners, auxiliaries, prepositions, conjunctions and the commonest adverbs.
const STOP_WORDS: &str = "a about above after again against all also am an and any are as at be because been before \
    being below between both but by ca can could did do does doing down during each either else ever few for from \
    further had has have having he her here hers herself him himself his how i if in into is it its itself just may me \
    might more most must my myself neither no nor not now of off on once only onto or other our ours ourselves out over \
    own per same shall she should since so some such than that the their theirs them themselves then there these they \
    this those though through to too under until up upon us very via was we were what when where whether which while \
    who whom whose why will with within without wo would yet you your yours yourself yourselves";

pub fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    WORDS.contains(word)
}

/// Whether a word in lower case is known to be English. Words that have no synonym are not known.
pub fn is_english_word(word: &str) -> bool {
    is_stop_word(word) || !all_synonyms(word).is_empty()
}

/// For each of the first words of a text, whether it is English. Words of one or two letters say too little.
fn english_words(text: &str) -> impl Iterator<Item = bool> {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2).take(50);
    words.map(|word| is_english_word(&word.to_lowercase()))
}

/// In English text, most words are stop words or in WordNet.
fn are_mostly_foreign(is_english: &[bool]) -> bool {
    is_english.iter().filter(|&&is_english| is_english).count() * 5 < is_english.len() * 2
}

/// Whether English stop words and articles apply to this one text.
pub fn is_english(text: &str) -> bool {
    !are_mostly_foreign(&english_words(text).collect::<Vec<_>>())
}

/// Whether a dataset is in another language beyond doubt: by its script, or by enough of its words.
pub fn is_plainly_foreign<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
    let texts: Vec<&str> = texts.take(500).collect();
    let letters = texts.iter().flat_map(|text| text.chars().filter(|c| c.is_alphabetic()).take(200));
    let words: Vec<bool> = texts.iter().flat_map(|text| english_words(text)).collect();
    are_mostly_foreign(&letters.map(|c| c.is_ascii()).collect::<Vec<_>>())
        || words.len() >= 20 && are_mostly_foreign(&words)
}

/// A synonym with the part of speech and the inflection that `tag` gives `word`.
pub fn draw_synonym(word: &str, tag: Tag, rng: &mut Rng) -> Option<String> {
    let (part, form) = tag.grammar()?;
    let base = inflect::bases(word, form).find(|base| wordnet::has(base, part))?;
    // A name is no synonym of a common word.
    let mut synonyms = wordnet::synonyms(&base, part);
    synonyms.retain(|synonym| !synonym.contains(char::is_uppercase));
    while !synonyms.is_empty() {
        let drawn = inflect::inflect(synonyms.swap_remove(rng.below(synonyms.len())), form);
        if drawn.as_ref().is_some_and(|drawn| drawn != word) {
            return drawn;
        }
    }
    None
}

/// The base forms of every synonym of every reading of `word`.
pub fn all_synonyms(word: &str) -> Vec<&'static str> {
    let readings = [
        (Part::Noun, &[Form::Base, Form::Plural][..]),
        (Part::Verb, &[Form::Base, Form::Third, Form::Past, Form::Participle, Form::Gerund]),
        (Part::Adjective, &[Form::Base, Form::Comparative, Form::Superlative]),
        (Part::Adverb, &[Form::Base]),
    ];
    let mut all = Vec::new();
    for (part, forms) in readings {
        all.extend(
            forms.iter().flat_map(|&form| inflect::bases(word, form)).flat_map(|base| wordnet::synonyms(&base, part)),
        );
    }
    all.retain(|synonym| !synonym.eq_ignore_ascii_case(word));
    all.sort_unstable();
    all.dedup();
    all
}
