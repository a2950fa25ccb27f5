//! A study with nothing left to settle, as a results folder stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::auto::{Fit, Race};
use super::{About, Arm, BASELINE, CONTROL, Cell, Kind, Metric, Protocol, Search, Split, TrainSize, Training, Tuning};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub name: String,
    pub note: Option<String>,
    /// Made without a study file. Its folders keep themselves out of git and out of the index of reports.
    #[serde(default)]
    pub scratch: bool,
    pub protocol: Protocol,
    pub cells: Vec<Cell>,
    #[serde(default, skip_serializing_if = "Titles::is_empty")]
    pub titles: Titles,
    /// Pairs to compare besides each arm with the baseline and the control.
    pub compare: Vec<(String, String)>,
    /// How the trials were made; unknown when they were made elsewhere.
    pub setup: Option<Setup>,
    /// Under rounds, one for each model, dataset and size.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tunings: Vec<Tuning>,
    /// How its model was chosen, if that was left to us.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<Race>,
    /// Set if its search was cut short to fit the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
    /// A study of BoBA has stages, and no search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boba: Option<super::boba::BobaDesign>,
}

/// What reports call each thing that the study file gave a `title`, by its name, and what the author says about it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Titles {
    pub datasets: BTreeMap<String, String>,
    pub models: BTreeMap<String, String>,
    pub arms: BTreeMap<String, String>,
    /// By `arm/NAME`, `dataset/NAME` or `model/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub about: BTreeMap<String, About>,
}

impl Titles {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub seed: u64,
    pub models: Vec<ModelSetup>,
    pub datasets: Vec<DatasetSetup>,
    pub arms: Vec<Arm>,
    /// For questions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answering: Option<super::Answering>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelSetup {
    pub name: String,
    /// A hub id, or the name of a folder without its place. It is empty for a trainer of the user's own.
    pub id: String,
    /// The line that starts such a trainer, unless a Rust program gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The commit that a model from the hub was read at. Trials depend on `digest`, so another commit with the same
    /// weights continues a study.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub digest: String,
    /// With the head for the first dataset.
    pub parameters: usize,
    pub vocabulary: usize,
    /// A network of ours has the first of these, and a linear model the second. A trainer of the user's own has neither,
    /// and the two counts above are not known of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub training: Option<Training>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linear: Option<LinearSetup>,
    /// Whether it was pretrained on English alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_english: bool,
    pub search: Search,
    /// For each dataset that has texts longer than `max_length`: how many are cut, and how many there are.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cut_texts: BTreeMap<String, [usize; 2]>,
}

/// What a linear model reads: n-grams, an encoder's pooled output for at most so many tokens, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct LinearSetup {
    pub ngrams: bool,
    pub pooling: Option<Pooling>,
    pub max_length: Option<usize>,
}

/// How the outputs for a text's tokens become one vector.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    Max,
    First,
    Last,
}

impl ModelSetup {
    pub fn is_users_own(&self) -> bool {
        self.training.is_none() && self.linear.is_none()
    }

    /// The most tokens of a text that it reads, if that is limited and known.
    pub fn max_length(&self) -> Option<usize> {
        self.training.as_ref().map(|own| own.max_length).or(self.linear.and_then(|own| own.max_length))
    }

    pub(crate) fn asks_for_bf16(&self) -> bool {
        self.training.as_ref().is_some_and(|own| own.precision == super::Precision::Bf16)
    }

    /// Whether it is a linear model on a frozen encoder's embeddings.
    pub(crate) fn embeds(&self) -> bool {
        self.linear.is_some_and(|own| own.pooling.is_some())
    }

