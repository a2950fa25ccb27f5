//! Translation models: Marian, FSMT and T5, with beam search and sampling.

mod load;
mod moses;
mod network;
#[cfg(test)]
mod parity;
mod search;
mod translate;
mod vocabulary;

pub use search::Decoding;
pub use translate::Translator;
