//! Attention over packed sequences: a small block of scores for each sequence and head, and no padding.

use std::ops::Range;

use super::buffer::Buffer;
use super::cores::{PART, share};
use super::matmul::matmul;
use super::norm::apply_mask;
use super::tape::Fused;
use super::value::Value;
use super::view::{View, ViewMut};
use crate::nn::mask::Mask;
use crate::nn::{Packing, Relative};
use crate::system::simd::{add_scaled, dot, exp, sum, vectorised};

/// One head of one sequence.
struct Block {
    queries: Range<usize>,
    keys: Range<usize>,
    /// The head's columns.
    cols: Range<usize>,
    /// Where its scores lie among those of all blocks.
    scores: Range<usize>,
    /// Where its sequence starts in a relative term's index.
    first_pair: usize,
}

impl Block {
    fn all(queries: &Packing, keys: &Packing, heads: usize, size: usize) -> Vec<Self> {
        let (mut blocks, mut first_pair) = (Vec::new(), 0);
        for (queries, keys) in queries.spans().zip(keys.spans()) {
            let pairs = queries.len() * keys.len();
            for head in 0..heads {
                let first = first_pair * heads + head * pairs;
                let (cols, scores) = (head * size..(head + 1) * size, first..first + pairs);
                blocks.push(Self { queries: queries.clone(), keys: keys.clone(), cols, scores, first_pair });
            }
            first_pair += pairs;
        }
        blocks
    }

    /// This head's part of `rows` of a matrix.
    fn view<'a>(&self, matrix: View<'a>, rows: &Range<usize>) -> View<'a> {
        matrix.part(rows.clone(), self.cols.clone())
    }

    #[inline(always)]
    fn cells(&self, width: usize, row: usize) -> Range<usize> {
        row * width + self.cols.start..row * width + self.cols.end
    }

    /// For each score, in order: the row of its query, and its row in a relative term's table.
    #[inline(always)]
    fn relative_rows<'a>(&'a self, index: &'a [u32]) -> impl Iterator<Item = (usize, usize)> + 'a {
        index[self.first_pair..][..self.scores.len()]
            .iter()
            .enumerate()
            .map(move |(pair, &row)| (self.queries.start + pair / self.keys.len(), row as usize))
    }
}

/// Turns each row of `scores`, times `scale`, into probabilities.
#[inline(always)]
fn softmax(scores: &mut [f32], keys: usize, scale: f32) {
    for row in scores.chunks_exact_mut(keys) {
        let top = row.iter().fold(f32::NEG_INFINITY, |top, &score| if score > top { score } else { top });
        row.iter_mut().for_each(|score| *score -= top);
    }
    // Rows are short, so the exponentials run over the whole block to fill the vectors.
    for score in scores.iter_mut() {
        *score = exp(*score * scale);
    }
    for row in scores.chunks_exact_mut(keys) {
        let share = sum(row).recip();
        row.iter_mut().for_each(|score| *score *= share);
    }
}

/// Removes the scores of the keys that are more than `window` from their query.
fn hide_far_keys(scores: &mut [f32], keys: usize, window: usize) {
    for (query, row) in scores.chunks_exact_mut(keys).enumerate() {
        row[..query.saturating_sub(window)].fill(f32::NEG_INFINITY);
        row[keys.min(query + window + 1)..].fill(f32::NEG_INFINITY);
    }
}

/// Finds the queries, the keys and the values among the columns of `inputs`.
fn thirds(inputs: &[Value], width: usize) -> [View<'_>; 3] {
    let whole = inputs.iter().map(|input| View::new(&input.data, input.cols));
    let parts = whole.flat_map(|of| (0..of.cols).step_by(width).map(move |col| of.part(0..of.rows, col..col + width)));
    let parts: Vec<View<'_>> = parts.collect();
    [parts[0], parts[1], parts[2]]
}

/// Cuts the matrix `rest` into each block's part. `rows` gives a block's number of rows in it.
fn cut<'a>(mut rest: ViewMut<'a>, blocks: &[Block], rows: fn(&Block) -> usize) -> Vec<ViewMut<'a>> {
    let (width, mut parts) = (rest.cols(), Vec::with_capacity(blocks.len()));
    for heads in blocks.chunks(blocks.first().map_or(1, |block| width / block.cols.len())) {
        let mut sequence = rest.take_rows(rows(&heads[0]));
        parts.extend(heads.iter().map(|block| sequence.take_cols(block.cols.len())));
    }
    parts
}

/// Does `work` on each block, with its part of `scores`, its item of `outputs`, and scratch memory as long as its scores.
fn for_each_block<T: Send>(
    blocks: &[Block],
    mut scores: &mut [f32],
    outputs: impl IntoIterator<Item = T>,
    work: impl Fn(&Block, &mut [f32], T, &mut [f32]) + Sync,
) {
    // A score takes far more work than copying a float, so a thread takes fewer than `PART` of them at a time.
    let mut parts: Vec<Vec<(&Block, &mut [f32], T)>> = Vec::new();
    for (block, output) in blocks.iter().zip(outputs) {
        let own;
        (own, scores) = std::mem::take(&mut scores).split_at_mut(block.scores.len());
        match parts.last_mut() {
            Some(part) if block.scores.end - part[0].0.scores.start <= PART / 4 => part.push((block, own, output)),
            _ => parts.push(vec![(block, own, output)]),
        }
    }
    let largest = blocks.iter().map(|block| block.scores.len()).max().unwrap_or(0);
    share(parts.into_iter(), |part| {
        let mut scratch = Buffer::stale(largest);
        for (block, scores, output) in part {
            work(block, scores, output, &mut scratch[..block.scores.len()]);
        }
    });
}

