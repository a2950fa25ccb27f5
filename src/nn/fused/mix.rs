//! Several outputs, weighted for each sequence by a gate.

use super::buffer::Buffer;
use super::loss::softmax;
use super::tape::Fused;
use super::value::Value;
use crate::nn::Packing;
use crate::system::simd::{add_scaled, dot};

pub fn mix(engine: &mut Fused, gate: &Value, parts: &[Value], packing: &Packing) -> Value {
    let cols = parts[0].cols;
    let cells: Vec<_> = packing.spans().map(|rows| rows.start * cols..rows.end * cols).collect();
    let weights: Vec<Vec<f64>> = (0..cells.len()).map(|sequence| softmax(gate.row(sequence).iter().copied())).collect();
    let mut y = Buffer::zeros(parts[0].data.len());
    for (cells, weights) in cells.iter().zip(&weights) {
        for (part, &weight) in parts.iter().zip(weights) {
            add_scaled(&mut y[cells.clone()], &part.data[cells.clone()], weight as f32);
        }
    }
    let (gate_gradient, parts) = (gate.gradient.clone(), parts.to_vec());
    engine.record(y, cols, move |dy, _| {
        for (sequence, (cells, weights)) in cells.into_iter().zip(weights).enumerate() {
            let dy = &dy[cells.clone()];
            let along: Vec<f64> = parts.iter().map(|part| f64::from(dot(dy, &part.data[cells.clone()]))).collect();
            let mean: f64 = along.iter().zip(&weights).map(|(along, weight)| along * weight).sum();
            for (index, part) in parts.iter().enumerate() {
                part.gradient.add_with(|dx| add_scaled(&mut dx[cells.clone()], dy, weights[index] as f32));
                let slope = weights[index] * (along[index] - mean);
                gate_gradient.add_with(|dx| dx[sequence * parts.len() + index] += slope as f32);
            }
        }
    })
}
