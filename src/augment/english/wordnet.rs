//! WordNet 3.0's synsets, from the extract that `assets/wordnet/build.py` makes.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Noun,
    Verb,
    Adjective,
    Adverb,
}

/// For each part of speech, each word's synsets. A synset is its words, separated by tabs.
static SYNSETS: LazyLock<[HashMap<&str, Vec<&str>>; 4]> = LazyLock::new(|| {
    let mut parts: [HashMap<&str, Vec<&str>>; 4] = Default::default();
    for line in super::asset::unpack(include_bytes!("../../../assets/wordnet/synonyms.tsv.gz")).lines() {
        let (code, synset) = line.split_at(2);
        let part = match code {
            "n\t" => Part::Noun,
            "v\t" => Part::Verb,
            "a\t" => Part::Adjective,
            _ => Part::Adverb,
        };
        synset.split('\t').for_each(|word| parts[part as usize].entry(word).or_default().push(synset));
    }
    parts
});

pub fn has(base: &str, part: Part) -> bool {
    SYNSETS[part as usize].contains_key(base)
}

/// The other words of every synset of `base`, each once.
pub fn synonyms(base: &str, part: Part) -> Vec<&'static str> {
    let synsets = SYNSETS[part as usize].get(base).into_iter().flatten();
    let mut words: Vec<&str> = synsets.flat_map(|synset| synset.split('\t')).filter(|word| *word != base).collect();
    words.sort_unstable();
    words.dedup();
    words
}
