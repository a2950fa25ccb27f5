//! Activations. Each is applied in one pass with the bias, and that pass also stores the derivatives that the backward pass needs.

use super::buffer::Buffer;
use super::cores::{share, whole_rows};
use super::tape::Fused;
use super::value::Value;
use crate::nn::Activation;
use crate::system::simd::{exp, polynomial, sigmoid, tanh, vectorised};

/// The activation of each row's left half, times its right half.
pub fn gated(engine: &mut Fused, x: &Value, activation: Activation) -> Value {
    let (cols, half, part) = (x.cols, x.cols / 2, whole_rows(x.cols));
    let (mut y, zeros) = (Buffer::stale(x.data.len() / 2), vec![0.0; half]);
    // For each element of `x`, the derivative of the one output that it affects.
    let mut slopes = Buffer::stale(x.data.len());
    share(y.chunks_mut(part / 2).zip(slopes.chunks_mut(part)).zip(x.data.chunks(part)), |((y, slopes), x)| {
        for ((y, slopes), x) in y.chunks_exact_mut(half).zip(slopes.chunks_exact_mut(cols)).zip(x.chunks_exact(cols)) {
            let ((input, gate), (input_slopes, activated)) = (x.split_at(half), slopes.split_at_mut(half));
            activated.copy_from_slice(input);
            activate_rows(activation, activated, &zeros, input_slopes);
            vectorised!(for ((y, slope), (activated, gate)) in
                y.iter_mut().zip(input_slopes).zip(activated.iter().zip(gate))
            {
                (*y, *slope) = (activated * gate, *slope * gate);
            });
        }
    });
    let input_gradient = x.gradient.clone();
    engine.record(y, half, move |dy, _| {
        share(slopes.chunks_mut(part).zip(dy.chunks(part / 2)), |(slopes, dy)| {
            vectorised!(for (nth, slopes) in slopes.chunks_exact_mut(half).enumerate() {
                slopes.iter_mut().zip(&dy[nth / 2 * half..]).for_each(|(slope, dy)| *slope *= dy);
            });
        });
        input_gradient.add(slopes);
    })
}

/// Replaces each row of `data` with `activation(row + bias)`. `slopes` is empty, or receives the derivatives.
pub fn activate(activation: Activation, data: &mut [f32], bias: &[f32], slopes: &mut [f32]) {
    let part = whole_rows(bias.len());
    let mut slopes = slopes.chunks_mut(part);
    let parts = data.chunks_mut(part).map(|data| (data, slopes.next().unwrap_or_default()));
    share(parts, |(data, slopes)| activate_rows(activation, data, bias, slopes));
}

fn activate_rows(activation: Activation, data: &mut [f32], bias: &[f32], slopes: &mut [f32]) {
    macro_rules! apply {
        ($function:expr) => {
            vectorised!(if slopes.is_empty() {
                for row in data.chunks_exact_mut(bias.len()) {
                    for (x, bias) in row.iter_mut().zip(bias) {
                        *x = $function(*x + bias).0;
                    }
                }
            } else {
                for (row, slopes) in data.chunks_exact_mut(bias.len()).zip(slopes.chunks_exact_mut(bias.len())) {
                    for ((x, slope), bias) in row.iter_mut().zip(slopes).zip(bias) {
                        (*x, *slope) = $function(*x + bias);
                    }
                }
            })
        };
    }
    match activation {
        Activation::Identity => apply!(identity),
        Activation::Gelu => apply!(gelu),
        Activation::GeluTanh => apply!(gelu_tanh),
        Activation::Relu => apply!(relu),
        Activation::Tanh => apply!(tanh_with_slope),
        Activation::Swish => apply!(swish),
    }
}

#[inline(always)]
fn identity(x: f32) -> (f32, f32) {
    (x, 1.0)
}

#[inline(always)]
fn relu(x: f32) -> (f32, f32) {
    if x <= 0.0 { (0.0, 0.0) } else { (x, 1.0) }
}

#[inline(always)]
fn tanh_with_slope(x: f32) -> (f32, f32) {
    let y = tanh(x);
    (y, y.mul_add(-y, 1.0))
}

/// The normal tail is Abramowitz and Stegun's 26.2.17 (error under 7.5e-8), which shares its density with the slope.
#[inline(always)]
fn gelu(x: f32) -> (f32, f32) {
    let density = 0.398_942_3 * exp(-0.5 * x * x);
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let tail = density * t * polynomial(t, [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53]);
    let below = if x < 0.0 { tail } else { 1.0 - tail };
    (x * below, x.mul_add(density, below))
}

#[inline(always)]
fn gelu_tanh(x: f32) -> (f32, f32) {
    // (1 + tanh u) / 2 is sigmoid(2u); the scale is 2 sqrt(2 / pi).
    const SCALE: f32 = 1.595_769_2;
    const CUBIC: f32 = 0.044_715;
    let gate = sigmoid(SCALE * x * (x * x).mul_add(CUBIC, 1.0));
    (x * gate, (x * gate * (1.0 - gate)).mul_add(SCALE * (x * x).mul_add(3.0 * CUBIC, 1.0), gate))
}

#[inline(always)]
fn swish(x: f32) -> (f32, f32) {
    let gate = sigmoid(x);
    (x * gate, (x * gate).mul_add(1.0 - gate, gate))
}
