//! Dropout, alone and fused with the residual and LayerNorm.

use super::simd::{add_to, dot, sum, sum_pairs, vectorised};
use super::{Buffer, Fused, Value};
use crate::nn::Norm;
use crate::nn::mask::Mask;

/// Writes `x` under `mask` to `out`. `first` is the place of `x[0]` in the mask.
#[inline(always)]
pub fn apply_mask(out: &mut [f32], x: &[f32], mask: Mask, first: usize) {
    for (index, (out, x)) in out.iter_mut().zip(x).enumerate() {
        *out = x * mask.factor(first + index);
    }
}

fn masked(x: &[f32], mask: Mask) -> Buffer {
    let mut out = Buffer::stale(x.len());
    vectorised!(apply_mask(&mut out, x, mask, 0));
    out
}

pub fn dropout(engine: &mut Fused, x: &Value) -> Value {
    let Some(mask) = engine.masks.draw() else { return x.clone() };
    let input_gradient = x.gradient.clone();
    engine.record(masked(&x.data, mask), x.cols, move |dy, _| input_gradient.add(masked(&dy, mask)))
}

pub fn norm(engine: &mut Fused, x: &Value, residual: Option<&Value>, norm: Norm) -> Value {
    let mask = norm.after_dropout.then(|| engine.masks.draw()).flatten().unwrap_or(Mask::NONE);
    let (cols, share) = (x.cols, (x.cols as f32).recip());
    let (gain, bias) = (engine.store[norm.gain].values(), engine.store[norm.bias].values());
    let (mut y, mut standard) = (Buffer::stale(x.data.len()), Buffer::stale(x.data.len()));
    let mut scales = Buffer::stale(x.rows());
    vectorised!(for (row, (y, z)) in y.chunks_exact_mut(cols).zip(standard.chunks_exact_mut(cols)).enumerate() {
        match residual {
            Some(residual) => {
                for (col, ((z, x), residual)) in z.iter_mut().zip(x.row(row)).zip(residual.row(row)).enumerate() {
                    *z = x.mul_add(mask.factor(row * cols + col), *residual);
                }
            }
            None => apply_mask(z, x.row(row), mask, row * cols),
        }
        let mean = sum(z) * share;
        let scale = (sum_pairs(z, z, |z, _| (z - mean) * (z - mean)) * share + norm.epsilon).sqrt().recip();
        for (((y, z), gain), bias) in y.iter_mut().zip(z).zip(gain).zip(bias) {
            *z = (*z - mean) * scale;
            *y = z.mul_add(*gain, *bias);
        }
        scales[row] = scale;
    });

    let (input_gradient, residual_gradient) = (x.gradient.clone(), residual.map(|value| value.gradient.clone()));
    engine.record(y, cols, move |mut dy, store| {
        let (mut gain_sum, mut bias_sum) = (Buffer::zeros(cols), Buffer::zeros(cols));
        let gain = store[norm.gain].values();
        vectorised!(for ((dy, z), scale) in dy.chunks_exact_mut(cols).zip(standard.chunks_exact(cols)).zip(&*scales) {
            let sums = gain_sum.iter_mut().zip(bias_sum.iter_mut());
            for (((dy, z), gain), (gain_sum, bias_sum)) in dy.iter_mut().zip(z).zip(gain).zip(sums) {
                *gain_sum = dy.mul_add(*z, *gain_sum);
                *bias_sum += *dy;
                *dy *= gain;
            }
            let (mean, along) = (sum(dy) * share, dot(dy, z) * share);
            for (dy, z) in dy.iter_mut().zip(z) {
                *dy = z.mul_add(-along, *dy - mean) * scale;
            }
        });
        add_to(store[norm.gain].gradient(), &gain_sum);
        add_to(store[norm.bias].gradient(), &bias_sum);
        input_gradient.add(masked(&dy, mask));
        if let Some(residual_gradient) = residual_gradient {
            residual_gradient.add(dy);
        }
    })
}
