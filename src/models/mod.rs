//! The models, with their checkpoints and tokenizers. Each is written once, against [`crate::nn::Engine`].
//!
//! This module knows no dataset. Each family of pretrained encoders is a file in `families/`.

mod architecture;
mod checkpoint;
mod classifier;
mod cnn;
mod config;
pub mod decoder;
mod embedder;
mod export;
mod families;
mod head;
mod input;
mod lower_layers;
mod lstm;
mod masked;
mod model;
#[cfg(test)]
mod parity;
mod pickled;
mod pretrained;
mod profile;
mod reader;
mod tokenizer;
mod translator;
mod words;

pub use classifier::{Classifier, ClassifierKind};
pub use embedder::Embedder;
pub use export::save_tensors;
pub use families::Family;
pub use input::{Batch, Reading, Tokens, WordWindow};
pub use masked::MaskedModel;
pub use model::Model;
pub use pretrained::Pretrained;
pub use reader::{Frozen, GateKind, Reader};
pub use tokenizer::pairs::{Pairs, Pieces};
pub use translator::{Decoding, Translator};
