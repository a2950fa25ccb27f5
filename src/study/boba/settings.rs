//! A study's `[boba]`: the domains, the variants to train, and the settings of the four stages.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::study::{Dimension, search};
use crate::system::error::{Error, Result};

pub(super) const VARIANTS: [&str; 16] = [
    "untrained",
    "baseline",
    "only",
    "mlp-gate",
    "adversarial",
    "m",
    "expert",
    "frozen",
    "boba-plain",
    "boba",
    "frozen-blocks",
    "length-loss",
    "length-decoding",
    "pooled",
    "pooled-plain",
    "average",
];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boba {
    pub in_domain: Vec<String>,
    pub out_of_domain: Vec<String>,
    #[serde(default = "three")]
    pub seeds: u32,
    /// Left out, all of them.
    pub(super) variants: Option<Vec<String>>,
    #[serde(default = "one")]
    pub margin: f64,
    /// For the variants that the names suggest. Half of the blocks are frozen if no count is given.
    #[cfg_attr(not(feature = "train"), expect(dead_code, reason = "the light build trains no stage"))]
    pub(super) frozen_blocks: Option<usize>,
    pub(super) length_loss: Option<f64>,
    pub(super) length_penalty: Option<f64>,
    pub(super) adversary: Option<f64>,
    /// In place of the study's own.
    pub checkpoint_seconds: Option<f64>,
    #[serde(default)]
    pub(super) stage1: Settings,
    #[serde(default)]
    pub(super) stage2: Settings,
    #[serde(default)]
    pub(super) stage3: Settings,
    #[serde(default)]
    pub(super) stage4: Settings,
    /// By domain, over `stage2`.
    #[serde(default)]
    pub(super) experts: BTreeMap<String, Settings>,
}

fn three() -> u32 {
    3
}

fn one() -> f64 {
    1.0
}

#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Settings {
    /// A checkpoint to start from, in place of the stage before.
    pub(super) start: Option<String>,
    #[serde(flatten)]
    pub(super) numbers: BTreeMap<String, f64>,
}

const KEYS: [&str; 14] = [
    "start",
    "batch_size",
    "learning_rate",
    "epochs",
    "dropout",
    "warmup",
    "weight_decay",
    "sample",
    "dose",
    "beta",
    "gamma",
    "insertion",
    "deletion",
    "back_translation",
];

impl Settings {
    /// A row of the poster's Table 2.
    #[cfg(feature = "train")]
    pub(super) fn of(batch_size: f64, learning_rate: f64, epochs: f64, gamma: f64, beta: f64) -> Self {
        let numbers = [
            ("batch_size", batch_size),
            ("learning_rate", learning_rate),
            ("epochs", epochs),
            ("gamma", gamma),
            ("beta", beta),
            ("dose", 1.0),
            ("dropout", 0.1),
        ];
        Self { start: None, numbers: numbers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect() }
    }

    #[cfg(feature = "train")]
    pub(super) fn under(mut self, other: &Self) -> Self {
        self.numbers.extend(other.numbers.clone());
        Self { start: other.start.clone().or(self.start), ..self }
    }

    #[cfg(feature = "train")]
    pub(super) fn with(mut self, name: &str, value: f64) -> Self {
        self.numbers.insert(name.into(), value);
        self
    }

    #[cfg(feature = "train")]
    pub(super) fn without_augmentation(mut self) -> Self {
        self.numbers.retain(|name, _| !search::RATES.contains(&name.as_str()));
        self.with("dose", 0.0)
    }

    pub(super) fn check(&self) -> Result<()> {
        self.numbers.iter().try_for_each(|(name, &value)| match name.as_str() {
            "epochs" if value == 0.0 => Ok(()),
            "sample" if value >= 1.0 && value.fract() == 0.0 => Ok(()),
            "sample" => Err(Error::input(format!("`sample` cannot be {value}"))
                .about("sample")
                .help("give a count of questions")),
            name if KEYS.contains(&name) => search::check(name, &Dimension::Fixed(value), false),
            name => Err(Error::unknown("key", name, &KEYS)),
        })
    }
}

