//! A part-of-speech tagger: a greedy averaged perceptron (Collins 2002), trained by `tagger_recipe.rs`.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::LazyLock;

use super::inflect::Form;
use super::wordnet::Part;
use crate::augment::words::Token;
use crate::data::formats::gunzip;

/// The universal tags, split by Penn tag where that shows an inflection.
#[rustfmt::skip]
pub const TAGS: [(&str, Option<(Part, Form)>); 26] = [
    ("NOUN", Some((Part::Noun, Form::Base))), ("NOUN NNS", Some((Part::Noun, Form::Plural))),
    ("VERB", Some((Part::Verb, Form::Base))), ("VERB VBZ", Some((Part::Verb, Form::Third))),
    ("VERB VBD", Some((Part::Verb, Form::Past))), ("VERB VBN", Some((Part::Verb, Form::Participle))),
    ("VERB VBG", Some((Part::Verb, Form::Gerund))), ("ADJ", Some((Part::Adjective, Form::Base))),
    ("ADJ JJR", Some((Part::Adjective, Form::Comparative))), ("ADJ JJS", Some((Part::Adjective, Form::Superlative))),
    ("ADV", Some((Part::Adverb, Form::Base))), ("ADV RBR", None), ("ADV RBS", None), ("ADP", None), ("AUX", None),
    ("CCONJ", None), ("DET", None), ("INTJ", None), ("NUM", None), ("PART", None), ("PRON", None), ("PROPN", None),
    ("PUNCT", None), ("SCONJ", None), ("SYM", None), ("X", None),
];

/// A place in [`TAGS`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tag(pub u8);

impl Tag {
    pub(super) fn name(self) -> &'static str {
        TAGS[self.0 as usize].0
    }

    /// `None` for a word that takes no synonym.
    pub(super) fn grammar(self) -> Option<(Part, Form)> {
        TAGS[self.0 as usize].1
    }
}

/// A hasher that does almost nothing, because features are hashes already.
#[derive(Default)]
pub struct Unhashed(u64);

