//! An arm of a study: a method of augmentation under a name, with its settings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Dimension, Search, search};
use crate::options::{self, Method, MethodSettings};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

/// The arm that every other is compared with.
pub const BASELINE: &str = "none";
/// The arm that adds steps but no variety.
pub const CONTROL: &str = "duplicate";

impl Method {
    pub(crate) fn name(self) -> String {
        options::name_of(&self)
    }

    pub(crate) fn named(name: &str) -> Result<Self> {
        options::named("augmentation", name)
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
