//! Loops and elementary functions in a form that the compiler vectorises.
//!
//! They are all inlined into a [`vectorised`] block, which is compiled once per instruction set and chosen at run time.

/// Evaluates an expression with the widest vector instructions that this processor has.
macro_rules! vectorised {
    ($body:expr) => {
        $crate::system::simd::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;

/// The closure must be `FnOnce`. Any other kind is called through a shim that is not inlined, and would then be compiled
/// without the vector instructions.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

const LANES: usize = 16;

/// The sum of `term` over pairs. It keeps a fixed number of partial sums, so every instruction set rounds alike.
#[inline(always)]
pub fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut partial = [0.0f32; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            partial[lane] += term(a[lane], b[lane]);
        }
    }
    let mut total = fold_lanes(partial);
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    total
}

/// This is never inlined, because a compiler that sees this sum vectorises the loop before it with only two lanes.
#[inline(never)]
fn fold_lanes(partial: [f32; LANES]) -> f32 {
    let quarter: [f32; 4] = std::array::from_fn(|i| (partial[i] + partial[i + 8]) + (partial[i + 4] + partial[i + 12]));
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}

#[inline(always)]
pub fn sum(a: &[f32]) -> f32 {
    sum_pairs(a, a, |a, _| a)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

#[cfg(feature = "train")]
#[inline(always)]
pub fn add_to(total: &mut [f32], part: &[f32]) {
    for (total, part) in total.iter_mut().zip(part) {
        *total += part;
    }
}

#[cfg(feature = "train")]
#[inline(always)]
pub fn add_scaled(total: &mut [f32], part: &[f32], scale: f32) {
    for (total, part) in total.iter_mut().zip(part) {
        *total = part.mul_add(scale, *total);
    }
}

/// A polynomial by Horner's rule, highest power first.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut total = coefficients[0];
    for coefficient in &coefficients[1..] {
        total = total.mul_add(x, *coefficient);
    }
    total
}

/// e^x to about one part in 10^7. Below e^-60 it gives 0, which keeps slow subnormal numbers out of later products.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let bounded = if x > 88.0 { 88.0 } else { x };
    let shifted = bounded.mul_add(std::f32::consts::LOG2_E, ROUND);
    let whole = shifted - ROUND;
    let rest = whole.mul_add(-LN_2_LOW, whole.mul_add(-LN_2_HIGH, bounded));
    let series = polynomial(rest, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -60.0 { 0.0 } else { series * power }
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[cfg(feature = "train")]
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // Near zero the closed form cancels, so the Taylor series takes over.
    let series = x * polynomial(x * x, [62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
    if x.abs() < 0.3 { series } else { 1.0 - 2.0 / (exp(2.0 * x) + 1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elementary_functions_match_the_standard_library() {
        for step in -5900..8800 {
            let x = step as f32 / 100.0;
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "exp({x})");
            assert!((f64::from(tanh(x)) - f64::from(x).tanh()).abs() < 2e-7, "tanh({x})");
        }
        assert_eq!((exp(f32::NEG_INFINITY), exp(-1e30), tanh(1e30), tanh(-1e30)), (0.0, 0.0, 1.0, -1.0));
        assert!(exp(f32::NAN).is_nan() && tanh(f32::NAN).is_nan());
    }
}
