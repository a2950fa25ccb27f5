//! The `score` command: anyone's predicted answers against the gold ones.

mod rules;
mod scores;
mod store;

pub use scores::Scores;
pub use store::Storing;
