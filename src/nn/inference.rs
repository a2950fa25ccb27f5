//! Operations for models that generate text. Those models are never trained here, so these have no backward pass.

use super::{Engine, Param};
use crate::system::error::Result;

pub trait Inference: Engine {
    /// The same numbers, in rows of `cols` columns.
    fn reshape(&self, x: &Self::Value, cols: usize) -> Result<Self::Value>;

    fn scale(&self, x: &Self::Value, factor: f32) -> Result<Self::Value>;

    fn multiply(&self, a: &Self::Value, b: &Self::Value) -> Result<Self::Value>;

    /// Divides each row by its root mean square, and multiplies it by `gain`.
    fn rms_norm(&self, x: &Self::Value, gain: Param, epsilon: f32) -> Result<Self::Value>;

    /// For each row of logits, its `count` likeliest columns with their log-probabilities, likeliest first.
    fn likeliest(&self, logits: &Self::Value, count: usize) -> Result<Vec<Vec<(u32, f32)>>>;
}
