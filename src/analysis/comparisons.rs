//! An arm against a baseline: our verdict, with the paper's test beside it.

use std::collections::BTreeSet;

use super::paper::significant;
use super::selection::test_of;
use super::{Analysis, CellResult};
use crate::results::{Origin, Trial};
use crate::stats::objective::Direction;
use crate::stats::order::grouped;
use crate::stats::verdict::{Effect, Run, Source, Verdict};
use crate::stats::{Welch, chance_of_beating, holm_among, mean};
use crate::study::{BASELINE, Cell, TrainSize};

#[derive(Debug, Clone)]
pub struct Comparison {
    pub cell: Cell,
    pub baseline: String,
    /// The arm's test score less the baseline's, in that score's units, whichever way is better.
    pub effect: Effect,
    pub direction: Direction,
    pub margin: f64,
    /// Whether its repeats, if it has several, train on different examples.
    pub draws_samples: bool,
    pub verdict: Verdict,
    /// The verdict's p-value, adjusted for all the study's comparisons.
    pub p_holm: Option<f64>,
    /// The paper's test, on the kept trials.
    pub welch: Option<Welch>,
    /// Over all final seeds, kept or not: the difference, and the chance that one run beats one of the baseline's.
    pub all_seeds: Option<(f64, f64)>,
    /// The arm's share of failed runs, and the baseline's.
    pub failed: Option<(f64, f64)>,
    /// How many more labelled examples the baseline would need for the arm's score.
    pub worth_examples: Option<f64>,
    /// What would settle a "cannot tell", if the difference stayed as it is. Any one is enough.
    pub remedies: Vec<Remedy>,
    /// With several repeats, each as a study of its own: its verdict, and the paper's test.
    pub alone: Vec<(Verdict, Option<Welch>)>,
}

/// A total to raise a study's budget to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    Seeds(usize),
    Repeats(usize),
    TestExamples(usize),
    /// Repeats and test examples together.
    Both(usize, usize),
}

impl Comparison {
    /// The sources of chance that the interval allows for. Repeats on the same examples differ only in their seeds and
    /// their searches.
    pub fn covers(&self) -> BTreeSet<Source> {
        let mut sources: BTreeSet<Source> = self.effect.shares.iter().map(|share| share.source).collect();
        if !self.draws_samples && sources.remove(&Source::TrainingSample) {
            sources.extend([Source::Seeds, Source::Search]);
        }
        sources
    }

    /// How many repeats, taken alone, get `verdict`.
    pub fn alone_with(&self, verdict: Verdict) -> usize {
        self.alone.iter().filter(|(own, _)| *own == verdict).count()
    }

    /// How many repeats, taken alone, the paper's tests find better, and how many worse.
    pub fn alone_significant(&self) -> [usize; 2] {
        significant(self.alone.iter().filter_map(|(_, test)| Some(((*test)?, self.direction))))
    }
}

/// The mean effect over datasets, for one model, size and pair of arms.
#[derive(Debug, Clone)]
pub struct Pooled {
    pub model: String,
    pub size: TrainSize,
    pub arm: String,
    pub baseline: String,
    pub datasets: usize,
    pub effect: Effect,
    pub verdict: Verdict,
}

pub fn all(analysis: &Analysis<'_>) -> Vec<Comparison> {
    let design = &analysis.results.manifest.study;
    let mut comparisons = Vec::new();
    // A setting at a time, since each cell's per-example scores serve several comparisons and are large.
    for (_, cells) in grouped(&analysis.cells, |result| result.cell.with_arm("")) {
        let point = point(analysis, &cells);
        let runs: Vec<Vec<(u32, Run)>> = cells.iter().map(|result| runs_of(analysis, result, point)).collect();
        for (arm, arm_runs) in cells.iter().zip(&runs) {
            for name in design.baselines(&arm.cell.augmentation) {
                if let Some(baseline) = cells.iter().position(|result| result.cell.augmentation == name) {
                    comparisons.push(compare(analysis, (arm, arm_runs), (cells[baseline], &runs[baseline]), point));
                }
            }
        }
    }
    let adjusted = holm_among(comparisons.iter().map(|comparison| comparison.effect.p_value()));
    comparisons.iter_mut().zip(adjusted).for_each(|(comparison, p)| comparison.p_holm = p);
    comparisons
}

