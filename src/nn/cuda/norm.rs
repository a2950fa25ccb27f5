//! LayerNorm, fused with the bias of the layer before it, dropout and the residual.

use super::launch::Kernel;
use super::state::Cuda;
use super::value::{Shape, Value};
use super::{map, sums};
use crate::nn::{Norm, Param};
use crate::system::error::Result;

/// The number of rows that one block of each kernel handles. They must agree with norm.cuh.
const FORWARD_ROWS: usize = 4;
const BACKWARD_ROWS: usize = 8;

/// `LayerNorm(dropout(x + shift) + residual)`.
pub fn norm(engine: &mut Cuda, x: &Value, shift: Option<Param>, residual: Option<&Value>, norm: Norm) -> Result<Value> {
    let mask = if norm.after_dropout { engine.draw_mask()? } else { None };
    let input @ Shape { rows, cols, .. } = x.data.shape();
    let (threads, rounded_shape) = ((cols / 4).next_multiple_of(32), engine.for_products(rows, cols));
    let y = engine.matrix(Shape::f32(rows, cols))?;
    let rounded = rounded_shape.bf16.then(|| engine.matrix(rounded_shape)).transpose()?;
    let standard = engine.training().then(|| engine.matrix(rounded_shape)).transpose()?;
    let scales = engine.training().then(|| engine.matrix(Shape::f32(rows, 1))).transpose()?;
    let (gain, bias) = (engine.store.values(norm.gain), norm.bias.map(|bias| engine.store.values(bias)));
    let kernel = Kernel::new("norm_forward", [rows / FORWARD_ROWS, 1, 1], threads)
        .with((&y, &rounded, &standard, &scales))
        .with((&x.data, shift.map(|shift| engine.store.values(shift)), residual.map(|value| &value.data)))
        .with((gain, bias, mask, norm.epsilon, cols));
    engine.queue().launch(kernel);

    let (input_gradient, residual_gradient) = (x.gradient.clone(), residual.map(|value| value.gradient.clone()));
    let value = engine.record(y, x.rows, move |engine, parts| {
        let (dy, blocks) = (map::two_parts(engine, parts)?, rows / BACKWARD_ROWS);
        let dx = engine.matrix(input)?;
        let d_residual = residual_gradient.as_ref().map(|_| engine.matrix(Shape::f32(rows, cols))).transpose()?;
        let sums = engine.matrix(Shape::f32(blocks, 3 * cols))?;
        let kernel = Kernel::new("norm_backward", [blocks, 1, 1], threads).with((&dx, &d_residual, &sums, &dy));
        engine.queue().launch(kernel.with((standard, scales, gain, mask, cols)));
        input_gradient.add(dx);
        residual_gradient.into_iter().zip(d_residual).for_each(|(gradient, part)| gradient.add(part));
        let mut params = [Some(norm.gain), norm.bias, shift].into_iter().enumerate();
        params
            .try_for_each(|(nth, param)| param.map_or(Ok(()), |param| sums::defer(engine, &sums, nth * cols, &[param])))
    });
    Ok(Value { rounded, ..value })
}
