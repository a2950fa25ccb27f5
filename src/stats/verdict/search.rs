//! The variance component of the search: how much the difference would vary if both arms drew their configs again.
//!
//! A bootstrap over the configs understates it, because among the best by validation a good seed makes up for a poorer
//! config, so that they look more alike than they are. This is Bayesian model averaging instead. The configs' expected
//! scores come from one of a family of distributions, each of which gives its winner a known variance. With `a` and `b`
//! the variances of the two winners and `r` their correlation, the component is the posterior mean of
//! `a + b - 2 r sqrt(a b)`.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_6;

use super::component::{Component, Source};
use super::distribution::{Distribution, Observation};
use super::failures::Failures;
use super::run::{Run, Scores};
use crate::stats::metrics::{pearson, ranks};
use crate::stats::{mean, variance};

/// The prior probability that the configs of two arms have the same distribution.
const PRIOR_SAME: f64 = 0.8;
/// Configs that differ by half a seed's noise often look equal, which biases the estimate down. This factor, chosen by
/// simulation, corrects for that.
const INFLATION: f64 = 1.3;
/// The two-way residual variance in [`noise`] is shrunk towards the one-way one, which counts for this many degrees of
/// freedom.
const PRIOR_FREEDOM: f64 = 4.0;

/// One arm's search.
struct Searched {
    /// Each config's mean score.
    scores: BTreeMap<u32, f64>,
    /// For each distribution: its likelihood, and the variance of its winner's expected score.
    likelihoods: Vec<f64>,
    winner_variances: Vec<f64>,
    /// The chance that none of a config's search seeds fails.
    survival: f64,
}

/// The residual variance of a two-way analysis of variance, by config and seed. What a seed adds to every config alike
/// cannot change the winner, so it is left out.
fn noise(configs: &[BTreeMap<u32, f64>]) -> f64 {
    let squares = |values: &[f64]| variance(values).map_or(0.0, |variance| variance * (values.len() - 1) as f64);
    let within = |seeds: &BTreeMap<u32, f64>| squares(&seeds.values().copied().collect::<Vec<_>>());
    let freedom: usize = configs.iter().map(|seeds| seeds.len() - 1).sum();
    let plain = configs.iter().map(within).sum::<f64>() / freedom.max(1) as f64;

    // The table of the seeds that several configs have, and the configs that have them all.
    let mut uses: BTreeMap<u32, usize> = BTreeMap::new();
    for &seed in configs.iter().filter(|seeds| seeds.len() > 1).flat_map(BTreeMap::keys) {
        *uses.entry(seed).or_default() += 1;
    }
    uses.retain(|_, count| *count > 1);
    let row = |seeds: &BTreeMap<u32, f64>| uses.keys().map(|seed| seeds.get(seed).copied()).collect();
    let rows: Vec<Vec<f64>> = configs.iter().filter_map(row).collect();
    if rows.len().min(uses.len()) < 2 {
        return plain;
    }
    let means: Vec<f64> = rows.iter().map(|row| mean(row)).collect();
    let column = |nth: usize| squares(&rows.iter().zip(&means).map(|(row, mean)| row[nth] - mean).collect::<Vec<_>>());
    let (left, freedom) = ((0..uses.len()).map(column).sum::<f64>(), ((rows.len() - 1) * (uses.len() - 1)) as f64);
    plain.min((left + PRIOR_FREEDOM * plain) / (freedom + PRIOR_FREEDOM))
}

