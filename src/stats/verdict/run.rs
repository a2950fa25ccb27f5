//! The scores of one run of Algorithm 1, as the verdict takes them.

/// One trial's scores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scores {
    pub seed: u32,
    pub validation: f64,
    pub test: f64,
}

/// One run of Algorithm 1 for one arm.
#[derive(Debug, Clone, Default)]
pub struct Run {
    /// The search seeds of each config that was trained in full.
    pub search: Vec<(u32, Vec<Scores>)>,
    /// All the seeds of the winner, best by validation first.
    pub finals: Vec<Scores>,
    /// How many of them are kept.
    pub keep: usize,
    /// For each kept trial, its test examples' contributions to its score. Empty without stored predictions.
    pub contributions: Vec<Vec<f64>>,
}

impl Run {
    pub fn kept(&self) -> impl Iterator<Item = f64> + '_ {
        self.finals[..self.keep].iter().map(|scores| scores.test)
    }

    pub(super) fn score(&self) -> f64 {
        self.kept().sum::<f64>() / self.keep as f64
    }

    /// The place in `search` of the config whose seeds are among the final ones.
    pub(super) fn winner(&self) -> Option<usize> {
        let is_final =
            |one: &Scores| self.finals.iter().any(|other| (one.seed, one.validation) == (other.seed, other.validation));
        self.search.iter().position(|(_, seeds)| seeds.iter().all(is_final))
    }
}
