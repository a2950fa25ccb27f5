//! The gradients of biases and gains. A kernel leaves a row of partial sums for each of its blocks, and one kernel at
//! the end of the backward pass adds up those of all of them.

use super::launch::{Argument, Kernel};
use super::state::Cuda;
use super::value::{Matrix, PartialSums};
use crate::nn::Param;
use crate::system::error::Result;

/// Notes that the columns of `sums` from `first_col` on add up to the gradient of `params`, which lie next to each
/// other in memory. [`finish`] does the adding.
pub fn defer(engine: &mut Cuda, sums: &Matrix, first_col: usize, params: &[Param]) -> Result<()> {
    let cols = params.iter().map(|&param| engine.store.slot(param).cols).sum();
    let (gradient, adds) = engine.store.gradient_to_write(params);
    // Two blocks must not write one gradient at once.
    if engine.unfinished_sums.iter().any(|other| other.gradient == gradient) {
        finish(engine)?;
    }
    engine.unfinished_sums.push(PartialSums { sums: sums.clone(), first_col, cols, gradient, adds });
    Ok(())
}

pub fn finish(engine: &mut Cuda) -> Result<()> {
    let (all, mut fields) = (std::mem::take(&mut engine.unfinished_sums), Vec::new());
    let Some(widest) = all.iter().map(|sums| sums.cols).max() else { return Ok(()) };
    for PartialSums { sums, first_col, cols, gradient, adds } in &all {
        (sums.cells.skip(*first_col), gradient, sums.rows, sums.cols, cols, adds).push_to(&mut fields);
    }
    let fields = engine.queue().input(&fields)?;
    engine.queue().launch(Kernel::new("finish_sums", [widest.div_ceil(32), all.len(), 1], 256).with(fields));
    Ok(())
}
