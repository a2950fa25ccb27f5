//! A pretrained encoder as it was loaded, before it has a head for any task.

use std::sync::Arc;

use serde_json::Value;

use super::checkpoint::{Checkpoint, Loader};
use super::config::Config;
use super::families::Family;
use super::input::Reading;
use super::lower_layers::LowerLayers;
use super::profile::Profile;
use super::tokenizer::pairs::Pairs;
use super::tokenizer::subwords::Subwords;
use crate::hub::Repository;
use crate::study::Defaults;
use crate::system::error::Result;
use crate::system::hash;

pub struct Pretrained {
    pub(super) family: Family,
    pub(super) config: Config,
    pub(super) checkpoint: Checkpoint,
    pub(super) tokenizer: Subwords,
    pub(super) commit: Option<String>,
    /// If it is set, only the layers above these are trained.
    pub(super) lower: Option<Arc<LowerLayers>>,
}

/// Reads a model's `config.json`.
pub fn read_config(repository: &Repository) -> Result<(Family, Config)> {
    let file: Value = repository.read_json(&repository.require(&["config.json"])?.1)?;
    let parsed = Family::of(&file).and_then(|family| Ok((family, family.config(file)?)));
    parsed.map_err(|error| error.at(format_args!("{}/config.json", repository.name())))
}

impl Pretrained {
    /// `id` is a hub id or a folder.
    pub fn load(id: &str, reading: Reading) -> Result<Self> {
        Self::read(&Repository::open(id)?, reading)
    }

    pub(super) fn read(repository: &Repository, reading: Reading) -> Result<Self> {
        let (family, config) = read_config(repository)?;
        let tokenizer = Subwords::load(repository, family.profile(), &config, reading)?;
        Ok(Self {
            family,
            checkpoint: Checkpoint::load(repository)?,
            config,
            tokenizer,
            commit: repository.commit(),
            lower: None,
        })
    }

    pub(super) fn profile(&self) -> &'static Profile {
        self.family.profile()
    }

    pub(super) fn loader(&self) -> Loader<'_> {
        Loader::new(Some(&self.checkpoint), self.profile().prefix)
    }

    /// Identifies the family and its settings.
    pub(super) fn settings_digest(&self) -> String {
        format!("{}{}", self.profile().prefix, self.config.digest())
    }

    /// Identifies the weights, the settings and the vocabulary.
    pub fn digest(&self) -> String {
        hash::digest([&self.checkpoint.digest, &self.settings_digest(), &self.tokenizer.digest])
    }

    /// A model that is narrower than BERT-base needs a higher learning rate, whatever its family.
    pub(super) fn defaults(&self) -> Defaults {
        match self.config.width {
            ..=256 => Defaults { learning_rate: [1e-4, 1.5e-3], ..Defaults::BASE },
            257..768 => Defaults { learning_rate: [3e-5, 3e-4], ..Defaults::BASE },
            _ => self.profile().defaults,
        }
    }

    /// The number of layers in its encoder.
    pub fn blocks(&self) -> usize {
        self.config.layers
    }

    /// Its tokenizer, set up to join a question with a window of its context.
    pub fn pairs(&self) -> Result<Pairs> {
        Pairs::new(&self.tokenizer, self.profile().summary_last)
    }
}
