//! A config: the value of each hyperparameter in one trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The four hyperparameters that Longpre et al. tune are fields. An imported trial may lack any of them. The others go
/// by name, because a user's command may take settings of its own. It is stored as one map from names to numbers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, f64>", into = "BTreeMap<String, f64>")]
pub struct Config {
    pub learning_rate: Option<f64>,
    pub dropout: Option<f64>,
    pub epochs: Option<f64>,
    /// The rows added for each training example.
    pub dose: Option<f64>,
    pub others: BTreeMap<String, f64>,
}

impl Config {
    pub fn with_dose(dose: f64) -> Self {
        Self { dose: Some(dose), ..Self::default() }
    }

    /// The hyperparameter that a study file calls `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        match name {
            "learning_rate" => self.learning_rate,
            "dropout" => self.dropout,
            "epochs" => self.epochs,
            "dose" => self.dose,
            _ => self.others.get(name).copied(),
        }
    }

    pub fn set(&mut self, name: &str, value: f64) {
        match name {
            "learning_rate" => self.learning_rate = Some(value),
            "dropout" => self.dropout = Some(value),
            "epochs" => self.epochs = Some(value),
            "dose" => self.dose = Some(value),
            _ => drop(self.others.insert(name.into(), value)),
        }
    }

    /// Multiplies the length of training, in epochs or in steps, by `factor`. It stays a whole number above zero.
    pub fn lengthen(&mut self, factor: f64) {
        for length in self.epochs.iter_mut().chain(self.others.get_mut("steps")) {
            *length = (*length * factor).round().max(1.0);
        }
    }

    /// Every hyperparameter that has a value, by name.
    pub fn named(&self) -> BTreeMap<String, f64> {
        let fields = ["learning_rate", "dropout", "epochs", "dose"].map(|name| Some((name.into(), self.get(name)?)));
        fields.into_iter().flatten().chain(self.others.clone()).collect()
    }
}

impl<S: AsRef<str>> Extend<(S, f64)> for Config {
    fn extend<I: IntoIterator<Item = (S, f64)>>(&mut self, values: I) {
        values.into_iter().for_each(|(name, value)| self.set(name.as_ref(), value));
    }
}

impl<S: AsRef<str>> FromIterator<(S, f64)> for Config {
    fn from_iter<I: IntoIterator<Item = (S, f64)>>(values: I) -> Self {
        let mut config = Self::default();
        config.extend(values);
        config
    }
}

impl From<BTreeMap<String, f64>> for Config {
    fn from(named: BTreeMap<String, f64>) -> Self {
        named.into_iter().collect()
    }
}

impl From<Config> for BTreeMap<String, f64> {
    fn from(config: Config) -> Self {
        config.named()
    }
}
