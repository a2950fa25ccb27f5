//! Attention over packed sequences.

use super::launch::{Cells, Kernel};
use super::relative::Terms;
use super::sequences::Sequences;
use super::state::Cuda;
use super::value::{Matrix, Shape, Value, padded};
use super::{linear, map};
use crate::nn::{Activation, Attention, Packing, Precision, Relative, SelfAttention};
use crate::system::error::Result;

/// One block of the kernel handles `TILE` rows with `THREADS` threads.
const TILE: usize = 64;
const THREADS: usize = 128;
/// A window that is longer than any sequence.
const NO_WINDOW: usize = 1 << 24;

pub fn attend(engine: &mut Cuda, attention: &Attention<'_, Value>) -> Result<Value> {
    let &Attention { query, key, value, queries, keys, heads, relative } = attention;
    attend_to(engine, &[query.clone(), key.clone(), value.clone()], (queries, keys, heads), relative, None)
}

/// Projects and attends. One matrix product makes the queries, keys and values together. Two are needed when only some
/// rows are queries, as in a classifier's last layer.
pub fn self_attend(engine: &mut Cuda, attention: &SelfAttention<'_, Value>) -> Result<Value> {
    let &SelfAttention { query_rows, x, ref layers, queries, keys, heads } = attention;
    let groups = match (linear::are_joinable(engine, layers), std::ptr::eq(query_rows, x)) {
        (true, true) => vec![(x, &layers[..])],
        (true, false) => vec![(query_rows, &layers[..1]), (x, &layers[1..])],
        (false, _) => vec![(query_rows, &layers[..1]), (x, &layers[1..2]), (x, &layers[2..])],
    };
    let project = |(input, layers)| linear::linear(engine, input, layers, Activation::Identity);
    let inputs: Vec<Value> = groups.into_iter().map(project).collect::<Result<_>>()?;
    attend_to(engine, &inputs, (queries, keys, heads), &[], None)
}

/// Finds the query, the key and the value among the columns of `matrices`. Each comes with its matrix's row length.
fn thirds(matrices: &[Matrix], width: usize) -> [(Cells, usize); 3] {
    let parts = matrices.iter().flat_map(|of| (0..of.cols).step_by(width).map(|col| (of.cells.skip(col), of.cols)));
    let parts: Vec<_> = parts.collect();
    [parts[0], parts[1], parts[2]]
}

/// The columns of `inputs`, taken in order, are the query, the key and the value.
pub fn attend_to(
    engine: &mut Cuda,
    inputs: &[Value],
    (queries, keys, heads): (&Packing, &Packing, usize),
    relative: &[Relative<'_, Value>],
    window: Option<usize>,
) -> Result<Value> {
    let (forward, backward) = match engine.precision {
        Precision::F32 => ("attend_f32", "attend_backward_f32"),
        Precision::Tf32 => ("attend_tf32", "attend_backward_tf32"),
        Precision::Bf16 => ("attend_bf16", "attend_backward_bf16"),
    };
    let factors: Vec<Matrix> = inputs.iter().map(|input| map::as_factor(engine, input)).collect::<Result<_>>()?;
    let (rows, width) = (padded(queries.rows()), factors.iter().map(|factor| factor.cols).sum::<usize>() / 3);
    let [query_tiles, key_tiles] = [queries, keys].map(|packing| packing.longest().div_ceil(TILE));
    let sequences = Sequences::new(engine, queries, keys, heads)?;
    let (mask, terms) = (engine.draw_mask()?, Terms::new(engine, relative, sequences)?);
    let out = engine.matrix(engine.for_products(rows, width))?;
    let log_sums = engine.training().then(|| engine.matrix(Shape::f32(rows, heads))).transpose()?;

    // The grid has one extra sequence, whose blocks write zeros to the rows of padding.
    let grid = move |tiles: usize| [tiles, heads, sequences.count + 1];
    let sizes = (sequences, width / heads, rows, padded(keys.rows()), window.unwrap_or(NO_WINDOW));
    let shared =
        (sizes, thirds(&factors, width), (out.clone(), width), terms.as_ref().map(Terms::scores), mask, log_sums);
    engine.queue().launch(Kernel::new(forward, grid(query_tiles), THREADS).with(&shared).with([0u64; 11]));

    let gradients: Vec<_> = inputs.iter().map(|input| input.gradient.clone()).collect();
    Ok(engine.record(out, queries.rows(), move |engine, parts| {
        let d_out = map::sum(engine, parts, Some(engine.precision == Precision::Bf16))?;
        let deltas = engine.matrix(Shape::f32(rows, heads))?;
        let slopes: Vec<Matrix> = factors.iter().map(|factor| engine.matrix(factor.shape())).collect::<Result<_>>()?;
        let d_scores = terms.as_ref().map(|terms| engine.matrix(terms.scores().shape())).transpose()?;
        let own = (&deltas, (&d_out, width), thirds(&slopes, width), &d_scores, query_tiles);
        engine.queue().launch(Kernel::new("attention_deltas", [rows * heads / 32, 1, 1], 256).with((&shared, own)));
        engine.queue().launch(Kernel::new(backward, grid(query_tiles + key_tiles), THREADS).with((&shared, own)));
        gradients.iter().zip(slopes).for_each(|(gradient, slope)| gradient.add(slope));
        terms.zip(d_scores).map_or(Ok(()), |(terms, d_scores)| terms.backward(engine, &d_scores))
    }))
}
