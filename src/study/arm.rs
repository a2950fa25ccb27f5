//! An arm of a study: a method of augmentation under a name, with its settings.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::{Dimension, Search, search};
use crate::error::{Error, Result};
use crate::random::Stream;

/// The arm that every other is compared with.
pub const BASELINE: &str = "none";
/// The arm that adds steps but no variety.
pub const CONTROL: &str = "duplicate";

/// A way of making new rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// No new rows
    None,
    /// Unchanged copies
    Duplicate,
    /// Synonym replacement, insertion, swap and deletion
    Eda,
    /// Back-translation
    Bt,
    /// Inserted punctuation
    Aeda,
    /// Words replaced by a masked language model
    Contextual,
    /// Ready-made rows from a file
    File,
    /// Rows from a program of your own
    Command,
    /// EDA's operations all in one row, each with a chance for every word, as in BoBA
    Boba,
}

/// One of EDA's four edits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Operation {
    /// Synonym replacement
    Sr,
    /// Random insertion
    Ri,
    /// Random swap
    Rs,
    /// Random deletion
    Rd,
}

/// The settings of a method. Each applies to some methods only; whatever is left out takes its default.
#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[command(next_help_heading = "Settings of the method")]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MethodSettings {
    /// The share of words to edit [default: 0.1]
    #[arg(long)]
    pub rate: Option<f64>,
    /// EDA's operations, of which each row takes one [default: all]
    #[arg(long, value_delimiter = ',')]
    pub operations: Vec<Operation>,
    /// Whether EDA's synonyms share the word's part of speech and inflection [default: true]
    #[arg(long, value_name = "BOOL")]
    pub pos: Option<bool>,
    /// A word or phrase never to edit, in any case; may be repeated
    #[arg(long, value_name = "WORD")]
    pub protect: Vec<String>,
    /// A regular expression whose matches are never edited; may be repeated
    #[arg(long, value_name = "REGEX")]
    pub protect_pattern: Vec<String>,
    /// A file to use in place of WordNet: a group of synonyms on each line, separated by commas or tabs
    #[arg(long, value_name = "FILE")]
    pub synonyms: Option<PathBuf>,
    /// bt's model into the other language [default: Helsinki-NLP/opus-mt-en-de]
    #[arg(long, value_name = "ID")]
    pub forward: Option<String>,
    /// bt's model back into English [default: Helsinki-NLP/opus-mt-de-en]
    #[arg(long, value_name = "ID")]
    pub backward: Option<String>,
    /// The other language's name, which T5 needs to be told [default: German]
    #[arg(long, value_name = "LANGUAGE")]
    pub pivot: Option<String>,
    /// How many back-translations to choose from [default: 6]
    #[arg(long, value_name = "N")]
    pub candidates: Option<std::num::NonZeroU8>,
    /// Whether bt samples its candidates, in place of beam search [default: false]
    #[arg(long, value_name = "BOOL")]
    pub sample: Option<bool>,
    /// The model of `contextual` [default: distilbert/distilbert-base-uncased]
    #[arg(long, value_name = "ID")]
    pub masked_model: Option<String>,
    /// The ready-made rows of `file`
    #[arg(long, value_name = "FILE")]
    pub rows: Option<PathBuf>,
    /// The shell command of `command`, which reads and writes JSON Lines
    #[arg(long, value_name = "LINE")]
    pub command: Option<String>,
    /// boba's chance that a word is replaced by a synonym [default: 0.1]
    #[arg(long)]
    pub beta: Option<f64>,
    /// boba's chance that a word is swapped with another of its sentence [default: 0.1]
    #[arg(long)]
    pub gamma: Option<f64>,
    /// boba's chance that a word has a synonym inserted in its sentence [default: 0]
    #[arg(long, value_name = "CHANCE")]
    pub insertion: Option<f64>,
    /// boba's chance that a word is deleted [default: 0]
    #[arg(long, value_name = "CHANCE")]
    pub deletion: Option<f64>,
    /// boba's chance that a sentence is back-translated [default: 0]
    #[arg(long, value_name = "CHANCE")]
    pub back_translation: Option<f64>,
    /// Where the command runs.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

impl Method {
    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(crate) fn named(name: &str) -> Result<Self> {
        let known: Vec<String> = Self::value_variants().iter().map(|method| method.name()).collect();
        Self::from_str(name, false).map_err(|_| Error::unknown("augmentation", name, &known))
    }

