//! Contextual augmentation (Kobayashi 2018): words are replaced by what a masked language model finds likely there.

#[cfg(feature = "train")]
mod replacer;

use super::augmenter::Definition;

pub const DEFINITION: Definition = Definition {
    settings: &["masked_model", "rate", "protect", "protect_pattern"],
    describe: |_| "words replaced by a masked language model (Kobayashi, 2018)".into(),
    #[cfg(feature = "train")]
    build: |settings, device| Ok(Box::new(replacer::Contextual::new(settings, device)?)),
    ..Definition::DEFAULT
};
