//! A matrix in a forward pass, and the sum of its gradient's parts.

use std::cell::Cell;
use std::rc::Rc;

use super::buffer::Buffer;
use super::cores::{PART, share};
use crate::system::simd::{add_to, vectorised};

/// The data and the gradient have separate reference counts, so that the tape keeps alive only the data that it will read.
#[derive(Clone)]
pub struct Value {
    pub(super) data: Rc<Buffer>,
    pub(super) cols: usize,
    pub(super) gradient: Gradient,
}

impl Value {
    /// `trained` says whether a backward pass will read the gradient.
    pub(super) fn new(data: Buffer, cols: usize, trained: bool) -> Self {
        let gradient = Gradient { sum: Rc::default(), len: data.len(), wanted: trained };
        Self { data: Rc::new(data), cols, gradient }
    }

    /// The same numbers as a constant.
    pub(super) fn detached(&self) -> Self {
        Self { gradient: Gradient { sum: Rc::default(), wanted: false, ..self.gradient }, ..self.clone() }
    }

    pub(super) fn rows(&self) -> usize {
        self.data.len() / self.cols
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[f32] {
        &self.data[row * self.cols..][..self.cols]
    }
}

#[derive(Clone)]
pub struct Gradient {
    sum: Rc<Cell<Option<Buffer>>>,
    len: usize,
    wanted: bool,
}

impl Gradient {
    pub fn take(&self) -> Option<Buffer> {
        self.sum.take()
    }

    pub fn add(&self, mut part: Buffer) {
        if let Some(sum) = self.sum.take() {
            share(part.chunks_mut(PART).zip(sum.chunks(PART)), |(part, sum)| vectorised!(add_to(part, sum)));
        }
        self.sum.set(Some(part));
    }

    /// Lets `add` add to the sum in place.
    pub fn add_with(&self, add: impl FnOnce(&mut [f32])) {
        let mut sum = self.sum.take().unwrap_or_else(|| Buffer::zeros(self.len));
        add(&mut sum);
        self.sum.set(Some(sum));
    }

    /// Calls `write` with the sum, and with whether it has any part yet. If it has, `write` must add to it. If not, `write`
    /// must overwrite every element.
    pub fn write_with(&self, write: impl FnOnce(&mut [f32], bool)) {
        if !self.wanted {
            return;
        }
        let sum = self.sum.take();
        let exists = sum.is_some();
        let mut sum = sum.unwrap_or_else(|| Buffer::stale(self.len));
        write(&mut sum, exists);
        self.sum.set(Some(sum));
    }
}
