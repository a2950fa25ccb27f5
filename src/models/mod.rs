//! The architectures, each written once against [`Engine`], with their checkpoints and tokenizers. Knows no dataset.

mod bert;
mod checkpoint;
#[cfg(test)]
mod checkpoint_parity;
mod cnn;
mod config;
pub mod decoder;
mod encoder;
mod export;
mod head;
mod lstm;
mod masked;
#[cfg(test)]
mod parity;
mod pickled;
mod reader;
#[cfg(test)]
mod reader_parity;
mod tokenizer;
mod translator;
mod words;
mod xlnet;

use std::path::Path;
use std::sync::Arc;

use crate::hub::Repository;
use crate::nn::{Engine, Packing, Parameters};
use crate::system::error::{Error, Result};
use checkpoint::{Checkpoint, Loader};
use config::Config;
pub use config::Family;
use encoder::Encoder;
pub use export::save_tensors;
use head::Head;
pub use masked::MaskedModel;
pub use reader::{Frozen, GateKind, Reader};
use tokenizer::Subwords;
pub use tokenizer::pairs::{Pairs, Pieces};
pub use translator::{Decoding, Translator};
use words::Words;

/// One example as a model reads it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tokens {
    pub ids: Vec<u32>,
    pub segments: Vec<u32>,
    /// Whether the text was cut to fit.
    pub truncated: bool,
}

/// Examples end to end.
pub struct Batch {
    ids: Vec<u32>,
    segments: Vec<u32>,
    pub packing: Packing,
}

impl Batch {
    pub fn new<'a>(examples: impl Iterator<Item = &'a Tokens> + Clone) -> Self {
        Self {
            ids: examples.clone().flat_map(|tokens| &tokens.ids).copied().collect(),
            segments: examples.clone().flat_map(|tokens| &tokens.segments).copied().collect(),
            packing: Packing::new(examples.map(|tokens| tokens.ids.len())),
        }
    }
}

/// How text is turned into tokens. What is left out comes from the model.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reading {
    pub max_length: Option<usize>,
    pub lowercase: Option<bool>,
    /// The texts are questions and their contexts, whose windows are longer by default.
    pub questions: bool,
}

/// A model as it was loaded, before it has a task. Its weights are shared by everything built from it.
pub enum Model {
    Pretrained(Box<Pretrained>),
    Lstm(Arc<Words>),
    Cnn(Arc<Words>),
}

pub struct Pretrained {
    config: Config,
    checkpoint: Checkpoint,
    tokenizer: Subwords,
    commit: Option<String>,
}

impl Pretrained {
    pub fn load(id: &str, reading: Reading) -> Result<Self> {
        Self::read(&Repository::open(id)?, reading)
    }

    fn read(repository: &Repository, reading: Reading) -> Result<Self> {
        let config = Config::read(repository)?;
        let tokenizer = Subwords::load(repository, &config, reading)?;
        Ok(Self { checkpoint: Checkpoint::load(repository)?, config, tokenizer, commit: repository.commit() })
    }

    pub fn digest(&self) -> String {
        crate::system::hash::digest([&self.checkpoint.digest, &self.config.digest(), &self.tokenizer.digest])
    }

    /// The blocks of its encoder.
    pub fn blocks(&self) -> usize {
        self.config.layers
    }

    /// Its tokenizer, for a question beside a window of its context.
    pub fn pairs(&self) -> Result<Pairs> {
        Pairs::new(&self.tokenizer, self.config.family)
    }
}

impl Model {
    /// `id` is a hub id, a folder, `lstm` or `cnn`. The last two may take word `vectors`.
    pub fn load(id: &str, vectors: Option<&Path>, reading: Reading) -> Result<Self> {
        Ok(match id {
            "lstm" => Self::Lstm(Arc::new(Words::load(vectors, reading)?)),
            "cnn" => Self::Cnn(Arc::new(Words::load(vectors, reading)?)),
            _ => Self::Pretrained(Box::new(Pretrained::load(id, reading)?)),
        })
    }

    /// The pretrained model `id` at a branch, a tag or a commit on the hub.
    pub fn load_revision(id: &str, revision: &str, reading: Reading) -> Result<Self> {
        Ok(Self::Pretrained(Box::new(Pretrained::read(&Repository::open_at(id, Some(revision))?, reading)?)))
    }

    /// The commit that a model from the hub was read at.
    pub fn commit(&self) -> Option<&str> {
        self.pretrained()?.commit.as_deref()
    }

