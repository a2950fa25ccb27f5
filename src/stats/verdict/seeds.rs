//! The variance component of the final seeds: how much the difference would vary if both winners ran other seeds.
//!
//! Test scores are regressed on validation scores: `test = a + b validation + residual`. SELECTBEST is bootstrapped on
//! the fitted values. The residuals play no part in which seeds are kept, so the discarded seeds help to estimate their
//! variance too. That doubles the degrees of freedom of a plain bootstrap.

use std::collections::BTreeMap;

use super::component::{Component, Source};
use super::failures::Failures;
use super::run::Run;
use crate::stats::metrics::products;
use crate::stats::random::{Rng, Stream};
use crate::stats::{mean, variance};

const RESAMPLES: usize = 400;

/// The regression for one winner, best seed first. Failed seeds come last, with no residual and with the fitted value of
/// the worst successful seed.
struct Fit {
    keep: usize,
    /// For each seed, the rank of its number. Paired arms draw the same ranks in the bootstrap.
    places: Vec<usize>,
    fitted: Vec<f64>,
    residuals: Vec<f64>,
}

fn sorted_seeds(run: &Run) -> Vec<u32> {
    let mut seeds: Vec<u32> = run.finals.iter().map(|scores| scores.seed).collect();
    seeds.sort_unstable();
    seeds
}

impl Fit {
    fn of(run: &Run, failures: &Failures) -> Self {
        let (validation, test): (Vec<f64>, Vec<f64>) =
            failures.successful(&run.finals).iter().map(|scores| (scores.validation, scores.test)).unzip();
        let (middle, level) = (mean(&validation), mean(&test));
        let spread = variance(&validation).filter(|&spread| spread > 0.0);
        let slope = spread.map_or(0.0, |spread| products(&validation, &test) / (spread * (test.len() - 1) as f64));
        let mut fitted: Vec<f64> = validation.iter().map(|x| slope * (x - middle)).collect();
        let residuals = test.iter().zip(&fitted).map(|(y, fitted)| y - level - fitted).collect();
        fitted.resize(run.finals.len(), fitted[fitted.len() - 1]);
        let sorted = sorted_seeds(run);
        let places = run.finals.iter().map(|scores| sorted.partition_point(|&seed| seed < scores.seed)).collect();
        Self { keep: run.keep, places, fitted, residuals }
    }

    /// How often each seed is drawn, in as many draws with replacement.
    fn resample(&self, rng: &mut Rng) -> Vec<usize> {
        let mut times = vec![0; self.places.len()];
        self.places.iter().for_each(|_| times[rng.below(self.places.len())] += 1);
        times
    }

    /// SELECTBEST of the fitted values of the seeds drawn, plus the mean of all their residuals.
    fn score(&self, times: &[usize]) -> f64 {
        let drawn =
            self.fitted.iter().zip(&self.places).flat_map(|(&at, &place)| std::iter::repeat_n(at, times[place]));
        let residuals =
            self.residuals.iter().zip(&self.places).map(|(residual, &place)| residual * times[place] as f64);
        drawn.take(self.keep).sum::<f64>() / self.keep as f64 + residuals.sum::<f64>() / times.len() as f64
    }

    /// The bootstrap averages the residuals of all `n` seeds, but a score has only those of its `k` kept seeds. This is
    /// the covariance that it misses. For a fit with itself, that is `(1 / k - 1 / n)` times the residual variance.
    fn residual_covariance(&self, other: &Self) -> f64 {
        let ranks: BTreeMap<usize, usize> = other.places.iter().copied().zip(0..other.residuals.len()).collect();
        let (mut products, mut successful, mut kept) = (0.0, 0.0, 0.0);
        for (ours, (residual, place)) in self.residuals.iter().zip(&self.places).enumerate() {
            let Some(&theirs) = ranks.get(place) else { continue };
            products += residual * other.residuals[theirs];
            (successful, kept) = (successful + 1.0, kept + f64::from(ours < self.keep && theirs < other.keep));
        }
        let weight =
            kept / (self.keep * other.keep) as f64 - successful / (self.places.len() * other.places.len()) as f64;
        weight * products / f64::max(successful - 2.0, 1.0)
    }
}

/// `None` if an arm has one seed.
pub fn component(arm: &Run, baseline: &Run, paired: bool) -> Option<Component> {
    let fewest = Some(arm.finals.len().min(baseline.finals.len())).filter(|&count| count > 1)? as f64;
    let paired = paired && sorted_seeds(arm) == sorted_seeds(baseline);
    let [(ours, our_failures), (theirs, their_failures)] = [arm, baseline].map(|run| {
        let failures = Failures::of(run);
        (Fit::of(run, &failures), failures.variance(run))
    });
    let mut rng = Stream::new(0).child("seeds").rng();
    let difference = |_| {
        let times = ours.resample(&mut rng);
        ours.score(&times) - if paired { theirs.score(&times) } else { theirs.score(&theirs.resample(&mut rng)) }
    };
    let resampled = variance(&(0..RESAMPLES).map(difference).collect::<Vec<_>>())? * fewest / (fewest - 1.0);
    let shared = if paired { ours.residual_covariance(&theirs) } else { 0.0 };
    let successful = resampled + ours.residual_covariance(&ours) + theirs.residual_covariance(&theirs) - 2.0 * shared;
    let discarded = (1.0 - arm.keep.max(baseline.keep) as f64 / fewest).max(0.0);
    let successful = Component::new(Source::Seeds, successful.max(0.0), fewest - 1.0 + (fewest - 2.0) * discarded);
    let failed = Component::new(Source::Seeds, our_failures + their_failures, fewest - 1.0);
    Some(Component {
        variance: successful.variance + failed.variance,
        satterthwaite: successful.satterthwaite + failed.satterthwaite,
        ..successful
    })
}
