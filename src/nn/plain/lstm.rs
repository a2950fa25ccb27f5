//! The recurrence of an LSTM on tensors.

use candle_core::{DType, Tensor};

use super::tensors::{Plain, sigmoid};
use crate::nn::{Packing, Param};
use crate::system::error::Result;

pub fn lstm(engine: &Plain, inputs: &Tensor, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Tensor> {
    let (recurrent, sequences) = (engine.param(recurrent).t()?, packing.sequences());
    let mut hidden = Tensor::zeros((sequences, inputs.dim(1)? / 4), DType::F32, &engine.device)?;
    let mut cell = hidden.clone();
    // `places` says where each token's state lies among those of all steps. A sequence that has ended still takes
    // the remaining steps, but those states are never read.
    let (mut states, mut places) = (Vec::new(), vec![0; packing.rows()]);
    for time in 0..packing.longest() {
        let mut rows = vec![0; sequences];
        for (sequence, row) in packing.rows_at(time, reverse).enumerate() {
            if let Some(row) = row {
                (rows[sequence], places[row]) = (row as u32, (time * sequences + sequence) as u32);
            }
        }
        let gates = (engine.rows(inputs, &rows)? + engine.multiplying(|| hidden.matmul(&recurrent))?)?.chunk(4, 1)?;
        cell = ((sigmoid(&gates[1])? * cell)? + (sigmoid(&gates[0])? * gates[2].tanh()?)?)?;
        hidden = (sigmoid(&gates[3])? * cell.tanh()?)?;
        states.push(hidden.clone());
    }
    engine.rows(&Tensor::cat(&states, 0)?, &places)
}
