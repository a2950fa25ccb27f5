//! Losses, with their gradients.

use super::{Buffer, Value};
use crate::nn::Targets;

/// `weight` times the loss summed over the rows of `output`, and its gradient.
pub fn loss(output: &Value, targets: &Targets, weight: f32) -> (f64, Buffer) {
    let weight = f64::from(weight);
    let mut gradient = Buffer::stale(output.data.len());
    let mut total = 0.0;
    for (row, gradient) in gradient.chunks_exact_mut(output.cols).enumerate() {
        let scores = output.row(row).iter().map(|&score| f64::from(score));
        match targets {
            Targets::Classes(classes) => {
                let gold = classes[row] as usize;
                let top = scores.clone().fold(f64::NEG_INFINITY, f64::max);
                let log_sum = top + scores.clone().map(|score| (score - top).exp()).sum::<f64>().ln();
                total += log_sum - f64::from(output.row(row)[gold]);
                for (class, (gradient, score)) in gradient.iter_mut().zip(scores).enumerate() {
                    *gradient = (weight * ((score - log_sum).exp() - f64::from(class == gold))) as f32;
                }
            }
            Targets::Values(values) => {
                let error = f64::from(output.row(row)[0]) - f64::from(values[row]);
                total += error * error;
                gradient[0] = (weight * 2.0 * error) as f32;
            }
        }
    }
    (weight * total, gradient)
}
