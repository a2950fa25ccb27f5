//! Joins a question and a window of its context into one input. The tokenizer's own truncation of pairs is not used,
//! because it loses the context's other windows.

use std::ops::Range;

use tokenizers::Tokenizer;

use super::subwords::Subwords;
use crate::models::input::Tokens;
use crate::system::error::{Error, Result};

/// The tokens of a whole text, without special tokens.
pub struct Pieces {
    pub ids: Vec<u32>,
    /// The bytes of the text that each token came from.
    pub bytes: Vec<Range<usize>>,
}

enum Slot {
    Special(u32),
    Question,
    Context,
}

pub struct Pairs {
    tokenizer: Tokenizer,
    /// The parts of an input in order, each with its segment.
    template: Vec<(Slot, u32)>,
    pub max_length: usize,
    summary_last: bool,
}

fn failed(error: tokenizers::Error) -> Error {
    Error::failure(format!("cannot tokenise a text: {error}"))
}

impl Pairs {
    pub(in crate::models) fn new(subwords: &Subwords, summary_last: bool) -> Result<Self> {
        let mut tokenizer = subwords.tokenizer.clone();
        tokenizer.with_truncation(None).map_err(failed)?;
        let sample = tokenizer.encode(("a", "a"), true).map_err(failed)?;
        let mut sides = [Some(Slot::Question), Some(Slot::Context)];
        let slot = |((&id, &segment), side): ((&u32, &u32), Option<usize>)| {
            Some((side.map_or(Some(Slot::Special(id)), |side| sides.get_mut(side)?.take())?, segment))
        };
        let tokens = sample.get_ids().iter().zip(sample.get_type_ids()).zip(sample.get_sequence_ids());
        let template = tokens.filter_map(slot).collect();
        if sides.iter().any(Option::is_some) {
            return Err(Error::input("the model's tokenizer cannot join two texts").help("choose another model"));
        }
        Ok(Self { tokenizer, template, max_length: subwords.max_length, summary_last })
    }

    pub fn pieces(&self, text: &str) -> Result<Pieces> {
        let encoding = self.tokenizer.encode(text, false).map_err(failed)?;
        let bytes = |&(start, end): &(usize, usize)| text.floor_char_boundary(start)..text.ceil_char_boundary(end);
        Ok(Pieces { ids: encoding.get_ids().to_vec(), bytes: encoding.get_offsets().iter().map(bytes).collect() })
    }

    /// How many tokens of an input are left for the two texts.
    pub fn room(&self) -> usize {
        self.max_length.saturating_sub(self.template.len() - 2)
    }

    /// The input, and the index in it of the context's first token.
    pub fn join(&self, question: &[u32], context: &[u32]) -> (Tokens, usize) {
        let (mut tokens, mut first) = (Tokens { ids: Vec::new(), segments: Vec::new(), truncated: false }, 0);
        for (slot, segment) in &self.template {
            match slot {
                Slot::Special(id) => tokens.ids.push(*id),
                Slot::Question => tokens.ids.extend(question),
                Slot::Context => {
                    first = tokens.ids.len();
                    tokens.ids.extend(context);
                }
            }
            tokens.segments.resize(tokens.ids.len(), *segment);
        }
        (tokens, first)
    }

    /// The index of the token that stands for "no answer here".
    pub fn no_answer(&self, tokens: &Tokens) -> usize {
        if self.summary_last { tokens.ids.len() - 1 } else { 0 }
    }
}
