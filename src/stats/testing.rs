//! What the tests of the statistics share.

pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-8 * expected.abs().max(1e-3), "{found} is not {expected}");
}

/// The values that `tests/reference/stats_values.py` had SciPy, statsmodels and scikit-learn compute.
pub fn reference(name: &str) -> Vec<serde_json::Value> {
    let all: serde_json::Value = serde_json::from_str(include_str!("../../tests/reference/stats_values.json")).unwrap();
    all[name].as_array().filter(|cases| !cases.is_empty()).unwrap().clone()
}

pub fn numbers(list: &serde_json::Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}
