//! The search space, and the configs drawn from it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, a range such as [2, 20], { log = [0.1, 100] }, or { choices = [16, 32] }"
)]
pub enum Dimension {
    Fixed(f64),
    Range([f64; 2]),
    List(Vec<f64>),
    Choices {
        choices: Vec<f64>,
    },
    /// A range in which each factor of ten is as likely as any other.
    Log {
        log: [f64; 2],
    },
}

impl Dimension {
    pub fn values(&self) -> &[f64] {
        match self {
            Self::Fixed(value) => std::slice::from_ref(value),
            Self::Range(ends) | Self::Log { log: ends } => ends,
            Self::List(choices) | Self::Choices { choices } => choices,
        }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show =
            |value: &f64| if *value != 0.0 && value.abs() < 0.01 { format!("{value:e}") } else { value.to_string() };
        let values: Vec<String> = self.values().iter().map(show).collect();
        match self {
            Self::Range(_) => out.write_str(&values.join(" to ")),
            Self::Log { .. } => write!(out, "{} on a log scale", values.join(" to ")),
            _ => out.write_str(&values.join(", ")),
        }
    }
}

/// A setting that the trainer or an augmenter knows.
struct Setting {
    name: &'static str,
    allowed: std::ops::RangeInclusive<f64>,
    whole: bool,
}

/// The augmenters' shares and chances.
pub const RATES: [&str; 6] = ["rate", "beta", "gamma", "insertion", "deletion", "back_translation"];

/// The two ways to say how long a trial trains.
const LENGTHS: [&str; 2] = ["epochs", "steps"];

const SETTINGS: [Setting; 14] = [
    Setting { name: "learning_rate", allowed: 1e-12..=1e12, whole: false },
    Setting { name: "dropout", allowed: 0.0..=0.95, whole: false },
    Setting { name: "epochs", allowed: 1.0..=10_000.0, whole: true },
    Setting { name: "steps", allowed: 1.0..=10_000_000.0, whole: true },
    Setting { name: "dose", allowed: 0.0..=1000.0, whole: false },
    Setting { name: "batch_size", allowed: 1.0..=100_000.0, whole: true },
    Setting { name: "weight_decay", allowed: 0.0..=1.0, whole: false },
    Setting { name: "warmup", allowed: 0.0..=1.0, whole: false },
    Setting { name: "rate", allowed: 0.0..=1.0, whole: false },
    Setting { name: "beta", allowed: 0.0..=1.0, whole: false },
    Setting { name: "gamma", allowed: 0.0..=1.0, whole: false },
    Setting { name: "insertion", allowed: 0.0..=1.0, whole: false },
    Setting { name: "deletion", allowed: 0.0..=1.0, whole: false },
    Setting { name: "back_translation", allowed: 0.0..=1.0, whole: false },
];

/// To three significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn setting(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, Dimension>")]
pub struct Search(pub BTreeMap<String, Dimension>);

impl From<BTreeMap<String, Dimension>> for Search {
    fn from(mut dimensions: BTreeMap<String, Dimension>) -> Self {
        for (name, dimension) in &mut dimensions {
            // Doses are always choices, even when there are two.
            if matches!(dimension, Dimension::List(_)) || name == "dose" && matches!(dimension, Dimension::Range(_)) {
                *dimension = Dimension::Choices { choices: dimension.values().to_vec() };
            }
        }
        Self(dimensions)
    }
}

impl Search {
    pub fn of<const N: usize>(dimensions: [(&str, Dimension); N]) -> Self {
        dimensions.into_iter().map(|(name, dimension)| (name.to_owned(), dimension)).collect::<BTreeMap<_, _>>().into()
    }

    /// Whether a setting is the trainer's or the dose, and so no business of an augmenter.
    pub fn is_for_training(name: &str) -> bool {
        !RATES.contains(&name) && setting(name).is_some()
    }

