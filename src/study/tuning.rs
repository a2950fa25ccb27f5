//! What the search of a study of rounds can try, and what it starts from.

use serde::{Deserialize, Serialize};

use super::Cell;

/// Where the length of training is not written, it is this many steps, doubled as often as that pays.
pub const STEP_UNIT: u32 = 25;
/// A search can have this many recipes, and an arm this many draws of its own settings.
pub const MOST_DRAWS: u32 = 1000;

/// One point of the search. A trial's key holds it as one number, whose groups of three digits are its three parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// How often the recipe's length of training is doubled.
    pub doublings: u32,
    /// The draw of the arm's own settings, such as its dose.
    pub own: u32,
    /// The draw of the training settings, which the arms share.
    pub recipe: u32,
}

impl Candidate {
    pub fn of(config: u32) -> Self {
        Self {
            doublings: config / MOST_DRAWS.pow(2),
            own: config / MOST_DRAWS % MOST_DRAWS,
            recipe: config % MOST_DRAWS,
        }
    }

    /// The config with the recipe and the length of `config`, and with that draw of the arm's own settings.
    pub fn with_own(config: u32, own: u32) -> u32 {
        Self { own, ..Self::of(config) }.config()
    }

    pub fn config(self) -> u32 {
        (self.doublings * MOST_DRAWS + self.own) * MOST_DRAWS + self.recipe
    }
}

/// How the arms of one model, dataset and size come by their recipe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub baseline: Cell,
    /// The doublings of [`STEP_UNIT`] that the search starts with. It is `None` if the length is written.
    pub shortest: Option<u32>,
    /// The recipe that was chosen before the study's arms changed. It stays, so that the other arms keep their rounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Chosen>,
}

/// The recipe that a search ended with.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    pub config: u32,
    /// If it is undertrained, the points of validation score that twice its length gains.
    pub shortfall: Option<f64>,
}
