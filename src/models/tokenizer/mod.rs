//! A pretrained model's tokenizer.

pub mod pairs;
pub mod recipes;
pub mod subwords;
