//! Linear layers. Several layers run as one matrix product if they read the same input and their weights lie next to
//! each other in memory.

use super::launch::{Cells, Operand};
use super::map::{self, Map};
use super::state::Cuda;
use super::value::{Shape, Value};
use crate::nn::{Activation, Linear, Param, Precision};
use crate::system::error::Result;

/// A layer with fewer outputs than this is taken for a task's head. Its scores stay in f32, because rounding them to
/// bf16 would turn close scores into ties.
const FEWEST_BF16_OUTPUTS: usize = 16;

/// The outputs of `layers` side by side.
pub fn linear(engine: &mut Cuda, x: &Value, layers: &[Linear], activation: Activation) -> Result<Value> {
    let product = product(engine, x, layers)?;
    let biases: Vec<Param> = layers.iter().filter_map(|layer| layer.bias).collect();
    if biases.is_empty() && activation == Activation::Identity {
        return Ok(product);
    }
    map::map(engine, &product, Map { biases, activation, ..Map::default() })
}

/// Whether `layers` can run as one.
pub fn are_joinable(engine: &Cuda, layers: &[Linear]) -> bool {
    let weights: Vec<Param> = layers.iter().map(|layer| layer.weight).collect();
    let biases: Option<Vec<Param>> = layers.iter().map(|layer| layer.bias).collect();
    layers.iter().all(|layer| !layer.inputs_first)
        && engine.store.are_neighbours(&weights)
        && biases.is_some_and(|biases| engine.store.are_neighbours(&biases))
}

/// `x` times the weights of `layers`, without their biases.
pub fn product(engine: &mut Cuda, x: &Value, layers: &[Linear]) -> Result<Value> {
    let (weights, inputs_first): (Vec<Param>, _) =
        (layers.iter().map(|layer| layer.weight).collect(), layers[0].inputs_first);
    let rows = weights.iter().map(|&weight| engine.store.slot(weight).rows).sum();
    let cols = engine.store.slot(weights[0]).cols;
    let stored = move |cells: Cells| Operand::new(cells, rows, cols);
    let weight = stored(engine.store.factor(weights[0])?);
    let weight = if inputs_first { weight } else { weight.transposed() }; // [inputs, outputs]

    let input = map::as_factor(engine, x)?;
    let shape = engine.for_products(input.rows, weight.cols);
    let y = engine.matrix(Shape { bf16: shape.bf16 && shape.cols >= FEWEST_BF16_OUTPUTS, ..shape })?;
    engine.multiply(y.operand(), input.operand(), weight, false);

    let input_gradient = x.gradient.clone();
    Ok(engine.record(y, x.rows, move |engine, parts| {
        let dy = map::sum(engine, parts, Some(engine.precision == Precision::Bf16))?;
        let (gradient, add) = engine.store.gradient_to_write(&weights);
        let (left, right) = if inputs_first { (&input, &dy) } else { (&dy, &input) };
        engine.multiply(stored(gradient), left.operand().transposed(), right.operand(), add);
        if input_gradient.is_wanted() {
            let dx = engine.matrix(input.shape())?;
            engine.multiply(dx.operand(), dy.operand(), weight.transposed(), false);
            input_gradient.add(dx);
        }
        Ok(())
    }))
}