/// What the test score of one setting's `cells` changes by when it gets one point better. The verdict's constants are
/// in points, so for a minimised score 1% of the baseline's stands for a point. Its units then do not sway the verdict.
fn point(analysis: &Analysis<'_>, cells: &[&CellResult<'_>]) -> f64 {
    let baseline = cells.iter().find(|result| result.cell.augmentation == BASELINE).unwrap_or(&cells[0]);
    match analysis.direction(&baseline.cell.dataset) {
        Direction::Min if baseline.score.mean != 0.0 => -baseline.score.mean.abs() / 100.0,
        direction => direction.sign(),
    }
}

fn runs_of(analysis: &Analysis<'_>, result: &CellResult<'_>, point: f64) -> Vec<(u32, Run)> {
    let gold = analysis.results.extras.datasets.get(&result.cell.dataset).map(|facts| &facts.test_gold);
    let contributions = |trial: &Trial| {
        let (gold, predictions) = (gold?, trial.test_predictions()?);
        (gold.len() == predictions.len() && gold.len() > 1)
            .then_some(result.metric()?.contributions(gold, &predictions))
    };
    let objective = analysis.objective(&result.cell.dataset);
    result.runs.iter().map(|run| (run.repeat, run.scores(objective, point, contributions))).collect()
}

type Side<'a> = (&'a CellResult<'a>, &'a [(u32, Run)]);

fn compare(
    analysis: &Analysis<'_>,
    (arm, arm_runs): Side<'_>,
    (baseline, baseline_runs): Side<'_>,
    point: f64,
) -> Comparison {
    let partner = |repeat: u32| baseline_runs.iter().find(|(other, _)| *other == repeat).map(|(_, run)| run);
    let pairs: Vec<(&Run, &Run)> = arm_runs.iter().filter_map(|(repeat, run)| Some((run, partner(*repeat)?))).collect();
    // Nothing says that another tool's seed 3 means the same in two arms.
    let seeds = [arm, baseline].map(|result| analysis.results.manifest.study.seed_of(&result.cell.augmentation));
    let paired = analysis.origin() == Origin::Measured && seeds[0] == seeds[1];
    let effect = match pairs.is_empty() {
        true => Effect { difference: arm.score.mean - baseline.score.mean, shares: Vec::new() },
        false => Effect::between(&pairs, paired).scaled(point),
    };
    let (margin, direction) = (analysis.margin(&arm.cell.dataset), analysis.direction(&arm.cell.dataset));
    let finals = [arm, baseline].map(|result| test_of(&result.finals()));
    let verdict = effect.verdict(margin).towards(direction);
    let wins = || match direction {
        Direction::Min => chance_of_beating(&finals[1], &finals[0]),
        Direction::Max => chance_of_beating(&finals[0], &finals[1]),
    };
    let test_examples =
        analysis.results.extras.datasets.get(&arm.cell.dataset).map_or(0, |facts| facts.test_gold.len());
    let alone = |&pair: &(&Run, &Run)| {
        let kept = [pair.0, pair.1].map(|run| run.kept().map(|score| score * point).collect::<Vec<f64>>());
        (
            Effect::between(&[pair], paired).scaled(point).verdict(margin).towards(direction),
            Welch::of(&kept[0], &kept[1]),
        )
    };
    Comparison {
        cell: arm.cell.clone(),
        baseline: baseline.cell.augmentation.clone(),
        direction,
        margin,
        draws_samples: analysis.draws_samples(arm.cell),
        verdict,
        p_holm: None,
        welch: Welch::of(&test_of(&arm.kept()), &test_of(&baseline.kept())),
        all_seeds: (!pairs.is_empty()).then(|| (mean(&finals[0]) - mean(&finals[1]), wins())),
        failed: arm.failed_share(analysis.results).zip(baseline.failed_share(analysis.results)),
        worth_examples: (baseline.cell.augmentation == BASELINE)
            .then(|| worth_examples(analysis, baseline, arm.score.mean))
            .flatten(),
        remedies: match pairs.first().filter(|_| verdict == Verdict::CannotTell) {
            Some((run, _)) => remedies(&effect, margin, run.finals.len(), pairs.len(), test_examples),
            None => Vec::new(),
        },
        alone: pairs.iter().filter(|_| pairs.len() > 1).map(alone).collect(),
        effect,
    }
}

