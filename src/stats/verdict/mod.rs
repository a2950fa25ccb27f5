//! An interval for the difference between two arms' expected SELECTBEST test scores, and the verdict that follows.
//!
//! Each source of chance gets a variance and its degrees of freedom. They are added, and the interval is Student's t
//! with Satterthwaite's (1946) degrees of freedom. `docs/statistics.md` gives the method's simulated error rates.

mod landscape;
mod search;
#[cfg(test)]
mod simulation;
mod sources;

use serde::Serialize;

use super::{mean, t_above, t_quantile, variance};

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

    fn score(&self) -> f64 {
        self.kept().sum::<f64>() / self.keep as f64
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Helps,
    Hurts,
    NoUsefulEffect,
    CannotTell,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Seeds,
    Search,
    TestExamples,
    TrainingSample,
}

/// One source's share of the difference's variance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Share {
    pub source: Source,
    pub variance: f64,
    /// The variance of that estimate, halved: its square over its degrees of freedom.
    doubt: f64,
}

/// A difference in points, and what is known of its error.
#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    pub difference: f64,
    /// Empty if nothing can be said of the error.
    pub shares: Vec<Share>,
}

/// The chance of detection that "detectable" stands for.
const POWER: f64 = 0.8;

impl Effect {
    /// `pairs` holds the arm's run and the baseline's for each repeat. With `paired`, equal config and seed numbers
    /// mean shared draws.
    pub fn between(pairs: &[(&Run, &Run)], paired: bool) -> Self {
        let differences: Vec<f64> = pairs.iter().map(|(arm, baseline)| arm.score() - baseline.score()).collect();
        let (repeats, mut shares) = (pairs.len() as f64, Vec::new());
        for estimate in [sources::seeds, search::luck] {
            let each: Option<Vec<Share>> =
                pairs.iter().map(|(arm, baseline)| estimate(arm, baseline, paired)).collect();
            shares.extend(each.map(|each| Share {
                variance: (each.iter().map(|share| share.variance).sum::<f64>() / repeats.powi(2)).max(0.0),
                doubt: each.iter().map(|share| share.doubt).sum::<f64>() / repeats.powi(4),
                ..each[0]
            }));
        }
        let test_examples = sources::test_examples(pairs, paired);
        match variance(&differences) {
            Some(between) => {
                let within = shares.iter().map(|share| share.variance).sum();
                let other = within + test_examples.map_or(0.0, |share| share.variance);
                shares.push(sources::training_sample(between / repeats, within, other, repeats));
            }
            None if shares.first().is_none_or(|share| share.source != Source::Seeds) => shares.clear(),
            None => {}
        }
        if !shares.is_empty() {
            shares.extend(test_examples);
        }
        // Scores that never vary are no evidence that they cannot.
        if shares.iter().all(|share| share.variance < 1e-18) {
            shares.clear();
        }
        Self { difference: mean(&differences), shares }
    }

    /// For models that were not searched for. `differences` has, for each seed, each question's difference in score.
    pub fn over_contexts(differences: &[Vec<f64>], contexts: &[u32]) -> Self {
        let of_seeds: Vec<f64> = differences.iter().map(|seed| mean(seed)).collect();
        let of_question = |question| differences.iter().map(|seed| seed[question]).sum::<f64>() / of_seeds.len() as f64;
        let of_questions: Vec<f64> = (0..contexts.len()).map(of_question).collect();
        let totals = super::contexts::totals(contexts.iter().map(|&context| f64::from(context)), &of_questions);
        let (seeds, units) = (of_seeds.len() as f64, totals.len() as f64);
        let mut shares = Vec::new();
        if let Some(resampled) = super::contexts::bootstrap_variance(&totals) {
            shares
                .extend(variance(&of_seeds).map(|between| sources::share(Source::Seeds, between / seeds, seeds - 1.0)));
            shares.push(sources::share(Source::TestExamples, resampled, units - 1.0));
        }
        if shares.iter().all(|share| share.variance < 1e-18) {
            shares.clear();
        }
        Self { difference: mean(&of_seeds), shares }
    }

    /// The mean of effects on different datasets. It speaks of those datasets, not of others like them.
    pub fn pooled(effects: &[&Self]) -> Self {
        let count = effects.len() as f64;
        let scaled = |share: &Share| Share {
            variance: share.variance / count.powi(2),
            doubt: share.doubt / count.powi(4),
            ..*share
        };
        let known = effects.iter().all(|effect| !effect.shares.is_empty());
        Self {
            difference: effects.iter().map(|effect| effect.difference).sum::<f64>() / count,
            shares: effects.iter().flat_map(|effect| &effect.shares).filter(|_| known).map(scaled).collect(),
        }
    }

    /// The standard error and its degrees of freedom.
    fn error(&self) -> Option<(f64, f64)> {
        let total: f64 = self.shares.iter().map(|share| share.variance).sum();
        let doubt: f64 = self.shares.iter().map(|share| share.doubt).sum();
        (total > 0.0).then(|| (total.sqrt(), (total * total / doubt).max(1.0)))
    }

    /// The 95% interval.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let half_width = self.error().map(|(error, freedom)| t_quantile(0.975, freedom) * error)?;
        Some([self.difference - half_width, self.difference + half_width])
    }

    /// Two-sided, for no difference.
    pub fn p_value(&self) -> Option<f64> {
        self.error().map(|(error, freedom)| 2.0 * t_above(self.difference.abs() / error, freedom))
    }

    pub fn verdict(&self, margin: f64) -> Verdict {
        match self.interval() {
            Some([low, high]) if -margin < low && high < margin => Verdict::NoUsefulEffect,
            Some([low, _]) if low > 0.0 => Verdict::Helps,
            Some([_, high]) if high < 0.0 => Verdict::Hurts,
            _ => Verdict::CannotTell,
        }
    }

    /// The smallest true difference whose interval would exclude zero in four studies of five.
    pub fn detectable(&self) -> Option<f64> {
        self.error().map(|(error, freedom)| (t_quantile(0.975, freedom) + t_quantile(POWER, freedom)) * error)
    }

    /// How many times as much of whatever shrinks `sources` would give a verdict, if the difference stayed as it is.
    pub fn factor_to_settle(&self, sources: &[Source], margin: f64) -> Option<u32> {
        (2..=100).find(|&factor| {
            let times = |share: &Share| if sources.contains(&share.source) { f64::from(factor) } else { 1.0 };
            let shrunk = |share: &Share| Share {
                variance: share.variance / times(share),
                doubt: share.doubt / times(share).powi(3),
                ..*share
            };
            Self { difference: self.difference, shares: self.shares.iter().map(shrunk).collect() }.verdict(margin)
                != Verdict::CannotTell
        })
    }
}
