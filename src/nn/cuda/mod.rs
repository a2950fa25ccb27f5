//! The GPU engine: a few fused kernels and cuBLAS, with hand-written backward passes on a tape.
//!
//! It has the CPU engine's packed tokens, tables of trained rows and dropout masks. Weights, gradients, moments and the
//! residual stream are f32; products are in the trial's precision. An operation only adds commands to a [`Queue`].

mod attention;
mod card;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod driver;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(test)]
pub mod host;
mod launch;
mod linear;
mod loss;
mod lstm;
mod map;
mod mix;
mod norm;
mod queue;
mod relative;
mod rows;
mod store;
mod sums;
mod value;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::mask::Masks;
use super::{
    Activation, Attention, Engine, Linear, Norm, Packing, Param, Parameters, Pass, Precision, SelfAttention, Snapshot,
    Targets, Update,
};
use crate::stats::random::Stream;
use crate::system::error::Result;
pub use card::Card;
use launch::{Cells, Operand, Product};
use map::Map;
use queue::Queue;
use store::{LOSS_CELLS, Store};
use value::{Gradient, Matrix, Shape, Value, padded};

type Backward = Box<dyn FnOnce(&mut Cuda) -> Result<()>>;

pub struct Cuda {
    /// Dropped first, since it waits for the card, which may still be reading the store's weights.
    queue: RefCell<Queue>,
    store: Store,
    precision: Precision,
    /// The backward passes of the operations so far; `None` when evaluating.
    tape: Option<Vec<Backward>>,
    frozen: bool,
    masks: Masks,
    unfinished_sums: Vec<sums::PartialSums>,
    /// The relative indices of this pass, with their addresses, since every layer gives the same ones.
    indices: Vec<(Vec<u32>, u64)>,
}

impl Cuda {
    /// `stream` decides the parameters that start at random. A card without tensor cores for `precision` uses f32.
    pub fn new(parameters: &Parameters, stream: &Stream, card: &Arc<Card>, precision: Precision) -> Result<Self> {
        let precision = if card.backend.has_tensor_cores() { precision } else { Precision::F32 };
        let mut queue = Queue::new(card)?;
        let store = Store::new(&mut queue, parameters, stream, precision == Precision::Bf16)?;
        Ok(Self {
            queue: RefCell::new(queue),
            store,
            precision,
            tape: None,
            frozen: false,
            masks: Masks::default(),
            unfinished_sums: Vec::new(),
            indices: Vec::new(),
        })
    }

    fn queue(&mut self) -> &mut Queue {
        self.queue.get_mut()
    }

    fn training(&self) -> bool {
        self.tape.is_some() && !self.frozen
    }

    /// The shape of a product's factor or result.
    fn for_products(&self, rows: usize, cols: usize) -> Shape {
        Shape { rows, cols, bf16: self.precision == Precision::Bf16 }
    }

    /// Every cell must be written before it is read, those of the padding too.
    fn matrix(&mut self, Shape { rows, cols, bf16 }: Shape) -> Result<Matrix> {
        let buffer = self.queue().buffer(rows * cols * if bf16 { 2 } else { 4 })?;
        Ok(Matrix { cells: Cells { address: buffer.address, bf16 }, rows, cols, _buffer: Some(Rc::new(buffer)) })
    }

    fn zeros(&mut self, shape: Shape) -> Result<Matrix> {
        let matrix = self.matrix(shape)?;
        self.queue().copy(matrix.cells, None, shape.rows * shape.cols);
        Ok(matrix)
    }

    /// `x` in the number format of products.
    fn factor(&mut self, x: &Value) -> Result<Matrix> {
        let bf16 = self.precision == Precision::Bf16;
        map::sum(self, vec![x.rounded.as_ref().unwrap_or(&x.data).clone()], Some(bf16))
    }

    fn multiply(&mut self, out: Operand, left: Operand, right: Operand, add: bool) {
        let product = Product { out, left, right, add, count: 1, precision: self.precision };
        self.queue().multiply(product);
    }

    /// The address of the next dropout mask, if the pass has dropout.
    fn draw_mask(&mut self) -> Result<Option<u64>> {
        self.masks.draw().map(|mask| self.queue().input(&mask.words())).transpose()
    }

    /// The address of each sequence's first row, followed by the number of rows.
    fn bounds(&mut self, packing: &Packing) -> Result<u64> {
        let mut bounds = packing.first_rows();
        bounds.push(packing.rows() as u32);
        self.queue().input(&bounds)
    }

    /// Makes `data` an operation's result. When training, `backward` is later given the parts of its gradient.
    fn record(
        &mut self,
        data: Matrix,
        rows: usize,
        backward: impl FnOnce(&mut Self, Vec<Matrix>) -> Result<()> + 'static,
    ) -> Value {
        let gradient = Gradient::new(self.training());
        if let Some(tape) = self.tape.as_mut().filter(|_| !self.frozen) {
            let gradient = gradient.clone();
            tape.push(Box::new(move |engine| {
                let parts = gradient.take();
                if parts.is_empty() { Ok(()) } else { backward(engine, parts) }
            }));
        }
        Value { data, rounded: None, rows, gradient }
    }
}

