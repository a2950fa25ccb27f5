//! What is asked of a language model and what it answers, wherever it runs.

use serde::{Deserialize, Serialize};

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
    Finished,
    CutOff,
    Refused,
    /// The prompt does not fit in the model's context.
    PromptTooLong,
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
    /// Identifies the model.
    fn digest(&self) -> String;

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
