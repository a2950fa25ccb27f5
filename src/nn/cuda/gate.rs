//! Gated linear units.

use super::launch::{Cells, Kernel};
use super::map;
use super::state::Cuda;
use super::value::{Shape, Value};
use crate::nn::Activation;
use crate::system::error::Result;

/// The activation of each row's left half, times its right half.
pub fn gated(engine: &mut Cuda, x: &Value, activation: Activation) -> Result<Value> {
    let (input, input_gradient, half) = (x.data.clone(), x.gradient.clone(), x.data.cols / 2);
    let y = engine.matrix(Shape { cols: half, ..input.shape() })?;
    let kernel = Kernel::new("gated_activation", [input.rows, 1, 1], 256).with((activation as usize, half));
    engine.queue().launch(kernel.clone().with((&y, &input, None::<Cells>)));
    Ok(engine.record(y, x.rows, move |engine, parts| {
        let (dy, dx) = (map::sum(engine, parts, None)?, engine.matrix(input.shape())?);
        engine.queue().launch(kernel.with((&dx, &input, &dy)));
        input_gradient.add(dx);
        Ok(())
    }))
}
