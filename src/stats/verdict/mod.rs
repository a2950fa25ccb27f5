//! An interval for the difference between two arms' expected SELECTBEST test scores, and the verdict that follows.
//!
//! Each source of chance gets a variance and its degrees of freedom. They are added, and the interval is Student's t
//! with Satterthwaite's (1946) degrees of freedom. A few seeds or repeats can agree by chance and make those too many,
//! so it is never narrower than the t interval of either alone. `docs/statistics.md` gives the simulated error rates.

mod examples;
mod failures;
mod landscape;
mod search;
mod seeds;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::objective::Direction;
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

    /// The place in `search` of the config whose seeds are among the final ones.
    fn winner(&self) -> Option<usize> {
        let is_final =
            |one: &Scores| self.finals.iter().any(|other| (one.seed, one.validation) == (other.seed, other.validation));
        self.search.iter().position(|(_, seeds)| seeds.iter().all(is_final))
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

impl Verdict {
    pub(crate) fn claims_an_effect(self) -> bool {
        matches!(self, Self::Helps | Self::Hurts)
    }

    /// The verdict on the same difference in a score that is better in `direction`.
    pub(crate) fn towards(self, direction: Direction) -> Self {
        match (self, direction) {
            (Self::Helps, Direction::Min) => Self::Hurts,
            (Self::Hurts, Direction::Min) => Self::Helps,
            _ => self,
        }
    }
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
    /// For the training sample: the variance of the repeats' mean, seeds and searches included. The doubt is of this.
    of_repeats: f64,
}

impl Share {
    fn new(source: Source, variance: f64, freedom: f64) -> Self {
        Self { source, variance, doubt: variance * variance / freedom.max(1.0), of_repeats: 0.0 }
    }

    /// What the mean of some repeats varies by, beyond the `within` that their seeds and searches explain.
    fn of_sample(of_repeats: f64, within: f64, repeats: f64) -> Self {
        let all = Self::new(Source::TrainingSample, of_repeats, repeats - 1.0);
        Self { variance: (of_repeats - within).max(0.0), of_repeats, ..all }
    }

    /// With its variance multiplied by `factor`, and as well known as before.
    fn times(self, factor: f64) -> Self {
        let Self { source, variance, doubt, of_repeats } = self;
        Self { source, variance: variance * factor, doubt: doubt * factor * factor, of_repeats: of_repeats * factor }
    }
}

/// The variance that more repeats would average away.
fn within_repeats(shares: &[Share]) -> f64 {
    shares.iter().filter(|share| share.source != Source::TestExamples).map(|share| share.variance).sum()
}

/// A difference in score, and what is known of its error.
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
        for estimate in [seeds::luck, search::luck] {
            let each: Option<Vec<Share>> =
                pairs.iter().map(|(arm, baseline)| estimate(arm, baseline, paired)).collect();
            shares.extend(each.map(|each| Share {
                variance: (each.iter().map(|share| share.variance).sum::<f64>() / repeats.powi(2)).max(0.0),
                doubt: each.iter().map(|share| share.doubt).sum::<f64>() / repeats.powi(4),
                ..each[0]
            }));
        }
        match variance(&differences) {
            Some(between) => shares.push(Share::of_sample(between / repeats, within_repeats(&shares), repeats)),
            None if shares.first().is_none_or(|share| share.source != Source::Seeds) => shares.clear(),
            None => {}
        }
        if !shares.is_empty() {
            shares.extend(examples::luck(pairs, paired));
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
            shares.extend(variance(&of_seeds).map(|between| Share::new(Source::Seeds, between / seeds, seeds - 1.0)));
            shares.push(Share::new(Source::TestExamples, resampled, units - 1.0));
        }
        if shares.iter().all(|share| share.variance < 1e-18) {
            shares.clear();
        }
        Self { difference: mean(&of_seeds), shares }
    }

    /// The mean of effects on different datasets. It speaks of those datasets, not of others like them.
    pub fn pooled(effects: &[&Self]) -> Self {
        let count = effects.len() as f64;
        let scaled = |share: &Share| share.times(count.powi(-2));
        let known = effects.iter().all(|effect| !effect.shares.is_empty());
        Self {
            difference: effects.iter().map(|effect| effect.difference).sum::<f64>() / count,
            shares: effects.iter().flat_map(|effect| &effect.shares).filter(|_| known).map(scaled).collect(),
        }
    }

    /// The same effect in units of which `factor` make one of the present ones.
    pub fn scaled(self, factor: f64) -> Self {
        let shares = self.shares.iter().map(|share| share.times(factor * factor)).collect();
        Self { difference: self.difference * factor, shares }
    }

    /// The largest `measure` of a standard error and its degrees of freedom: from all the shares, from the seeds alone,
    /// or from the repeats alone.
    fn largest(&self, measure: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let sums = |only: Option<Source>, variance: fn(&Share) -> f64| {
            let shares = self.shares.iter().filter(|share| only.is_none_or(|source| share.source == source));
            shares.fold((0.0, 0.0), |(total, doubt), share| (total + variance(share), doubt + share.doubt))
        };
        let (own, of_repeats) = (|share: &Share| share.variance, |share: &Share| share.of_repeats);
        [sums(None, own), sums(Some(Source::Seeds), own), sums(Some(Source::TrainingSample), of_repeats)]
            .into_iter()
            .filter(|&(total, _)| total > 0.0)
            .map(|(total, doubt): (f64, f64)| measure(total.sqrt(), (total * total / doubt).max(1.0)))
            .reduce(f64::max)
    }

    /// The 95% interval.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let half_width = self.largest(|error, freedom| t_quantile(0.975, freedom) * error)?;
        Some([self.difference - half_width, self.difference + half_width])
    }

    /// Two-sided, for no difference.
    pub fn p_value(&self) -> Option<f64> {
        self.largest(|error, freedom| 2.0 * t_above(self.difference.abs() / error, freedom))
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
        self.largest(|error, freedom| (t_quantile(0.975, freedom) + t_quantile(POWER, freedom)) * error)
    }

    /// How many times as much of whatever shrinks `sources` would give a verdict, if the difference stayed as it is.
    pub fn factor_to_settle(&self, sources: &[Source], margin: f64) -> Option<u32> {
        (2..=100).find(|&factor| self.with_more(sources, f64::from(factor)).verdict(margin) != Verdict::CannotTell)
    }

    fn with_more(&self, sources: &[Source], factor: f64) -> Self {
        let shrunk = |share: &Share| match sources.contains(&share.source) {
            true => Share { doubt: share.doubt / factor.powi(3), ..share.times(1.0 / factor) },
            false => *share,
        };
        let mut shares: Vec<Share> = self.shares.iter().map(shrunk).collect();
        let (before, after) = (within_repeats(&self.shares), within_repeats(&shares));
        let more_repeats = sources.contains(&Source::TrainingSample);
        match shares.iter_mut().find(|share| share.source == Source::TrainingSample) {
            // More seeds bring the repeats closer together.
            Some(sample) if !more_repeats && before > 0.0 => {
                *sample = Share { variance: sample.variance, ..sample.times(after / before) };
            }
            // Even if the training sample turns out not to matter, a few repeats cannot show that.
            None if more_repeats => shares.push(Share::of_sample(after, after, factor)),
            _ => {}
        }
        Self { difference: self.difference, shares }
    }
}
