//! A study's `[[model]]` table, and the training settings that follow from it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Dimension, Search, search};
#[cfg(feature = "train")]
use crate::models::Defaults;
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    pub id: String,
    #[serde(default)]
    pub name: String,
    /// What reports call it.
    pub title: Option<String>,
    /// A branch, a tag or a commit of a model on the hub.
    pub revision: Option<String>,
    /// Word vectors for the LSTM and the CNN.
    pub vectors: Option<PathBuf>,
    pub batch_size: Option<usize>,
    /// The most examples that go through the model at once; gradients are accumulated over the rest of a batch.
    pub micro_batch: Option<usize>,
    pub max_length: Option<usize>,
    pub lowercase: Option<bool>,
    pub schedule: Option<Schedule>,
    pub decay: Option<f64>,
    pub warmup: Option<f64>,
    pub weight_decay: Option<f64>,
    pub clip: Option<f64>,
    pub precision: Option<Precision>,
    #[serde(default)]
    pub search: Search,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Exponential,
    Linear,
    Constant,
}

/// The number format of matrix products. A CPU uses f32, or bf16 if it has AVX-512 BF16.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    Tf32,
    Bf16,
}

/// The settings that all trials of a model share. A dimension of the search with the same name overrides one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub batch_size: usize,
    pub micro_batch: Option<usize>,
    pub max_length: usize,
    pub lowercase: bool,
    pub schedule: Schedule,
    /// The share of the learning rate that exponential decay leaves at the end.
    pub decay: f64,
    /// The share of the steps over which the learning rate first rises.
    pub warmup: f64,
    pub weight_decay: f64,
    pub clip: Option<f64>,
    pub precision: Precision,
    /// Whether a multi-label model starts from how common each label is, and chooses its threshold on its training
    /// examples. Otherwise both are a probability of one half.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub calibrates: bool,
}

/// The JSON files that the model `id` may have, if it is a folder. An output must never overwrite one. The model's other
/// files have extensions that no output has.
pub fn model_files(id: &str) -> Vec<PathBuf> {
    const STEMS: [&str; 12] = [
        "config",
        "generation_config",
        "model.safetensors.index",
        "pytorch_model.bin.index",
        "tokenizer",
        "tokenizer_config",
        "special_tokens_map",
        "added_tokens",
        "vocab",
        "vocab-src",
        "vocab-tgt",
        "target_vocab",
    ];
    STEMS.iter().map(|stem| Path::new(id).join(format!("{stem}.json"))).collect()
}

impl ModelSpec {
    pub fn is_pretrained(&self) -> bool {
        !["lstm", "cnn"].contains(&self.id.as_str())
    }

    pub(super) fn check(&self) -> Result<()> {
        let batch_size = self.batch_size.map(|size| size as f64);
        for (name, value) in [("batch_size", batch_size), ("warmup", self.warmup), ("weight_decay", self.weight_decay)]
        {
            value.map_or(Ok(()), |value| search::check(name, &Dimension::Fixed(value), false))?;
        }
        let rules = [
            ("micro_batch", self.micro_batch != Some(0), "at least 1"),
            ("max_length", self.max_length.is_none_or(|length| (8..=8192).contains(&length)), "from 8 to 8192"),
            ("decay", self.decay.is_none_or(|decay| decay > 0.0 && decay <= 1.0), "above 0 and at most 1"),
            ("clip", self.clip.is_none_or(|clip| clip > 0.0 && clip.is_finite()), "above 0"),
            ("revision", self.revision.is_none() || self.is_pretrained(), "left out for \"lstm\" and \"cnn\""),
            ("vectors", self.vectors.is_none() || !self.is_pretrained(), "left out, except for \"lstm\" and \"cnn\""),
        ];
        if let Some((name, _, rule)) = rules.iter().find(|(_, holds, _)| !holds) {
            return Err(Error::input(format!("`{name}` of the model {} cannot be used", self.name))
                .help(format!("it must be {rule}")));
        }
        self.search.check(false)
    }

    /// `max_length` and `lowercase` are those that the model's tokenizer uses.
    #[cfg(feature = "train")]
    pub fn training(&self, defaults: Defaults, max_length: usize, lowercase: bool) -> Training {
        Training {
            batch_size: self.batch_size.unwrap_or(defaults.batch_size),
            micro_batch: self.micro_batch,
            max_length,
            lowercase,
            schedule: self.schedule.unwrap_or(Schedule::Exponential),
            decay: self.decay.unwrap_or(0.1),
            warmup: self.warmup.unwrap_or(0.0),
            weight_decay: self.weight_decay.unwrap_or(0.0),
            clip: self.clip,
            precision: self.precision.unwrap_or(Precision::Tf32),
            calibrates: false,
        }
    }
}

#[cfg(feature = "train")]
impl From<Defaults> for Search {
    fn from(defaults: Defaults) -> Self {
        Self::of([
            ("learning_rate", Dimension::Range(defaults.learning_rate)),
            ("dropout", Dimension::Range(defaults.dropout)),
            ("epochs", Dimension::Range(defaults.epochs)),
            ("dose", Dimension::List(vec![0.5, 1.0, 1.5, 2.0])),
        ])
    }
}
