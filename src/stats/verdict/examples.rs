//! The variance component of the test set: how much the difference would vary on other examples.

use std::collections::BTreeMap;

use super::component::{Component, Source};
use super::run::Run;
use crate::stats::{mean, variance};

/// `(s² - e²) / n`. Here `s²` is the variance, over `n` test examples, of the arms' mean difference on an example, and
/// `e²` is the part of it that is seed noise, which the other components already count.
///
/// A few seeds can agree in their scores by chance, although they disagree on many examples. So no more is taken off than
/// the variance that has been `counted`.
pub fn component(pairs: &[(&Run, &Run)], paired: bool, counted: f64) -> Option<Component> {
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
    let of_examples = variance(&differences)? / units as f64 - counted.min(noise / units as f64);
    Some(Component::new(Source::TestExamples, of_examples.max(0.0), units as f64 - 1.0))
}
