//! A study's `[protocol]`: its kind, and the budget that every arm gets.

use serde::{Deserialize, Serialize};

use crate::options::ProtocolKind as Kind;
use crate::stats::sequence::Goal;
use crate::system::error::Error;

/// The budget, which is the same for every arm.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Given")]
pub struct Protocol {
    #[serde(skip_serializing_if = "Kind::is_paper")]
    pub kind: Kind,
    /// Under rounds, an arm that has had so many stays undecided.
    #[serde(skip_serializing_if = "is_usual_max_rounds")]
    pub max_rounds: u32,
    /// Under rounds, every arm runs exactly so many, which is then `max_rounds` too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u32>,
    /// Or all arms go on until every interval reaches at most so many points to each side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub half_width: Option<f64>,
    /// K.
    pub configs: u32,
    /// T1.
    pub search_seeds: u32,
    /// T2, the search seeds among them.
    pub final_seeds: u32,
    /// How many of the final seeds SELECTBEST keeps.
    pub keep: u32,
    pub repeats: u32,
    /// The smallest difference worth having, in points.
    pub margin: f64,
    pub search: Strategy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Random,
    Halving,
}

const MAX_ROUNDS: u32 = 400;

fn is_usual_max_rounds(count: &u32) -> bool {
    *count == MAX_ROUNDS
}

impl Kind {
    fn is_paper(&self) -> bool {
        *self == Self::Paper
    }
}

/// `[protocol]` as it is written. The defaults depend on its `kind`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    kind: Option<Kind>,
    max_rounds: Option<u32>,
    rounds: Option<u32>,
    half_width: Option<f64>,
    configs: Option<u32>,
    search_seeds: Option<u32>,
    final_seeds: Option<u32>,
    keep: Option<u32>,
    repeats: Option<u32>,
    margin: Option<f64>,
    search: Option<Strategy>,
}

impl From<Given> for Protocol {
    fn from(given: Given) -> Self {
        let usual = if given.kind == Some(Kind::Rounds) { Self::of_rounds() } else { Self::default() };
        Self {
            kind: usual.kind,
            max_rounds: given.rounds.or(given.max_rounds).unwrap_or(usual.max_rounds),
            rounds: given.rounds,
            half_width: given.half_width,
            configs: given.configs.unwrap_or(usual.configs),
            search_seeds: given.search_seeds.unwrap_or(usual.search_seeds),
            final_seeds: given.final_seeds.unwrap_or(usual.final_seeds),
            keep: given.keep.unwrap_or(usual.keep),
            repeats: given.repeats.unwrap_or(usual.repeats),
            margin: given.margin.unwrap_or(usual.margin),
            search: given.search.unwrap_or(usual.search),
        }
    }
}

impl Protocol {
    /// Rounds spend their trials on the comparison, so their search is small.
    pub fn of_rounds() -> Self {
        Self { kind: Kind::Rounds, configs: 8, search_seeds: 2, ..Self::default() }
    }

    pub fn goal(&self) -> Goal {
        match (self.rounds, self.half_width) {
            (Some(count), _) => Goal::Rounds(count as usize),
            (_, Some(half_width)) => Goal::Width { half_width, most: self.max_rounds as usize },
            _ => Goal::Decision,
        }
    }

    /// Whether uneven classes change the default metric and the default arms.
    pub fn minds_uneven_classes(&self) -> bool {
        self.kind == Kind::Rounds
    }

    /// Whether it trains on many samples, and so can give each a fold of its own to be tested on.
    pub fn draws_fresh_samples(&self) -> bool {
        self.kind == Kind::Rounds
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            kind: Kind::Paper,
            max_rounds: MAX_ROUNDS,
            rounds: None,
            half_width: None,
            configs: 30,
            search_seeds: 3,
            final_seeds: 20,
            keep: 10,
            repeats: 1,
            margin: 1.0,
            search: Strategy::Random,
        }
    }
}

impl Protocol {
    pub fn check(&self) -> crate::Result<()> {
        let finals = self.final_seeds;
        let rules = [
            ("configs", (1..=100_000).contains(&self.configs), "from 1 to 100000".to_owned()),
            ("final_seeds", (1..=10_000).contains(&finals), "from 1 to 10000".into()),
            ("search_seeds", (1..=finals).contains(&self.search_seeds), format!("from 1 to final_seeds ({finals})")),
            ("keep", (1..=finals).contains(&self.keep), format!("from 1 to final_seeds ({finals})")),
            ("repeats", (1..=10_000).contains(&self.repeats), "from 1 to 10000".into()),
            (
                "rounds",
                self.rounds.is_none_or(|count| (1..=100_000).contains(&count) && self.kind == Kind::Rounds),
                "from 1 to 100000, with kind = \"rounds\"".into(),
            ),
            (
                "half_width",
                self.half_width.is_none_or(|points| {
                    points > 0.0 && points.is_finite() && self.kind == Kind::Rounds && self.rounds.is_none()
                }),
                "above 0, with kind = \"rounds\" and without `rounds`".into(),
            ),
            ("max_rounds", (1..=100_000).contains(&self.max_rounds), "from 1 to 100000".into()),
            (
                "repeats",
                self.kind == Kind::Paper || self.repeats == 1,
                "to 1 under rounds, where each round has a sample of its own".into(),
            ),
            ("margin", self.margin >= 0.0 && self.margin.is_finite(), "0 or more points".into()),
        ];
        match rules.iter().find(|(_, holds, _)| !holds) {
            Some((key, _, rule)) => {
                Err(Error::input(format!("`{key}` is out of range")).about(key).help(format!("set {key} {rule}")))
            }
            None => Ok(()),
        }
    }
}
