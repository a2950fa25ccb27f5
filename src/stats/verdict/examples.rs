//! The luck of the test set: how much the difference would vary on other examples.

use std::collections::BTreeMap;

use super::{Run, Share, Source};
use crate::stats::{mean, variance};

/// The spread over test examples of the arms' mean difference, less the part that is seed noise and counted there.
pub fn luck(pairs: &[(&Run, &Run)], paired: bool) -> Option<Share> {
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
    Some(Share::new(
        Source::TestExamples,
        (variance(&differences)? - noise).max(0.0) / units as f64,
        units as f64 - 1.0,
    ))
}