    fn settings(self) -> &'static [&'static str] {
        match self {
            Self::None | Self::Duplicate => &[],
            Self::Eda => &["rate", "operations", "pos", "protect", "protect_pattern", "synonyms"],
            Self::Bt => &["forward", "backward", "pivot", "candidates", "sample", "protect", "protect_pattern"],
            Self::Aeda => &["rate", "protect", "protect_pattern"],
            Self::Contextual => &["masked_model", "rate", "protect", "protect_pattern"],
            Self::Boba => &[
                "beta",
                "gamma",
                "insertion",
                "deletion",
                "back_translation",
                "pos",
                "synonyms",
                "forward",
                "backward",
                "pivot",
                "candidates",
                "sample",
                "protect",
                "protect_pattern",
            ],
            Self::File => &["rows"],
            Self::Command => &["command"],
        }
    }
}

impl MethodSettings {
    /// The settings that were given, by name.
    pub(crate) fn given(&self) -> serde_json::Map<String, serde_json::Value> {
        let serde_json::Value::Object(mut all) = serde_json::json!(self) else { return Default::default() };
        all.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        all
    }

    pub(crate) fn check(&self, method: Method) -> Result<()> {
        if let Some(name) = self.given().keys().find(|name| !method.settings().contains(&name.as_str())) {
            return Err(not_a_setting(name, method));
        }
        let rates = [self.rate, self.beta, self.gamma, self.insertion, self.deletion, self.back_translation];
        let mut given = search::RATES.into_iter().zip(rates).filter_map(|(name, rate)| Some((name, rate?)));
        given.try_for_each(|(name, rate)| search::check(name, &Dimension::Fixed(rate), false))
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.synonyms.iter_mut().chain(&mut self.rows)
    }

    /// The files that the method may read: its own, those that its command names, and those of its models' folders.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        let words = self.command.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "=<'\"".contains(c)));
        let models = [&self.forward, &self.backward, &self.masked_model].into_iter().flatten();
        let named = self.synonyms.iter().chain(&self.rows).cloned().chain(words.map(|word| self.folder.join(word)));
        named.chain(models.flat_map(|id| super::model_files(id))).collect()
    }

    pub(super) fn models_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.forward.iter_mut().chain(&mut self.backward).chain(&mut self.masked_model)
    }
}

fn not_a_setting(name: &str, method: Method) -> Error {
    Error::input(format!("`{name}` is not a setting of {}", method.name())).help(match method.settings() {
        [] => "remove it: this method has no settings".into(),
        settings => format!("its settings are: {}", settings.join(", ")),
    })
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub name: String,
    pub method: Method,
    pub settings: MethodSettings,
    pub search: Search,
    /// With this, it shares its training samples with the other arms, but not their configs and seeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

impl Arm {
    pub fn plain(method: Method) -> Self {
        Self { name: method.name(), method, settings: MethodSettings::default(), search: Search::default(), seed: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.settings.check(self.method)?;
        let open = self.method == Method::Command;
        let is_foreign =
            |name: &&str| self.search.0.contains_key(*name) && !open && !self.method.settings().contains(name);
        if let Some(name) = search::RATES.into_iter().find(is_foreign) {
            return Err(not_a_setting(name, self.method));
        }
        self.search.check(open)
    }

    /// Without the places of its files on this machine.
    pub fn portable(&self) -> Self {
        let mut arm = self.clone();
        arm.settings.paths_mut().for_each(|path| *path = path.file_name().unwrap_or_default().into());
        arm.settings.models_mut().for_each(|id| *id = super::portable_id(id));
        arm
    }

    /// What it draws from in place of `shared`.
    pub fn stream(&self, shared: Stream) -> Stream {
        self.seed.map_or(shared, |seed| shared.child("own").child(seed))
    }

    /// What this arm searches, given what its model does.
    pub fn space(&self, model: &Search) -> Search {
        let mut space = model.clone();
        let given = self.settings.given();
        for name in
            search::RATES.iter().filter(|name| given.contains_key(**name) || !self.method.settings().contains(name))
        {
            space.0.remove(*name);
        }
        space = space.under(&self.search);
        if self.method == Method::None {
            space.0.insert("dose".into(), Dimension::Fixed(0.0));
        }
        space
    }
}