    /// Whether a linear model's search may have a setting: its regularisation, or one of the arms'.
    pub fn is_for_linear(name: &str) -> bool {
        ["c", "dose"].contains(&name) || RATES.contains(&name)
    }

    /// This space with each setting fixed in its middle, and with the dose that is nearest to one.
    pub fn middle(&self) -> Self {
        let middle = |name: &str, dimension: &Dimension| match *dimension {
            Dimension::Range([low, high]) | Dimension::Log { log: [low, high] } => {
                let is_log = name == "learning_rate" || matches!(dimension, Dimension::Log { .. });
                let value = if is_log { (low * high).sqrt() } else { low.midpoint(high) };
                let is_whole = setting(name).is_some_and(|setting| setting.whole);
                if is_whole { value.round() } else { rounded(value) }
            }
            _ if name == "dose" => {
                let nearer = |a: f64, b: f64| if (b - 1.0).abs() < (a - 1.0).abs() { b } else { a };
                dimension.values().iter().copied().fold(f64::INFINITY, nearer)
            }
            _ => dimension.values()[dimension.values().len() / 2],
        };
        Self(self.0.iter().map(|(name, own)| (name.clone(), Dimension::Fixed(middle(name, own)))).collect())
    }

    /// Whether a setting is for the trainer whose space this is, and so one that the arms of rounds can share.
    pub fn is_for_recipe(&self, name: &str) -> bool {
        name != "dose" && (Self::is_for_training(name) || self.0.contains_key(name) && !RATES.contains(&name))
    }

    /// Whether any of the trainer's settings has more than one value.
    pub fn has_choice_of_recipe(&self) -> bool {
        self.0.iter().any(|(name, dimension)| self.is_for_recipe(name) && dimension.values().len() > 1)
    }

    /// This space with a log scale for each range of a user's own setting that spans a factor of a hundred.
    pub fn with_log_scales(mut self) -> Self {
        for (_, dimension) in self.0.iter_mut().filter(|(name, _)| setting(name).is_none()) {
            if let Dimension::Range(log @ [low, high]) = *dimension
                && low > 0.0
                && high >= 100.0 * low
            {
                *dimension = Dimension::Log { log };
            }
        }
        self
    }

    /// Whether it says how long to train.
    pub fn has_length(&self) -> bool {
        LENGTHS.iter().any(|name| self.0.contains_key(*name))
    }

    /// This space, with `other`'s dimensions in place of its own. A length of training replaces one in either unit.
    pub fn under(&self, other: &Self) -> Self {
        let stays = |(name, _): &(String, Dimension)| !(LENGTHS.contains(&name.as_str()) && other.has_length());
        Self(self.0.clone().into_iter().filter(stays).chain(other.0.clone()).collect())
    }

    /// With `open`, settings of any name may be added: they are passed on to a user's command.
    pub fn check(&self, open: bool) -> Result<()> {
        if LENGTHS.iter().all(|name| self.0.contains_key(*name)) {
            return Err(Error::input("`steps` and `epochs` both say how long to train")
                .about("steps")
                .help("leave one of them out"));
        }
        self.0.iter().try_for_each(|(name, dimension)| check(name, dimension, open))
    }

    /// Config `index`. Each setting has a stream of its own, so arms with different settings share the other draws,
    /// and a larger search starts with the configs of a smaller one. The learning rate is log-uniform.
    pub fn draw(&self, stream: &Stream, index: u32) -> Config {
        let draw = |name: &str, dimension: &Dimension| {
            let mut rng = stream.child(index).child(name).rng();
            match *dimension {
                Dimension::Range([low, high]) if name == "learning_rate" => low * (high / low).powf(rng.unit()),
                // A linear model has only this to search, and steps of the golden ratio leave no wide gap in its range.
                Dimension::Log { log: [low, high] } if name == "c" => {
                    rounded(low * (high / low).powf((0.5 + f64::from(index) * (5f64.sqrt() - 1.0) / 2.0).fract()))
                }
                Dimension::Log { log: [low, high] } => {
                    let value = low * (high / low).powf(rng.unit());
                    if setting(name).is_some_and(|setting| setting.whole) { value.round() } else { value }
                }
                Dimension::Range([low, high]) if setting(name).is_some_and(|setting| setting.whole) => {
                    low + rng.below((high - low) as usize + 1) as f64
                }
                Dimension::Range([low, high]) => low + (high - low) * rng.unit(),
                _ => dimension.values()[rng.below(dimension.values().len())],
            }
        };
        self.0.iter().map(|(name, dimension)| (name.clone(), draw(name, dimension))).collect()
    }
}