impl Hasher for Unhashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(0u64, |all, &byte| all << 8 | u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub type ByFeature<T> = HashMap<u32, T, BuildHasherDefault<Unhashed>>;
pub type Weights = ByFeature<[i8; 32]>;

/// Reads the weights. For each feature, the file has its hash, the number of its weights, and a tag and a weight for each.
pub fn bundled_weights() -> Weights {
    let bytes = gunzip(include_bytes!("../../../assets/tagger/weights.bin.gz")).expect("a bundled asset is gzip");
    let (mut weights, mut rest) = (Weights::default(), &bytes[..]);
    while let Some((&[a, b, c, d, count], tail)) = rest.split_first_chunk() {
        let (pairs, row) = (&tail[..2 * count as usize], weights.entry(u32::from_be_bytes([a, b, c, d])).or_default());
        pairs.chunks_exact(2).for_each(|pair| row[pair[0] as usize] = pair[1] as i8);
        rest = &tail[pairs.len()..];
    }
    weights
}

/// Weights laid out for tagging. The index is small enough to stay in the cache, and the rows can be fetched together.
pub struct Tagger {
    places: ByFeature<u32>,
    /// The first is zeros, for features that have no weights.
    rows: Vec<[i8; 32]>,
}

impl Tagger {
    pub fn new(weights: &Weights) -> Self {
        Self {
            places: weights.keys().copied().zip(1..).collect(),
            rows: [[0; 32]].into_iter().chain(weights.values().copied()).collect(),
        }
    }
}

static BUNDLED: LazyLock<Tagger> = LazyLock::new(|| Tagger::new(&bundled_weights()));

fn mix(a: u32, b: u32) -> u32 {
    let x = (a.rotate_left(13) ^ b).wrapping_mul(0x9e37_79b1);
    x ^ (x >> 15)
}

/// The hashes of one word's parts.
#[derive(Default, Clone, Copy)]
pub struct Word {
    whole: u32,
    suffixes: [u32; 4],
    prefixes: [u32; 2],
    shape: u32,
}

/// A sentence as the tagger reads it, with two blanks at each end.
pub fn read(words: &[&str]) -> Vec<Word> {
    // Case says something only in a text that has any.
    let cased = words.iter().any(|word| word.contains(char::is_uppercase));
    let mut letters: Vec<u32> = Vec::new();
    let word = |word: &&str| {
        letters.clear();
        let plain = |c: char| {
            if c.is_ascii_digit() {
                '0'
            } else if c == '’' {
                '\''
            } else {
                c.to_ascii_lowercase()
            }
        };
        letters.extend(word.chars().map(|c| plain(c) as u32));
        let hash = |letters: &[u32]| letters.iter().fold(1, |hash, &letter| mix(hash, letter));
        let traits = [
            cased,
            word.starts_with(char::is_uppercase),
            !word.contains(char::is_lowercase),
            word.contains('-'),
            letters.contains(&('0' as u32)),
        ];
        Word {
            whole: hash(&letters),
            suffixes: [1, 2, 3, 4].map(|length| hash(&letters[letters.len().saturating_sub(length)..])),
            prefixes: [1, 3].map(|length| hash(&letters[..letters.len().min(length)])),
            shape: traits.iter().fold(1, |shape, &has| shape << 1 | u32::from(has)),
        }
    };
    [Word::default(); 2].into_iter().chain(words.iter().map(word)).chain([Word::default(); 2]).collect()
}

/// The features of the middle word in a window of five. `before` holds the tags of the two words before it, in order.
pub fn features(window: &[Word], before: [u8; 2]) -> [u32; 22] {
    let ([far, near], word, previous, next) = (before.map(u32::from), window[2], window[1], window[3]);
    let [one, two, three, four] = word.suffixes;
    #[rustfmt::skip]
    let mut features = [
        word.whole, one, two, three, four, word.prefixes[0], word.prefixes[1], mix(word.shape, previous.shape),
        mix(word.shape, next.shape), mix(word.whole, word.shape), near, mix(far, near + 64), mix(word.whole, near),
        mix(two, near), previous.whole, previous.suffixes[2], window[0].whole, next.whole, next.suffixes[2],
        window[4].whole, mix(word.whole, next.whole), mix(word.whole, previous.whole),
    ];
    features.iter_mut().zip(1u32..).for_each(|(feature, kind)| *feature = mix(mix(kind, 0), *feature));
    features
}

/// The placeholder for the two tags before the first word.
pub const START: [u8; 2] = [31, 31];

/// The first tag with the highest score.
pub fn best<T: PartialOrd>(scores: &[T]) -> u8 {
    (1..TAGS.len()).fold(0, |best, tag| if scores[tag] > scores[best] { tag } else { best }) as u8
}

pub fn tag_words(tagger: &Tagger, words: &[&str]) -> Vec<Tag> {
    let mut before = START;
    let tag = |window: &[Word]| {
        let mut scores = [0i16; 32];
        let places = features(window, before).map(|feature| tagger.places.get(&feature).copied().unwrap_or(0));
        for row in places.map(|place| &tagger.rows[place as usize]) {
            scores.iter_mut().zip(row).for_each(|(score, &weight)| *score += i16::from(weight));
        }
        before = [before[1], best(&scores)];
        Tag(before[1])
    };
    read(words).windows(5).map(tag).collect()
}

/// A tag for each token. The treebank cuts `don't` and `Anna's` in two; such a token takes its first part's tag.
pub fn tag(text: &str, tokens: &[Token]) -> Vec<Tag> {
    let (mut words, mut firsts) = (Vec::with_capacity(tokens.len() + 4), Vec::with_capacity(tokens.len()));
    for token in tokens {
        let word = &text[token.range.clone()];
        let cut = crate::text::spacing::clitic_start(word);
        firsts.push(words.len());
        words.push(&word[..cut.unwrap_or(word.len())]);
        words.extend(cut.map(|at| &word[at..]));
    }
    let tags = tag_words(&BUNDLED, &words);
    firsts.into_iter().map(|first| tags[first]).collect()
}
