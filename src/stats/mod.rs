//! Statistics as pure functions over numbers. A value that does not exist is `None`, never NaN.

pub mod contexts;
pub mod decision;
mod describe;
pub mod influence;
pub mod metrics;
pub mod objective;
pub mod order;
pub mod random;
pub mod sequence;
pub mod squad;
pub mod verdict;
mod welch;

pub use describe::{Estimate, chance_of_beating, expected_best, holm_among, mean, variance};
pub use welch::Welch;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Past this, Student's t is the normal distribution to five digits, and statrs loses accuracy.
const MOST_FREEDOM: f64 = 1e5;

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.clamp(0.5, MOST_FREEDOM)).expect("the degrees of freedom are positive")
}

/// The chance that Student's t exceeds `t`.
fn t_above(t: f64, freedom: f64) -> f64 {
    student(freedom).sf(t)
}

/// The `level` quantile of Student's t.
fn t_quantile(level: f64, freedom: f64) -> f64 {
    student(freedom).inverse_cdf(level)
}

#[cfg(test)]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-8 * expected.abs().max(1e-3), "{found} is not {expected}");
}

/// The values that `tests/reference/stats_values.py` had SciPy, statsmodels and scikit-learn compute.
#[cfg(test)]
fn reference(name: &str) -> Vec<serde_json::Value> {
    let all: serde_json::Value = serde_json::from_str(include_str!("../../tests/reference/stats_values.json")).unwrap();
    all[name].as_array().filter(|cases| !cases.is_empty()).unwrap().clone()
}

#[cfg(test)]
fn numbers(list: &serde_json::Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}
