//! Rows that a language model writes, either on this machine or behind a server with OpenAI's chat completions.
//!
//! Each reply comes from a prompt about one example. It is generated once and kept on disk, and it reaches only the
//! trials whose sample holds that example.

#[cfg(feature = "train")]
mod cleaning;
#[cfg(feature = "train")]
mod endpoint;
#[cfg(feature = "train")]
mod generator;
#[cfg(feature = "train")]
mod local;
#[cfg(feature = "train")]
mod prompt;
mod settings;
#[cfg(feature = "train")]
mod writer;

use super::augmenter::Definition;

pub const DEFINITION: Definition = Definition {
    settings: &[
        "llm",
        "prompt",
        "temperature",
        "top_k",
        "top_p",
        "repetition_penalty",
        "max_tokens",
        "endpoint",
        "api_key_env",
        "concurrency",
        "timeout",
    ],
    check: settings::check,
    describe: settings::describe,
    #[cfg(feature = "train")]
    build: |settings, device| Ok(Box::new(writer::Writer::new(settings, device)?)),
    takes_questions: false,
    ..Definition::DEFAULT
};
