//! Language models that write text, for the augmenter `llm`: the Llama and Qwen2 families.
//!
//! The decoders of `candle-transformers` take no padding mask and hide their caches, so they can neither batch prompts
//! of unequal length nor share a prefix. The network is therefore written here, and theirs is a reference in the tests.

mod attention;
mod chat;
mod generate;
mod network;
#[cfg(test)]
mod parity;
mod sampling;

use std::sync::atomic::{AtomicUsize, Ordering};

use super::checkpoint::Checkpoint;
use crate::hub::Repository;
use crate::nn::{Device, Fused, Plain, Precision};
use crate::stats::random::Stream;
use crate::system::error::Result;
use crate::system::{hash, threads};
use chat::Chat;
pub use generate::{Completion, Prompt};
use network::{Network, Shape};
pub use sampling::Sampling;

/// The most engines that write side by side on a CPU, and the fewest prompts that are worth an engine. Each engine
/// borrows any idle cores for its matrix products.
const MOST_ENGINES: usize = 4;
const PROMPTS_FOR_AN_ENGINE: usize = 32;

pub struct Decoder {
    network: Network,
    pub chat: Chat,
    /// Identifies the weights, the config, the tokenizer and the chat template.
    pub digest: String,
}

impl Decoder {
    pub fn load(id: &str) -> Result<Self> {
        let repository = Repository::open(id)?;
        let config: serde_json::Value = repository.read_json(&repository.require(&["config.json"])?.1)?;
        // The small files come first, so that an unsuitable model is refused before its weights are downloaded.
        let shape = Shape::of(&config).map_err(|error| error.at(id))?;
        let chat = Chat::load(&repository, &config, shape.vocabulary)?;
        let checkpoint = Checkpoint::load(&repository)?;
        let digest = hash::digest([&checkpoint.digest, &config.to_string(), &chat.digest]);
        Ok(Self { network: Network::load(shape, &checkpoint)?, chat, digest })
    }

    /// The most tokens that a prompt and its completion may have together.
    pub fn context(&self) -> usize {
        self.network.shape.context
    }

    /// Completes each prompt, and gives `finished` its place and its completion as soon as that is written.
    ///
    /// On a CPU with AVX2, a completion has the same tokens whatever other prompts are completed with it.
    pub fn complete(
        &self,
        prompts: &[Prompt],
        device: Device,
        finished: impl Fn(usize, Completion) -> Result<()> + Sync,
    ) -> Result<()> {
        // In this order, each prompt follows the one with which it shares the longest prefix.
        let mut order: Vec<usize> = (0..prompts.len()).collect();
        order.sort_by_key(|&place| &prompts[place].tokens);
        let taken = AtomicUsize::new(0);
        let queue = || std::iter::from_fn(|| order.get(taken.fetch_add(1, Ordering::Relaxed)).copied());
        let job = generate::Job { network: &self.network, end_tokens: &self.chat.end_tokens, prompts };
        let (parameters, stream) = (&self.network.parameters, Stream::new(0));
        if device != Device::Cpu {
            return job.run(&mut Plain::new(parameters, &stream, device, Precision::Tf32)?, queue(), &finished);
        }
        let engines = (prompts.len() / PROMPTS_FOR_AN_ENGINE).clamp(1, threads::cores().min(MOST_ENGINES));
        threads::each(0..engines, |_| {
            job.run(&mut Fused::new(parameters, &stream).batch_invariant(), queue(), &finished)
        })?;
        Ok(())
    }
}
