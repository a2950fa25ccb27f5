//! Ways in which configs' expected scores may be spread. The unit is the noise through which a search sees them.

use std::collections::BTreeMap;
use std::f64::consts::{SQRT_2, TAU};
use std::sync::Mutex;

use statrs::function::erf::erfc;

use crate::stats::random::Stream;
use crate::stats::variance;
use crate::system::threads::locked;

/// How many spreads there are of each shape, from a quarter up by steps of root two.
const SPREADS: i32 = 16;
/// How many heights are tried on each side of the one that the scores suggest.
const HEIGHTS: i32 = 5;
const SEARCHES: usize = 2000;
/// The winner's luck hardly changes with more configs than this.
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
pub struct Landscape {
    shape: Shape,
    /// The configs' deviation.
    spread: f64,
}

/// A config's mean score, and that mean's deviation.
#[derive(Clone, Copy)]
pub struct Seen {
    pub score: f64,
    pub noise: f64,
}

fn normal_below(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

impl Landscape {
    fn all() -> impl Iterator<Item = Self> {
        let spreads = |shape| (0..SPREADS).map(move |step| Self { shape, spread: 0.25 * SQRT_2.powi(step) });
        [Self { shape: Shape::Normal, spread: 0.0 }]
            .into_iter()
            .chain(spreads(Shape::Normal))
            .chain(spreads(Shape::Plateau))
    }

    /// The chance of each, before any score is seen. The weights were chosen by simulation.
    pub fn priors() -> Vec<f64> {
        let weight = |Self { shape, spread }| match shape {
            Shape::Normal if spread > 0.0 => 1.0,
            Shape::Normal => 7.0,
            Shape::Plateau => 2.5,
        };
        let total: f64 = Self::all().map(weight).sum();
        Self::all().map(|landscape| weight(landscape) / total).collect()
    }

    /// The density of a score, if the landscape's centre or ceiling is at `height`.
    fn density(self, Seen { score, noise }: Seen, height: f64) -> f64 {
        let (Self { shape, spread }, above) = (self, score - height);
        match shape {
            Shape::Normal => (-(above / spread.hypot(noise)).powi(2) / 2.0).exp() / (spread.hypot(noise) * TAU.sqrt()),
            Shape::Plateau => {
                let rising = ((noise / spread).powi(2) / 2.0 + above / spread).min(600.0).exp();
                rising * normal_below(-above / noise - noise / spread) / spread
            }
        }
    }

    /// The chance of a lower score.
    fn below(self, seen: Seen, height: f64) -> f64 {
        match self.shape {
            Shape::Normal => normal_below((seen.score - height) / self.spread.hypot(seen.noise)),
            Shape::Plateau => {
                normal_below((seen.score - height) / seen.noise) + self.spread * self.density(seen, height)
            }
        }
    }

    /// Over a flat prior on the height.
    fn log_likelihood(self, better: &[Seen], configs: usize) -> f64 {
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
        let at = |height: f64| {
            let rest = if better.len() < configs {
                (configs - better.len()) as f64 * self.below(least, height).ln()
            } else {
                0.0
            };
            rest + better.iter().map(|&seen| self.density(seen, height).ln()).sum::<f64>()
        };
        let logs: Vec<f64> = (-HEIGHTS..=HEIGHTS).map(|nth| at(centre + step * f64::from(nth))).collect();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        top + (step * logs.iter().map(|log| (log - top).exp()).sum::<f64>()).ln()
    }

    /// For each, up to a factor: the likelihood of the `better` of so many `configs`, best first, with the rest lower.
    pub fn likelihoods(better: &[Seen], configs: usize) -> Vec<f64> {
        let logs: Vec<f64> = Self::all().map(|landscape| landscape.log_likelihood(better, configs)).collect();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        logs.iter().map(|log| (log - top).exp().max(1e-100)).collect()
    }

    /// For each, the variance of the winner's expected score over simulated searches. One config is no search.
    pub fn lucks(configs: usize) -> Vec<f64> {
        static KNOWN: Mutex<BTreeMap<usize, Vec<f64>>> = Mutex::new(BTreeMap::new());
        let configs = configs.min(MOST_CONFIGS);
        let simulate = || {
            let draws = [Shape::Normal, Shape::Plateau].map(|shape| shape.draws(SEARCHES * configs));
            let luck = |Self { shape, spread }| {
                let search = |drawn: &[(f64, f64)]| {
                    let drawn = drawn.iter().map(|(score, noise)| (spread * score, noise));
                    drawn.max_by(|a, b| (a.0 + a.1).total_cmp(&(b.0 + b.1))).map_or(0.0, |(expected, _)| expected)
                };
                let winners: Vec<f64> = draws[shape as usize].chunks(configs.max(1)).map(search).collect();
                variance(&winners).filter(|_| configs > 1).unwrap_or(0.0)
            };
            Self::all().map(luck).collect()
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
            let (landscape, seen) = (Landscape { shape: Shape::Plateau, spread }, Seen { score, noise });
            assert_close(landscape.density(seen, 0.0), density);
            assert_close(landscape.below(seen, 0.0), below);
        }
    }
}
