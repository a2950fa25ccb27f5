//! A study's `[qa]`: how a long context is cut into windows, and how an answer is chosen.

use serde::{Deserialize, Serialize};

use crate::system::error::{Error, Result};

/// The defaults are those of the course that BoBA was written for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answering {
    /// The tokens that two windows in a row share; never more than half of a window's part of the context.
    pub overlap: usize,
    /// The most tokens in an answer.
    pub max_answer: usize,
    /// What each token after its first takes from a span's score.
    pub length_penalty: f64,
    /// Whether the answer may be that there is none. Left out, it may if a training question is unanswerable.
    pub no_answer: Option<bool>,
}

impl Default for Answering {
    fn default() -> Self {
        Self { overlap: 128, max_answer: 30, length_penalty: 0.0, no_answer: None }
    }
}

impl Answering {
    pub fn check(&self) -> Result<()> {
        if !(1..=8192).contains(&self.max_answer) {
            return Err(Error::input("`max_answer` is out of range")
                .about("max_answer")
                .help("give a count of tokens from 1 to 8192"));
        }
        if !(0.0..=1000.0).contains(&self.length_penalty) {
            return Err(Error::input("`length_penalty` is out of range")
                .about("length_penalty")
                .help("give a number from 0 to 1000"));
        }
        Ok(())
    }
}