impl Boba {
    /// The course's baseline, with the rate that Wei and Zou recommend.
    #[cfg(feature = "train")]
    pub(super) fn stage1(&self) -> Settings {
        Settings::of(16.0, 3e-5, 3.0, 0.1, 0.1).under(&self.stage1)
    }

    /// A domain that the poster does not have takes DuoRC's settings, the middle ones.
    #[cfg(feature = "train")]
    pub(super) fn stage2(&self, domain: Option<&str>) -> Settings {
        let settings = match domain {
            Some("race") => Settings::of(64.0, 8e-7, 3.0, 0.0, 0.3),
            Some("relation_extraction") => Settings::of(32.0, 1e-5, 3.0, 0.4, 0.9),
            _ => Settings::of(32.0, 1e-5, 3.0, 0.5, 0.7),
        };
        settings
            .under(&self.stage2)
            .under(domain.and_then(|name| self.experts.get(name)).unwrap_or(&Settings::default()))
    }

    /// One epoch at the experts' own rate: the gate is new, and the experts should not forget their domains.
    #[cfg(feature = "train")]
    pub(super) fn stage3(&self) -> Settings {
        Settings::of(16.0, 1e-5, 1.0, 0.0, 0.0).without_augmentation().under(&self.stage3)
    }

    #[cfg(feature = "train")]
    pub(super) fn stage4(&self) -> Settings {
        Settings::of(16.0, 3e-6, 1.0, 0.9, 0.8).under(&self.stage4)
    }

    pub(super) fn settings_mut(&mut self) -> impl Iterator<Item = &mut Settings> {
        [&mut self.stage1, &mut self.stage2, &mut self.stage3, &mut self.stage4]
            .into_iter()
            .chain(self.experts.values_mut())
    }

    pub(crate) fn starts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.settings_mut().filter_map(|settings| settings.start.as_mut())
    }

    /// Whether any stage back-translates.
    pub(crate) fn translates(&mut self) -> bool {
        self.settings_mut().any(|settings| settings.numbers.get("back_translation").is_some_and(|&chance| chance > 0.0))
    }

    /// `datasets` are the names of the study's.
    pub(crate) fn check(&mut self, datasets: &[String]) -> Result<()> {
        let domains = [self.in_domain.clone(), self.out_of_domain.clone()].concat();
        if let Some(name) = domains.iter().find(|name| !datasets.contains(name)) {
            return Err(Error::unknown("dataset", name, datasets));
        }
        let misplaced = datasets.iter().find(|name| domains.iter().filter(|domain| domain == name).count() != 1);
        if let Some(name) = misplaced {
            return Err(Error::input(format!("the dataset `{name}` must be listed once"))
                .about(name)
                .help("put it in `in_domain` or in `out_of_domain`"));
        }
        if let Some(name) = self.experts.keys().find(|name| !self.out_of_domain.contains(name)) {
            return Err(Error::unknown("expert", name, &self.out_of_domain));
        }
        if let Some(name) = self.variants.iter().flatten().find(|name| !VARIANTS.contains(&name.as_str())) {
            return Err(Error::unknown("variant", name, &VARIANTS));
        }
        let is_weight = |weight: Option<f64>| weight.is_none_or(|weight| (0.0..=1000.0).contains(&weight));
        let rules = [
            ("in_domain", !self.in_domain.is_empty(), "at least one dataset"),
            ("out_of_domain", !self.out_of_domain.is_empty(), "at least one dataset"),
            ("variants", self.variants.as_ref().is_none_or(|variants| !variants.is_empty()), "at least one"),
            ("seeds", (1..=10_000).contains(&self.seeds), "a count from 1 to 10000"),
            ("margin", is_weight(Some(self.margin)), "0 or more points"),
            ("length_loss", is_weight(self.length_loss), "a number from 0 to 1000"),
            ("length_penalty", is_weight(self.length_penalty), "a number from 0 to 1000"),
            ("adversary", is_weight(self.adversary), "a number from 0 to 1000"),
        ];
        if let Some((key, _, rule)) = rules.iter().find(|(_, holds, _)| !holds) {
            return Err(Error::input(format!("`{key}` is out of range")).about(key).help(format!("give {rule}")));
        }
        self.settings_mut().try_for_each(|settings| settings.check())
    }
}
