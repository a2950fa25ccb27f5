//! Scores of predictions, in points. Classes are whole numbers from 0. What is undefined, such as a constant's
//! correlation, scores 0.
//!
//! An answer is text, so it is judged first, by [`super::squad`]. Here its prediction is the score that it got, and its
//! gold value is the number of its context. Sets of labels and tagged sentences are also judged first, by
//! [`super::set_scores`]. Here their prediction is their contribution to the score, and their gold value is not used.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::mean;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Accuracy,
    MacroF1,
    Matthews,
    Spearman,
    Pearson,
    F1,
    ExactMatch,
    MicroF1,
    LabelMacroF1,
    EntityF1,
    TagAccuracy,
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// How many groups of examples the jackknife leaves out in turn.
const GROUPS: usize = 100;

impl Metric {
    pub fn score(self, gold: &[f64], predicted: &[f64]) -> f64 {
        match self {
            // Dividing last makes 803 of 1,000 the nearest number to 80.3.
            Self::Accuracy => {
                100.0 * gold.iter().zip(predicted).filter(|(a, b)| a == b).count() as f64 / gold.len() as f64
            }
            Self::MacroF1 => {
                let f1 = |counts: &Counts| 2.0 * counts.right / (counts.gold + counts.predicted);
                100.0 * mean(&by_class(gold, predicted).iter().map(f1).collect::<Vec<_>>())
            }
            Self::Matthews => 100.0 * matthews(&by_class(gold, predicted), gold.len() as f64),
            Self::Spearman => 100.0 * pearson(&ranks(gold), &ranks(predicted)),
            Self::Pearson => 100.0 * pearson(gold, predicted),
            Self::F1 | Self::ExactMatch => mean(predicted),
            Self::MicroF1 | Self::LabelMacroF1 | Self::EntityF1 | Self::TagAccuracy => mean(predicted),
        }
    }

    fn is_of_answers(self) -> bool {
        matches!(self, Self::F1 | Self::ExactMatch)
    }

    /// Whether a trial stores each example's contribution to this score in place of a predicted class or value.
    pub fn stores_contributions(self) -> bool {
        matches!(self, Self::MicroF1 | Self::LabelMacroF1 | Self::EntityF1 | Self::TagAccuracy)
    }

    /// The score of always predicting the commonest of `gold`. It is taken as 0 where the gold values are not labels.
    pub fn of_best_constant(self, gold: &[f64]) -> f64 {
        if self.is_of_answers() || self.stores_contributions() {
            return 0.0;
        }
        let mut sorted = gold.to_vec();
        sorted.sort_by(f64::total_cmp);
        let commonest = sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0.0, |run| run[0]);
        self.score(gold, &vec![commonest; gold.len()])
    }

    /// Nearly independent values whose mean varies between test sets as the score does. For accuracy they are the
    /// examples' scores, for answers those of the contexts, and otherwise the jackknife's pseudo-values.
    pub fn contributions(self, gold: &[f64], predicted: &[f64]) -> Vec<f64> {
        if self.stores_contributions() {
            return predicted.to_vec();
        }
        if self == Self::Accuracy {
            return gold.iter().zip(predicted).map(|(a, b)| 100.0 * f64::from(a == b)).collect();
        }
        if self.is_of_answers() {
            let (contexts, whole) = (super::contexts::totals(gold.iter().copied(), predicted), mean(predicted));
            let size = gold.len() as f64 / contexts.len() as f64;
            return contexts.iter().map(|(sum, count)| whole + (sum - whole * count) / size).collect();
        }
        let (groups, whole) = (GROUPS.min(gold.len()), self.score(gold, predicted));
        let without = |values: &[f64], group: usize| -> Vec<f64> {
            values.iter().enumerate().filter(|(index, _)| index % groups != group).map(|(_, &value)| value).collect()
        };
        let pseudo_value = |group| {
            groups as f64 * whole - (groups - 1) as f64 * self.score(&without(gold, group), &without(predicted, group))
        };
        (0..groups).map(pseudo_value).collect()
    }
}

#[derive(Default)]
struct Counts {
    gold: f64,
    predicted: f64,
    right: f64,
}

/// The counts of each class that is gold or predicted for some example.
fn by_class(gold: &[f64], predicted: &[f64]) -> Vec<Counts> {
    let mut classes: BTreeMap<u32, Counts> = BTreeMap::new();
    for (&gold, &predicted) in gold.iter().zip(predicted) {
        classes.entry(predicted as u32).or_default().predicted += 1.0;
        let counts = classes.entry(gold as u32).or_default();
        counts.gold += 1.0;
        counts.right += f64::from(gold == predicted);
    }
    classes.into_values().collect()
}

/// Gorodkin's (2004) form, for any number of classes.
fn matthews(classes: &[Counts], total: f64) -> f64 {
    let sum = |term: fn(&Counts) -> f64| classes.iter().map(term).sum::<f64>();
    let spread = (total * total - sum(|c| c.predicted * c.predicted)) * (total * total - sum(|c| c.gold * c.gold));
    if spread > 0.0 { (sum(|c| c.right) * total - sum(|c| c.gold * c.predicted)) / spread.sqrt() } else { 0.0 }
}

pub(super) fn pearson(a: &[f64], b: &[f64]) -> f64 {
    if [a, b].iter().any(|values| values.iter().all(|value| *value == values[0])) {
        return 0.0;
    }
    products(a, b) / (products(a, a) * products(b, b)).sqrt()
}

/// The sum of the products of two samples' distances from their means.
pub(super) fn products(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum()
}

/// Tied values share their mean rank.
pub(super) fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&index| ranks[index] = below as f64 + (tied.len() + 1) as f64 / 2.0);
        below += tied.len();
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, numbers, reference, variance};
    use super::*;

    #[test]
    fn scores_match_scikit_learn_and_scipy() {
        for case in reference("metrics") {
            let metric: Metric = serde_json::from_value(case["metric"].clone()).unwrap();
            assert_close(
                metric.score(&numbers(&case["gold"]), &numbers(&case["predicted"])),
                case["score"].as_f64().unwrap(),
            );
        }
    }

    #[test]
    fn contributions_give_the_standard_error_of_scipys_bootstrap() {
        for case in reference("metrics") {
            let metric: Metric = serde_json::from_value(case["metric"].clone()).unwrap();
            let values = metric.contributions(&numbers(&case["gold"]), &numbers(&case["predicted"]));
            let error = (variance(&values).unwrap() / values.len() as f64).sqrt();
            assert!((error / case["error"].as_f64().unwrap() - 1.0).abs() < 0.15, "{metric}: {error}");
        }
    }

    #[test]
    fn a_constant_has_no_correlation() {
        for metric in [Metric::Matthews, Metric::Spearman, Metric::Pearson] {
            assert_eq!(metric.score(&[0.0, 1.0, 1.0], &[0.1; 3]), 0.0);
        }
    }
}
