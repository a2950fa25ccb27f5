//! Matrix products over views into slices.

/// A matrix inside a slice.
#[derive(Clone, Copy)]
pub struct View<'a> {
    data: &'a [f32],
    rows: usize,
    cols: usize,
    row_stride: usize,
    col_stride: usize,
}

impl<'a> View<'a> {
    /// All of `data`, row by row.
    pub fn new(data: &'a [f32], cols: usize) -> Self {
        Self::block(data, data.len() / cols, cols, cols)
    }

    /// The first `cols` of every `row_stride` elements.
    pub fn block(data: &'a [f32], rows: usize, cols: usize, row_stride: usize) -> Self {
        assert!(rows == 0 || (rows - 1) * row_stride + cols <= data.len());
        Self { data, rows, cols, row_stride, col_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    pub fn cols(&self) -> usize {
        self.cols
    }
}

/// Writes `a b` to `out`, whose rows are `out_stride` apart, or with `add` adds it.
pub fn matmul(out: &mut [f32], out_stride: usize, add: bool, a: View<'_>, b: View<'_>) {
    assert!(a.cols == b.rows && b.cols <= out_stride);
    assert!(a.rows == 0 || (a.rows - 1) * out_stride + b.cols <= out.len());
    // SAFETY: `View::block` and the assertions above keep every element inside its slice, and `out` is borrowed
    // mutably, so it overlaps neither input.
    unsafe {
        gemm::gemm(
            a.rows,
            b.cols,
            a.cols,
            out.as_mut_ptr(),
            1,
            out_stride as isize,
            add,
            a.data.as_ptr(),
            a.col_stride as isize,
            a.row_stride as isize,
            b.data.as_ptr(),
            b.col_stride as isize,
            b.row_stride as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
