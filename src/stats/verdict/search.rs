//! The luck of the search: how much the difference would vary if both arms drew their configs again.
//!
//! A bootstrap over the configs understates it. Among the best by validation, a lucky seed makes up for a poorer
//! config, so they look more alike than they are. Instead each arm's configs are modelled as normal, with the spread
//! that its best third shows beyond seed noise, and the search is simulated on that model. The rest are left
//! out because a few hopeless learning rates would swamp the spread without ever being chosen.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal};

use super::sources::share;
use super::{Run, Scores, Share, Source};
use crate::random::Stream;
use crate::stats::metrics::{pearson, ranks};
use crate::stats::{mean, variance};

const SEARCHES: usize = 1000;
/// A run has failed if it is below its config's best by this many points, and by as many deviations of the seeds.
const FAILED: f64 = 8.0;

/// The same draws serve every comparison. Their count is prime, so a search that wraps round meets them out of step.
static NORMALS: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let mut rng = Stream::new(0).child("search").rng();
    (0..131_071).map(|_| rng.normal()).collect()
});

/// One arm's search.
struct Landscape {
    configs: usize,
    /// Each config's mean validation score.
    scores: BTreeMap<u32, f64>,
    /// The variance between configs' expected scores. As an estimate, it can be negative.
    spread: f64,
    /// The variance that seeds give to a config's mean.
    noise: f64,
    freedom: f64,
}

fn validation(seeds: &[Scores]) -> Vec<f64> {
    seeds.iter().map(|scores| scores.validation).collect()
}

/// The variance of a normal sample of `count`, judged by its `highest` values alone. What those ranks would vary by in
/// a standard sample comes from Blom's approximation.
fn whole_variance(highest: &[f64], count: usize) -> Option<f64> {
    let expected = |rank: usize| Normal::standard().inverse_cdf((rank as f64 + 0.625) / (count as f64 + 0.25));
    Some(variance(highest)? / variance(&(0..highest.len()).map(expected).collect::<Vec<_>>())?)
}

impl Landscape {
    fn of(run: &Run) -> Self {
        let of_finals = whole_variance(&validation(&run.finals[..run.finals.len().div_ceil(2)]), run.finals.len());
        // SELECTBEST discards runs that fail outright, so they say nothing of what a config would score.
        let sound = |seeds: &[Scores]| {
            let mut scores = validation(seeds);
            let floor = scores.iter().copied().fold(f64::MIN, f64::max)
                - FAILED.max(FAILED * of_finals.unwrap_or(f64::MAX).sqrt());
            scores.retain(|&score| score >= floor);
            scores
        };
        let mut ranked: Vec<(u32, f64, Vec<f64>)> = run
            .search
            .iter()
            .map(|(config, seeds)| {
                let scores = sound(seeds);
                (*config, mean(&scores), scores)
            })
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let better = &ranked[..ranked.len().div_ceil(3).max(3).min(ranked.len())];

        let within: Vec<f64> = better.iter().filter_map(|(_, _, scores)| variance(scores)).collect();
        let of_one_seed = if within.is_empty() { of_finals.unwrap_or(0.0) } else { mean(&within) };
        let noise =
            of_one_seed * mean(&better.iter().map(|(_, _, scores)| (scores.len() as f64).recip()).collect::<Vec<_>>());
        let seen = whole_variance(&better.iter().map(|(_, score, _)| *score).collect::<Vec<_>>(), run.configs);
        Self {
            configs: run.configs,
            spread: seen.map_or(0.0, |seen| seen - noise),
            noise,
            freedom: better.len() as f64 - 1.0,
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
    let sides = [arm, baseline].map(Landscape::of);
    let configs = Some(sides[0].configs.max(sides[1].configs)).filter(|&configs| configs > 1)?;
    let shared = if paired { sides[0].correlation(&sides[1]) } else { 0.0 };
    // A negative estimate is set against the other arm's, so that rounding both up to zero adds no bias of its own.
    let deviations = [0, 1].map(|side| (sides[side].spread + sides[1 - side].spread.min(0.0)).max(0.0).sqrt());
    let (noises, together, apart) =
        (sides.each_ref().map(|side| side.noise.sqrt()), shared.sqrt(), (1.0 - shared).sqrt());

    let mut draws = NORMALS.iter().copied().cycle();
    let mut normal = || draws.next().unwrap_or_default();
    let search = |_| {
        // For each arm, the best score seen and that config's expected score.
        let mut best = [(f64::NEG_INFINITY, 0.0); 2];
        for config in 0..configs {
            let common = together * normal();
            for side in (0..2).filter(|&side| config < sides[side].configs) {
                let expected = deviations[side] * (common + apart * normal());
                let seen = expected + noises[side] * normal();
                best[side] = if seen > best[side].0 { (seen, expected) } else { best[side] };
            }
        }
        best[0].1 - best[1].1
    };
    let differences: Vec<f64> = (0..SEARCHES).map(search).collect();
    Some(share(Source::Search, variance(&differences)?, sides[0].freedom + sides[1].freedom))
}
