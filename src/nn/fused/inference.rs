//! The operations that have no backward pass.

use super::buffer::Buffer;
use super::tape::Fused;
use super::value::Value;
use crate::nn::{Inference, Param};
use crate::system::error::Result;
use crate::system::simd::{dot, exp, sum_pairs, vectorised};

fn combine(a: &Value, b: &Value, function: impl Fn(f32, f32) -> f32) -> Value {
    let mut out = Buffer::stale(a.data.len());
    out.iter_mut().zip(a.data.iter().zip(b.data.iter())).for_each(|(out, (&a, &b))| *out = function(a, b));
    Value::new(out, a.cols, false)
}

impl Inference for Fused {
    fn reshape(&self, x: &Value, cols: usize) -> Result<Value> {
        Ok(Value { cols, ..x.clone() })
    }

    fn scale(&self, x: &Value, factor: f32) -> Result<Value> {
        Ok(combine(x, x, |x, _| x * factor))
    }

    fn multiply(&self, a: &Value, b: &Value) -> Result<Value> {
        Ok(combine(a, b, |a, b| a * b))
    }

    fn rms_norm(&self, x: &Value, gain: Param, epsilon: f32) -> Result<Value> {
        let (mut out, gain) = (Buffer::stale(x.data.len()), self.store[gain].values());
        vectorised!(for (out, row) in out.chunks_exact_mut(x.cols).zip(x.data.chunks_exact(x.cols)) {
            let scale = (dot(row, row) / x.cols as f32 + epsilon).sqrt().recip();
            out.iter_mut().zip(row.iter().zip(gain)).for_each(|(out, (x, gain))| *out = x * scale * gain);
        });
        Ok(Value::new(out, x.cols, false))
    }

    fn likeliest(&self, logits: &Value, count: usize) -> Result<Vec<Vec<(u32, f32)>>> {
        Ok(likeliest(&logits.data, logits.cols, count))
    }
}

/// As [`Inference::likeliest`].
pub fn likeliest(logits: &[f32], cols: usize, count: usize) -> Vec<Vec<(u32, f32)>> {
    const BLOCK: usize = 64;
    let of_row = |row: &[f32]| {
        let (mut best, mut floor): (Vec<(u32, f32)>, _) = (Vec::with_capacity(count + 1), f32::NEG_INFINITY);
        for (block, first) in row.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            // Nearly every block has nothing to add, which a test without branches finds fastest.
            if !block.iter().fold(false, |any, &logit| any | (logit > floor)) {
                continue;
            }
            for (&logit, col) in block.iter().zip(first..) {
                if logit > floor {
                    best.insert(best.partition_point(|(_, other)| *other >= logit), (col, logit));
                    best.truncate(count);
                    floor = if best.len() == count { best[count - 1].1 } else { floor };
                }
            }
        }
        let top = best.first().map_or(0.0, |(_, logit)| *logit);
        let total = vectorised!(sum_pairs(
            row,
            row,
            #[inline(always)]
            |logit, _| exp(logit - top)
        ));
        best.into_iter().map(|(col, logit)| (col, logit - top - total.ln())).collect()
    };
    logits.chunks_exact(cols).map(of_row).collect()
}