    /// Whether it computes something slow for each text and keeps it, so that a text which comes again is cheap.
    pub fn keeps_texts(&self) -> bool {
        self.embeds() || self.training.as_ref().is_some_and(|own| own.frozen_layers.is_some())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DatasetSetup {
    pub name: String,
    pub digest: String,
    pub metric: Metric,
    pub sizes: Vec<TrainSize>,
    pub train: usize,
    pub validation: usize,
    pub test: usize,
    /// With cross-validation, the number of folds. Every example is then in each of the three splits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<usize>,
    /// Whether its texts are plainly not English.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The unlabelled texts that a trial may have, about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<usize>,
    /// The noise or the domain that `test` is of. The usual test set is then the domain [`super::CLEAN`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robust_to: Option<String>,
}

impl DatasetSetup {
    /// The number of folds, if each round tests one of them.
    pub fn tested_folds(&self) -> Option<usize> {
        self.folds.filter(|_| self.robust_to.as_deref().is_none_or(|name| name == super::TYPOS))
    }
}

/// Where a dataset's splits come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// How many main files the study names.
    pub files: usize,
    /// The held-out sets that came with the data. Any other was drawn from the main files.
    pub ready_made: Vec<Split>,
}

impl Setup {
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for (model, dataset) in
            self.models.iter().flat_map(|model| self.datasets.iter().map(move |dataset| (model, dataset)))
        {
            for (&size, arm) in dataset.sizes.iter().flat_map(|size| self.arms.iter().map(move |arm| (size, arm))) {
                cells.push(Cell {
                    model: model.name.clone(),
                    dataset: dataset.name.clone(),
                    size,
                    augmentation: arm.name.clone(),
                });
            }
        }
        cells
    }
}

impl Design {
    /// Of cells whose setup is not known.
    pub fn new(name: &str, protocol: Protocol, cells: Vec<Cell>) -> Self {
        Self {
            name: name.into(),
            note: None,
            scratch: false,
            protocol,
            cells,
            titles: Titles::default(),
            compare: Vec::new(),
            setup: None,
            tunings: Vec::new(),
            race: None,
            fit: None,
            boba: None,
        }
    }

    /// Whether it is a measured study of rounds in which each arm has a search, and so a recipe, of its own.
    pub fn searches_apart(&self) -> bool {
        self.protocol.kind == Kind::Rounds && self.setup.is_some() && self.tunings.is_empty()
    }

    /// Whether each cell is an arm that stands alone, so that any of them can be left out. A stage needs those before it.
    pub fn has_separate_cells(&self) -> bool {
        self.boba.is_none()
    }

    /// Whether a cell's score is that of the seeds which SELECTBEST keeps.
    pub fn uses_select_best(&self) -> bool {
        self.has_separate_cells() && self.protocol.kind == Kind::Paper
    }

    /// The settings that decide what is concluded from the trials, by their names in a study file.
    pub fn rules(&self) -> serde_json::Value {
        let rows = self.boba.iter().flat_map(|boba| &boba.stages).filter(|stage| stage.row.is_some());
        let variants: Vec<&String> = rows.map(|stage| &stage.name).collect();
        serde_json::json!({"[protocol]": self.protocol, "compare": self.compare, "variants": variants,
            "shared recipes": self.tunings})
    }

    /// The number of folds, if `dataset` is cross-validated.
    pub fn folds(&self, dataset: &str) -> Option<usize> {
        self.dataset(dataset)?.folds
    }

    pub fn dataset(&self, name: &str) -> Option<&DatasetSetup> {
        self.setup.as_ref()?.datasets.iter().find(|own| own.name == name)
    }

    /// The seed of an arm that has draws of its own.
    pub fn seed_of(&self, arm: &str) -> Option<u64> {
        self.setup.as_ref()?.arms.iter().find(|own| own.name == arm)?.seed
    }

    /// The arms that `arm` is compared with, whether or not the study has them.
    pub fn baselines<'a>(&'a self, arm: &str) -> Vec<&'a str> {
        let mut baselines = match arm {
            BASELINE => vec![],
            CONTROL => vec![BASELINE],
            _ => vec![BASELINE, CONTROL],
        };
        for (_, baseline) in self.compare.iter().filter(|(first, _)| first == arm) {
            if !baselines.contains(&baseline.as_str()) {
                baselines.push(baseline);
            }
        }
        baselines
    }
}
