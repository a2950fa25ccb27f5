//! The trait that models are written against.

use std::collections::{BTreeMap, HashMap};

use super::{Attention, Linear, Norm, Packing, Param, SelfAttention, Targets, Update};
use crate::system::error::Result;

/// What a forward pass is for.
#[derive(Debug, Clone, Copy)]
pub enum Pass {
    /// The engine keeps what the backward pass needs. `key` seeds every dropout mask of the pass.
    Train {
        dropout: f32,
        key: u64,
    },
    Evaluate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Identity,
    /// GELU with the exact normal distribution function.
    Gelu,
    /// GELU with the tanh approximation.
    GeluTanh,
    Relu,
    Tanh,
    Swish,
}

/// An engine's trained weights and optimiser state. Each engine names the tensors in its own way.
pub type Snapshot = HashMap<String, candle_core::Tensor>;

/// The row index for which [`Engine::gather`] gives a row of zeros.
pub const NO_ROW: u32 = u32::MAX;

/// One model's weights, the operations on them, and their optimiser.
pub trait Engine {
    /// A matrix on this engine's device.
    type Value: Clone;

    /// About how many tokens to evaluate at once.
    const EVALUATION_TOKENS: usize = 1024;

    /// Starts a forward pass, with nothing frozen.
    fn begin(&mut self, pass: Pass) -> Result<()>;

    /// While the engine is frozen, the result of each operation is a constant, as under `torch.no_grad()`. No gradient
    /// reaches the operation's parameters or its inputs. Dropout still applies.
    fn freeze(&mut self, frozen: bool);

    /// A matrix with `cols` columns, from its values row by row. It gets no gradient.
    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Self::Value>;

    /// Looks up the given rows in each table, and adds the results together.
    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Self::Value>;

    fn linear(&mut self, x: &Self::Value, layer: &Linear, activation: Activation) -> Result<Self::Value>;

    /// Adds `bias` to each row.
    fn shift(&mut self, x: &Self::Value, bias: Param) -> Result<Self::Value>;

    /// The sum of two matrices of one shape. It joins a block to its residual in a model that normalises first.
    fn add(&mut self, a: &Self::Value, b: &Self::Value) -> Result<Self::Value>;

    /// A gated linear unit: the activation of each row's left half, times its right half.
    fn gated_activation(&mut self, x: &Self::Value, activation: Activation) -> Result<Self::Value>;

    /// `LayerNorm(dropout(x) + residual)`. The dropout and the residual are each optional.
    fn norm(&mut self, x: &Self::Value, residual: Option<&Self::Value>, norm: &Norm) -> Result<Self::Value>;

    /// A linear layer followed by [`Self::norm`].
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
        let &SelfAttention { query_rows, x, ref layers, queries, keys, heads } = attention;
        let query = &self.linear(query_rows, &layers[0], Activation::Identity)?;
        let key = &self.linear(x, &layers[1], Activation::Identity)?;
        let value = &self.linear(x, &layers[2], Activation::Identity)?;
        self.attend(&Attention { query, key, value, queries, keys, heads, relative: &[] })
    }

    /// Applies rotary positions. Each row of `joined` is a token's query, key and value side by side. In every head of
    /// the query and the key, column k of the first half and column k of the second form a pair, which is turned by the
    /// token's angle k. `angles` is a constant as wide as a head, with each token's cosines and then its sines.
    fn rotate(&mut self, joined: &Self::Value, angles: &Self::Value) -> Result<Self::Value>;

    /// [`Self::attend`] for rows that are each a token's query, key and value side by side. With a `window`, a token
    /// attends only to those that are at most that far from it.
    fn attend_locally(
        &mut self,
        joined: &Self::Value,
        packing: &Packing,
        heads: usize,
        window: Option<usize>,
    ) -> Result<Self::Value>;

    /// Picks `rows` of `x`. Each `span` of them in turn are laid side by side as one row of the result.
    fn gather(&mut self, x: &Self::Value, rows: &[u32], span: usize) -> Result<Self::Value>;

    /// Puts `left` and `right` side by side.
    fn join(&mut self, left: &Self::Value, right: &Self::Value) -> Result<Self::Value>;

    /// Each column's maximum within each sequence.
    fn max_pool(&mut self, x: &Self::Value, packing: &Packing) -> Result<Self::Value>;

    /// Each column's mean within each sequence.
    fn mean_pool(&mut self, x: &Self::Value, packing: &Packing) -> Result<Self::Value>;

    /// An LSTM's hidden states. `gates` is what the inputs add to its input, forget, cell and output gates.
    fn lstm(&mut self, gates: &Self::Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Self::Value>;

    /// A weighted sum of `parts`. The weights for a sequence are the softmax of its row of `gate`.
    fn mix(&mut self, gate: &Self::Value, parts: &[Self::Value], packing: &Packing) -> Result<Self::Value>;

    /// Gives `x` unchanged, and multiplies its gradient by `factor` in the backward pass.
    fn scale_gradient(&mut self, x: &Self::Value, factor: f32) -> Result<Self::Value>;

    /// The values of `x`, row by row.
    fn read(&self, x: &Self::Value) -> Result<Vec<f32>>;

    /// Sums the losses of the examples in `output`, and adds `weight` times that sum to the loss of this pass.
    fn add_loss(&mut self, output: &Self::Value, targets: &Targets, weight: f32) -> Result<()>;

    /// Adds the cross-entropy of `output` as PyTorch's `CrossEntropyLoss(weight=class_weights)` computes it.
    ///
    /// `classes` has the class of each row of `output`. Those rows may be only a part of a batch, and `batch` has the
    /// classes of all of it, so that the parts add up to the batch's weighted mean.
    fn add_weighted_loss(
        &mut self,
        output: &Self::Value,
        classes: &[u32],
        class_weights: &[f32],
        batch: &[u32],
    ) -> Result<()> {
        let total: f64 = batch.iter().map(|&class| f64::from(class_weights[class as usize])).sum();
        let mut rows_by_class: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        classes.iter().zip(0..).for_each(|(&class, row)| rows_by_class.entry(class).or_default().push(row));
        rows_by_class.into_iter().try_for_each(|(class, rows)| {
            let (scores, weight) = (self.gather(output, &rows, 1)?, f64::from(class_weights[class as usize]) / total);
            self.add_loss(&scores, &Targets::Classes(vec![class; rows.len()]), weight as f32)
        })
    }

    /// Ends the pass, and adds the gradients of its loss to those since the last step.
    fn backward(&mut self) -> Result<()>;

    /// The sum of the weighted losses since the last call. Only here does training wait for a GPU to finish its work.
    fn take_loss(&mut self) -> Result<f64>;

    /// Takes an optimiser step, and clears the gradients. A parameter that has had no gradient since the last step
    /// stays exactly as it is: neither momentum nor weight decay moves it.
    fn step(&mut self, update: &Update) -> Result<()>;

    /// A parameter's current values.
    fn weight(&self, param: Param) -> Result<Vec<f32>>;

    /// Everything that training has changed. Call it after a step, and before the next pass.
    fn snapshot(&self) -> Result<Snapshot>;

    /// Continues from a snapshot, which the same kind of engine must have taken of the same parameters.
    fn restore(&mut self, snapshot: &Snapshot) -> Result<()>;

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>>;
}