/// Checks the values given for the setting `name`.
pub fn check(name: &str, dimension: &Dimension, open: bool) -> Result<()> {
    let values = dimension.values();
    if values.is_empty() || values.iter().any(|value| !value.is_finite()) {
        return Err(Error::input(format!("`{name}` needs at least one finite number"))
            .about(name)
            .help("give a number or a range"));
    }
    if matches!(dimension, Dimension::Log { log } if log[0] <= 0.0) {
        return Err(Error::input(format!("`{name}` has a log scale that reaches zero"))
            .about(name)
            .help("start it above zero"));
    }
    if matches!(dimension, Dimension::Range([low, high]) | Dimension::Log { log: [low, high] } if low > high) {
        return Err(Error::input(format!("`{name}` runs backwards: {dimension}"))
            .about(name)
            .help("put the smaller number first"));
    }
    // A user's command may mean anything by the names of BoBA's chances.
    match setting(name).filter(|_| !open || !RATES[1..].contains(&name)) {
        Some(Setting { allowed, whole, .. }) => {
            match values.iter().find(|v| !allowed.contains(v) || *whole && v.fract() != 0.0) {
                Some(value) => Err(Error::input(format!("`{name}` cannot be {value}")).about(name).help(format!(
                    "give {} from {}",
                    if *whole { "whole numbers" } else { "numbers" },
                    Dimension::Range([*allowed.start(), *allowed.end()])
                ))),
                None => Ok(()),
            }
        }
        None if open => Ok(()),
        None if name == "c" => Err(Error::input("`c` is a setting of linear models alone")
            .about(name)
            .help("put it in such a model's own table, as in `search = { c = 30 }`")),
        None => Err(Error::unknown("search setting", name, &SETTINGS.map(|setting| setting.name))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c_is_refused_outside_a_linear_model_with_the_place_where_it_belongs() {
        let of = |open| check("c", &Dimension::Fixed(30.0), open).map_err(|error| error.to_string());
        assert!(of(true).is_ok() && of(false).unwrap_err().contains("linear models alone"));
    }

    #[test]
    fn draws_cover_their_ranges_and_are_shared_between_arms() {
        let base =
            Search::of([("learning_rate", Dimension::Range([1e-5, 1e-3])), ("epochs", Dimension::Range([2.0, 4.0]))]);
        let arm = base.under(&Search::of([("dose", Dimension::Range([0.5, 2.0]))]));
        let configs: Vec<Config> = (0..3000).map(|index| arm.draw(&Stream::new(1), index)).collect();
        let share = |name: &str, test: &dyn Fn(f64) -> bool| {
            configs.iter().filter(|c| test(c.get(name).unwrap())).count() as f64 / 3000.0
        };
        assert!((share("learning_rate", &|rate| rate < 1e-4) - 0.5).abs() < 0.03);
        for epochs in [2.0, 3.0, 4.0] {
            assert!((share("epochs", &|drawn| drawn == epochs) - 1.0 / 3.0).abs() < 0.03);
        }
        assert_eq!(share("dose", &|dose| dose == 0.5 || dose == 2.0), 1.0);
        assert_eq!(base.draw(&Stream::new(1), 5).learning_rate, configs[5].learning_rate);
    }
}
