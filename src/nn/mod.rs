//! Layers, their operations and the optimiser. Knows no model.
//!
//! A model is written once, against [`Engine`]. [`Fused`] runs it on a CPU and `Cuda` on a GPU, both with hand-written
//! backward passes. [`Plain`], the reference, runs it as candle tensors on any device. Every value is a matrix with a row per token, and a batch is
//! its sequences end to end, without padding.

#[cfg(any(test, feature = "cuda"))]
mod cuda;
mod device;
mod fused;
mod inference;
mod mask;
mod optimiser;
mod packing;
mod parameters;
mod plain;

#[cfg(test)]
pub use cuda::host::card_with;
#[cfg(any(test, feature = "cuda"))]
pub use cuda::{Card, Cuda};
pub use device::{Device, Precision, is_out_of_memory};
pub use fused::{Fused, likeliest, softmax};
pub use inference::Inference;
pub use optimiser::Update;
pub use packing::Packing;
pub use parameters::{Init, Linear, Norm, Param, Parameters, Role};
pub use plain::Plain;

use crate::system::error::Result;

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
    /// For an output with a row for each token: its score as an answer's start, and as its end.
    Spans(Spans),
}

/// A sequence's loss is the mean of the cross-entropies of its start and its end, plus any length penalty.
#[derive(Debug, Clone)]
pub struct Spans {
    pub packing: Packing,
    pub gold: Vec<GoldSpan>,
    /// The most tokens in a span that can be predicted.
    pub longest: usize,
}

/// Places within a sequence. Both tokens are part of the span.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GoldSpan {
    pub start: usize,
    pub end: usize,
    /// The cost of each token by which a span, drawn from the predicted starts and ends, is longer than this one.
    pub length_penalty: f32,
}

impl Spans {
    /// Each distance from a start to an end that `gold` penalises, with its cost.
    fn costs(&self, gold: GoldSpan) -> impl Iterator<Item = (usize, f32)> + use<> {
        let (own, longest) = (gold.end - gold.start, if gold.length_penalty > 0.0 { self.longest } else { 0 });
        (own + 1..longest).map(move |distance| (distance, gold.length_penalty * (distance - own) as f32))
    }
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

/// [`Attention`] of the rows `asking` to all the rows of `x`, each through its own layer.
pub struct SelfAttention<'a, V> {
    pub asking: &'a V,
    pub x: &'a V,
    /// Those of the query, the key and the value.
    pub layers: [Linear; 3],
    pub queries: &'a Packing,
    pub keys: &'a Packing,
    pub heads: usize,
}

/// Adds `query[i] . table[index[i, j]]`, head by head, to the unscaled score of query i for key j.
pub struct Relative<'a, V> {
    pub query: &'a V,
    pub table: &'a V,
    /// For each sequence, for each of its queries, for each of its keys: a row of `table`.
    pub index: &'a [u32],
}

/// An engine's state, by names of its own.
pub type Snapshot = std::collections::HashMap<String, candle_core::Tensor>;

/// The row index that [`Engine::gather`] reads as zeros.
pub const NO_ROW: u32 = u32::MAX;

/// One model's weights, the operations on them, and their optimiser.
pub trait Engine {
    type Value: Clone;

    /// About how many tokens to evaluate at once.
    const EVALUATION_TOKENS: usize = 1024;

    /// Starts a forward pass.
    fn begin(&mut self, pass: Pass) -> Result<()>;

    /// While frozen, operations keep nothing for a backward pass, so their parameters get no gradient and never move.
    fn freeze(&mut self, frozen: bool);

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Self::Value>;

    /// The sum of the named rows of several tables.
    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Self::Value>;

    fn linear(&mut self, x: &Self::Value, layer: &Linear, activation: Activation) -> Result<Self::Value>;

    /// Adds `bias` to each row.
    fn shift(&mut self, x: &Self::Value, bias: Param) -> Result<Self::Value>;

    /// `LayerNorm(dropout(x) + residual)`; the dropout and the residual are each optional.
    fn norm(&mut self, x: &Self::Value, residual: Option<&Self::Value>, norm: &Norm) -> Result<Self::Value>;

    /// [`Self::norm`] of a linear layer's output.
    fn linear_norm(
        &mut self,
        x: &Self::Value,
        layer: &Linear,
        residual: &Self::Value,
        norm: &Norm,
    ) -> Result<Self::Value> {
        let output = self.linear(x, layer, Activation::Identity)?;
        self.norm(&output, Some(residual), norm)
    }

    fn dropout(&mut self, x: &Self::Value) -> Result<Self::Value>;

    fn attend(&mut self, attention: &Attention<'_, Self::Value>) -> Result<Self::Value>;

    fn self_attend(&mut self, attention: &SelfAttention<'_, Self::Value>) -> Result<Self::Value> {
        let &SelfAttention { asking, x, ref layers, queries, keys, heads } = attention;
        let query = &self.linear(asking, &layers[0], Activation::Identity)?;
        let key = &self.linear(x, &layers[1], Activation::Identity)?;
        let value = &self.linear(x, &layers[2], Activation::Identity)?;
        self.attend(&Attention { query, key, value, queries, keys, heads, relative: &[] })
    }

    /// Picks `rows` of `x`, and lays each `span` of them side by side as one row.
    fn gather(&mut self, x: &Self::Value, rows: &[u32], span: usize) -> Result<Self::Value>;

    /// `left` and `right` side by side.
    fn join(&mut self, left: &Self::Value, right: &Self::Value) -> Result<Self::Value>;

    /// Each column's maximum within each sequence.
    fn max_pool(&mut self, x: &Self::Value, packing: &Packing) -> Result<Self::Value>;

    /// An LSTM's hidden states. `gates` holds the inputs' share of the input, forget, cell and output gates.
    fn lstm(&mut self, gates: &Self::Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Self::Value>;

    /// The sum of `parts`, each sequence's rows weighted by the softmax of its row of `gate`.
    fn mix(&mut self, gate: &Self::Value, parts: &[Self::Value], packing: &Packing) -> Result<Self::Value>;

    /// `x` as it is, but with its gradient multiplied by `factor`.
    fn scale_gradient(&mut self, x: &Self::Value, factor: f32) -> Result<Self::Value>;

    fn read(&self, x: &Self::Value) -> Result<Vec<f32>>;

    /// Adds `weight` times the summed loss of `output` to the loss of this pass.
    fn add_loss(&mut self, output: &Self::Value, targets: &Targets, weight: f32) -> Result<()>;

    /// Adds the gradients of this pass's loss to those held, and ends the pass.
    fn backward(&mut self) -> Result<()>;

    /// The weighted losses since the last call, summed. The only point at which training waits for a device.
    fn take_loss(&mut self) -> Result<f64>;

    /// Applies the gradients held, and clears them.
    fn step(&mut self, update: &Update) -> Result<()>;

    fn weight(&self, param: Param) -> Result<Vec<f32>>;

    /// All that steps have changed, between two of them.
    fn snapshot(&self) -> Result<Snapshot>;

    /// Goes on from a snapshot that the same kind of engine took of the same parameters.
    fn restore(&mut self, snapshot: &Snapshot) -> Result<()>;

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
