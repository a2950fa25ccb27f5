//! The CPU engine: fused, vectorised operations, each with its own backward pass on a tape.
//!
//! candle's automatic differentiation allocates and adds for every edge, and makes an embedding's gradient dense.
//! Here an operation keeps only what its gradient needs, buffers are reused, and the optimiser works in place.
//! Trials run side by side, each on one core, and they borrow any idle cores. No score depends on the number of cores.

mod activation;
mod attention;
mod buffer;
mod cores;
mod inference;
mod linear;
mod loss;
mod lstm;
mod matmul;
mod mix;
mod norm;
#[cfg(target_arch = "x86_64")]
mod packed;
#[cfg(target_arch = "x86_64")]
mod panels;
mod rotary;
mod rows;
mod store;
mod tape;
#[cfg(test)]
mod tests;
mod value;
mod view;
#[cfg(target_arch = "x86_64")]
mod wide;

use super::mask::Masks;
use super::{Activation, Attention, Engine, Linear, Norm, Packing, Param, Pass, Snapshot, Targets, Update};
use crate::system::error::Result;
use buffer::Buffer;
pub use inference::likeliest;
pub use loss::softmax;
pub use tape::Fused;
use value::Value;

impl Engine for Fused {
    type Value = Value;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.tape = matches!(pass, Pass::Train { .. }).then(Vec::new);
        (self.masks, self.frozen) = (Masks::new(pass), false);
        Ok(())
    }

    fn freeze(&mut self, frozen: bool) {
        self.frozen = frozen;
    }

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Value> {
        Ok(Value::new(Buffer::copy_of(data), cols, false))
    }

    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Value> {
        Ok(rows::embed(self, lookups))
    }

    fn linear(&mut self, x: &Value, layer: &Linear, activation: Activation) -> Result<Value> {
        Ok(linear::linear(self, x, *layer, activation))
    }

    fn shift(&mut self, x: &Value, bias: Param) -> Result<Value> {
        Ok(linear::shift(self, x, bias))
    }

    fn add(&mut self, a: &Value, b: &Value) -> Result<Value> {
        Ok(norm::add(self, a, b))
    }

    fn gated_activation(&mut self, x: &Value, activation: Activation) -> Result<Value> {
        Ok(activation::gated(self, x, activation))
    }

    fn norm(&mut self, x: &Value, residual: Option<&Value>, norm: &Norm) -> Result<Value> {
        Ok(norm::norm(self, x, residual, *norm))
    }

    fn dropout(&mut self, x: &Value) -> Result<Value> {
        Ok(norm::dropout(self, x))
    }

    fn attend(&mut self, attention: &Attention<'_, Value>) -> Result<Value> {
        let &Attention { query, key, value, queries, keys, heads, relative } = attention;
        let inputs = vec![query.clone(), key.clone(), value.clone()];
        Ok(attention::attend(self, inputs, (queries, keys, heads), relative, None))
    }

    fn rotate(&mut self, joined: &Value, angles: &Value) -> Result<Value> {
        Ok(rotary::rotate(self, joined, angles))
    }

    fn attend_locally(
        &mut self,
        joined: &Value,
        packing: &Packing,
        heads: usize,
        window: Option<usize>,
    ) -> Result<Value> {
        Ok(attention::attend(self, vec![joined.clone()], (packing, packing, heads), &[], window))
    }

    fn gather(&mut self, x: &Value, rows: &[u32], span: usize) -> Result<Value> {
        Ok(rows::gather(self, x, rows, span))
    }

    fn join(&mut self, left: &Value, right: &Value) -> Result<Value> {
        Ok(rows::join(self, left, right))
    }

    fn max_pool(&mut self, x: &Value, packing: &Packing) -> Result<Value> {
        Ok(rows::max_pool(self, x, packing))
    }

    fn mean_pool(&mut self, x: &Value, packing: &Packing) -> Result<Value> {
        Ok(rows::mean_pool(self, x, packing))
    }

    fn lstm(&mut self, gates: &Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Value> {
        Ok(lstm::lstm(self, gates, recurrent, packing, reverse))
    }

    fn mix(&mut self, gate: &Value, parts: &[Value], packing: &Packing) -> Result<Value> {
        Ok(mix::mix(self, gate, parts, packing))
    }

    fn scale_gradient(&mut self, x: &Value, factor: f32) -> Result<Value> {
        let input_gradient = x.gradient.clone();
        Ok(self.record(Buffer::copy_of(&x.data), x.cols, move |mut dy, _| {
            dy.iter_mut().for_each(|dy| *dy *= factor);
            input_gradient.add(dy);
        }))
    }

    fn read(&self, x: &Value) -> Result<Vec<f32>> {
        Ok(x.data.to_vec())
    }

    fn add_loss(&mut self, output: &Value, targets: &Targets, weight: f32) -> Result<()> {
        let (loss, gradient) = loss::loss(output, targets, weight);
        self.loss += loss;
        output.gradient.add(gradient);
        Ok(())
    }

    fn backward(&mut self) -> Result<()> {
        for backward in self.tape.take().into_iter().flatten().rev() {
            backward(&mut self.store);
        }
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn step(&mut self, update: &Update) -> Result<()> {
        self.store.step(update);
        Ok(())
    }

    fn weight(&self, param: Param) -> Result<Vec<f32>> {
        Ok(self.store[param].dense_values())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.store.snapshot()
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.store.restore(snapshot)
    }

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>> {
        Ok(self.store[param].dense_gradient())
    }
}
