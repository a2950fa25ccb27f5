//! Matrices inside slices: to read, and to cut into parts that different threads write.

use std::marker::PhantomData;
use std::ops::Range;

/// A matrix inside a slice. One of its strides is 1.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub data: &'a [f32],
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

impl<'a> View<'a> {
    /// All of `data`, row by row.
    pub fn new(data: &'a [f32], cols: usize) -> Self {
        Self::block(data, data.len() / cols, cols, cols)
    }

    /// The first `cols` of every `row_stride` elements.
    pub fn block(data: &'a [f32], rows: usize, cols: usize, row_stride: usize) -> Self {
        Self { data, rows, cols, row_stride, col_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    pub fn part(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && cols.end <= self.cols);
        let data = &self.data[rows.start * self.row_stride + cols.start * self.col_stride..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    /// Whether the matrix has elements, and all of them lie inside `data`.
    pub fn fits(self) -> bool {
        self.rows * self.cols > 0
            && (self.rows - 1) * self.row_stride + (self.cols - 1) * self.col_stride < self.data.len()
    }
}

/// A matrix to write, row by row. It owns its cells, but not those between the end of a row and the start of the next.
pub struct ViewMut<'a> {
    first: *mut f32,
    rows: usize,
    cols: usize,
    stride: usize,
    cells: PhantomData<&'a mut [f32]>,
}

// SAFETY: a view is an exclusive borrow of its cells, as a `&mut [f32]` is.
unsafe impl Send for ViewMut<'_> {}

impl<'a> ViewMut<'a> {
    /// All of `data`, row by row.
    pub fn new(data: &'a mut [f32], cols: usize) -> Self {
        Self { first: data.as_mut_ptr(), rows: data.len() / cols, cols, stride: cols, cells: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The first cell, and the distance from each row to the next.
    pub fn raw(&mut self) -> (*mut f32, usize) {
        (self.first, self.stride)
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.rows);
        // SAFETY: the view owns `cols` cells from the start of each of its rows.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(row * self.stride), self.cols) }
    }

    /// Takes the first `count` rows away, or all if there are fewer.
    pub fn take_rows(&mut self, count: usize) -> Self {
        let taken = Self { rows: count.min(self.rows), ..*self };
        (self.first, self.rows) = (self.first.wrapping_add(taken.rows * self.stride), self.rows - taken.rows);
        taken
    }

    /// Takes the first `count` columns away, or all if there are fewer.
    pub fn take_cols(&mut self, count: usize) -> Self {
        let taken = Self { cols: count.min(self.cols), ..*self };
        (self.first, self.cols) = (self.first.wrapping_add(taken.cols), self.cols - taken.cols);
        taken
    }
}

/// Panics unless `a` and `b` lie inside their slices, and their product has the shape of `out`.
pub fn check_sizes(out: &ViewMut<'_>, a: View<'_>, b: View<'_>) {
    assert!(a.fits() && b.fits() && a.cols == b.rows && (out.rows(), out.cols()) == (a.rows, b.cols));
}
