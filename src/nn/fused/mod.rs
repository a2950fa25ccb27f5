//! The CPU engine: fused, vectorised operations, each with its own backward pass on a tape.
//!
//! candle's automatic differentiation allocates and adds for every edge, and makes an embedding's gradient dense.
//! Here an operation keeps only what its gradient needs, buffers are reused, and the optimiser works in place.
//! Trials run side by side, an engine to a core, and borrow the cores that are left. No score depends on how many.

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
mod rows;
mod simd;
mod store;
#[cfg(test)]
mod tests;
mod value;
mod view;
#[cfg(target_arch = "x86_64")]
mod wide;

use std::rc::Rc;

use super::mask::Masks;
use super::{
    Activation, Attention, Engine, Linear, Norm, Packing, Param, Parameters, Pass, Precision, Snapshot, Targets, Update,
};
use crate::stats::random::Stream;
use crate::system::error::Result;
use buffer::Buffer;
use cores::Seat;
pub use inference::likeliest;
pub use loss::softmax;
use matmul::{Product, bf16_matmul, matmul, steady_matmul};
use store::Store;
use value::{Gradient, Value};

type Backward = Box<dyn FnOnce(&mut Store)>;

pub struct Fused {
    store: Store,
    /// The backward passes of the operations so far; `None` when evaluating.
    tape: Option<Vec<Backward>>,
    frozen: bool,
    /// What linear layers multiply with.
    product: Product,
    masks: Masks,
    loss: f64,
    /// While it is held, this thread's core is not lent to other engines.
    _seat: Rc<Seat>,
}

impl Fused {
    /// `stream` decides the parameters that start at random.
    pub fn new(parameters: &Parameters, stream: &Stream) -> Self {
        let store = Store::new(parameters, stream);
        Self {
            store,
            tape: None,
            frozen: false,
            product: matmul,
            masks: Masks::default(),
            loss: 0.0,
            _seat: Seat::take(),
        }
    }

    /// This engine, with each sequence rounded alike in any batch, at some cost in speed. That needs AVX2.
    pub fn steady(self) -> Self {
        Self { product: steady_matmul, ..self }
    }

    /// This engine, with its linear layers' products in bf16 if `precision` says so and [`Self::has_bf16`]. Their sums,
    /// every other operation, and the weights, gradients and moments stay in f32.
    pub fn with_precision(self, precision: Precision) -> Self {
        if precision == Precision::Bf16 && Self::has_bf16() { Self { product: bf16_matmul, ..self } } else { self }
    }

    /// Whether this processor can multiply in bf16, which takes AVX-512 BF16.
    pub fn has_bf16() -> bool {
        matmul::has_bf16()
    }

    /// Runs `work` with `count` cores for this thread's engines, in place of their share of the idle ones.
    pub fn on_cores<T>(count: usize, work: impl FnOnce() -> T) -> T {
        cores::on_cores(count, work)
    }

    fn training(&self) -> bool {
        self.tape.is_some() && !self.frozen
    }

    /// Makes `data` an operation's result. When training, `backward` is later given that result's gradient.
    fn record(&mut self, data: Buffer, cols: usize, backward: impl FnOnce(Buffer, &mut Store) + 'static) -> Value {
        let value = Value::new(data, cols, self.training());
        if let Some(tape) = self.tape.as_mut().filter(|_| !self.frozen) {
            let gradient: Gradient = value.gradient.clone();
            tape.push(Box::new(move |store| {
                if let Some(gradient) = gradient.take() {
                    backward(gradient, store);
                }
            }));
        }
        value
    }
}

impl Engine for Fused {
    type Value = Value;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.tape = matches!(pass, Pass::Train { .. }).then(Vec::new);
        self.masks = Masks::new(pass);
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

    fn norm(&mut self, x: &Value, residual: Option<&Value>, norm: &Norm) -> Result<Value> {
        Ok(norm::norm(self, x, residual, *norm))
    }

    fn dropout(&mut self, x: &Value) -> Result<Value> {
        Ok(norm::dropout(self, x))
    }

    fn attend(&mut self, attention: &Attention<'_, Value>) -> Result<Value> {
        Ok(attention::attend(self, attention))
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

#[cfg(test)]
impl Fused {
    /// How many backward passes are waiting.
    pub fn recorded(&self) -> usize {
        self.tape.as_ref().map_or(0, Vec::len)
    }
}
