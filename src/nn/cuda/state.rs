//! What one trial holds on a GPU, and the helpers from which every operation is built.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::card::Card;
use super::launch::{Cells, Operand, Product};
use super::queue::Queue;
use super::store::Store;
use super::value::{Gradient, Matrix, PartialSums, Shape, Value};
use crate::nn::mask::Masks;
use crate::nn::{Packing, Parameters, Precision};
use crate::stats::random::Stream;
use crate::system::error::Result;

/// The backward pass of one operation.
type Backward = Box<dyn FnOnce(&mut Cuda) -> Result<()>>;

/// The engine that trains one model on one GPU.
pub struct Cuda {
    /// This field comes first so that it is dropped first. Dropping it waits for the card, which may still be reading
    /// the weights in `store`.
    pub(super) queue: RefCell<Queue>,
    pub(super) store: Store,
    pub(super) precision: Precision,
    /// The backward passes of the operations so far. It is `None` during evaluation.
    pub(super) tape: Option<Vec<Backward>>,
    pub(super) frozen: bool,
    pub(super) masks: Masks,
    pub(super) unfinished_sums: Vec<PartialSums>,
    /// The indices for relative attention that this pass has uploaded, with their addresses. Every layer uses the same
    /// ones, so they are uploaded once.
    pub(super) indices: Vec<(Vec<u32>, u64)>,
}

impl Cuda {
    /// `stream` seeds the parameters that start at random. A card without tensor cores for `precision` uses f32.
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

    pub(super) fn queue(&mut self) -> &mut Queue {
        self.queue.get_mut()
    }

    pub(super) fn training(&self) -> bool {
        self.tape.is_some() && !self.frozen
    }

    /// A shape in the number format that matrix products read and write.
    pub(super) fn for_products(&self, rows: usize, cols: usize) -> Shape {
        Shape { rows, cols, bf16: self.precision == Precision::Bf16 }
    }

    /// A matrix of uninitialised memory. The caller must write every cell, also in the rows of padding.
    pub(super) fn matrix(&mut self, Shape { rows, cols, bf16 }: Shape) -> Result<Matrix> {
        let buffer = self.queue().buffer(rows * cols * if bf16 { 2 } else { 4 })?;
        Ok(Matrix { cells: Cells { address: buffer.address, bf16 }, rows, cols, _buffer: Some(Rc::new(buffer)) })
    }

    pub(super) fn zeros(&mut self, shape: Shape) -> Result<Matrix> {
        let matrix = self.matrix(shape)?;
        self.queue().copy(matrix.cells, None, shape.rows * shape.cols);
        Ok(matrix)
    }

    pub(super) fn multiply(&mut self, out: Operand, left: Operand, right: Operand, add: bool) {
        let product = Product { out, left, right, add, count: 1, precision: self.precision };
        self.queue().multiply(product);
    }

    /// The address of the next dropout mask, if the pass has dropout.
    pub(super) fn draw_mask(&mut self) -> Result<Option<u64>> {
        self.masks.draw().map(|mask| self.queue().input(&mask.words())).transpose()
    }

    /// Uploads a list of each sequence's first row, followed by the total number of rows, and gives its address.
    pub(super) fn bounds(&mut self, packing: &Packing) -> Result<u64> {
        let mut bounds = packing.first_rows();
        bounds.push(packing.rows() as u32);
        self.queue().input(&bounds)
    }

    /// Makes `data` an operation's result. In training it also puts `backward` on the tape, to be called with the
    /// matrices that add up to the result's gradient.
    pub(super) fn record(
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
