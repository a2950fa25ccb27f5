//! A mixture of experts: a gate weights the experts' outputs for each sequence.

use super::launch::{Argument, Cells, Kernel};
use super::map;
use super::state::Cuda;
use super::value::{Matrix, Value};
use crate::nn::Packing;
use crate::system::error::Result;

/// Uploads a list of the addresses of `matrices`, and gives the list's address.
fn list<'a>(engine: &mut Cuda, matrices: impl Iterator<Item = &'a Matrix>) -> Result<u64> {
    let mut fields = Vec::new();
    matrices.for_each(|matrix| matrix.push_to(&mut fields));
    engine.queue().input(&fields)
}

pub fn mix(engine: &mut Cuda, gate: &Value, parts: &[Value], packing: &Packing) -> Result<Value> {
    let (gate, parts, shape) = (gate.clone(), parts.to_vec(), parts[0].data.shape());
    let (grid, sizes) = ([packing.sequences(), 1, 1], (engine.bounds(packing)?, parts.len(), shape.cols));
    let (y, inputs) = (engine.zeros(shape)?, list(engine, parts.iter().map(|part| &part.data))?);
    engine.queue().launch(Kernel::new("mix_forward", grid, 32).with((&y, &gate.data, inputs, sizes, None::<Cells>)));
    Ok(engine.record(y, packing.rows(), move |engine, dy| {
        let (dy, d_gate) = (map::sum(engine, dy, None)?, engine.zeros(gate.data.shape())?);
        let slopes: Vec<Matrix> = parts.iter().map(|_| engine.zeros(shape)).collect::<Result<_>>()?;
        let both = list(engine, parts.iter().map(|part| &part.data).chain(&slopes))?;
        engine.queue().launch(Kernel::new("mix_backward", grid, 32).with((&d_gate, &gate.data, both, sizes, &dy)));
        gate.gradient.add(d_gate);
        parts.iter().zip(slopes).for_each(|(part, slope)| part.gradient.add(slope));
        Ok(())
    }))
}
