//! Operations that move rows about: lookups, gathers, joins and pooling.

use super::buffer::Buffer;
use super::tape::Fused;
use super::value::Value;
use crate::nn::{NO_ROW, Packing, Param};
use crate::system::simd::{add_scaled, add_to, vectorised};

pub fn embed(engine: &mut Fused, lookups: &[(Param, &[u32])]) -> Value {
    let (cols, rows) = (engine.store[lookups[0].0].cols(), lookups[0].1.len());
    let mut y = Buffer::zeros(rows * cols);
    vectorised!(for (row, y) in y.chunks_exact_mut(cols).enumerate() {
        for (table, ids) in lookups {
            let (values, scale) = engine.store[*table].row(ids[row]);
            add_scaled(y, values, scale);
        }
    });
    let lookups: Vec<(Param, Vec<u32>)> = lookups.iter().map(|(table, ids)| (*table, ids.to_vec())).collect();
    engine.record(y, cols, move |dy, store| {
        vectorised!(for (row, dy) in dy.chunks_exact(cols).enumerate() {
            for (table, ids) in &lookups {
                add_to(store[*table].row_gradient(ids[row]), dy);
            }
        });
    })
}

pub fn gather(engine: &mut Fused, x: &Value, rows: &[u32], span: usize) -> Value {
    let cols = x.cols;
    let mut y = Buffer::stale(rows.len() * cols);
    for (y, &row) in y.chunks_exact_mut(cols).zip(rows) {
        if row == NO_ROW { y.fill(0.0) } else { y.copy_from_slice(x.row(row as usize)) }
    }
    let (rows, input_gradient) = (rows.to_vec(), x.gradient.clone());
    engine.record(y, cols * span, move |dy, _| {
        input_gradient.add_with(|dx| {
            for (dy, &row) in dy.chunks_exact(cols).zip(&rows).filter(|(_, row)| **row != NO_ROW) {
                add_to(&mut dx[row as usize * cols..][..cols], dy);
            }
        });
    })
}

pub fn join(engine: &mut Fused, left: &Value, right: &Value) -> Value {
    let cols = left.cols + right.cols;
    let mut y = Buffer::stale(left.rows() * cols);
    for (row, y) in y.chunks_exact_mut(cols).enumerate() {
        y[..left.cols].copy_from_slice(left.row(row));
        y[left.cols..].copy_from_slice(right.row(row));
    }
    let sides = [(left.gradient.clone(), 0..left.cols), (right.gradient.clone(), left.cols..cols)];
    engine.record(y, cols, move |dy, _| {
        for (gradient, side) in sides {
            gradient.add_with(|dx| {
                for (dx, dy) in dx.chunks_exact_mut(side.len()).zip(dy.chunks_exact(cols)) {
                    add_to(dx, &dy[side.clone()]);
                }
            });
        }
    })
}

pub fn max_pool(engine: &mut Fused, x: &Value, packing: &Packing) -> Value {
    let cols = x.cols;
    let mut y = Buffer::stale(packing.sequences() * cols);
    let mut winners = vec![0; y.len()];
    for ((y, winners), span) in y.chunks_exact_mut(cols).zip(winners.chunks_exact_mut(cols)).zip(packing.spans()) {
        y.copy_from_slice(x.row(span.start));
        winners.fill(span.start);
        for row in span.skip(1) {
            for ((y, winner), &x) in y.iter_mut().zip(winners.iter_mut()).zip(x.row(row)) {
                if x > *y {
                    (*y, *winner) = (x, row);
                }
            }
        }
    }
    let input_gradient = x.gradient.clone();
    engine.record(y, cols, move |dy, _| {
        input_gradient.add_with(|dx| {
            for (cell, (dy, row)) in dy.iter().zip(winners).enumerate() {
                dx[row * cols + cell % cols] += dy;
            }
        });
    })
}

pub fn mean_pool(engine: &mut Fused, x: &Value, packing: &Packing) -> Value {
    let (cols, packing, input_gradient) = (x.cols, packing.clone(), x.gradient.clone());
    let mut y = Buffer::zeros(packing.sequences() * cols);
    vectorised!(for (y, span) in y.chunks_exact_mut(cols).zip(packing.spans()) {
        for row in span.clone() {
            add_scaled(y, x.row(row), (span.len() as f32).recip());
        }
    });
    engine.record(y, cols, move |dy, _| {
        input_gradient.add_with(|dx| {
            vectorised!(for (dy, span) in dy.chunks_exact(cols).zip(packing.spans()) {
                for row in span.clone() {
                    add_scaled(&mut dx[row * cols..][..cols], dy, (span.len() as f32).recip());
                }
            });
        });
    })
}
