//! A logistic regression as the start of a network's last layer.

use super::model::{Row, Shape};
use super::solver::Features;
use crate::study::TaskKind;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::train::Target;

/// The inverse strength of the regularisation, for features that are centred and have a mean squared length of one.
const C: f32 = 10.0;

/// The weight, with a row for each of so many `labels`, and the bias that tell these `classes` from their `features`.
pub fn head(features: &[Vec<f32>], classes: &[Target], labels: usize, stop: &Stop) -> Result<(Vec<f32>, Vec<f32>)> {
    let (columns, count) = (features[0].len(), features.len() as f32);
    let mean = Vec::from_iter((0..columns).map(|column| features.iter().map(|own| own[column]).sum::<f32>() / count));
    let centred = |own: &Vec<f32>| Features::from_iter((0..).zip(own.iter().zip(&mean).map(|(x, mean)| x - mean)));
    let centred = Vec::from_iter(features.iter().map(centred));
    let variance = centred.iter().flatten().map(|(_, x)| x * x).sum::<f32>() / count;
    let cost = C / variance.max(1e-12);
    let rows = centred.iter().zip(classes).map(|(features, label)| Row { features, label, cost, family: 0 });
    let weights = Shape { task: TaskKind::Classification, columns, labels }.fit(&Vec::from_iter(rows), stop)?;
    let row = |label: usize| weights.columns().map(move |column| column[label]);
    let bias = |label: usize| weights.bias[label] - row(label).zip(&mean).map(|(weight, x)| weight * x).sum::<f32>();
    Ok(((0..labels).flat_map(row).collect(), (0..labels).map(bias).collect()))
}
