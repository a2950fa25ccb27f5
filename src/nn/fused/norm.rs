//! Dropout, residual connections and LayerNorm. The three are fused where a model has them together.

use super::buffer::Buffer;
use super::cores::{self, PART, strip_width, whole_rows};
use super::tape::Fused;
use super::value::Value;
use crate::nn::Norm;
use crate::nn::mask::Mask;
use crate::system::simd::{add_to, dot, sum, sum_pairs, vectorised};

/// Applies the dropout `mask` to `x`, and writes the result to `out`. `first` is the index of `x[0]` in the mask.
#[inline(always)]
pub fn apply_mask(out: &mut [f32], x: &[f32], mask: Mask, first: usize) {
    for (index, (out, x)) in out.iter_mut().zip(x).enumerate() {
        *out = x * mask.factor(first + index);
    }
}

fn masked(x: &[f32], mask: Mask) -> Buffer {
    let mut out = Buffer::stale(x.len());
    cores::share(out.chunks_mut(PART).zip(x.chunks(PART)).enumerate(), |(nth, (out, x))| {
        vectorised!(apply_mask(out, x, mask, nth * PART));
    });
    out
}

pub fn dropout(engine: &mut Fused, x: &Value) -> Value {
    let Some(mask) = engine.masks.draw() else {
        return if engine.frozen { x.detached() } else { x.clone() };
    };
    let input_gradient = x.gradient.clone();
    engine.record(masked(&x.data, mask), x.cols, move |dy, _| input_gradient.add(masked(&dy, mask)))
}

pub fn add(engine: &mut Fused, a: &Value, b: &Value) -> Value {
    let mut y = Buffer::copy_of(&a.data);
    cores::share(y.chunks_mut(PART).zip(b.data.chunks(PART)), |(y, b)| vectorised!(add_to(y, b)));
    let (a_gradient, b_gradient) = (a.gradient.clone(), b.gradient.clone());
    engine.record(y, a.cols, move |dy, _| {
        a_gradient.add(Buffer::copy_of(&dy));
        b_gradient.add(dy);
    })
}

pub fn norm(engine: &mut Fused, x: &Value, residual: Option<&Value>, norm: Norm) -> Value {
    let mask = norm.after_dropout.then(|| engine.masks.draw()).flatten().unwrap_or(Mask::NONE);
    let (cols, share, part) = (x.cols, (x.cols as f32).recip(), whole_rows(x.cols));
    let zeros = Buffer::zeros(if norm.bias.is_some() { 0 } else { cols });
    let (gain, bias) =
        (engine.store[norm.gain].values(), norm.bias.map_or(&zeros[..], |bias| engine.store[bias].values()));
    let (mut y, mut standard) = (Buffer::stale(x.data.len()), Buffer::stale(x.data.len()));
    let mut scales = Buffer::stale(x.rows());
    let (input, added) = (&x.data[..], residual.map(|residual| &residual.data[..]));
    let parts = y.chunks_mut(part).zip(standard.chunks_mut(part)).zip(scales.chunks_mut(part / cols));
    cores::share(parts.enumerate(), |(nth, ((y, z), scales))| {
        let rows = y.chunks_exact_mut(cols).zip(z.chunks_exact_mut(cols)).zip(scales);
        vectorised!(for (((y, z), kept_scale), first) in rows.zip((nth * part..).step_by(cols)) {
            let (x, mask) = (&input[first..][..cols], mask);
            match added {
                Some(residual) => {
                    for (col, ((z, x), residual)) in z.iter_mut().zip(x).zip(&residual[first..]).enumerate() {
                        *z = x.mul_add(mask.factor(first + col), *residual);
                    }
                }
                None => apply_mask(z, x, mask, first),
            }
            let mean = sum(z) * share;
            let scale = (sum_pairs(z, z, |z, _| (z - mean) * (z - mean)) * share + norm.epsilon).sqrt().recip();
            for (((y, z), gain), bias) in y.iter_mut().zip(z).zip(gain).zip(bias) {
                *z = (*z - mean) * scale;
                *y = z.mul_add(*gain, *bias);
            }
            *kept_scale = scale;
        });
    });

    let (input_gradient, residual_gradient) = (x.gradient.clone(), residual.map(|value| value.gradient.clone()));
    engine.record(y, cols, move |mut dy, store| {
        let [gain_sum, bias_sum] = parameter_gradients(&dy, &standard, cols);
        let gain = store[norm.gain].values();
        let parts = dy.chunks_mut(part).zip(standard.chunks(part)).zip(scales.chunks(part / cols));
        cores::share(parts, |((dy, z), scales)| {
            vectorised!(for ((dy, z), scale) in dy.chunks_exact_mut(cols).zip(z.chunks_exact(cols)).zip(scales) {
                for (dy, gain) in dy.iter_mut().zip(gain) {
                    *dy *= gain;
                }
                let (mean, along) = (sum(dy) * share, dot(dy, z) * share);
                for (dy, z) in dy.iter_mut().zip(z) {
                    *dy = z.mul_add(-along, *dy - mean) * scale;
                }
            });
        });
        add_to(store[norm.gain].gradient(), &gain_sum);
        if let Some(bias) = norm.bias {
            add_to(store[bias].gradient(), &bias_sum);
        }
        input_gradient.add(masked(&dy, mask));
        if let Some(residual_gradient) = residual_gradient {
            residual_gradient.add(dy);
        }
    })
}

/// The gradients of the gain and of the bias. `standard` holds the standardised rows.
fn parameter_gradients(dy: &[f32], standard: &[f32], cols: usize) -> [Buffer; 2] {
    let (mut gain, mut bias, width) = (Buffer::zeros(cols), Buffer::zeros(cols), strip_width(dy.len(), cols));
    cores::share(gain.chunks_mut(width).zip(bias.chunks_mut(width)).enumerate(), |(strip, (gain, bias))| {
        vectorised!(for (dy, z) in dy.chunks_exact(cols).zip(standard.chunks_exact(cols)) {
            let cells = dy[strip * width..].iter().zip(&z[strip * width..]);
            for ((dy, z), (gain, bias)) in cells.zip(gain.iter_mut().zip(bias.iter_mut())) {
                *gain = dy.mul_add(*z, *gain);
                *bias += dy;
            }
        });
    });
    [gain, bias]
}
