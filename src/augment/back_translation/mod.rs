//! Back-translation as in Longpre et al. 2020. A sentence is translated into another language once, and back into
//! several candidates. Its first row takes the candidate furthest from the source, and further rows the next furthest.

#[cfg(feature = "train")]
mod candidates;
#[cfg(feature = "train")]
mod round_trip;
#[cfg(feature = "train")]
mod sentences;

#[cfg(feature = "train")]
pub use round_trip::BackTranslation;

use super::augmenter::Definition;

pub const DEFINITION: Definition = Definition {
    settings: &["forward", "backward", "pivot", "candidates", "sample", "protect", "protect_pattern"],
    describe: |_| "back-translation (Sennrich et al., 2016), keeping the candidates furthest from the source".into(),
    #[cfg(feature = "train")]
    build: |settings, device| Ok(Box::new(BackTranslation::new(settings, device)?)),
    ..Definition::DEFAULT
};
