//! Matrices on the card, and their gradients.
//!
//! A matrix has its rows padded to a multiple of [`ROW_MULTIPLE`], which keeps the number of different shapes small.
//! The padding of a value holds finite numbers and that of a gradient zeros, so it adds nothing to any sum over rows.

use std::cell::RefCell;
use std::rc::Rc;

use super::launch::{Argument, Cells, Operand};

const ROW_MULTIPLE: usize = 64;

pub fn padded(rows: usize) -> usize {
    rows.next_multiple_of(ROW_MULTIPLE)
}

/// The address and size of each buffer that can be used again.
pub type FreeBuffers = Rc<RefCell<Vec<(u64, usize)>>>;

pub struct Buffer {
    pub address: u64,
    bytes: usize,
    free: FreeBuffers,
}

impl Buffer {
    pub fn new(free: &FreeBuffers, address: u64, bytes: usize) -> Self {
        Self { address, bytes, free: Rc::clone(free) }
    }

    /// Takes the most recently dropped buffer of this size, which is the likeliest to be in the card's cache.
    pub fn reuse(free: &FreeBuffers, bytes: usize) -> Option<Self> {
        let place = free.borrow().iter().rposition(|&(_, size)| size == bytes)?;
        Some(Self::new(free, free.borrow_mut().remove(place).0, bytes))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.free.borrow_mut().push((self.address, self.bytes));
    }
}

/// A matrix is written only once, so its clones can share its memory.
#[derive(Clone)]
pub struct Matrix {
    pub cells: Cells,
    /// This counts the rows of padding too.
    pub rows: usize,
    pub cols: usize,
    pub _buffer: Option<Rc<Buffer>>,
}

impl Matrix {
    pub fn operand(&self) -> Operand {
        Operand::new(self.cells, self.rows, self.cols)
    }

    pub fn shape(&self) -> Shape {
        Shape { rows: self.rows, cols: self.cols, bf16: self.cells.bf16 }
    }
}

impl Argument for Matrix {
    fn push_to(&self, fields: &mut Vec<u64>) {
        self.cells.push_to(fields);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
    pub bf16: bool,
}

impl Shape {
    pub fn f32(rows: usize, cols: usize) -> Self {
        Self { rows, cols, bf16: false }
    }

    /// How many blocks cover its columns. Each of a warp's 32 threads takes four columns if they divide evenly, or one.
    pub fn column_blocks(&self) -> usize {
        self.cols.div_ceil(if self.cols.is_multiple_of(4) { 128 } else { 32 })
    }
}

#[derive(Clone)]
pub struct Value {
    pub(super) data: Matrix,
    /// A bf16 copy of `data`, if the operation wrote one for the matrix product that follows.
    pub(super) rounded: Option<Matrix>,
    /// The number of real rows, without the padding.
    pub(super) rows: usize,
    pub(super) gradient: Gradient,
}

/// A gradient, as one matrix from each operation that read the value. They are not added up here, because most kernels
/// can add two as they read them, which saves a pass over memory.
#[derive(Clone)]
pub struct Gradient(Option<Rc<RefCell<Vec<Matrix>>>>);

impl Gradient {
    /// A gradient that is not `wanted` discards whatever is added to it.
    pub fn new(wanted: bool) -> Self {
        Self(wanted.then(Rc::default))
    }

    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(&self, part: Matrix) {
        if let Some(parts) = &self.0 {
            parts.borrow_mut().push(part);
        }
    }

    pub fn take(&self) -> Vec<Matrix> {
        self.0.as_ref().map(|parts| parts.take()).unwrap_or_default()
    }
}

/// Rows that add up to the gradient of a bias or a gain. They are `cols` columns of `sums`, from `first_col` on.
pub struct PartialSums {
    pub sums: Matrix,
    pub first_col: usize,
    pub cols: usize,
    pub gradient: Cells,
    /// Whether the total is added to `gradient`. Otherwise it replaces it.
    pub adds: bool,
}
