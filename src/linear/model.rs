//! A linear model for one task: what it is fitted to, and how its outputs become predictions.

use std::sync::Arc;

use super::features::{Encoder, Featuriser, Input};
use super::solver::{Features, Link, Problem, Weights};
use crate::stats::set_scores::micro_f1;
use crate::stats::{mean, variance};
use crate::study::TaskKind;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::train::{Assignment, Labelled, Target};

/// The output for a class or a label that no training row has. Its probability is zero.
const NEVER: f32 = -100.0;
/// The probabilities among which a multi-label model chooses its threshold, by a cross-validation with so many folds.
const THRESHOLDS: [f64; 10] = [0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.075, 0.05];
const THRESHOLD_FOLDS: usize = 3;
/// How many texts are turned into vectors at a time when predicting.
const PREDICTED_AT_ONCE: usize = 4096;

pub struct Model {
    pub task: TaskKind,
    pub labels: Vec<String>,
    /// The probability above which a label applies.
    pub(super) threshold: f64,
    pub(super) featuriser: Featuriser,
    pub(super) weights: Weights,
}

/// A row to fit.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub features: &'a Features,
    pub label: &'a Target,
    pub cost: f32,
    /// The place of the labelled example that it is, or was made from.
    pub family: usize,
}

/// What is to be fitted, apart from the rows.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub task: TaskKind,
    pub columns: usize,
    pub labels: usize,
}

/// The rows that differ from their sources, each with its place and its share of all the weight. A copy gives its weight to
/// its source.
fn without_copies<'a>(rows: &'a [Labelled<'a>]) -> Vec<(usize, &'a Labelled<'a>, f64)> {
    let total: f64 = rows.iter().map(|row| row.weight).sum();
    let mut shares = vec![0.0; rows.len()];
    for (place, row) in rows.iter().enumerate() {
        let is_same =
            |other: &Labelled<'_>| (other.text, other.text_b, &other.label) == (row.text, row.text_b, &row.label);
        shares[row.source.filter(|&source| is_same(&rows[source])).unwrap_or(place)] += row.weight / total;
    }
    (0..)
        .zip(rows)
        .zip(shares)
        .filter(|(_, share)| *share > 0.0)
        .map(|((place, row), share)| (place, row, share))
        .collect()
}

impl Shape {
    fn link(self) -> Link {
        match self.task {
            TaskKind::Regression => Link::Identity,
            TaskKind::MultiLabel => Link::Sigmoid,
            _ => Link::Softmax,
        }
    }

