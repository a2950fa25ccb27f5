//! Any model that a study can name: a pretrained encoder, the LSTM or the CNN.

use std::path::Path;
use std::sync::Arc;

use super::classifier::{Body, Classifier, ClassifierKind};
use super::cnn::{self, Cnn};
use super::families::Family;
use super::head::Head;
use super::input::{Reading, Tokens, WordWindow};
use super::lower_layers::LowerLayers;
use super::lstm::{self, Lstm};
use super::pretrained::Pretrained;
use super::words::{self, Words};
use crate::hub::Repository;
use crate::nn::Parameters;
use crate::study::Defaults;
use crate::system::error::{Error, Result};

/// A model as it was loaded, before it has a task. Everything that is built from it shares its weights.
pub enum Model {
    Pretrained(Box<Pretrained>),
    Lstm(Arc<Words>),
    Cnn(Arc<Words>),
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

    /// Loads the pretrained model `id` at a branch, a tag or a commit on the hub.
    pub fn load_revision(id: &str, revision: &str, reading: Reading) -> Result<Self> {
        Ok(Self::Pretrained(Box::new(Pretrained::read(&Repository::open_at(id, Some(revision))?, reading)?)))
    }

    /// Leaves its embeddings and its first `count` layers as they are when it is trained.
    pub fn freeze_layers(&mut self, count: usize) -> Result<()> {
        if let Self::Pretrained(model) = self {
            model.lower = Some(Arc::new(LowerLayers::of(model.loader(), (model.family, &model.config), count)?));
        }
        Ok(())
    }

    /// Whether it was made for English alone: its vocabulary has common English words whole, and no room for other languages.
    pub fn is_english(&self) -> bool {
        const PROBE: &str =
            "yesterday their neighbours bought several beautiful flowers although nobody wanted anything";
        let count = |text: &str| self.tokenize(text, None).map_or(usize::MAX, |tokens| tokens.ids.len());
        self.pretrained().is_some() && self.vocabulary() < 60_000 && count(PROBE).saturating_sub(count("")) <= 13
    }

    pub fn pretrained(&self) -> Option<&Pretrained> {
        if let Self::Pretrained(model) = self { Some(model) } else { None }
    }

    /// The commit that a model from the hub was read at.
    pub fn commit(&self) -> Option<&str> {
        self.pretrained()?.commit.as_deref()
    }

    /// A pretrained model's family and width.
    pub fn family(&self) -> Option<(Family, usize)> {
        self.pretrained().map(|model| (model.family, model.config.width))
    }

    /// Its search ranges and its batch size, where the study gives none.
    pub fn defaults(&self) -> Defaults {
        self.pretrained().map_or(words::DEFAULTS, Pretrained::defaults)
    }

    /// Identifies the weights, the settings and the vocabulary.
    pub fn digest(&self) -> String {
        match self {
            Self::Pretrained(model) => model.digest(),
            Self::Lstm(words) => format!("lstm, {}", words.digest),
            Self::Cnn(words) => format!("cnn, {}", words.digest),
        }
    }

    /// The most tokens in an input, and whether text is lower-cased.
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

    /// Tokenises a sentence for a tagger. A long sentence becomes several windows, and each word is in exactly one.
    pub fn tokenize_words(&self, sentence: &[&str]) -> Result<Vec<WordWindow>> {
        match self {
            Self::Pretrained(model) => model.tokenizer.encode_words(sentence),
            Self::Lstm(words) | Self::Cnn(words) => Ok(words.encode_words(sentence)),
        }
    }

    /// This model with a new head for so many classes, or with one output for a regression.
    pub fn classifier(&self, outputs: usize) -> Result<Classifier> {
        self.with_new_head(ClassifierKind::OneLabel, outputs)
    }

    pub fn multi_label_classifier(&self, labels: usize) -> Result<Classifier> {
        self.with_new_head(ClassifierKind::MultiLabel, labels)
    }

    pub fn tagger(&self, tags: usize) -> Result<Classifier> {
        self.with_new_head(ClassifierKind::Tags, tags)
    }

    fn with_new_head(&self, kind: ClassifierKind, outputs: usize) -> Result<Classifier> {
        let mut parameters = Parameters::default();
        let (body, features) = match self {
            Self::Pretrained(model) => {
                let whole = Classifier::load(model.loader(), (model.family, &model.config), (kind, outputs), false)?;
                return Ok(Classifier { body: model.lower.clone().map_or(whole.body, Body::Above), ..whole });
            }
            Self::Lstm(words) => (Body::Lstm(Lstm::new(&mut parameters, words)), lstm::FEATURES),
            Self::Cnn(words) => (Body::Cnn(Cnn::new(&mut parameters, words)), cnn::FILTERS),
        };
        let head = Head::small(&mut parameters, features, outputs);
        Ok(Classifier { parameters, kind, body, head })
    }

    /// The classifier or tagger that a fine-tuned checkpoint holds, and the name of each of its outputs.
    pub fn fine_tuned(&self) -> Result<(Classifier, Vec<String>)> {
        let model = self.pretrained().ok_or_else(|| {
            Error::input("the LSTM and the CNN have no trained weights").help("give a folder that `save_best` wrote")
        })?;
        let (config, labels) = (&model.config, model.config.labels());
        let kind = if config.was_saved_for("ForTokenClassification") {
            ClassifierKind::Tags
        } else if config.file["problem_type"] == "multi_label_classification" {
            ClassifierKind::MultiLabel
        } else {
            ClassifierKind::OneLabel
        };
        Ok((Classifier::load(model.loader(), (model.family, config), (kind, labels.len()), true)?, labels))
    }
}