fn remedies(effect: &Effect, margin: f64, seeds: usize, repeats: usize, test_examples: usize) -> Vec<Remedy> {
    let times = |sources: &[Source]| effect.factor_to_settle(sources, margin).map(|factor| factor as usize);
    let by_repeats = [Source::Seeds, Source::Search, Source::TrainingSample];
    let single = [
        times(&[Source::Seeds]).map(|factor| Remedy::Seeds(factor * seeds)),
        times(&by_repeats).map(|factor| Remedy::Repeats(factor * repeats)),
        times(&[Source::TestExamples]).map(|factor| Remedy::TestExamples(factor * test_examples)),
    ];
    let both = || {
        times(&[&by_repeats[..], &[Source::TestExamples]].concat())
            .map(|factor| Remedy::Both(factor * repeats, factor * test_examples))
    };
    if single.iter().any(Option::is_some) {
        single.into_iter().flatten().collect()
    } else {
        both().into_iter().collect()
    }
}

/// Reads `score` off the baseline's curve of score against log size, between two sizes that the study has.
fn worth_examples(analysis: &Analysis<'_>, baseline: &CellResult<'_>, score: f64) -> Option<f64> {
    let examples = |result: &CellResult<'_>| match result.cell.size {
        TrainSize::Rows(rows) => Some(rows as f64),
        TrainSize::PerClass(_) | TrainSize::Full => result.trials.first()?.examples.map(f64::from),
    };
    let larger = analysis
        .sizes()
        .iter()
        .copied()
        .filter(|&size| size >= baseline.cell.size)
        .filter_map(|size| analysis.cell(&Cell { size, ..baseline.cell.clone() }));
    let sign = analysis.direction(&baseline.cell.dataset).sign();
    let (score, own) = (sign * score, sign * baseline.score.mean);
    let curve: Vec<(f64, f64)> =
        larger.filter_map(|result| Some((examples(result)?, sign * result.score.mean))).collect();
    let crossing = curve.windows(2).find(|pair| score > own && pair[0].1 < score && score <= pair[1].1)?;
    let [(small, low), (large, high)] = [crossing[0], crossing[1]];
    Some(small * (large / small).powf((score - low) / (high - low)) - examples(baseline)?)
}

/// Nothing is pooled if the datasets' scores are in different units.
pub fn pool(analysis: &Analysis<'_>) -> Vec<Pooled> {
    let comparisons = if analysis.has_one_unit() { &analysis.comparisons[..] } else { &[] };
    let key = |Comparison { cell, baseline, .. }: &&Comparison| {
        (cell.model.clone(), cell.size, cell.augmentation.clone(), baseline.clone())
    };
    let several = grouped(comparisons, key).into_iter().filter(|(_, group)| group.len() > 1);
    let pooled = |((model, size, arm, baseline), group): (_, Vec<&Comparison>)| {
        let effects: Vec<&Effect> = group.iter().map(|comparison| &comparison.effect).collect();
        let (effect, margins) = (Effect::pooled(&effects), group.iter().map(|one| one.margin).collect::<Vec<_>>());
        let verdict = effect.verdict(mean(&margins)).towards(group[0].direction);
        Pooled { model, size, arm, baseline, datasets: group.len(), effect, verdict }
    };
    several.map(pooled).collect()
}
