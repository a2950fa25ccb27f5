//! The relative-position terms of XLNet's attention. A matrix product for each head scores each query against every
//! row of a table, and each pair of a query and a key then picks its own row's score.

use super::launch::{Kernel, Operand, Product};
use super::map;
use super::sequences::Sequences;
use super::state::Cuda;
use super::value::{Gradient, Matrix, Shape, Value};
use crate::nn::Relative;
use crate::system::error::Result;

pub struct Terms {
    terms: Vec<Term>,
    sequences: Sequences,
    /// The sum of the terms, laid out like attention's scores.
    scores: Matrix,
}

struct Term {
    query: (Matrix, Gradient),
    table: (Matrix, Gradient),
    index: u64,
}

/// Rounds `pairs` up to one of a few sizes, so that batches of a similar size use the same addresses and share a graph.
fn room(pairs: usize) -> usize {
    pairs.next_multiple_of(pairs.next_power_of_two().div_ceil(8))
}

fn index_address(engine: &mut Cuda, index: &[u32]) -> Result<u64> {
    if let Some((_, address)) = engine.indices.iter().find(|(known, _)| known == index) {
        return Ok(*address);
    }
    let address = engine.queue().padded_input(index, room(index.len()), 0)?;
    engine.indices.push((index.to_vec(), address));
    Ok(address)
}

impl Terms {
    /// Computes the terms, or gives `None` if `relative` is empty.
    pub fn new(engine: &mut Cuda, relative: &[Relative<'_, Value>], sequences: Sequences) -> Result<Option<Self>> {
        if relative.is_empty() {
            return Ok(None);
        }
        let scores = engine.matrix(Shape::f32(room(sequences.pairs), sequences.heads))?;
        let mut all = Self { terms: Vec::new(), sequences, scores };
        for &Relative { query, table, index } in relative {
            let term = Term {
                query: (map::as_factor(engine, query)?, query.gradient.clone()),
                table: (map::as_factor(engine, table)?, table.gradient.clone()),
                index: index_address(engine, index)?,
            };
            let by_entry = engine.matrix(all.by_entry(&term))?;
            let [out, query, table] = [&by_entry, &term.query.0, &term.table.0].map(|of| all.by_head(of));
            all.multiply(engine, out, query, table.transposed());
            all.launch(engine, "relative_forward", &all.scores, &by_entry, &term);
            all.terms.push(term);
        }
        Ok(Some(all))
    }

    pub fn scores(&self) -> Matrix {
        self.scores.clone()
    }

    pub fn backward(&self, engine: &mut Cuda, d_scores: &Matrix) -> Result<()> {
        for term @ Term { query, table, .. } in &self.terms {
            let by_entry = engine.zeros(self.by_entry(term))?;
            self.launch(engine, "relative_backward", d_scores, &by_entry, term);
            let by_entry = map::sum(engine, vec![by_entry], Some(query.0.cells.bf16))?;
            let slopes = self.by_head(&by_entry);
            for ((own, gradient), slopes, other) in [(query, slopes, &table.0), (table, slopes.transposed(), &query.0)]
            {
                let part = engine.matrix(own.shape())?;
                self.multiply(engine, self.by_head(&part), slopes, self.by_head(other));
                gradient.add(part);
            }
        }
        Ok(())
    }

    /// `[queries, heads * entries]`.
    fn by_entry(&self, term: &Term) -> Shape {
        Shape::f32(term.query.0.rows, self.sequences.heads * term.table.0.rows)
    }

    fn by_head(&self, matrix: &Matrix) -> Operand {
        matrix.operand().split(self.sequences.heads)
    }

    fn multiply(&self, engine: &mut Cuda, out: Operand, left: Operand, right: Operand) {
        let product =
            Product { out, left, right, add: false, count: self.sequences.heads, precision: engine.precision };
        engine.queue().multiply(product);
    }

    fn launch(&self, engine: &mut Cuda, name: &'static str, by_pair: &Matrix, by_entry: &Matrix, term: &Term) {
        let kernel = Kernel::new(name, [1, self.sequences.heads, self.sequences.count], 128).with(self.sequences);
        engine.queue().launch(kernel.with((by_pair, by_entry, term.index, term.table.0.rows, !self.terms.is_empty())));
    }
}
