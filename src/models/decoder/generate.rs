//! Writes many completions at once, a token of each at every step.
//!
//! A sequence leaves the batch when it ends, and a waiting prompt takes its place (continuous batching; Yu et al.
//! 2022). A prompt reuses the keys and values of the prefix that it shares with the prompt before it.

use super::attention::{KeysAndValues, Rotation};
use super::network::Network;
use super::sampling::Sampling;
use crate::nn::{Inference, Packing};
use crate::stats::random::Rng;
use crate::system::error::{Error, Result};

/// A batch takes further prompts until it has this many sequences, this many tokens for its next step, or caches that
/// may grow to this many bytes.
const MOST_SEQUENCES: usize = 128;
const MOST_STEP_TOKENS: usize = 1024;
const MOST_CACHE_BYTES: usize = 2 << 30;

pub struct Prompt {
    /// There is at least one.
    pub tokens: Vec<u32>,
    pub max_new_tokens: usize,
    pub sampling: Sampling,
    /// The prompt's own generator, so that its samples do not depend on other prompts.
    pub rng: Rng,
}

#[derive(Debug, PartialEq)]
pub struct Completion {
    /// Without the token that ended it.
    pub tokens: Vec<u32>,
    /// Whether it reached `max_new_tokens` before the model had ended it.
    pub is_cut_off: bool,
}

/// A prompt that is being completed.
struct Sequence {
    /// Its place among the prompts.
    place: usize,
    written: Vec<u32>,
    /// The tokens that the next step reads, and the position of the first of them.
    unread: Vec<u32>,
    position: usize,
    /// One for each layer. It is empty until the prompt has been read.
    caches: Vec<KeysAndValues>,
    rng: Rng,
}

pub struct Job<'a> {
    pub network: &'a Network,
    pub end_tokens: &'a [u32],
    pub prompts: &'a [Prompt],
}

impl Job<'_> {
    /// Completes the prompts whose places `queue` gives.
    pub fn run<E: Inference>(
        &self,
        engine: &mut E,
        mut queue: impl Iterator<Item = usize>,
        finished: &impl Fn(usize, Completion) -> Result<()>,
    ) -> Result<()> {
        let mut batch: Vec<Sequence> = Vec::new();
        let mut last_prompt: &[u32] = &[];
        let mut last_prompts_caches = vec![KeysAndValues::default(); self.network.shape.layers];
        loop {
            while self.has_room(&batch)
                && let Some(place) = queue.next()
            {
                let Prompt { tokens, rng, .. } = &self.prompts[place];
                // The last token is always read again, because its logits are needed.
                let position = tokens[..tokens.len() - 1].iter().zip(last_prompt).take_while(|(a, b)| a == b).count();
                let (unread, rng) = (tokens[position..].to_vec(), rng.clone());
                batch.push(Sequence { place, written: Vec::new(), unread, position, caches: Vec::new(), rng });
                last_prompt = tokens;
            }
            if batch.is_empty() {
                return Ok(());
            }
            let logits = self.step(engine, &mut batch, &mut last_prompts_caches)?;
            let logits = engine.read(&logits)?;
            let rows = logits.chunks(logits.len() / batch.len());
            for (mut sequence, logits) in std::mem::take(&mut batch).into_iter().zip(rows) {
                let prompt = &self.prompts[sequence.place];
                let text = prompt.tokens.iter().chain(&sequence.written).copied();
                let token = prompt.sampling.draw(logits, text, &mut sequence.rng).ok_or_else(|| {
                    Error::failure("the language model's output is not a number").help("check its weights")
                })?;
                let has_ended = self.end_tokens.contains(&token);
                sequence.written.extend((!has_ended).then_some(token));
                if has_ended || sequence.written.len() >= prompt.max_new_tokens {
                    finished(sequence.place, Completion { tokens: sequence.written, is_cut_off: !has_ended })?;
                } else {
                    sequence.position += sequence.unread.len();
                    sequence.unread = vec![token];
                    batch.push(sequence);
                }
            }
        }
    }

    fn has_room(&self, batch: &[Sequence]) -> bool {
        let shape = &self.network.shape;
        let prompts = batch.iter().map(|sequence| &self.prompts[sequence.place]);
        let tokens: usize = prompts.map(|prompt| prompt.tokens.len() + prompt.max_new_tokens).sum();
        batch.len() < MOST_SEQUENCES
            && batch.iter().map(|sequence| sequence.unread.len()).sum::<usize>() < MOST_STEP_TOKENS
            && tokens * shape.layers * 2 * shape.heads.key_width() * size_of::<f32>() < MOST_CACHE_BYTES
    }

    /// Reads each sequence's unread tokens, and returns a row of logits for each sequence.
    fn step<E: Inference>(
        &self,
        engine: &mut E,
        batch: &mut [Sequence],
        last_prompts_caches: &mut [KeysAndValues],
    ) -> Result<E::Value> {
        let heads = &self.network.shape.heads;
        let tokens: Vec<u32> = batch.iter().flat_map(|sequence| sequence.unread.iter().copied()).collect();
        let last_rows = Packing::new(batch.iter().map(|sequence| sequence.unread.len())).last_rows();
        let positions = batch.iter().flat_map(|sequence| (sequence.position..).take(sequence.unread.len()));
        let rotations: Vec<Rotation> = positions.map(|position| heads.rotation(position)).collect();

        self.network.forward(engine, &tokens, &last_rows, |layer, [mut queries, mut keys, mut values]| {
            let mut outputs = vec![0.0; queries.len()];
            let (wide, narrow) = (heads.query_width(), heads.key_width());
            let inputs = queries.chunks_mut(wide).zip(keys.chunks_mut(narrow)).zip(values.chunks_mut(narrow));
            let mut rows = inputs.zip(outputs.chunks_mut(wide)).zip(&rotations);
            for sequence in batch.iter_mut() {
                // A new prompt goes on from the prefix in the last prompt's cache, and then takes a copy of that cache.
                let is_new = sequence.written.is_empty();
                let cache = if is_new { &mut last_prompts_caches[layer] } else { &mut sequence.caches[layer] };
                heads.truncate(cache, sequence.position);
                for ((((query, key), value), output), rotation) in rows.by_ref().take(sequence.unread.len()) {
                    heads.attend(cache, rotation, [query, key, value], output);
                }
                if is_new {
                    sequence.caches.push(last_prompts_caches[layer].clone());
                }
            }
            outputs
        })
    }
}
