//! Attention over packed sequences: a small block of scores for each sequence and head, and no padding.

use std::ops::Range;

use super::matmul::{View, matmul};
use super::norm::apply_mask;
use super::simd::{add_scaled, dot, exp, sum, vectorised};
use super::{Buffer, Fused, Value};
use crate::nn::Attention;
use crate::nn::mask::Mask;

/// One head of one sequence.
struct Block {
    queries: Range<usize>,
    keys: Range<usize>,
    /// The head's columns.
    cols: Range<usize>,
    /// Its place among the scores of all blocks.
    scores: Range<usize>,
    /// The place of its sequence in a relative term's index.
    first_pair: usize,
}

impl Block {
    fn all(attention: &Attention<'_, Value>) -> Vec<Self> {
        let size = attention.query.cols / attention.heads;
        let (mut blocks, mut first_pair) = (Vec::new(), 0);
        for (queries, keys) in attention.queries.spans().zip(attention.keys.spans()) {
            let pairs = queries.len() * keys.len();
            for head in 0..attention.heads {
                let first = first_pair * attention.heads + head * pairs;
                let (cols, scores) = (head * size..(head + 1) * size, first..first + pairs);
                blocks.push(Self { queries: queries.clone(), keys: keys.clone(), cols, scores, first_pair });
            }
            first_pair += pairs;
        }
        blocks
    }

    /// This head's part of `rows` of a matrix that is `width` wide.
    fn view<'a>(&self, data: &'a [f32], width: usize, rows: &Range<usize>) -> View<'a> {
        View::block(&data[self.cells(width, rows.start).start..], rows.len(), self.cols.len(), width)
    }

    #[inline(always)]
    fn cells(&self, width: usize, row: usize) -> Range<usize> {
        row * width + self.cols.start..row * width + self.cols.end
    }

    /// For each score, in order: the cells of its query and of its row in a relative term's table.
    #[inline(always)]
    fn relative_cells<'a>(
        &'a self,
        width: usize,
        index: &'a [u32],
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + 'a {
        index[self.first_pair..][..self.scores.len()].iter().enumerate().map(move |(pair, &row)| {
            (self.cells(width, self.queries.start + pair / self.keys.len()), self.cells(width, row as usize))
        })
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

pub fn attend(engine: &mut Fused, attention: &Attention<'_, Value>) -> Value {
    let (query, key, value) = (attention.query.clone(), attention.key.clone(), attention.value.clone());
    let relative: Vec<(Value, Value, Vec<u32>)> =
        attention.relative.iter().map(|term| (term.query.clone(), term.table.clone(), term.index.to_vec())).collect();
    let (width, blocks) = (query.cols, Block::all(attention));
    let scale = ((width / attention.heads) as f32).sqrt().recip();
    let largest = blocks.iter().map(|block| block.scores.len()).max().unwrap_or(0);
    let mask = engine.masks.draw().unwrap_or(Mask::NONE);

    let mut out = Buffer::stale(query.data.len());
    let mut probabilities = Buffer::stale(blocks.last().map_or(0, |block| block.scores.end));
    let mut scratch = Buffer::stale(largest);
    for block in &blocks {
        let (keys, scores) = (block.keys.len(), &mut probabilities[block.scores.clone()]);
        let (q, k) = (block.view(&query.data, width, &block.queries), block.view(&key.data, width, &block.keys));
        matmul(scores, keys, false, q, k.transposed());
        let kept = &mut scratch[..scores.len()];
        vectorised!({
            for (query, table, index) in &relative {
                for (score, (q, t)) in scores.iter_mut().zip(block.relative_cells(width, index)) {
                    *score += dot(&query.data[q], &table.data[t]);
                }
            }
            softmax(scores, keys, scale);
            apply_mask(kept, scores, mask, block.scores.start);
        });
        let first = block.cells(width, block.queries.start).start;
        matmul(&mut out[first..], width, false, View::new(kept, keys), block.view(&value.data, width, &block.keys));
    }

    engine.record(out, width, move |d_out, _| {
        let [mut dq, mut dk, mut dv] = [&query, &key, &value].map(|input| Buffer::stale(input.data.len()));
        let mut d_scores = Buffer::stale(probabilities.len());
        for block in &blocks {
            let (keys, p) = (block.keys.len(), &probabilities[block.scores.clone()]);
            let first_query = block.cells(width, block.queries.start).start;
            let first_key = block.cells(width, block.keys.start).start;
            let d_out = block.view(&d_out, width, &block.queries);
            let (scratch, ds) = (&mut scratch[..p.len()], &mut d_scores[block.scores.clone()]);

            vectorised!(apply_mask(scratch, p, mask, block.scores.start));
            matmul(&mut dv[first_key..], width, false, View::new(scratch, keys).transposed(), d_out);
            matmul(scratch, keys, false, d_out, block.view(&value.data, width, &block.keys).transposed());
            vectorised!({
                apply_mask(ds, scratch, mask, block.scores.start);
                for (ds, p) in ds.chunks_exact_mut(keys).zip(p.chunks_exact(keys)) {
                    let along = dot(ds, p);
                    ds.iter_mut().zip(p).for_each(|(ds, p)| *ds = (*ds - along) * p * scale);
                }
            });
            let ds = View::new(ds, keys);
            matmul(&mut dq[first_query..], width, false, ds, block.view(&key.data, width, &block.keys));
            matmul(&mut dk[first_key..], width, false, ds.transposed(), block.view(&query.data, width, &block.queries));
        }
        for (query, table, index) in &relative {
            let (mut d_query, mut d_table) = (Buffer::zeros(query.data.len()), Buffer::zeros(table.data.len()));
            vectorised!(for block in &blocks {
                for (&ds, (q, t)) in d_scores[block.scores.clone()].iter().zip(block.relative_cells(width, index)) {
                    add_scaled(&mut d_query[q.clone()], &table.data[t.clone()], ds);
                    add_scaled(&mut d_table[t], &query.data[q], ds);
                }
            });
            query.gradient.add(d_query);
            table.gradient.add(d_table);
        }
        query.gradient.add(dq);
        key.gradient.add(dk);
        value.gradient.add(dv);
    })
}
