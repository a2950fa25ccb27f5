//! The names of things in a study: a cell of its grid, and a trial within a cell.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How many labelled examples a trial trains on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub enum TrainSize {
    /// This many of each class, written `10/class`.
    PerClass(usize),
    Rows(usize),
    Full,
}

impl fmt::Display for TrainSize {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PerClass(count) => write!(out, "{count}/class"),
            Self::Rows(rows) => write!(out, "{rows}"),
            Self::Full => write!(out, "full"),
        }
    }
}

impl FromStr for TrainSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some((count, "class")) = text.to_lowercase().split_once('/').map(|(count, unit)| (count, unit.trim()))
            && let Ok(count @ 1..) = count.trim().parse()
        {
            return Ok(Self::PerClass(count));
        }
        let groups: Vec<&str> =
            text.strip_suffix(".0").unwrap_or(text).split([',', '.', ' ', '\u{a0}', '\u{202f}']).collect();
        match groups.concat().parse() {
            // A spreadsheet may mark the thousands.
            Ok(_) if groups[1..].iter().any(|group| group.len() != 3) || groups[0] == "0" => {
                Err(format!("a size is a positive whole number, not {text}"))
            }
            Ok(rows) if rows > 0 => Ok(Self::Rows(rows)),
            _ if text.eq_ignore_ascii_case("full") => Ok(Self::Full),
            _ => {
                Err(format!("a size is a positive whole number or \"full\", or is written as \"10/class\", not {text}"))
            }
        }
    }
}

impl TryFrom<serde_json::Value> for TrainSize {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<TrainSize> for String {
    fn from(size: TrainSize) -> Self {
        size.to_string()
    }
}

/// One arm, for one model, dataset and size. Algorithm 1 runs once for each repeat of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub model: String,
    pub dataset: String,
    pub size: TrainSize,
    pub augmentation: String,
}

impl Cell {
    /// The cell of another arm in the same setting.
    pub fn with_arm(&self, arm: &str) -> Self {
        Self { augmentation: arm.to_owned(), ..self.clone() }
    }
}

/// A path of four parts, each of which is safe as the name of a folder.
impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |name: &str| -> String {
            let plain = |(at, c): (usize, char)| match c {
                _ if c.is_alphanumeric() || "-_".contains(c) || c == '.' && at > 0 => c.to_string(),
                _ => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
            };
            name.char_indices().map(plain).collect()
        };
        let size = self.size.to_string().replace('/', "-per-");
        write!(out, "{}/{}/{size}/{}", escape(&self.model), escape(&self.dataset), escape(&self.augmentation))
    }
}

/// A trial's place in one run of Algorithm 1. Configs and seeds count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub config: u32,
    pub seed: u32,
    /// A shortened trial, by which halving drops configs. It is never a result.
    pub short: bool,
}

impl Slot {
    pub fn new(config: u32, seed: u32) -> Self {
        Self { config, seed, short: false }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrialKey {
    pub cell: Cell,
    pub repeat: u32,
    pub slot: Slot,
}

impl TrialKey {
    /// The seed that marks a trial of the baseline at training settings which are another `arm`'s own.
    pub fn seed_of_reference(arm: &str) -> u32 {
        1 + u32::from_str_radix(&crate::system::hash::digest([arm])[..7], 16).unwrap_or(0)
    }

    /// Whether the trial is `arm`'s, or is the baseline's at that arm's own training settings.
    pub fn belongs_to(&self, arm: &str) -> bool {
        self.cell.augmentation == arm || self.slot.seed == Self::seed_of_reference(arm)
    }
}

impl fmt::Display for TrialKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Slot { config, seed, short } = self.slot;
        write!(out, "{}/r{}/c{config}/s{seed}{}", self.cell, self.repeat, if short { "/short" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_may_mark_its_thousands_and_is_never_a_fraction() {
        assert!(
            ["1000", "1,000", "1 000", "1.000", "1000.0"].iter().all(|text| text.parse() == Ok(TrainSize::Rows(1000)))
        );
        assert!(
            ["0.5", "0.125", "1,5", "0", "", "0/class", "5/label"]
                .iter()
                .all(|text| text.parse::<TrainSize>().is_err())
        );
    }

    #[test]
    fn a_size_for_each_class_is_one_part_of_a_key() {
        let cell = Cell {
            model: "m".into(),
            dataset: "d".into(),
            size: "10 / Class".parse().unwrap(),
            augmentation: "a".into(),
        };
        assert_eq!([cell.size.to_string(), cell.to_string()], ["10/class", "m/d/10-per-class/a"]);
    }

    #[test]
    fn a_name_cannot_leave_its_part_of_the_key() {
        let cell = Cell { model: "a/b".into(), dataset: "..".into(), size: TrainSize::Full, augmentation: "5%".into() };
        assert_eq!(cell.to_string(), "a%2Fb/%2E./full/5%25");
    }
}
