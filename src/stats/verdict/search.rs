//! The luck of the search: how much the difference would vary if both arms drew their configs again.
//!
//! A bootstrap over the configs understates it. Among the best by validation, a lucky seed makes up for a poorer
//! config, so they look more alike than they are. Instead the configs' expected scores are taken to come from one of a
//! family of landscapes, each of which gives its winner a known variance, and the landscapes are weighted by how well
//! they explain the scores seen.

use std::collections::BTreeMap;

use super::landscape::{Landscape, Seen};
use super::sources::share;
use super::{Run, Scores, Share, Source};
use crate::stats::metrics::{pearson, ranks};
use crate::stats::{mean, variance};

/// A run has failed if it is below its config's best by this many points, and by as many deviations of the seeds.
const FAILED: f64 = 8.0;
/// The chance, before any score is seen, that two arms have the same landscape.
const ALIKE: f64 = 0.9;
/// Configs that differ by half a seed's noise are often taken for equal. In simulation, this makes up for that.
const ALLOWANCE: f64 = 1.1;

/// One arm's search.
struct Searched {
    /// Each config's mean score.
    scores: BTreeMap<u32, f64>,
    /// For each landscape: its likelihood, and its luck in points squared.
    likelihoods: Vec<f64>,
    lucks: Vec<f64>,
}

fn pooled_variance(groups: &[Vec<f64>]) -> f64 {
    let freedom: usize = groups.iter().map(|group| group.len() - 1).sum();
    let squares = groups.iter().filter_map(|group| Some(variance(group)? * (group.len() - 1) as f64));
    squares.sum::<f64>() / freedom.max(1) as f64
}

impl Searched {
    fn of(run: &Run) -> Self {
        let upper: Vec<f64> =
            run.finals[..run.finals.len().div_ceil(2)].iter().map(|scores| scores.validation).collect();
        // The better half of a normal sample has six tenths of its deviation.
        let gap = variance(&upper).map_or(f64::INFINITY, |variance| FAILED.max(FAILED * variance.sqrt() / 0.6));
        // SELECTBEST discards runs that fail outright, so they say nothing of what a config would score.
        let sound = |seeds: &[Scores]| -> Vec<Scores> {
            let best = seeds.iter().map(|scores| scores.validation).fold(f64::MIN, f64::max);
            seeds.iter().filter(|scores| scores.validation >= best - gap).copied().collect()
        };
        // Test scores choose nothing here either. They are a second look at each run, where the search has them.
        let tested = run.search.iter().flat_map(|(_, seeds)| seeds).any(|scores| scores.test != scores.validation);
        let both = |seeds: &[Scores]| -> Vec<f64> {
            seeds.iter().map(|one| if tested { (one.validation + one.test) / 2.0 } else { one.validation }).collect()
        };
        let is_winner = |seeds: &[Scores]| {
            seeds
                .iter()
                .all(|one| run.finals.iter().any(|other| (one.seed, one.validation) == (other.seed, other.validation)))
        };
        let winner = run.search.iter().position(|(_, seeds)| is_winner(seeds));
        let searched_seeds = run.search[winner.unwrap_or(0)].1.len() as f64;
        let mut ranked: Vec<(u32, f64, Vec<Scores>)> = Vec::new();
        for (place, (config, seeds)) in run.search.iter().enumerate() {
            let seeds = sound(if Some(place) == winner { &run.finals } else { seeds });
            ranked.push((*config, mean(&both(&seeds)), seeds));
        }
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        // The worst quarter count only as lower than the rest: a few hopeless learning rates would swamp the spread.
        let better = &ranked[..(ranked.len() * 3).div_ceil(4).max(3).min(ranked.len())];
        let (best, least) = (better[0].1, better[better.len() - 1].1);
        // Never so small that no landscape is wide enough.
        let of_one_seed = |score: &dyn Fn(&[Scores]) -> Vec<f64>| {
            pooled_variance(&better.iter().map(|(_, _, seeds)| score(seeds)).collect::<Vec<_>>())
                .sqrt()
                .max((best - least) / 50.0)
                .max(1e-12)
        };
        let unit = of_one_seed(&|seeds| seeds.iter().map(|one| one.validation).collect()) / searched_seeds.sqrt();
        let noise = of_one_seed(&both) / unit;
        let seen = better
            .iter()
            .map(|(_, score, seeds)| Seen { score: (score - best) / unit, noise: noise / (seeds.len() as f64).sqrt() });
        Self {
            likelihoods: Landscape::likelihoods(&seen.collect::<Vec<_>>(), ranked.len()),
            lucks: Landscape::lucks(ranked.len()).into_iter().map(|luck| luck * unit * unit).collect(),
            scores: ranked.into_iter().map(|(config, score, _)| (config, score)).collect(),
        }
    }

    /// The correlation of two arms' configs. Seed noise weakens it, which errs towards a wider interval.
    fn correlation(&self, other: &Self) -> f64 {
        let (ours, theirs): (Vec<f64>, Vec<f64>) =
            self.scores.iter().filter_map(|(config, &score)| Some((score, *other.scores.get(config)?))).unzip();
        // Few configs can agree by chance, so their agreement is discounted.
        if ours.len() < 3 {
            0.0
        } else {
            (pearson(&ranks(&ours), &ranks(&theirs)) * (1.0 - 1.0 / ours.len() as f64)).max(0.0)
        }
    }
}

/// `None` if neither arm had configs to choose between.
pub fn luck(arm: &Run, baseline: &Run, paired: bool) -> Option<Share> {
    if arm.search.len().max(baseline.search.len()) < 2 {
        return None;
    }
    let sides = [arm, baseline].map(Searched::of);
    // The winners' luck is far less alike than the configs are, since the two arms seldom choose the same one.
    let shared = if paired { sides[0].correlation(&sides[1]).powi(3) } else { 0.0 };
    let (priors, mut total, mut weighted) = (Landscape::priors(), 0.0, 0.0);
    for (ours, theirs) in (0..priors.len()).flat_map(|ours| (0..priors.len()).map(move |theirs| (ours, theirs))) {
        let prior = priors[ours] * ((1.0 - ALIKE) * priors[theirs] + if ours == theirs { ALIKE } else { 0.0 });
        let weight = prior * sides[0].likelihoods[ours] * sides[1].likelihoods[theirs];
        let (a, b) = (sides[0].lucks[ours], sides[1].lucks[theirs]);
        (total, weighted) = (total + weight, weighted + weight * (a + b - 2.0 * shared * (a * b).sqrt()));
    }
    Some(share(
        Source::Search,
        ALLOWANCE * weighted / total,
        (arm.search.len() + baseline.search.len() - 2) as f64 / 2.0,
    ))
}
