//! Operations that only translators use. They are never trained, so these have no backward pass.

use candle_core::Tensor;

use super::{Engine, Param, Plain};
use crate::system::error::Result;

pub trait Inference: Engine {
    /// The same numbers in rows of `cols`.
    fn reshape(&self, x: &Self::Value, cols: usize) -> Result<Self::Value>;

    fn scale(&self, x: &Self::Value, factor: f32) -> Result<Self::Value>;

    fn add(&self, a: &Self::Value, b: &Self::Value) -> Result<Self::Value>;

    fn multiply(&self, a: &Self::Value, b: &Self::Value) -> Result<Self::Value>;

    /// Each row over its root mean square, times `gain`.
    fn rms_norm(&self, x: &Self::Value, gain: Param, epsilon: f32) -> Result<Self::Value>;

    /// For each row of logits, its `count` likeliest columns with their log-probabilities, likeliest first.
    fn likeliest(&self, logits: &Self::Value, count: usize) -> Result<Vec<Vec<(u32, f32)>>>;
}

impl Inference for Plain {
    fn reshape(&self, x: &Tensor, cols: usize) -> Result<Tensor> {
        Ok(x.reshape(((), cols))?)
    }

    fn scale(&self, x: &Tensor, factor: f32) -> Result<Tensor> {
        Ok((x * f64::from(factor))?)
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok((a + b)?)
    }

    fn multiply(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok((a * b)?)
    }

    fn rms_norm(&self, x: &Tensor, gain: Param, epsilon: f32) -> Result<Tensor> {
        let root = (x.sqr()?.mean_keepdim(1)? + f64::from(epsilon))?.sqrt()?;
        Ok(x.broadcast_div(&root)?.broadcast_mul(&self.param(gain))?)
    }

    fn likeliest(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<(u32, f32)>>> {
        Ok(super::fused::likeliest(&self.read(logits)?, logits.dim(1)?, count))
    }
}