    /// `None` for the LSTM and the CNN.
    pub fn family(&self) -> Option<(Family, usize)> {
        self.pretrained().map(|model| (model.config.family, model.config.width))
    }

    pub fn pretrained(&self) -> Option<&Pretrained> {
        if let Self::Pretrained(model) = self { Some(model) } else { None }
    }

    /// Identifies the weights, the settings and the vocabulary.
    pub fn digest(&self) -> String {
        match self {
            Self::Pretrained(model) => model.digest(),
            Self::Lstm(words) => format!("lstm, {}", words.digest),
            Self::Cnn(words) => format!("cnn, {}", words.digest),
        }
    }

    /// The longest input in tokens, and whether text is lower-cased.
    pub fn reading(&self) -> (usize, bool) {
        match self {
            Self::Pretrained(model) => (model.tokenizer.max_length, model.tokenizer.lowercase),
            Self::Lstm(words) | Self::Cnn(words) => (words.max_length, words.lowercase),
        }
    }

    pub fn vocabulary(&self) -> usize {
        match self {
            Self::Pretrained(model) => model.config.vocabulary,
            Self::Lstm(words) | Self::Cnn(words) => words.vocabulary(),
        }
    }

    pub fn tokenize(&self, text: &str, text_b: Option<&str>) -> Result<Tokens> {
        match self {
            Self::Pretrained(model) => model.tokenizer.encode(text, text_b),
            Self::Lstm(words) | Self::Cnn(words) => Ok(words.encode(text, text_b)),
        }
    }

    /// This model under a new last layer with `outputs` units.
    pub fn classifier(&self, outputs: usize) -> Result<Classifier> {
        let mut parameters = Parameters::default();
        let (body, head) = match self {
            Self::Pretrained(model) => return model.classifier(outputs, false),
            Self::Lstm(words) => (
                Body::Lstm(lstm::Lstm::new(&mut parameters, words)),
                Head::small(&mut parameters, lstm::FEATURES, outputs),
            ),
            Self::Cnn(words) => {
                (Body::Cnn(cnn::Cnn::new(&mut parameters, words)), Head::small(&mut parameters, cnn::FILTERS, outputs))
            }
        };
        Ok(Classifier { parameters, body, head })
    }

    /// The classifier that a fine-tuned checkpoint holds, and the name of each output.
    pub fn fine_tuned(&self) -> Result<(Classifier, Vec<String>)> {
        let model = self.pretrained().ok_or_else(|| {
            Error::input("the LSTM and the CNN have no trained weights").help("give a folder that `save_best` wrote")
        })?;
        let labels = model.config.labels();
        Ok((model.classifier(labels.len(), true)?, labels))
    }
}

impl Pretrained {
    fn classifier(&self, outputs: usize, trained: bool) -> Result<Classifier> {
        Classifier::load(
            Loader::new(Some(&self.checkpoint), self.config.family.prefix()),
            &self.config,
            outputs,
            trained,
        )
    }
}

enum Body {
    Pretrained(Encoder),
    Lstm(lstm::Lstm),
    Cnn(cnn::Cnn),
}

/// A model for one task: a row of scores, or one value, for each example.
pub struct Classifier {
    pub parameters: Parameters,
    body: Body,
    head: Head,
}

impl Classifier {
    pub const RANDOM_VOCABULARY: usize = 50;

    fn load(mut loader: Loader<'_>, config: &Config, outputs: usize, trained: bool) -> Result<Self> {
        let body = Body::Pretrained(Encoder::load(&mut loader, config));
        let head = Head::load(&mut loader, config, outputs, trained);
        Ok(Self { parameters: loader.finish()?, body, head })
    }

    /// A small model of two classes, all of whose weights start at random.
    pub fn random(family: Family) -> Result<Self> {
        let sizes = serde_json::json!({"vocab_size": Self::RANDOM_VOCABULARY, "hidden_size": 32, "num_attention_heads": 2,
            "num_hidden_layers": 2, "intermediate_size": 64, "max_position_embeddings": 32});
        Self::load(Loader::new(None, family.prefix()), &Config { family, ..Config::parse(sizes)? }, 2, true)
    }

    /// `[examples, outputs]`.
    pub fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let features = match &self.body {
            Body::Pretrained(encoder) => encoder.summary(engine, batch, 0)?,
            Body::Lstm(lstm) => lstm.forward(engine, batch)?,
            Body::Cnn(cnn) => cnn.forward(engine, batch)?,
        };
        self.head.forward(engine, features)
    }
}
