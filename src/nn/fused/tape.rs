//! The CPU engine's state, and the tape on which each operation leaves its backward pass.

use std::rc::Rc;

use super::buffer::Buffer;
use super::cores::CoreClaim;
use super::matmul::{Product, batch_invariant_matmul, bf16_matmul, has_bf16, matmul};
use super::store::Store;
use super::value::{Gradient, Value};
use crate::nn::mask::Masks;
use crate::nn::{Parameters, Precision};
use crate::stats::random::Stream;

type Backward = Box<dyn FnOnce(&mut Store)>;

pub struct Fused {
    pub(super) store: Store,
    /// The backward passes of the operations so far, or `None` when evaluating.
    pub(super) tape: Option<Vec<Backward>>,
    pub(super) frozen: bool,
    /// The matrix product that linear layers use.
    pub(super) product: Product,
    pub(super) masks: Masks,
    pub(super) loss: f64,
    /// While it is held, this thread's core is not lent to other engines.
    _claim: Rc<CoreClaim>,
}

impl Fused {
    /// `stream` seeds the parameters that start at random.
    pub fn new(parameters: &Parameters, stream: &Stream) -> Self {
        let store = Store::new(parameters, stream);
        Self {
            store,
            tape: None,
            frozen: false,
            product: matmul,
            masks: Masks::default(),
            loss: 0.0,
            _claim: CoreClaim::take(),
        }
    }

    /// Makes each sequence's results the same to the last bit whatever else is in its batch, at some cost in speed. This
    /// works only on processors with AVX2.
    pub fn batch_invariant(self) -> Self {
        Self { product: batch_invariant_matmul, ..self }
    }

    /// Makes linear layers multiply in bf16, if `precision` says so and [`Self::has_bf16`]. The sums of those products,
    /// every other operation, and the weights, gradients and moments stay in f32.
    pub fn with_precision(self, precision: Precision) -> Self {
        if precision == Precision::Bf16 && Self::has_bf16() { Self { product: bf16_matmul, ..self } } else { self }
    }

    /// Whether this processor can multiply in bf16, which takes AVX-512 BF16.
    pub fn has_bf16() -> bool {
        has_bf16()
    }

    pub(super) fn training(&self) -> bool {
        self.tape.is_some() && !self.frozen
    }

    /// Makes `data` an operation's result. When training, `backward` is later given that result's gradient.
    pub(super) fn record(
        &mut self,
        data: Buffer,
        cols: usize,
        backward: impl FnOnce(Buffer, &mut Store) + 'static,
    ) -> Value {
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

    /// How many backward passes are on the tape.
    #[cfg(test)]
    pub fn recorded(&self) -> usize {
        self.tape.as_ref().map_or(0, Vec::len)
    }
}