/// The columns of `inputs`, taken in order, are the queries, the keys and the values.
pub fn attend(
    engine: &mut Fused,
    inputs: Vec<Value>,
    (queries, keys, heads): (&Packing, &Packing, usize),
    relative: &[Relative<'_, Value>],
    window: Option<usize>,
) -> Value {
    let relative: Vec<(Value, Value, Vec<u32>)> =
        relative.iter().map(|term| (term.query.clone(), term.table.clone(), term.index.to_vec())).collect();
    let width = inputs.iter().map(|input| input.cols).sum::<usize>() / 3;
    let blocks = Block::all(queries, keys, heads, width / heads);
    let scale = ((width / heads) as f32).sqrt().recip();
    let mask = engine.masks.draw().unwrap_or(Mask::NONE);

    let [query, key, value] = thirds(&inputs, width);
    let terms: Vec<_> =
        relative.iter().map(|(query, table, index)| (&query.data[..], &table.data[..], index)).collect();
    let mut out = Buffer::stale(query.rows * width);
    let mut probabilities = Buffer::stale(blocks.last().map_or(0, |block| block.scores.end));
    let outputs = cut(ViewMut::new(&mut out, width), &blocks, |block| block.queries.len());
    for_each_block(&blocks, &mut probabilities, outputs, |block, scores, out, kept| {
        let keys = block.keys.len();
        let (q, k) = (block.view(query, &block.queries), block.view(key, &block.keys));
        matmul(ViewMut::new(scores, keys), false, q, k.transposed());
        if let Some(window) = window {
            hide_far_keys(scores, keys, window);
        }
        vectorised!({
            for (query, table, index) in &terms {
                for (score, (q, t)) in scores.iter_mut().zip(block.relative_rows(index)) {
                    *score += dot(&query[block.cells(width, q)], &table[block.cells(width, t)]);
                }
            }
            softmax(scores, keys, scale);
            apply_mask(kept, scores, mask, block.scores.start);
        });
        matmul(out, false, View::new(kept, keys), block.view(value, &block.keys));
    });

    engine.record(out, width, move |d_out, _| {
        let [query, key, value] = thirds(&inputs, width);
        let mut gradients: Vec<Buffer> = inputs.iter().map(|input| Buffer::stale(input.data.len())).collect();
        let mut parts = Vec::new();
        for (gradient, input) in gradients.iter_mut().zip(&inputs) {
            let mut rest = ViewMut::new(gradient, input.cols);
            parts.extend((0..input.cols / width).map(|_| rest.take_cols(width)));
        }
        let [dv, dk] = [(); 2].map(|()| cut(parts.remove(parts.len() - 1), &blocks, |block| block.keys.len()));
        let outputs = cut(parts.remove(0), &blocks, |block| block.queries.len()).into_iter().zip(dk).zip(dv);
        let mut d_scores = Buffer::stale(probabilities.len());
        for_each_block(&blocks, &mut d_scores, outputs, |block, ds, ((dq, dk), dv), scratch| {
            let (keys, p) = (block.keys.len(), &probabilities[block.scores.clone()]);
            let d_out = block.view(View::new(&d_out, width), &block.queries);

            vectorised!(apply_mask(scratch, p, mask, block.scores.start));
            matmul(dv, false, View::new(scratch, keys).transposed(), d_out);
            matmul(ViewMut::new(scratch, keys), false, d_out, block.view(value, &block.keys).transposed());
            vectorised!({
                apply_mask(ds, scratch, mask, block.scores.start);
                for (ds, p) in ds.chunks_exact_mut(keys).zip(p.chunks_exact(keys)) {
                    let along = dot(ds, p);
                    ds.iter_mut().zip(p).for_each(|(ds, p)| *ds = (*ds - along) * p * scale);
                }
            });
            let ds = View::new(ds, keys);
            matmul(dq, false, ds, block.view(key, &block.keys));
            matmul(dk, false, ds.transposed(), block.view(query, &block.queries));
        });
        for (query, table, index) in &relative {
            add_relative_gradients(query, table, index, &blocks, heads, &d_scores);
        }
        inputs.iter().zip(gradients).for_each(|(input, gradient)| input.gradient.add(gradient));
    })
}

/// Every sequence adds to the same rows of `table`, so threads divide this work by head and not by sequence.
fn add_relative_gradients(
    query: &Value,
    table: &Value,
    index: &[u32],
    blocks: &[Block],
    heads: usize,
    d_scores: &[f32],
) {
    let (width, queries, rows) = (query.cols, &query.data[..], &table.data[..]);
    let (mut d_query, mut d_table) = (Buffer::zeros(queries.len()), Buffer::zeros(rows.len()));
    let [mut of_query, mut of_table] = [&mut d_query, &mut d_table].map(|data| ViewMut::new(data, width));
    let parts = (0..heads).map(|head| (head, of_query.take_cols(width / heads), of_table.take_cols(width / heads)));
    share(parts, |(head, mut d_query, mut d_table)| {
        vectorised!(for block in blocks.iter().skip(head).step_by(heads) {
            for (&ds, (q, t)) in d_scores[block.scores.clone()].iter().zip(block.relative_rows(index)) {
                add_scaled(d_query.row(q), &rows[block.cells(width, t)], ds);
                add_scaled(d_table.row(t), &queries[block.cells(width, q)], ds);
            }
        });
    });
    query.gradient.add(d_query);
    table.gradient.add(d_table);
}
