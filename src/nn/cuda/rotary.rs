//! Rotary positions.

use super::launch::Kernel;
use super::map;
use super::state::Cuda;
use super::value::{Matrix, Value};
use crate::system::error::Result;

pub fn rotate(engine: &mut Cuda, x: &Value, angles: &Value) -> Result<Value> {
    let (y, angles, input_gradient) =
        (turn(engine, &x.data, &angles.data, 1.0)?, angles.data.clone(), x.gradient.clone());
    // The gradient of a rotation is the opposite rotation.
    Ok(engine.record(y, x.rows, move |engine, parts| {
        let dy = map::sum(engine, parts, None)?;
        input_gradient.add(turn(engine, &dy, &angles, -1.0)?);
        Ok(())
    }))
}

/// Rotates the queries and the keys in `x`. `direction` is 1 or -1.
fn turn(engine: &mut Cuda, x: &Matrix, angles: &Matrix, direction: f32) -> Result<Matrix> {
    let out = engine.matrix(x.shape())?;
    let kernel = Kernel::new("rotate", [x.rows, 1, 1], 256);
    engine.queue().launch(kernel.with((&out, x, angles, x.cols, angles.cols, direction)));
    Ok(out)
}
