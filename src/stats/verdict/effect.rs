//! A difference between two scores, its interval, and the verdict that follows.

use serde::Serialize;

use super::component::{Component, Source};
use super::run::Run;
use super::{examples, search, seeds};
use crate::stats::objective::Direction;
use crate::stats::sequence::Standing;
use crate::stats::student::{t_above, t_quantile};
use crate::stats::{contexts, mean, variance};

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

/// The variance that more repeats would average away.
fn within_repeats(components: &[Component]) -> f64 {
    components.iter().filter(|part| part.source != Source::TestExamples).map(|part| part.variance).sum()
}

/// A difference in score, and what is known of its error.
#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    pub difference: f64,
    /// Empty if nothing can be said of the error, or if the difference comes from rounds.
    pub components: Vec<Component>,
    pub(super) sequential: Option<Sequential>,
}

/// What rounds say of a difference. It is valid wherever they stopped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Sequential {
    interval: [f64; 2],
    p_value: Option<f64>,
    is_fixed_sample: bool,
}

/// The power at which a difference counts as detectable.
const POWER: f64 = 0.8;

impl Effect {
    pub fn without_interval(difference: f64) -> Self {
        Self { difference, components: Vec::new(), sequential: None }
    }

    /// The gain that rounds show.
    pub fn of_rounds(standing: &Standing) -> Self {
        let sequential = standing.interval().map(|interval| Sequential {
            interval,
            p_value: standing.p_value(),
            is_fixed_sample: standing.is_fixed_sample(),
        });
        Self { sequential, ..Self::without_interval(standing.gain.mean) }
    }

    /// `pairs` holds the arm's run and the baseline's for each repeat. With `paired`, the two arms drew the same
    /// values for the same config number, and for the same seed number.
    pub fn between(pairs: &[(&Run, &Run)], paired: bool) -> Self {
        let differences: Vec<f64> = pairs.iter().map(|(arm, baseline)| arm.score() - baseline.score()).collect();
        let (repeats, mut components) = (pairs.len() as f64, Vec::new());
        for estimate in [seeds::component, search::component] {
            let each: Option<Vec<Component>> =
                pairs.iter().map(|(arm, baseline)| estimate(arm, baseline, paired)).collect();
            components.extend(each.map(|each| Component {
                variance: (each.iter().map(|part| part.variance).sum::<f64>() / repeats.powi(2)).max(0.0),
                satterthwaite: each.iter().map(|part| part.satterthwaite).sum::<f64>() / repeats.powi(4),
                ..each[0]
            }));
        }
        match variance(&differences) {
            Some(between) => {
                components.push(Component::of_sample(between / repeats, within_repeats(&components), repeats))
            }
            None if components.first().is_none_or(|part| part.source != Source::Seeds) => components.clear(),
            None => {}
        }
        if !components.is_empty() {
            components.extend(examples::component(pairs, paired, within_repeats(&components)));
        }
        // A few equal scores do not show that there is no noise, so they give no interval.
        if components.iter().all(|part| part.variance < 1e-18) {
            components.clear();
        }
        Self { components, ..Self::without_interval(mean(&differences)) }
    }

    /// For models that were not searched for. `differences` has, for each seed, each question's difference in score.
    pub fn over_contexts(differences: &[Vec<f64>], contexts: &[u32]) -> Self {
        let of_seeds: Vec<f64> = differences.iter().map(|seed| mean(seed)).collect();
        let of_question = |question| differences.iter().map(|seed| seed[question]).sum::<f64>() / of_seeds.len() as f64;
        let of_questions: Vec<f64> = (0..contexts.len()).map(of_question).collect();
        let totals = contexts::totals(contexts.iter().map(|&context| f64::from(context)), &of_questions);
        let (seeds, units) = (of_seeds.len() as f64, totals.len() as f64);
        let mut components = Vec::new();
        if let Some(resampled) = contexts::bootstrap_variance(&totals) {
            components
                .extend(variance(&of_seeds).map(|between| Component::new(Source::Seeds, between / seeds, seeds - 1.0)));
            components.push(Component::new(Source::TestExamples, resampled, units - 1.0));
        }
        if components.iter().all(|part| part.variance < 1e-18) {
            components.clear();
        }
        Self { components, ..Self::without_interval(mean(&of_seeds)) }
    }