    /// Gives an output for each class or label, or one for a value.
    pub fn fit(self, rows: &[Row<'_>], stop: &Stop) -> Result<Weights> {
        let value = |row: &Row<'_>| if let Target::Value(value) = row.label { Some(*value) } else { None };
        let values: Vec<f64> = rows.iter().filter_map(value).collect();
        if !values.is_empty() {
            // The solver's tolerance is for values of about one.
            let (centre, spread) = (mean(&values), variance(&values).filter(|own| *own > 0.0).map_or(1.0, f64::sqrt));
            let targets = values.iter().map(|value| vec![((value - centre) / spread) as f32]).collect();
            let solved = self.solve(rows, targets, Link::Identity, stop)?;
            let matrix = Vec::from_iter(solved.columns().map(|own| own[0] * spread as f32));
            return Ok(Weights::new(&matrix, vec![(f64::from(solved.bias[0]) * spread + centre) as f32]));
        }
        let mut counts = vec![0; self.labels];
        rows.iter().flat_map(|row| row.label.numbers()).for_each(|&label| counts[label] += 1);
        let mut bias = Vec::from_iter(counts.iter().map(|&count| if count == 0 { NEVER } else { -NEVER }));
        let mut open = Vec::from_iter((0..self.labels).filter(|&label| (1..rows.len()).contains(&counts[label])));
        let mut link = self.link();
        if link == Link::Softmax && open.len() == 2 {
            // Two classes need one set of weights, as in scikit-learn.
            (bias[open.remove(0)], link) = (0.0, Link::Sigmoid);
        }
        let mut matrix = vec![0.0; self.columns * self.labels];
        if !open.is_empty() {
            let target = |row: &Row<'_>| open.iter().map(|own| f32::from(row.label.numbers().contains(own))).collect();
            let solved = self.solve(rows, rows.iter().map(target).collect(), link, stop)?;
            let place = |all: &mut [f32], own: &[f32]| open.iter().zip(own).for_each(|(&label, x)| all[label] = *x);
            matrix.chunks_mut(self.labels).zip(solved.columns()).for_each(|(all, own)| place(all, own));
            place(&mut bias, &solved.bias);
        }
        Ok(Weights::new(&matrix, bias))
    }

    fn solve(self, rows: &[Row<'_>], targets: Vec<Vec<f32>>, link: Link, stop: &Stop) -> Result<Weights> {
        let (rows, costs) = rows.iter().map(|row| (row.features, row.cost)).unzip();
        Problem { rows, costs, columns: self.columns, targets, link }.solve(stop)
    }

    /// The probability of each class or label, or the value.
    pub fn predict(self, weights: &Weights, features: &Features) -> Vec<f64> {
        let mut predicted = vec![0.0; weights.bias.len()];
        self.link().apply(&weights.outputs(features), &mut predicted);
        predicted.into_iter().map(f64::from).collect()
    }

    /// A model is much surer of its own rows than of new ones, so the threshold is chosen on examples that were held out
    /// together with the rows made from them. `labelled` is the number of examples, which are the first rows.
    fn threshold(self, rows: &[Row<'_>], labelled: usize, stop: &Stop) -> Result<f64> {
        let mut held_out: Vec<(Vec<u32>, Vec<f64>)> = Vec::new();
        for fold in 0..THRESHOLD_FOLDS {
            let is_held_out = |row: &&Row<'_>| row.family % THRESHOLD_FOLDS == fold;
            let weights = self.fit(&Vec::from_iter(rows.iter().filter(|row| !is_held_out(row)).copied()), stop)?;
            let gold = |row: &Row<'_>| row.label.numbers().iter().map(|&label| label as u32).collect();
            let tested = rows[..labelled].iter().filter(is_held_out);
            held_out.extend(tested.map(|row| (gold(row), self.predict(&weights, row.features))));
        }
        let scored = THRESHOLDS.map(|threshold| {
            let said = |own: &[f64]| Vec::from_iter(above(own, threshold).map(|label| label as u32));
            let said = Vec::from_iter(held_out.iter().map(|(_, own)| said(own)));
            let both = Vec::from_iter(held_out.iter().zip(&said).map(|((gold, _), said)| [&gold[..], said]));
            (threshold, micro_f1(&both).score)
        });
        Ok(scored.into_iter().fold(scored[0], |best, next| if next.1 > best.1 { next } else { best }).0)
    }
}

fn above(probabilities: &[f64], threshold: f64) -> impl Iterator<Item = usize> {
    (0..probabilities.len()).filter(move |&label| probabilities[label] > threshold)
}

impl Model {
    pub(super) fn fit(
        has_ngrams: bool,
        encoder: Option<Arc<dyn Encoder>>,
        assignment: &Assignment<'_>,
    ) -> Result<Self> {
        let (distinct, stop) = (without_copies(&assignment.train), assignment.context.stop);
        let labelled = distinct.iter().filter(|(_, row, _)| row.source.is_none()).count();
        let inputs = Vec::from_iter(distinct.iter().map(|(_, row, _)| (row.text, row.text_b)));
        let featuriser = Featuriser::fit((has_ngrams, encoder), inputs.split_at(labelled), stop)?;
        let features = featuriser.of(&inputs, stop)?;

        // The costs have the same sum in every arm, so that more rows do not pass for weaker regularisation.
        let total = assignment.params["c"] * labelled as f64;
        let rows = distinct.iter().zip(&features).map(|(&(place, row, share), features)| Row {
            features,
            label: &row.label,
            cost: (total * share) as f32,
            family: row.source.unwrap_or(place),
        });
        let (rows, task) = (Vec::from_iter(rows), assignment.task);
        let shape = Shape { task, columns: featuriser.columns(), labels: assignment.labels.len() };
        let threshold = if task == TaskKind::MultiLabel { shape.threshold(&rows, labelled, stop)? } else { 0.5 };
        Ok(Self { task, labels: assignment.labels.to_vec(), threshold, weights: shape.fit(&rows, stop)?, featuriser })
    }

    /// Whether it reads pairs of texts.
    #[cfg(feature = "train")]
    pub fn has_pairs(&self) -> bool {
        self.featuriser.has_pairs
    }

    /// For each input, the prediction and the probability of each class or label.
    pub fn predict(&self, inputs: &[Input<'_>], stop: &Stop) -> Result<Vec<(Target, Vec<f64>)>> {
        let shape = Shape { task: self.task, columns: self.featuriser.columns(), labels: self.labels.len() };
        let predict = |features: &Features| {
            let own = shape.predict(&self.weights, features);
            let best = (0..own.len()).fold(0, |best, class| if own[class] > own[best] { class } else { best });
            match self.task {
                TaskKind::Regression => (Target::Value(own[0]), Vec::new()),
                TaskKind::MultiLabel => (Target::Labels(above(&own, self.threshold).collect()), own),
                _ => (Target::Class(best), own),
            }
        };
        let mut all = Vec::new();
        for part in inputs.chunks(PREDICTED_AT_ONCE) {
            all.extend(self.featuriser.of(part, stop)?.iter().map(predict));
        }
        Ok(all)
    }
}
