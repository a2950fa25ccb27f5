//! What a model reads: the tokens of an example, and a batch of examples.

use crate::nn::Packing;

/// The most tokens in an input, by default. It is the limit that Longpre et al. used.
pub const DEFAULT_LENGTH: usize = 100;
/// The most tokens that any model is given.
pub const LONGEST: usize = 8192;

/// How text is turned into tokens. A setting that is `None` comes from the model.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reading {
    pub max_length: Option<usize>,
    pub lowercase: Option<bool>,
    /// Whether the texts are questions with their contexts. Such inputs are longer by default.
    pub questions: bool,
    /// Whether the default for other texts is the model's own limit, and not [`DEFAULT_LENGTH`].
    pub whole: bool,
}

impl Reading {
    /// The most tokens in a text, unless `max_length` or the model's own limit is lower.
    pub(super) fn default_length(self) -> usize {
        if self.whole { LONGEST } else { DEFAULT_LENGTH }
    }
}

/// One example as a model reads it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tokens {
    pub ids: Vec<u32>,
    pub segments: Vec<u32>,
    /// Whether the text was cut to fit.
    pub truncated: bool,
}

/// Consecutive words of a sentence, as one input for a tagger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WordWindow {
    pub tokens: Tokens,
    /// For each word, the index in `tokens` of its first token. That token gets the word's tag.
    pub starts: Vec<u32>,
}

/// Examples laid end to end, without padding.
pub struct Batch {
    pub(super) ids: Vec<u32>,
    pub(super) segments: Vec<u32>,
    pub packing: Packing,
}

impl Batch {
    pub fn new<'a>(examples: impl Iterator<Item = &'a Tokens> + Clone) -> Self {
        Self {
            ids: examples.clone().flat_map(|tokens| &tokens.ids).copied().collect(),
            segments: examples.clone().flat_map(|tokens| &tokens.segments).copied().collect(),
            packing: Packing::new(examples.map(|tokens| tokens.ids.len())),
        }
    }

    /// The batch of `windows`, and the row in it of each of their words.
    pub fn of_words<'a>(windows: impl Iterator<Item = &'a WordWindow> + Clone) -> (Self, Vec<u32>) {
        let batch = Self::new(windows.clone().map(|window| &window.tokens));
        let placed = windows.zip(batch.packing.first_rows());
        let rows = placed.flat_map(|(window, first)| window.starts.iter().map(move |start| first + start)).collect();
        (batch, rows)
    }
}
