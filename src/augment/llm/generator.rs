//! What is asked of a language model and what it answers, wherever it runs.

use serde::{Deserialize, Serialize};

use crate::options::MethodSettings;
use crate::system::error::Result;

/// One reply to ask for.
pub struct Query {
    /// Identifies the reply in the cache.
    pub key: String,
    /// The user's message.
    pub prompt: String,
    pub seed: u32,
    pub max_tokens: usize,
}

/// Why a model stopped writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The model ended the reply itself. No other reply becomes a row.
    Finished,
    CutOff,
    Refused,
    /// A server sent no text.
    Empty,
    /// A server stopped the reply for a reason of its own, or did not say why the reply ended.
    BrokenOff,
    /// The prompt does not fit in the model's context.
    PromptTooLong,
}

impl Ending {
    /// Whether the cause may have passed by the time of a later run.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Empty | Self::BrokenOff)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    /// As the model wrote it, before any cleaning.
    pub text: String,
    pub ending: Ending,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
}

impl Reply {
    /// For a query that the model did not answer.
    pub fn none(ending: Ending) -> Self {
        Self { text: String::new(), ending, prompt_tokens: 0, reply_tokens: 0 }
    }
}

/// Takes each reply as soon as it is complete, from any thread.
pub type Keep<'a> = &'a (dyn Fn(&Query, Reply) -> Result<()> + Sync);

pub trait Generator: Send + Sync {
    /// Identifies the model, and how it samples.
    fn digest(&self) -> String;

    /// Writes into `settings` how the model samples, where that was left to the model.
    fn state_defaults(&self, _settings: &mut MethodSettings) {}

    /// Says where replies come from, for messages.
    fn name(&self) -> String;

    /// How many tokens a prompt has, as far as is known without asking a server.
    fn prompt_tokens(&self, prompt: &str) -> Result<usize>;

    /// Refuses what would make every query fail, as far as is known without asking a server.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn generate(&self, queries: &[Query], keep: Keep<'_>) -> Result<()>;
}

/// A rough count of a text's tokens, at the four bytes to a token that are usual for English.
pub fn rough_tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}