impl Searched {
    fn of(run: &Run) -> Self {
        // Where the search has test scores, they are a second measurement of each run. They still choose nothing.
        let tested = run.search.iter().flat_map(|(_, seeds)| seeds).any(|scores| scores.test != scores.validation);
        let both = |one: &Scores| if tested { (one.validation + one.test) / 2.0 } else { one.validation };
        let (failures, winner) = (Failures::of(run), run.winner());
        let mut ranked: Vec<(u32, f64, Vec<Scores>)> = Vec::new();
        for (place, (config, seeds)) in run.search.iter().enumerate() {
            // SELECTBEST discards runs that fail outright, so they say nothing of what a config would score.
            let seeds = failures.successful(if Some(place) == winner { &run.finals } else { seeds });
            ranked.push((*config, mean(&seeds.iter().map(both).collect::<Vec<_>>()), seeds));
        }
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let unknown = failures.wholly_failed(run, &ranked.iter().map(|(_, score, _)| *score).collect::<Vec<_>>());
        ranked.truncate((ranked.len() - unknown).max(3));
        // The worst quarter are censored, and known only to be lower than the rest. Otherwise a few hopeless learning
        // rates would swamp the spread.
        let better = &ranked[..(ranked.len() * 3).div_ceil(4).max(3).min(ranked.len())];
        let (best, least) = (better[0].1, better[better.len() - 1].1);
        let of_one_seed = |score: &dyn Fn(&Scores) -> f64| {
            let by_seed = |seeds: &[Scores]| seeds.iter().map(|one| (one.seed, score(one))).collect();
            let noise = noise(&better.iter().map(|(_, _, seeds)| by_seed(seeds)).collect::<Vec<_>>()).sqrt();
            // The noise is the unit, so this floor keeps the scores within the widest distribution.
            noise.max((best - least) / 50.0).max(1e-12)
        };
        // Halving judges most configs by one seed, and the last few by more.
        let averaged = mean(&run.search.iter().map(|(_, seeds)| 1.0 / seeds.len() as f64).collect::<Vec<_>>());
        let unit = of_one_seed(&|one| one.validation) * averaged.sqrt();
        let noise = of_one_seed(&both) / unit;
        let seen = better.iter().map(|(_, score, seeds)| Observation {
            score: (score - best) / unit,
            noise: noise / (seeds.len() as f64).sqrt(),
        });
        let survival = failures.survival(run);
        let rivals = ((run.search.len() as f64 * survival).round() as usize).max(2).min(run.search.len());
        Self {
            survival,
            likelihoods: Distribution::likelihoods(&seen.collect::<Vec<_>>(), ranked.len()),
            winner_variances: Distribution::winner_variances(rivals)
                .into_iter()
                .map(|variance| variance * unit * unit)
                .collect(),
            scores: ranked.into_iter().map(|(config, score, _)| (config, score)).collect(),
        }
    }

    /// The correlation between the two winners' expected scores, estimated from that between the arms' configs.
    fn winner_correlation(&self, other: &Self) -> f64 {
        let (ours, theirs): (Vec<f64>, Vec<f64>) =
            self.scores.iter().filter_map(|(config, &score)| Some((score, *other.scores.get(config)?))).unzip();
        if ours.len() < 3 {
            return 0.0;
        }
        // For normal scores, Pearson's correlation is `2 sin(pi / 6 * Spearman's)`.
        let correlation = 2.0 * (FRAC_PI_6 * pearson(&ranks(&ours), &ranks(&theirs))).sin();
        // Few configs can agree by chance, so their agreement is discounted.
        let correlation = (correlation * (1.0 - 0.5 / ours.len() as f64)).max(0.0);
        // The winners are less alike than the configs, and more so where halving or a failure drops one from one arm.
        let in_both = ours.len() as f64 / self.scores.len().max(other.scores.len()) as f64;
        correlation.powi(2) * in_both * (self.survival * other.survival).sqrt()
    }
}

/// `None` if neither arm had configs to choose between.
pub fn component(arm: &Run, baseline: &Run, paired: bool) -> Option<Component> {
    if arm.search.len().max(baseline.search.len()) < 2 {
        return None;
    }
    let sides = [arm, baseline].map(Searched::of);
    let shared = if paired { sides[0].winner_correlation(&sides[1]) } else { 0.0 };
    let (priors, mut total, mut weighted) = (Distribution::priors(), 0.0, 0.0);
    for (ours, theirs) in (0..priors.len()).flat_map(|ours| (0..priors.len()).map(move |theirs| (ours, theirs))) {
        let prior =
            priors[ours] * ((1.0 - PRIOR_SAME) * priors[theirs] + if ours == theirs { PRIOR_SAME } else { 0.0 });
        let weight = prior * sides[0].likelihoods[ours] * sides[1].likelihoods[theirs];
        let (a, b) = (sides[0].winner_variances[ours], sides[1].winner_variances[theirs]);
        (total, weighted) = (total + weight, weighted + weight * (a + b - 2.0 * shared * (a * b).sqrt()));
    }
    let freedom = (arm.search.len() + baseline.search.len() - 2) as f64;
    Some(Component::new(Source::Search, INFLATION * weighted / total, freedom))
}
