//! The variance that each source of chance gives to the difference between two arms.

use std::collections::BTreeMap;

use super::{Run, Share, Source};
use crate::random::{Rng, Stream};
use crate::stats::{mean, variance};

const RESAMPLES: usize = 400;

pub fn share(source: Source, variance: f64, freedom: f64) -> Share {
    Share { source, variance, doubt: variance * variance / freedom.max(1.0) }
}

/// How often each of `count` things is drawn, in `draws` draws with replacement.
fn resample(count: usize, draws: usize, rng: &mut Rng) -> Vec<usize> {
    let mut times = vec![0; count];
    (0..draws).for_each(|_| times[rng.below(count)] += 1);
    times
}

/// The place of each of `ids` in their sorted order.
fn places(ids: &[u32]) -> Vec<usize> {
    let mut sorted = ids.to_vec();
    sorted.sort_unstable();
    ids.iter().map(|id| sorted.partition_point(|other| other < id)).collect()
}

fn same_set(a: &[u32], b: &[u32]) -> bool {
    a.len() == b.len() && a.iter().all(|id| b.contains(id))
}

/// SELECTBEST, bootstrapped over the final seeds.
pub fn seeds(arm: &Run, baseline: &Run, paired: bool) -> Option<Share> {
    let runs = [arm, baseline];
    let seeds = runs.map(|run| run.finals.iter().map(|scores| scores.seed).collect::<Vec<u32>>());
    let fewest = seeds.iter().map(Vec::len).min().filter(|&count| count > 1)? as f64;
    let (paired, places) = (paired && same_set(&seeds[0], &seeds[1]), [places(&seeds[0]), places(&seeds[1])]);
    let select_best = |side: usize, times: &[usize]| {
        let drawn = runs[side]
            .finals
            .iter()
            .zip(&places[side])
            .flat_map(|(scores, &place)| std::iter::repeat_n(scores.test, times[place]));
        drawn.take(runs[side].keep).sum::<f64>() / runs[side].keep as f64
    };
    let mut rng = Stream::new(0).child("seeds").rng();
    let difference = |_| {
        let first = resample(seeds[0].len(), seeds[0].len(), &mut rng);
        let second = if paired { first.clone() } else { resample(seeds[1].len(), seeds[1].len(), &mut rng) };
        select_best(0, &first) - select_best(1, &second)
    };
    let differences: Vec<f64> = (0..RESAMPLES).map(difference).collect();
    // With few kept seeds the bootstrap has few values, and its middle may be one of them.
    let resampled =
        if arm.keep.min(baseline.keep) < 4 { variance(&differences) } else { central_variance(differences) };
    Some(share(Source::Seeds, resampled? * fewest / (fewest - 1.0), fewest - 1.0))
}

/// A normal sample's variance, judged with a fifth of it winsorised at each end. Where some seeds fail outright, a few
/// resamples draw so many of them that SELECTBEST must keep one, and those few would swamp the plain variance.
fn central_variance(mut values: Vec<f64>) -> Option<f64> {
    /// What that leaves of a normal distribution's variance.
    const LEFT: f64 = 0.4123;
    values.sort_by(f64::total_cmp);
    let (low, high) = (values[values.len() / 5], values[values.len() - 1 - values.len() / 5]);
    Some(variance(&values.iter().map(|value| value.clamp(low, high)).collect::<Vec<_>>())? / LEFT)
}

/// What the repeats vary by beyond the `within` that their seeds and searches explain, among all the `other` variance.
///
/// A few repeats can agree by chance, and Satterthwaite's degrees of freedom are then too many. So the doubt is that of
/// a somewhat larger share, though never of more than the whole.
pub fn training_sample(between: f64, within: f64, other: f64, repeats: f64) -> Share {
    let variance = (between - within).max(0.0);
    let doubted = (1.2 * between.max(other / 2.0)).min(other + variance);
    Share { variance, ..share(Source::TrainingSample, doubted, repeats - 1.0) }
}

/// The spread over test examples of the arms' mean difference, less the part that is seed noise and counted there.
pub fn test_examples(pairs: &[(&Run, &Run)], paired: bool) -> Option<Share> {
    let units = pairs[0].0.contributions.first()?.len();
    let mut differences = vec![0.0; units];
    let mut residuals: BTreeMap<(usize, u32, bool), Vec<f64>> = BTreeMap::new();
    for (repeat, (arm, baseline)) in pairs.iter().enumerate() {
        for (run, sign) in [(arm, 1.0), (baseline, -1.0)] {
            if run.contributions.len() != run.keep || run.contributions.iter().any(|values| values.len() != units) {
                return None;
            }
            let (keep, weight) = (run.keep as f64, sign / pairs.len() as f64);
            let means: Vec<f64> = (0..units)
                .map(|unit| mean(&run.contributions.iter().map(|values| values[unit]).collect::<Vec<_>>()))
                .collect();
            differences.iter_mut().zip(&means).for_each(|(difference, mean)| *difference += weight * mean);
            for (values, scores) in run.contributions.iter().zip(&run.finals).filter(|_| run.keep > 1) {
                let sums =
                    residuals.entry((repeat, scores.seed, !paired && sign > 0.0)).or_insert_with(|| vec![0.0; units]);
                for ((sum, value), mean) in sums.iter_mut().zip(values).zip(&means) {
                    *sum += weight * (value - mean) / (keep * (keep - 1.0)).sqrt();
                }
            }
        }
    }
    let noise: f64 = residuals.values().filter_map(|sums| variance(sums)).sum();
    Some(share(Source::TestExamples, (variance(&differences)? - noise).max(0.0) / units as f64, units as f64 - 1.0))
}
