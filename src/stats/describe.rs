//! Summaries of one or two samples, and of a family of tests.

use super::t_quantile;

/// `values` must not be empty.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The unbiased estimate. Equal values give exactly 0, whatever their mean rounds to.
pub fn variance(values: &[f64]) -> Option<f64> {
    let (&first, rest) = values.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let offset = rest.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
    Some(values.iter().map(|value| (value - first - offset).powi(2)).sum::<f64>() / rest.len() as f64)
}

/// A mean, and how far its values spread.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    pub deviation: Option<f64>,
    /// Half the width of the mean's 95% interval, from Student's t.
    pub half_width: Option<f64>,
}

impl Estimate {
    pub fn of(values: &[f64]) -> Self {
        let (deviation, count) = (variance(values).map(f64::sqrt), values.len() as f64);
        let half_width = deviation.map(|deviation| t_quantile(0.975, count - 1.0) * deviation / count.sqrt());
        Self { mean: mean(values), deviation, half_width }
    }
}

/// The chance that a draw from `a` exceeds a draw from `b`, a tie counting half: Mann and Whitney's U over the pairs.
pub fn chance_of_beating(a: &[f64], b: &[f64]) -> f64 {
    let wins = a.iter().flat_map(|a| b.iter().map(move |b| f64::from(a > b) + f64::from(a == b) / 2.0));
    wins.sum::<f64>() / (a.len() * b.len()) as f64
}

/// The expected maximum of 1, 2, ... draws from `values`, with replacement (Dodge et al. 2019).
pub fn expected_best(values: &[f64], draws: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let at_most = |rank: usize| (rank as f64 / sorted.len() as f64).powf(draws as f64);
    sorted.iter().enumerate().map(|(rank, value)| value * (at_most(rank + 1) - at_most(rank))).sum()
}

/// Each comparison's p-value, adjusted for all those that have one.
pub fn holm_among(p_values: impl IntoIterator<Item = Option<f64>>) -> Vec<Option<f64>> {
    let p_values: Vec<Option<f64>> = p_values.into_iter().collect();
    let mut adjusted = holm(&p_values.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
    p_values.iter().map(|p| p.and_then(|_| adjusted.next())).collect()
}

/// P-values adjusted by Holm's (1979) step-down method, in their own order.
fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut floor) = (vec![0.0; p_values.len()], 0.0f64);
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max((p_values[index] * (p_values.len() - rank) as f64).min(1.0));
        adjusted[index] = floor;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, numbers, reference};
    use super::*;

    #[test]
    fn summaries_match_scipy() {
        for case in reference("samples") {
            let (a, b) = (numbers(&case["a"]), numbers(&case["b"]));
            let Estimate { mean, deviation, half_width } = Estimate::of(&a);
            let found =
                [mean, deviation.unwrap(), half_width.unwrap(), chance_of_beating(&a, &b), expected_best(&a, 3)];
            for (found, name) in found.into_iter().zip(["mean", "sd", "half_width", "chance", "best_of_3"]) {
                assert_close(found, case[name].as_f64().unwrap());
            }
        }
    }

    #[test]
    fn a_comparison_without_a_p_value_does_not_count_in_holms_correction() {
        assert_eq!(holm_among([Some(0.04), None, Some(0.01)]), [Some(0.04), None, Some(0.02)]);
    }

    #[test]
    fn holm_matches_statsmodels() {
        for case in reference("holm") {
            holm(&numbers(&case["p"]))
                .into_iter()
                .zip(numbers(&case["adjusted"]))
                .for_each(|(a, b)| assert_close(a, b));
        }
    }

    #[test]
    fn one_value_has_no_spread_and_equal_values_have_none_to_speak_of() {
        assert_eq!(Estimate::of(&[80.1]), Estimate { mean: 80.1, deviation: None, half_width: None });
        assert_eq!(variance(&[0.1; 7]), Some(0.0));
    }
}