impl Engine for Cuda {
    type Value = Value;

    const EVALUATION_TOKENS: usize = 16_384;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.tape = matches!(pass, Pass::Train { .. }).then(Vec::new);
        (self.masks, self.frozen) = (Masks::new(pass), false);
        self.indices.clear();
        self.queue().begin_pass()
    }

    fn freeze(&mut self, frozen: bool) {
        self.frozen = frozen;
    }

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Value> {
        let rows = data.len() / cols;
        let cells = Cells::f32(self.queue().padded_input(data, padded(rows) * cols, 0.0)?);
        let data = Matrix { cells, rows: padded(rows), cols, _buffer: None };
        Ok(Value { data, rounded: None, rows, gradient: Gradient::new(false) })
    }

    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Value> {
        rows::embed(self, lookups)
    }

    fn linear(&mut self, x: &Value, layer: &Linear, activation: Activation) -> Result<Value> {
        linear::linear(self, x, &[*layer], activation)
    }

    fn shift(&mut self, x: &Value, bias: Param) -> Result<Value> {
        map::map(self, x, Map { biases: vec![bias], ..Map::default() })
    }

    fn norm(&mut self, x: &Value, residual: Option<&Value>, norm: &Norm) -> Result<Value> {
        norm::norm(self, x, None, residual, *norm)
    }

    fn linear_norm(&mut self, x: &Value, layer: &Linear, residual: &Value, norm: &Norm) -> Result<Value> {
        let product = linear::product(self, x, &[*layer])?;
        norm::norm(self, &product, layer.bias, Some(residual), *norm)
    }

    fn dropout(&mut self, x: &Value) -> Result<Value> {
        let mask = self.draw_mask()?;
        match mask {
            Some(_) => map::map(self, x, Map { mask, ..Map::default() }),
            None if self.frozen => Ok(Value { gradient: Gradient::new(false), ..x.clone() }),
            None => Ok(x.clone()),
        }
    }

    fn attend(&mut self, attention: &Attention<'_, Value>) -> Result<Value> {
        attention::attend(self, attention)
    }

    fn self_attend(&mut self, attention: &SelfAttention<'_, Value>) -> Result<Value> {
        attention::self_attend(self, attention)
    }

    fn gather(&mut self, x: &Value, rows: &[u32], span: usize) -> Result<Value> {
        rows::gather(self, x, rows, span)
    }

    fn join(&mut self, left: &Value, right: &Value) -> Result<Value> {
        rows::join(self, left, right)
    }

    fn max_pool(&mut self, x: &Value, packing: &Packing) -> Result<Value> {
        rows::max_pool(self, x, packing)
    }

    fn lstm(&mut self, gates: &Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Value> {
        lstm::lstm(self, gates, recurrent, packing, reverse)
    }

    fn mix(&mut self, gate: &Value, parts: &[Value], packing: &Packing) -> Result<Value> {
        mix::mix(self, gate, parts, packing)
    }

    fn scale_gradient(&mut self, x: &Value, factor: f32) -> Result<Value> {
        map::map(self, x, Map { gradient_factor: factor, ..Map::default() })
    }

    fn read(&self, x: &Value) -> Result<Vec<f32>> {
        let (mut queue, Cells { address, bf16 }, count) = (self.queue.borrow_mut(), x.data.cells, x.rows * x.data.cols);
        if !bf16 {
            return queue.read(address, count);
        }
        Ok(queue.read::<u16>(address, count)?.into_iter().map(|bits| f32::from_bits(u32::from(bits) << 16)).collect())
    }

    fn add_loss(&mut self, output: &Value, targets: &Targets, weight: f32) -> Result<()> {
        loss::add_loss(self, output, targets, weight)
    }

    fn backward(&mut self) -> Result<()> {
        self.tape.take().into_iter().flatten().rev().try_for_each(|backward| backward(self))?;
        sums::finish(self)
    }

    fn take_loss(&mut self) -> Result<f64> {
        let losses: Vec<f64> = self.queue.get_mut().read(self.store.losses, LOSS_CELLS)?;
        self.queue.get_mut().write(self.store.losses, &[0f64; LOSS_CELLS])?;
        Ok(losses.iter().sum())
    }

    fn step(&mut self, update: &Update) -> Result<()> {
        self.store.step(self.queue.get_mut(), update)
    }

    fn weight(&self, param: Param) -> Result<Vec<f32>> {
        self.store.weight(&mut self.queue.borrow_mut(), param)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.store.snapshot(&mut self.queue.borrow_mut())
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.store.restore(self.queue.get_mut(), snapshot)
    }

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>> {
        self.store.gradient(&mut self.queue.borrow_mut(), param)
    }
}
