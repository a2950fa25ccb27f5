//! The things that trials depend on, and that must not change under them.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use crate::study::Cell;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis<'a> {
    Arm(&'a str),
    Dataset(&'a str),
    Model(&'a str),
    Search { model: &'a str, arm: &'a str },
    Seed,
}

impl Basis<'_> {
    /// What a manifest stores it under: its kind and its names, with slashes between them.
    pub fn key(&self) -> String {
        let part = |name: &str| name.replace('%', "%25").replace('/', "%2F");
        match self {
            Self::Arm(name) => format!("arm/{}", part(name)),
            Self::Dataset(name) => format!("dataset/{}", part(name)),
            Self::Model(name) => format!("model/{}", part(name)),
            Self::Search { model, arm } => format!("search/{}/{}", part(model), part(arm)),
            Self::Seed => "seed".into(),
        }
    }

    /// What the trials of a cell depend on.
    pub fn behind(cell: &Cell) -> [Basis<'_>; 5] {
        let (model, arm) = (cell.model.as_str(), cell.augmentation.as_str());
        [Basis::Seed, Basis::Dataset(&cell.dataset), Basis::Model(model), Basis::Arm(arm), Basis::Search { model, arm }]
    }
}

/// As a message names it.
impl fmt::Display for Basis<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arm(name) => write!(out, "the arm {name}"),
            Self::Dataset(name) => write!(out, "the dataset {name}"),
            Self::Model(name) => write!(out, "the model {name}"),
            Self::Search { model, arm } => write!(out, "the search of {arm} for {model}"),
            Self::Seed => write!(out, "the seed"),
        }
    }
}

/// The bases of a manifest of format 1, whose keys were phrases, under today's keys.
pub fn from_format_1(old: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let names = |prefix: &'static str| old.keys().filter_map(move |key| key.strip_prefix(prefix));
    let mut keys = vec![("the seed".to_owned(), Basis::Seed)];
    keys.extend(names("the dataset ").map(|name| (format!("the dataset {name}"), Basis::Dataset(name))));
    keys.extend(names("the arm ").map(|name| (format!("the arm {name}"), Basis::Arm(name))));
    for model in names("the model ") {
        keys.push((format!("the model {model}"), Basis::Model(model)));
        keys.extend(
            names("the arm ").map(|arm| (format!("the search of {arm} for {model}"), Basis::Search { model, arm })),
        );
    }
    keys.into_iter().filter_map(|(phrase, basis)| Some((basis.key(), old.get(&phrase)?.clone()))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_basis_of_format_1_keeps_its_value_whatever_its_name() {
        let old = json!({"the seed": 1, "the dataset a/b": 2, "the model m for x": 3, "the arm one for all": 4,
            "the search of one for all for m for x": 5});
        let new = json!({"seed": 1, "dataset/a%2Fb": 2, "model/m for x": 3, "arm/one for all": 4,
            "search/m for x/one for all": 5});
        assert_eq!(json!(from_format_1(&serde_json::from_value(old).unwrap())), new);
    }
}
