//! The loss of an answer's start and end, on sequences padded to one length.

use candle_core::Tensor;

use super::{Plain, attention, log_softmax};
use crate::nn::Spans;
use crate::system::error::Result;

/// One for each sequence.
pub fn losses(engine: &mut Plain, output: &Tensor, spans: &Spans) -> Result<Tensor> {
    let (count, longest) = (spans.packing.sequences(), spans.packing.longest());
    let padding = spans.packing.spans().flat_map(|rows| (0..longest).map(move |place| f32::from(place >= rows.len())));
    let padding = (Tensor::from_iter(padding, &engine.device)?.reshape((count, 1, longest))? * -1e30)?;
    let scores = attention::pad(engine, output, &spans.packing)?.transpose(1, 2)?.contiguous()?;
    let logs = log_softmax(&scores.broadcast_add(&padding)?)?; // [sequences, 2, longest]
    let gold: Vec<u32> = spans.gold.iter().flat_map(|gold| [gold.start as u32, gold.end as u32]).collect();
    let losses = (logs.gather(&engine.indices(&gold)?.reshape((count, 2, 1))?, 2)?.sum((1, 2))? * -0.5)?;
    if spans.gold.iter().all(|gold| gold.length_penalty == 0.0) {
        return Ok(losses);
    }

    let mut costs = vec![0f32; count * longest * longest];
    for (costs, &gold) in costs.chunks_exact_mut(longest * longest).zip(&spans.gold) {
        for (distance, cost) in spans.costs(gold) {
            (distance..longest).enumerate().for_each(|(start, end)| costs[start * longest + end] = cost);
        }
    }
    let costs = Tensor::from_vec(costs, (count, longest, longest), &engine.device)?;
    let [starts, ends] = [0, 1].map(|side| logs.narrow(1, side, 1)?.exp());
    Ok((losses + (starts?.matmul(&costs)? * ends?)?.sum((1, 2))?)?)
}
