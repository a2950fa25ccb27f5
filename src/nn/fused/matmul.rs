//! Matrix products over views into slices.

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
}

/// Writes `a b` to `out`, whose rows are `out_stride` apart, or with `add` adds it.
pub fn matmul(out: &mut [f32], out_stride: usize, add: bool, a: View<'_>, b: View<'_>) {
    check_sizes(out_stride, a, b);
    #[cfg(target_arch = "x86_64")]
    if a.rows.min(a.cols).min(b.cols) >= 256 && super::packed::suits() {
        // SAFETY: `suits` has found the instructions that the kernel uses.
        return unsafe { super::packed::matmul(out, out_stride, add, a, b) };
    }
    portable(out, out_stride, add, a, b);
}

/// As [`matmul`]. With AVX2, a row of the result has the same bits whatever other rows `a` has.
pub fn steady_matmul(out: &mut [f32], out_stride: usize, add: bool, a: View<'_>, b: View<'_>) {
    check_sizes(out_stride, a, b);
    #[cfg(target_arch = "x86_64")]
    if super::packed::runs() {
        // SAFETY: `runs` has found the instructions that the kernel uses.
        return unsafe { super::packed::matmul(out, out_stride, add, a, b) };
    }
    portable(out, out_stride, add, a, b);
}

fn check_sizes(out_stride: usize, a: View<'_>, b: View<'_>) {
    assert!(a.cols == b.rows && b.cols <= out_stride && a.rows * a.cols * b.cols > 0);
}

fn portable(out: &mut [f32], out_stride: usize, add: bool, a: View<'_>, b: View<'_>) {
    let fits = |view: View<'_>| (view.rows - 1) * view.row_stride + (view.cols - 1) * view.col_stride < view.data.len();
    assert!(fits(a) && fits(b) && (a.rows - 1) * out_stride + b.cols <= out.len());
    // SAFETY: the assertion keeps every element inside its slice, and `out` is borrowed mutably, so it overlaps
    // neither input.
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

#[cfg(test)]
mod tests {
    use super::*;

    type Kernel = fn(&mut [f32], usize, bool, View<'_>, View<'_>);

    /// Small whole numbers make every sum exact, in any order.
    #[test]
    fn every_kernel_gives_the_plain_product_at_any_shape() {
        let mut rng = crate::random::Stream::new(1).rng();
        for case in 0..300 {
            let [m, k, n] = [[20, 20, 40], [9, 900, 400], [14, 3, 2]][case % 3].map(|most| 1 + rng.below(most));
            let mut fill = |len: usize| (0..len).map(|_| rng.below(7) as f32 - 3.0).collect::<Vec<f32>>();
            let (a, b, before) = (fill((m + 1) * (k + 1)), fill((k + 1) * (n + 1)), fill(m * (n + 2)));
            let view = |data, rows: usize, cols: usize, turned: bool| match turned {
                true => View::block(data, cols, rows, rows + 1).transposed(),
                false => View::block(data, rows, cols, cols + 1),
            };
            let (a, b, add) = (view(&a, m, k, case & 1 > 0), view(&b, k, n, case & 2 > 0), case & 4 > 0);
            let at = |view: View<'_>, row: usize, col: usize| view.data[row * view.row_stride + col * view.col_stride];
            let mut expected = before.clone();
            for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
                let cell = &mut expected[i * (n + 2) + j];
                *cell = f32::from(add) * *cell + (0..k).map(|l| at(a, i, l) * at(b, l, j)).sum::<f32>();
            }
            for kernel in [matmul as Kernel, steady_matmul] {
                let mut found = before.clone();
                kernel(&mut found, n + 2, add, a, b);
                assert!(found == expected, "{m} x {k} x {n}, case {case}");
            }
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_steady_row_has_the_same_bits_in_any_batch() {
        let mut rng = crate::random::Stream::new(1).rng();
        let [a, b] = [300, 260].map(|rows| (0..rows * 1000).map(|_| rng.normal() as f32).collect::<Vec<f32>>());
        let first_row = |rows: usize| {
            let mut out = vec![0.0; rows * 260];
            steady_matmul(&mut out, 260, false, View::new(&a[..rows * 1000], 1000), View::new(&b, 1000).transposed());
            out[..260].to_vec()
        };
        assert!(!super::super::packed::runs() || [1, 2, 7, 64].iter().all(|&rows| first_row(rows) == first_row(300)));
    }
}
