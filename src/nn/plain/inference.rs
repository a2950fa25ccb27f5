//! The operations that have no backward pass.

use candle_core::Tensor;

use super::tensors::Plain;
use crate::nn::{Engine, Inference, Param, likeliest};
use crate::system::error::Result;

impl Inference for Plain {
    fn reshape(&self, x: &Tensor, cols: usize) -> Result<Tensor> {
        Ok(x.reshape(((), cols))?)
    }

    fn scale(&self, x: &Tensor, factor: f32) -> Result<Tensor> {
        Ok((x * f64::from(factor))?)
    }

    fn multiply(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok((a * b)?)
    }

    fn rms_norm(&self, x: &Tensor, gain: Param, epsilon: f32) -> Result<Tensor> {
        let root = (x.sqr()?.mean_keepdim(1)? + f64::from(epsilon))?.sqrt()?;
        Ok(x.broadcast_div(&root)?.broadcast_mul(&self.param(gain))?)
    }

    fn likeliest(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<(u32, f32)>>> {
        Ok(likeliest(&self.read(logits)?, logits.dim(1)?, count))
    }
}
