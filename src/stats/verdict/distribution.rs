//! The distributions that configs' expected scores may have. The unit is the deviation of the noise in a config's score.

use std::collections::BTreeMap;
use std::f64::consts::{SQRT_2, TAU};
use std::sync::Mutex;

use statrs::function::erf::erfc;

use crate::stats::random::Stream;
use crate::stats::variance;
use crate::system::threads::locked;

/// Each shape has this many spreads. The least is 0.25, and each is `sqrt(2)` times the one before.
const SPREADS: i32 = 16;
/// The likelihood is summed over a grid of locations, with this many on each side of a first estimate.
const LOCATIONS: i32 = 5;
const SEARCHES: usize = 2000;
/// The winner's variance hardly changes with more configs than this.
const MOST_CONFIGS: usize = 100;

#[derive(Clone, Copy)]
enum Shape {
    Normal,
    /// Most configs are near a ceiling, and their distance below it is exponential.
    Plateau,
}

impl Shape {
    /// Configs' expected scores at a spread of one, each with its noise.
    fn draws(self, count: usize) -> Vec<(f64, f64)> {
        let mut rng = Stream::new(0).child("search").rng();
        let draw = |_| match self {
            Self::Normal => (rng.normal(), rng.normal()),
            Self::Plateau => ((1.0 - rng.unit()).ln(), rng.normal()),
        };
        (0..count).map(draw).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Distribution {
    shape: Shape,
    /// The configs' deviation.
    spread: f64,
}

/// A config's mean score, and that mean's deviation.
#[derive(Clone, Copy)]
pub struct Observation {
    pub score: f64,
    pub noise: f64,
}

fn normal_cdf(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

impl Distribution {
    fn all() -> impl Iterator<Item = Self> {
        let spreads = |shape| (0..SPREADS).map(move |step| Self { shape, spread: 0.25 * SQRT_2.powi(step) });
        [Self { shape: Shape::Normal, spread: 0.0 }]
            .into_iter()
            .chain(spreads(Shape::Normal))
            .chain(spreads(Shape::Plateau))
    }

    /// The prior probability of each distribution. The weights were chosen by simulation.
    pub fn priors() -> Vec<f64> {
        let weight = |Self { shape, spread }| match shape {
            Shape::Normal if spread > 0.0 => 1.0,
            Shape::Normal => 7.0,
            Shape::Plateau => 2.5,
        };
        let total: f64 = Self::all().map(weight).sum();
        Self::all().map(|distribution| weight(distribution) / total).collect()
    }

    /// The density of a score, if the distribution's centre or ceiling is at `location`.
    fn density(self, Observation { score, noise }: Observation, location: f64) -> f64 {
        let (Self { shape, spread }, above) = (self, score - location);
        match shape {
            Shape::Normal => (-(above / spread.hypot(noise)).powi(2) / 2.0).exp() / (spread.hypot(noise) * TAU.sqrt()),
            Shape::Plateau => {
                let rising = ((noise / spread).powi(2) / 2.0 + above / spread).min(600.0).exp();
                rising * normal_cdf(-above / noise - noise / spread) / spread
            }
        }
    }

    /// The chance of a lower score.
    fn cdf(self, seen: Observation, location: f64) -> f64 {
        match self.shape {
            Shape::Normal => normal_cdf((seen.score - location) / self.spread.hypot(seen.noise)),
            Shape::Plateau => {
                normal_cdf((seen.score - location) / seen.noise) + self.spread * self.density(seen, location)
            }
        }
    }

    /// The marginal likelihood, under a flat prior on the location.
    fn log_likelihood(self, better: &[Observation], configs: usize) -> f64 {
        let (least, middle, count) =
            (better[better.len() - 1], better[(configs / 2).min(better.len() - 1)].score, configs as f64);
        let (centre, step) = match self.shape {
            Shape::Normal => (middle, 0.8 * self.spread.hypot(least.noise) / count.sqrt()),
            Shape::Plateau => {
                // A narrow plateau is placed by its middle, and a wide one by its best config.
                let by_best = better[0].score + self.spread / count;
                let lowest = if self.spread < 1.0 { f64::MIN } else { by_best - 1.5 * least.noise };
                let centre = (middle + 0.8 * self.spread).clamp(lowest, by_best + 0.5 * least.noise);
                (centre, 0.8 * (least.noise / 3.0).hypot(self.spread / count))
            }
        };
        let at = |location: f64| {
            let rest = if better.len() < configs {
                (configs - better.len()) as f64 * self.cdf(least, location).ln()
            } else {
                0.0
            };
            rest + better.iter().map(|&seen| self.density(seen, location).ln()).sum::<f64>()
        };
        let logs: Vec<f64> = (-LOCATIONS..=LOCATIONS).map(|nth| at(centre + step * f64::from(nth))).collect();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        top + (step * logs.iter().map(|log| (log - top).exp()).sum::<f64>()).ln()
    }

    /// Each distribution's likelihood, up to a common factor. `better` are the best of `configs` scores, best first. The
    /// others are known only to be lower.
    pub fn likelihoods(better: &[Observation], configs: usize) -> Vec<f64> {
        let logs: Vec<f64> = Self::all().map(|distribution| distribution.log_likelihood(better, configs)).collect();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        logs.iter().map(|log| (log - top).exp().max(1e-100)).collect()
    }

    /// For each distribution, the variance of the winner's expected score over simulated searches. It is 0 for one config.
    pub fn winner_variances(configs: usize) -> Vec<f64> {
        static KNOWN: Mutex<BTreeMap<usize, Vec<f64>>> = Mutex::new(BTreeMap::new());
        let configs = configs.min(MOST_CONFIGS);
        let simulate = || {
            let draws = [Shape::Normal, Shape::Plateau].map(|shape| shape.draws(SEARCHES * configs));
            let of_winner = |Self { shape, spread }| {
                let search = |drawn: &[(f64, f64)]| {
                    let drawn = drawn.iter().map(|(score, noise)| (spread * score, noise));
                    drawn.max_by(|a, b| (a.0 + a.1).total_cmp(&(b.0 + b.1))).map_or(0.0, |(expected, _)| expected)
                };
                let winners: Vec<f64> = draws[shape as usize].chunks(configs.max(1)).map(search).collect();
                variance(&winners).filter(|_| configs > 1).unwrap_or(0.0)
            };
            Self::all().map(of_winner).collect()
        };
        locked(&KNOWN).entry(configs).or_insert_with(simulate).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::{assert_close, reference};
    use super::*;

    #[test]
    fn a_plateau_seen_through_noise_is_scipys_exponnorm() {
        for case in reference("plateau") {
            let [spread, score, noise, density, below] =
                ["spread", "score", "noise", "density", "below"].map(|key| case[key].as_f64().unwrap());
            let (distribution, seen) = (Distribution { shape: Shape::Plateau, spread }, Observation { score, noise });
            assert_close(distribution.density(seen, 0.0), density);
            assert_close(distribution.cdf(seen, 0.0), below);
        }
    }
}
