//! The recurrence of an LSTM, in f32 whatever the precision of the other products.

use super::launch::{Kernel, Operand};
use super::map;
use super::state::Cuda;
use super::value::{Shape, Value};
use crate::nn::{Packing, Param};
use crate::system::error::{Error, Result};

const MOST_UNITS: usize = 64;

pub fn lstm(engine: &mut Cuda, inputs: &Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Value> {
    let (rows, units, input_gradient) = (inputs.data.rows, inputs.data.cols / 4, inputs.gradient.clone());
    if units > MOST_UNITS {
        return Err(Error::failure(format!("the CUDA engine's LSTM has at most {MOST_UNITS} units")));
    }
    let (states, gates) = (Shape::f32(rows, units), Shape::f32(rows, 4 * units));
    let (y, hidden_before) = (engine.zeros(states)?, engine.zeros(states)?);
    let saved = [engine.matrix(gates)?, hidden_before.clone(), engine.matrix(states)?];
    let shared = (engine.store.values(recurrent), saved, engine.bounds(packing)?, units, reverse);
    let grid = [packing.sequences(), 1, 1];
    engine.queue().launch(Kernel::new("lstm_forward", grid, 4 * MOST_UNITS).with((&y, &inputs.data, &shared)));
    Ok(engine.record(y, inputs.rows, move |engine, parts| {
        let (dy, d_gates) = (map::sum(engine, parts, None)?, engine.zeros(gates)?);
        engine.queue().launch(Kernel::new("lstm_backward", grid, 4 * MOST_UNITS).with((&d_gates, &dy, &shared)));
        let (gradient, add) = engine.store.gradient_to_write(&[recurrent]);
        let gradient = Operand::new(gradient, 4 * units, units);
        engine.multiply(gradient, d_gates.operand().transposed(), hidden_before.operand(), add);
        input_gradient.add(d_gates);
        Ok(())
    }))
}
