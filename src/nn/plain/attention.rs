//! Attention as batched products, for which each sequence is padded to the length of the longest in its batch.

use std::ops::Range;

use candle_core::Tensor;

use super::tensors::{Plain, log_softmax};
use crate::nn::{Attention, Engine, Packing};
use crate::system::error::Result;

/// `[rows, cols]` to `[sequences, longest, cols]`. A sequence is padded with its own last row.
pub fn pad(engine: &Plain, x: &Tensor, packing: &Packing) -> Result<Tensor> {
    let longest = packing.longest();
    let padded = |span: Range<usize>| (0..longest).map(move |i| (span.start + i).min(span.end - 1) as u32);
    let rows: Vec<u32> = packing.spans().flat_map(padded).collect();
    Ok(engine.rows(x, &rows)?.reshape((packing.sequences(), longest, ()))?)
}

/// `[rows, cols]` to `[sequences, heads, longest, size]`.
fn by_head(engine: &Plain, x: &Tensor, packing: &Packing, heads: usize) -> Result<Tensor> {
    let shape = (packing.sequences(), packing.longest(), heads, ());
    Ok(pad(engine, x, packing)?.reshape(shape)?.transpose(1, 2)?.contiguous()?)
}

/// For each cell of the padded `[sequences, heads, queries, keys]`, the index that it would have without padding. A
/// cell of padding gets the index of the nearest real cell.
fn packed_places<'a>(queries: &'a Packing, keys: &'a Packing, heads: usize) -> impl Iterator<Item = usize> + 'a {
    let (rows, cols) = (queries.longest(), keys.longest());
    let sequences = queries.spans().zip(keys.spans()).scan(0, move |next, (q, k)| {
        let first = std::mem::replace(next, *next + heads * q.len() * k.len());
        Some((first, q.len(), k.len()))
    });
    sequences.flat_map(move |(first, q, k)| {
        (0..heads * rows * cols).map(move |cell| {
            let (head, i, j) = (cell / (rows * cols), cell / cols % rows, cell % cols);
            first + (head * q + i.min(q - 1)) * k + j.min(k - 1)
        })
    })
}

/// With a `window`, query i attends only to the keys from `i - window` to `i + window`.
pub fn attend(engine: &mut Plain, attention: &Attention<'_, Tensor>, window: Option<usize>) -> Result<Tensor> {
    let &Attention { queries, keys, heads, .. } = attention;
    let (sequences, rows, cols) = (keys.sequences(), queries.longest(), keys.longest());
    let query = by_head(engine, attention.query, queries, heads)?;
    let (key, value) = (by_head(engine, attention.key, keys, heads)?, by_head(engine, attention.value, keys, heads)?);
    let size = query.dim(3)?;

    let mut scores = engine.multiplying(|| query.matmul(&key.t()?))?; // [sequences, heads, rows, cols]
    for term in attention.relative {
        let table = term.table.reshape(((), heads, size))?.permute((1, 2, 0))?.contiguous()?; // [heads, size, entries]
        let query = by_head(engine, term.query, queries, heads)?;
        let all = engine.multiplying(|| query.broadcast_matmul(&table))?;
        let index: Vec<u32> = packed_places(queries, keys, 1).map(|place| term.index[place]).collect();
        let index = engine.indices(&index)?.reshape((sequences, 1, rows, cols))?.broadcast_as(scores.shape())?;
        scores = (scores + all.gather(&index.contiguous()?, 3)?)?;
    }
    let hidden = |span: Range<usize>| (0..cols).map(move |j| if j < span.len() { 0.0 } else { -1e30 });
    let padding = engine.constant(&keys.spans().flat_map(hidden).collect::<Vec<f32>>(), cols)?;
    let mut scores = (scores / (size as f64).sqrt())?.broadcast_add(&padding.reshape((sequences, 1, 1, cols))?)?;
    if let Some(window) = window.filter(|window| window + 1 < cols) {
        let far = (0..rows * cols).map(|cell| if (cell / cols).abs_diff(cell % cols) > window { -1e30 } else { 0.0 });
        scores = scores.broadcast_add(&engine.constant(&far.collect::<Vec<f32>>(), cols)?)?;
    }
    let mut probabilities = log_softmax(&scores)?.exp()?;
    if let Some(mask) = engine.masks.draw() {
        probabilities = engine.masked(&probabilities, mask, packed_places(queries, keys, heads))?;
    }

    let mixed = engine.multiplying(|| probabilities.matmul(&value))?;
    let mixed = mixed.transpose(1, 2)?.reshape((sequences * rows, heads * size))?;
    let real = queries.spans().enumerate().flat_map(|(i, span)| (0..span.len()).map(move |j| (i * rows + j) as u32));
    engine.rows(&mixed, &real.collect::<Vec<u32>>())
}

pub fn rotate(joined: &Tensor, angles: &Tensor) -> Result<Tensor> {
    let ((rows, cols), half) = (joined.dims2()?, angles.dim(1)? / 2);
    // The heads of the queries and of the keys, each as its two halves: [rows, 2 * heads, half].
    let halves = joined.narrow(1, 0, cols / 3 * 2)?.reshape((rows, (), 2 * half))?.chunk(2, 2)?;
    let angles = angles.unsqueeze(1)?.chunk(2, 2)?;
    let (a, b, cos, sin) = (&halves[0], &halves[1], &angles[0], &angles[1]);
    let first = (a.broadcast_mul(cos)? - b.broadcast_mul(sin)?)?;
    let second = (b.broadcast_mul(cos)? + a.broadcast_mul(sin)?)?;
    let turned = Tensor::cat(&[first, second], 2)?.reshape((rows, ()))?;
    Ok(Tensor::cat(&[turned, joined.narrow(1, cols / 3 * 2, cols / 3)?.contiguous()?], 1)?)
}
