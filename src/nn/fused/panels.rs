//! Copies a matrix into the panels that the AVX-512 product reads.
//!
//! A panel is sixteen columns, as a line of sixteen 32-bit words for each step of the sum. In f32 a step is one row. In
//! bf16 it is two rows, and a word holds a column's two values. Whatever lies beyond the matrix is zero.

use std::arch::asm;
use std::arch::x86_64::*;

use super::view::View;

pub const LANES: usize = 16;
pub type Line = [f32; LANES];

/// The steps of a sum over `rows`.
pub fn steps<const BF16: bool>(rows: usize) -> usize {
    if BF16 { rows.div_ceil(2) } else { rows }
}

/// The mask of the first `count` lanes.
pub fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count.min(LANES)) - 1) as __mmask16
}

/// Writes the panels of `matrix` to `lines`, one after another.
///
/// # Safety
///
/// With `BF16`, the processor must have AVX-512 BF16.
#[target_feature(enable = "avx512f,avx512bw")]
pub unsafe fn pack<const BF16: bool>(lines: &mut [Line], matrix: View<'_>) {
    assert!(matrix.fits() && lines.len() == steps::<BF16>(matrix.rows) * matrix.cols.div_ceil(LANES));
    // SAFETY: the matrix fits its slice, one of a view's strides is 1, and the caller answers for BF16.
    unsafe {
        if matrix.col_stride == 1 { from_rows::<BF16>(lines, matrix) } else { from_columns::<BF16>(lines, matrix) }
    }
}

/// # Safety
///
/// As for [`pack`], and `matrix` must fit its slice.
#[target_feature(enable = "avx512f,avx512bw")]
unsafe fn from_rows<const BF16: bool>(lines: &mut [Line], matrix: View<'_>) {
    /// How many steps ahead a row is fetched. Rows lie too far apart for the processor to foresee them.
    const AHEAD: usize = 8;
    let steps = steps::<BF16>(matrix.rows);
    let order: [u16; 2 * LANES] = std::array::from_fn(|place| (place / 2 + place % 2 * LANES) as u16);
    // SAFETY: both types are 64 bytes of plain numbers.
    let interleaving: __m512i = unsafe { std::mem::transmute(order) };
    let read = |row: usize, col: usize| {
        let cells = matrix.data.as_ptr().wrapping_add(row * matrix.row_stride + col);
        _mm_prefetch::<_MM_HINT_T0>(cells.wrapping_add(AHEAD * (1 + usize::from(BF16)) * matrix.row_stride).cast());
        // SAFETY: the mask keeps the load to cells of the matrix.
        unsafe { _mm512_maskz_loadu_ps(first_lanes(if row < matrix.rows { matrix.cols - col } else { 0 }), cells) }
    };
    for step in 0..steps {
        for (panel, col) in (0..matrix.cols).step_by(LANES).enumerate() {
            lines[panel * steps + step] = line(if BF16 {
                // SAFETY: the caller answers for BF16.
                let halves = unsafe { rounded(read(2 * step, col), read(2 * step + 1, col)) };
                _mm512_castsi512_ps(_mm512_permutexvar_epi16(interleaving, _mm512_castps_si512(halves)))
            } else {
                read(step, col)
            });
        }
    }
}

/// # Safety
///
/// As for [`pack`], and `matrix` must fit its slice.
#[target_feature(enable = "avx512f,avx512bw")]
unsafe fn from_columns<const BF16: bool>(lines: &mut [Line], matrix: View<'_>) {
    let read = |row: usize, col: usize| {
        let cells = matrix.data.as_ptr().wrapping_add(col * matrix.col_stride + row);
        // The same place in the next panel, which is too far away for the processor to foresee.
        _mm_prefetch::<_MM_HINT_T1>(cells.wrapping_add(LANES * matrix.col_stride).cast());
        let count = if col < matrix.cols { matrix.rows.saturating_sub(row) } else { 0 };
        // SAFETY: the mask keeps the load to cells of the matrix.
        unsafe { _mm512_maskz_loadu_ps(first_lanes(count), cells) }
    };
    for (panel, first_col) in lines.chunks_exact_mut(steps::<BF16>(matrix.rows)).zip((0..).step_by(LANES)) {
        for (lines, step) in panel.chunks_mut(LANES).zip((0..).step_by(LANES)) {
            let mut square = [_mm512_setzero_ps(); LANES];
            for (words, col) in square.iter_mut().zip(first_col..) {
                // SAFETY: the caller answers for BF16.
                *words = if BF16 {
                    unsafe { rounded(read(2 * step, col), read(2 * step + LANES, col)) }
                } else {
                    read(step, col)
                };
            }
            for (place, words) in lines.iter_mut().zip(transposed(square)) {
                *place = line(words);
            }
        }
    }
}

#[inline(always)]
fn line(words: __m512) -> Line {
    // SAFETY: a vector is sixteen floats.
    unsafe { std::mem::transmute(words) }
}

/// The values of `low` and then of `high`, each rounded to the nearest bf16.
///
/// # Safety
///
/// The processor must have AVX-512 BF16. This is assembly so that f32 can share the callers, which the intrinsic would
/// confine to such processors.
#[target_feature(enable = "avx512f")]
#[inline]
unsafe fn rounded(low: __m512, high: __m512) -> __m512 {
    let both;
    // SAFETY: the instruction touches only these registers, and the caller has found it.
    unsafe {
        asm!("vcvtne2ps2bf16 {}, {}, {}", lateout(zmm_reg) both, in(zmm_reg) high, in(zmm_reg) low, options(pure, nomem, nostack, preserves_flags));
    }
    both
}

/// Each round interleaves the first eight vectors with the last eight, and four rounds make a transposition.
#[target_feature(enable = "avx512f")]
#[inline]
fn transposed(square: [__m512; LANES]) -> [__m512; LANES] {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    let mut square = square;
    for _ in 0..4 {
        let before = square;
        for pair in 0..LANES / 2 {
            square[2 * pair] = _mm512_permutex2var_ps(before[pair], low, before[pair + 8]);
            square[2 * pair + 1] = _mm512_permutex2var_ps(before[pair], high, before[pair + 8]);
        }
    }
    square
}
