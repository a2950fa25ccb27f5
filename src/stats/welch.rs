//! Welch's (1947) t-test, which Longpre et al.'s analysis applies to the kept trials, and the paired t-test that
//! takes its place for rounds.

use super::describe::{mean, variance};
use super::objective::Direction;
use super::student::t_above;

/// The paper's level of significance.
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Welch {
    pub t: f64,
    pub freedom: f64,
}

impl Welch {
    /// `None` if a sample has one value, or neither varies.
    pub fn of(a: &[f64], b: &[f64]) -> Option<Self> {
        let (count_a, count_b) = (a.len() as f64, b.len() as f64);
        let (error_a, error_b) = (variance(a)? / count_a, variance(b)? / count_b);
        let error = error_a + error_b;
        (error > 0.0).then(|| Self {
            t: (mean(a) - mean(b)) / error.sqrt(),
            freedom: error.powi(2) / (error_a.powi(2) / (count_a - 1.0) + error_b.powi(2) / (count_b - 1.0)),
        })
    }

    /// Student's test of the differences between `a` and `b`, which are paired. `None` unless those vary.
    pub fn paired(a: &[f64], b: &[f64]) -> Option<Self> {
        let differences: Vec<f64> = a.iter().zip(b).map(|(a, b)| a - b).collect();
        let (count, variance) = (differences.len() as f64, variance(&differences)?);
        (variance > 1e-18).then(|| Self { t: mean(&differences) / (variance / count).sqrt(), freedom: count - 1.0 })
    }

    /// The p-value for "a's mean is greater".
    pub fn p_greater(self) -> f64 {
        t_above(self.t, self.freedom)
    }

    pub fn p_less(self) -> f64 {
        t_above(-self.t, self.freedom)
    }
}

/// How many of the one-sided `tests` find the arm better, and how many find it worse.
pub fn significant(tests: impl Iterator<Item = (Welch, Direction)> + Clone) -> [usize; 2] {
    let turned = tests.map(|(test, direction)| Welch { t: direction.sign() * test.t, ..test });
    [Welch::p_greater, Welch::p_less].map(|p| turned.clone().filter(|&test| p(test) < ALPHA).count())
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, numbers, reference};
    use super::*;

    #[test]
    fn matches_scipy() {
        for case in reference("samples") {
            let test = Welch::of(&numbers(&case["a"]), &numbers(&case["b"])).unwrap();
            for (found, name) in [test.t, test.freedom, test.p_greater(), test.p_less()].into_iter().zip([
                "t",
                "df",
                "p_greater",
                "p_less",
            ]) {
                assert_close(found, case[name].as_f64().unwrap());
            }
        }
    }

    #[test]
    fn the_paired_test_matches_scipy() {
        // scipy.stats.ttest_rel([71, 64.5, 80, 58], [70, 62, 79.5, 55], alternative="greater")
        let test = Welch::paired(&[71.0, 64.5, 80.0, 58.0], &[70.0, 62.0, 79.5, 55.0]).unwrap();
        assert_close(test.t, 2.940_588_176_459);
        assert_close(test.p_greater(), 0.030_240_751_286);
    }

    #[test]
    fn there_is_no_test_without_variance() {
        assert_eq!(Welch::of(&[1.0], &[1.0, 2.0]), None);
        assert_eq!(Welch::of(&[80.1; 3], &[70.3; 3]), None);
        assert!(Welch::of(&[80.1; 3], &[70.3, 70.4]).is_some());
    }
}
