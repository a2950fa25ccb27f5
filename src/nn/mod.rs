//! Layers, their operations and the optimiser. Knows no model.
//!
//! A model is written once, against [`Engine`]. [`Fused`] runs it on a CPU with hand-written backward passes;
//! [`Plain`] runs it as candle tensors on any device. Every value is a matrix with a row per token, and a batch is
//! its sequences end to end, without padding.

mod device;
mod fused;
mod inference;
mod mask;
mod optimiser;
mod packing;
mod parameters;
mod plain;

pub use device::{Device, Precision};
pub use fused::Fused;
pub use inference::Inference;
pub use optimiser::Update;
pub use packing::Packing;
pub use parameters::{Init, Linear, Norm, Param, Parameters, Role};
pub use plain::Plain;

use crate::error::Result;

/// What a forward pass is for.
#[derive(Debug, Clone, Copy)]
pub enum Pass {
    /// Records what the backward pass needs. `key` decides every dropout mask of the pass.
    Train {
        dropout: f32,
        key: u64,
    },
    Evaluate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Identity,
    /// With the exact normal distribution function.
    Gelu,
    /// With its tanh approximation.
    GeluTanh,
    Relu,
    Tanh,
    Swish,
}

/// What each row of a model's output should be.
#[derive(Debug, Clone)]
pub enum Targets {
    /// Scored by cross-entropy.
    Classes(Vec<u32>),
    /// Scored by squared error.
    Values(Vec<f32>),
}

/// Multi-head scaled dot-product attention within each sequence, with dropout on the probabilities.
pub struct Attention<'a, V> {
    pub query: &'a V,
    pub key: &'a V,
    pub value: &'a V,
    /// The rows of `query`. A sequence may have fewer queries than keys.
    pub queries: &'a Packing,
    /// The rows of `key` and `value`.
    pub keys: &'a Packing,
    pub heads: usize,
    pub relative: &'a [Relative<'a, V>],
}

/// Adds `query[i] . table[index[i, j]]`, head by head, to the unscaled score of query i for key j.
pub struct Relative<'a, V> {
    pub query: &'a V,
    pub table: &'a V,
    /// For each sequence, for each of its queries, for each of its keys: a row of `table`.
    pub index: &'a [u32],
}

/// The row index that [`Engine::gather`] reads as zeros.
pub const NO_ROW: u32 = u32::MAX;

/// One model's weights, the operations on them, and their optimiser.
pub trait Engine {
    type Value: Clone;

    /// Starts a forward pass.
    fn begin(&mut self, pass: Pass) -> Result<()>;

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Self::Value>;

    /// The sum of the named rows of several tables.
    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Self::Value>;

    fn linear(&mut self, x: &Self::Value, layer: &Linear, activation: Activation) -> Result<Self::Value>;

    /// Adds `bias` to each row.
    fn shift(&mut self, x: &Self::Value, bias: Param) -> Result<Self::Value>;

    /// `LayerNorm(dropout(x) + residual)`; the dropout and the residual are each optional.
    fn norm(&mut self, x: &Self::Value, residual: Option<&Self::Value>, norm: &Norm) -> Result<Self::Value>;

    fn dropout(&mut self, x: &Self::Value) -> Result<Self::Value>;

    fn attend(&mut self, attention: &Attention<'_, Self::Value>) -> Result<Self::Value>;

    /// Picks `rows` of `x`, and lays each `span` of them side by side as one row.
    fn gather(&mut self, x: &Self::Value, rows: &[u32], span: usize) -> Result<Self::Value>;

    /// `left` and `right` side by side.
    fn join(&mut self, left: &Self::Value, right: &Self::Value) -> Result<Self::Value>;

    /// Each column's maximum within each sequence.
    fn max_pool(&mut self, x: &Self::Value, packing: &Packing) -> Result<Self::Value>;

    /// An LSTM's hidden states. `gates` holds the inputs' share of the input, forget, cell and output gates.
    fn lstm(&mut self, gates: &Self::Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Self::Value>;

    fn read(&self, x: &Self::Value) -> Result<Vec<f32>>;

    /// Adds the gradients of `weight` times the summed loss of `output` to those held, and ends the pass.
    fn backward(&mut self, output: &Self::Value, targets: &Targets, weight: f32) -> Result<()>;

    /// The weighted losses since the last call, summed. The only point at which training waits for a device.
    fn take_loss(&mut self) -> Result<f64>;

    /// Applies the gradients held, and clears them.
    fn step(&mut self, update: &Update) -> Result<()>;

    fn weight(&self, param: Param) -> Result<Vec<f32>>;

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>>;
}

/// The distance of `found` from `reference`, as a share of what counts as a match: 1e-4 of its norm, plus 1e-7.
#[cfg(test)]
pub fn mismatch(found: &[f32], reference: &[f32]) -> f64 {
    assert_eq!(found.len(), reference.len());
    let difference: f64 = found.iter().zip(reference).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let norm: f64 = reference.iter().map(|&b| f64::from(b).powi(2)).sum();
    difference.sqrt() / (1e-4 * norm.sqrt() + 1e-7)
}
