//! The things that trials depend on, and that must not change under them.

use std::fmt;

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
