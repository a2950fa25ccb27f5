//! Operations on each cell: bias, activation and dropout, and the sum of a gradient's parts.

use super::launch::{Cells, Kernel};
use super::state::Cuda;
use super::sums;
use super::value::{Matrix, Shape, Value};
use crate::nn::{Activation, Param, Precision};
use crate::system::error::Result;

/// The number of rows that one block of the kernel handles.
const BLOCK_ROWS: usize = 32;

/// `dropout(activation(x + bias))`.
pub struct Map {
    /// No bias, or biases that lie next to each other in memory and together are as wide as `x`.
    pub biases: Vec<Param>,
    pub activation: Activation,
    pub mask: Option<u64>,
    pub gradient_factor: f32,
}

impl Default for Map {
    fn default() -> Self {
        Self { biases: Vec::new(), activation: Activation::Identity, mask: None, gradient_factor: 1.0 }
    }
}

impl Map {
    /// Starts a kernel with the arguments that the forward and the backward pass share.
    fn kernel(&self, engine: &Cuda, name: &'static str, shape: Shape, [out, x]: [Option<&Matrix>; 2]) -> Kernel {
        let bias = self.biases.first().map(|&bias| engine.store.values(bias));
        let kernel = Kernel::new(name, [shape.rows / BLOCK_ROWS, shape.column_blocks(), 1], 256);
        kernel.with((out, x, bias, self.mask, self.activation as usize, shape.cols))
    }
}

pub fn map(engine: &mut Cuda, x: &Value, map: Map) -> Result<Value> {
    let shape = x.data.shape();
    let y = engine.matrix(shape)?;
    let kernel = map.kernel(engine, "map_forward", shape, [Some(&y), Some(&x.data)]);
    engine.queue().launch(kernel.with([None::<Cells>; 4]));

    let input = (map.activation != Activation::Identity).then(|| x.data.clone());
    let input_gradient = x.gradient.clone();
    Ok(engine.record(y, x.rows, move |engine, parts| {
        let (first, second) = two_parts(engine, parts)?;
        let is_linear = input.is_none() && map.mask.is_none() && map.gradient_factor == 1.0;
        let passes_through = is_linear && second.is_none() && first.cells.bf16 == shape.bf16;
        let dx = if passes_through { None } else { Some(engine.matrix(shape)?) };
        let sums = (!map.biases.is_empty()).then(|| engine.matrix(Shape::f32(shape.rows / BLOCK_ROWS, shape.cols)));
        let sums = sums.transpose()?;
        let kernel = map.kernel(engine, "map_backward", shape, [dx.as_ref(), input.as_ref()]);
        engine.queue().launch(kernel.with((&first, &second, map.gradient_factor, &sums)));
        input_gradient.add(dx.unwrap_or(first));
        sums.map_or(Ok(()), |sums| sums::defer(engine, &sums, 0, &map.biases))
    }))
}

/// `x` in the number format that matrix products read. It is converted only if no copy in that format exists.
pub fn as_factor(engine: &mut Cuda, x: &Value) -> Result<Matrix> {
    let bf16 = engine.precision == Precision::Bf16;
    sum(engine, vec![x.rounded.as_ref().unwrap_or(&x.data).clone()], Some(bf16))
}

/// The sum is in f32 whatever the trial's precision, because it is the residual stream.
pub fn add(engine: &mut Cuda, a: &Value, b: &Value) -> Result<Value> {
    let y = sum(engine, vec![a.data.clone(), b.data.clone()], Some(false))?;
    let gradients = [a.gradient.clone(), b.gradient.clone()];
    Ok(engine.record(y, a.rows, move |engine, parts| {
        let dy = sum(engine, parts, None)?;
        gradients.iter().for_each(|gradient| gradient.add(dy.clone()));
        Ok(())
    }))
}

/// The sum of one or more matrices of one size. `bf16` says which number format it must have, if that matters.
pub fn sum(engine: &mut Cuda, mut parts: Vec<Matrix>, bf16: Option<bool>) -> Result<Matrix> {
    if parts.len() == 1 && bf16.is_none_or(|bf16| bf16 == parts[0].cells.bf16) {
        return Ok(parts.remove(0));
    }
    let (first, second) = two_parts(engine, parts)?;
    let total = engine.matrix(Shape { bf16: bf16.unwrap_or(false), ..first.shape() })?;
    let kernel = Map::default().kernel(engine, "map_backward", total.shape(), [Some(&total), None]);
    engine.queue().launch(kernel.with((&first, &second, 1f32, None::<Cells>)));
    Ok(total)
}

/// Reduces the parts of a gradient to at most two, which a kernel can add as it reads them.
pub fn two_parts(engine: &mut Cuda, mut parts: Vec<Matrix>) -> Result<(Matrix, Option<Matrix>)> {
    let first = parts.remove(0);
    Ok((first, if parts.is_empty() { None } else { Some(sum(engine, parts, None)?) }))
}