    /// The mean of effects on different datasets. It speaks of those datasets, not of others like them.
    pub fn pooled(effects: &[&Self]) -> Self {
        let count = effects.len() as f64;
        let scaled = |part: &Component| part.times(count.powi(-2));
        let known = effects.iter().all(|effect| !effect.components.is_empty());
        let each: Option<Vec<Sequential>> = effects.iter().map(|effect| effect.sequential).collect();
        let difference = effects.iter().map(|effect| effect.difference).sum::<f64>() / count;
        let averaged = |each: Vec<Sequential>| {
            let is_fixed_sample = each.iter().all(|one| one.is_fixed_sample);
            let reaches =
                |end: usize| each.iter().zip(effects).map(move |(one, own)| one.interval[end] - own.difference);
            // Independent errors partly cancel. Those of rounds that stop when they are decided are biased, and may not.
            let end = |end: usize| match is_fixed_sample {
                true => difference + [-1.0, 1.0][end] * reaches(end).fold(0.0, f64::hypot) / count,
                false => each.iter().map(|one| one.interval[end]).sum::<f64>() / count,
            };
            Sequential { interval: [0, 1].map(end), p_value: None, is_fixed_sample }
        };
        Self {
            sequential: each.map(averaged),
            difference,
            components: effects.iter().flat_map(|effect| &effect.components).filter(|_| known).map(scaled).collect(),
        }
    }

    /// The same effect, with every score multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        let components = self.components.iter().map(|part| part.times(factor * factor)).collect();
        let ends = |[low, high]: [f64; 2]| if factor < 0.0 { [high, low] } else { [low, high] }.map(|end| end * factor);
        let sequential = self.sequential.map(|one| Sequential { interval: ends(one.interval), ..one });
        Self { difference: self.difference * factor, components, sequential }
    }

    /// Applies `measure` to a standard error and its degrees of freedom in three ways, and takes the largest: for all the
    /// components, for the seeds alone, and for the repeats alone.
    fn largest(&self, measure: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let sums = |only: Option<Source>, variance: fn(&Component) -> f64| {
            let components = self.components.iter().filter(|part| only.is_none_or(|source| part.source == source));
            components.fold((0.0, 0.0), |(total, satterthwaite), part| {
                (total + variance(part), satterthwaite + part.satterthwaite)
            })
        };
        let (own, of_repeats) = (|part: &Component| part.variance, |part: &Component| part.of_repeats);
        [sums(None, own), sums(Some(Source::Seeds), own), sums(Some(Source::TrainingSample), of_repeats)]
            .into_iter()
            .filter(|&(total, _)| total > 0.0)
            .map(|(total, satterthwaite): (f64, f64)| measure(total.sqrt(), (total * total / satterthwaite).max(1.0)))
            .reduce(f64::max)
    }

    /// The 95% interval.
    pub fn interval(&self) -> Option<[f64; 2]> {
        if let Some(Sequential { interval, .. }) = self.sequential {
            return Some(interval);
        }
        let half_width = self.largest(|error, freedom| t_quantile(0.975, freedom) * error)?;
        Some([self.difference - half_width, self.difference + half_width])
    }

    /// Two-sided, for no difference.
    pub fn p_value(&self) -> Option<f64> {
        if let Some(Sequential { p_value, .. }) = self.sequential {
            return p_value;
        }
        self.largest(|error, freedom| 2.0 * t_above(self.difference.abs() / error, freedom))
    }

    pub fn verdict(&self, margin: f64) -> Verdict {
        let Some(interval) = self.interval() else { return Verdict::CannotTell };
        match interval {
            [low, high] if -margin < low && high < margin => Verdict::NoUsefulEffect,
            [low, _] if low > 0.0 => Verdict::Helps,
            [_, high] if high < 0.0 => Verdict::Hurts,
            _ => Verdict::CannotTell,
        }
    }

    /// The smallest true difference whose interval would exclude zero in four studies of five.
    pub fn detectable(&self) -> Option<f64> {
        self.largest(|error, freedom| (t_quantile(0.975, freedom) + t_quantile(POWER, freedom)) * error)
    }

    /// By what factor the budget behind `sources` would have to grow to give a verdict, if the difference stayed as it is.
    pub fn factor_to_settle(&self, sources: &[Source], margin: f64) -> Option<u32> {
        (2..=100).find(|&factor| self.with_more(sources, f64::from(factor)).verdict(margin) != Verdict::CannotTell)
    }

    fn with_more(&self, sources: &[Source], factor: f64) -> Self {
        let shrunk = |part: &Component| match sources.contains(&part.source) {
            true => Component { satterthwaite: part.satterthwaite / factor.powi(3), ..part.times(1.0 / factor) },
            false => *part,
        };
        let mut components: Vec<Component> = self.components.iter().map(shrunk).collect();
        let (before, after) = (within_repeats(&self.components), within_repeats(&components));
        let more_repeats = sources.contains(&Source::TrainingSample);
        match components.iter_mut().find(|part| part.source == Source::TrainingSample) {
            // More seeds bring the repeats closer together.
            Some(sample) if !more_repeats && before > 0.0 => {
                *sample = Component { variance: sample.variance, ..sample.times(after / before) };
            }
            // Even if the training sample turns out not to matter, a few repeats cannot show that.
            None if more_repeats => components.push(Component::of_sample(after, after, factor)),
            _ => {}
        }
        Self { components, ..*self }
    }
}
