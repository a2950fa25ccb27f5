//! Questions on one context rise and fall together, so it is contexts that are resampled.

use super::variance;
use crate::stats::random::Stream;

const RESAMPLES: usize = 2000;

/// The sum and the count of each context's `scores`.
pub fn totals(contexts: impl Iterator<Item = f64>, scores: &[f64]) -> Vec<(f64, f64)> {
    let groups = crate::stats::order::grouped(contexts.zip(scores), |(context, _)| context.to_bits());
    groups.iter().map(|(_, own)| (own.iter().map(|(_, score)| *score).sum(), own.len() as f64)).collect()
}

/// The bootstrap variance of the mean score, from [`totals`]. For a paired bootstrap, the scores are differences.
pub fn bootstrap_variance(totals: &[(f64, f64)]) -> Option<f64> {
    let mut rng = Stream::new(0).child("contexts").rng();
    let mean = |_| {
        let drawn = (0..totals.len()).map(|_| totals[rng.below(totals.len())]);
        let (sum, count) = drawn.fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1));
        sum / count
    };
    let count = Some(totals.len() as f64).filter(|&count| count > 1.0)?;
    Some(variance(&(0..RESAMPLES).map(mean).collect::<Vec<_>>())? * count / (count - 1.0))
}

/// Half the width of the 95% interval of the mean score. Scores that never vary have none.
pub fn half_width(contexts: impl Iterator<Item = f64>, scores: &[f64]) -> Option<f64> {
    let totals = totals(contexts, scores);
    Some(
        bootstrap_variance(&totals).filter(|&variance| variance > 1e-18)?.sqrt()
            * super::t_quantile(0.975, totals.len() as f64 - 1.0),
    )
}

#[cfg(test)]
mod tests {
    use super::super::metrics::Metric;
    use super::super::{numbers, reference};
    use super::*;

    #[test]
    fn the_error_over_contexts_is_that_of_statsmodels() {
        for case in reference("contexts") {
            let (contexts, scores) = (numbers(&case["contexts"]), numbers(&case["scores"]));
            let error = case["error"].as_f64().unwrap();
            let resampled = bootstrap_variance(&totals(contexts.iter().copied(), &scores)).unwrap().sqrt();
            assert!((resampled / error - 1.0).abs() < 0.05, "{resampled} is not {error}");
            let values = Metric::F1.contributions(&contexts, &scores);
            super::super::assert_close((variance(&values).unwrap() / values.len() as f64).sqrt(), error);
        }
    }
}
