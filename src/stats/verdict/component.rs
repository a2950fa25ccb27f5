//! A variance component: the part of a difference's variance that comes from one source of chance.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Seeds,
    Search,
    TestExamples,
    TrainingSample,
}

/// A sum of components `v` with `f` degrees of freedom each has `(sum v)² / sum (v² / f)` of them (Satterthwaite 1946).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Component {
    pub source: Source,
    pub variance: f64,
    /// `v² / f`, its term in the denominator above.
    pub(super) satterthwaite: f64,
    /// Only for the training sample: the variance of the repeats' mean, with their seeds and searches included. That
    /// is what the repeats estimate, so it is the `v` of `satterthwaite`.
    pub(super) of_repeats: f64,
}

impl Component {
    pub(super) fn new(source: Source, variance: f64, freedom: f64) -> Self {
        Self { source, variance, satterthwaite: variance * variance / freedom.max(1.0), of_repeats: 0.0 }
    }

    /// The variance of the repeats' mean, less the part `within` them that their seeds and searches explain.
    pub(super) fn of_sample(of_repeats: f64, within: f64, repeats: f64) -> Self {
        let all = Self::new(Source::TrainingSample, of_repeats, repeats - 1.0);
        Self { variance: (of_repeats - within).max(0.0), of_repeats, ..all }
    }

    /// With its variance multiplied by `factor`, and the same degrees of freedom.
    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            source: self.source,
            variance: self.variance * factor,
            satterthwaite: self.satterthwaite * factor * factor,
            of_repeats: self.of_repeats * factor,
        }
    }
}
