//! Student's t distribution.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Past this, Student's t is the normal distribution to five digits, and statrs loses accuracy.
const MOST_FREEDOM: f64 = 1e5;

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.clamp(0.5, MOST_FREEDOM)).expect("the degrees of freedom are positive")
}

/// The chance that Student's t exceeds `t`.
pub fn t_above(t: f64, freedom: f64) -> f64 {
    student(freedom).sf(t)
}

/// The `level` quantile of Student's t.
pub fn t_quantile(level: f64, freedom: f64) -> f64 {
    student(freedom).inverse_cdf(level)
}
