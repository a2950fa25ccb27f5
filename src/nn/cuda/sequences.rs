//! Tells the attention kernels where each sequence lies among the packed rows.

use super::launch::Argument;
use super::state::Cuda;
use crate::nn::Packing;
use crate::system::error::Result;

/// As a kernel's argument, this has the layout of `Sequences` in attention.cuh.
#[derive(Clone, Copy)]
pub struct Sequences {
    /// The addresses of three lists, with an entry for each sequence: its first query row, its first key row, and the
    /// number of pairs in all earlier sequences.
    lists: [u64; 3],
    pub count: usize,
    pub heads: usize,
    /// How many pairs of a query and a key there are in all the sequences.
    pub pairs: usize,
}

impl Sequences {
    pub fn new(engine: &mut Cuda, queries: &Packing, keys: &Packing, heads: usize) -> Result<Self> {
        let (mut earlier, mut pairs) = (Vec::with_capacity(keys.sequences()), 0);
        for (queries, keys) in queries.spans().zip(keys.spans()) {
            earlier.push(pairs as u32);
            pairs += queries.len() * keys.len();
        }
        let lists = [engine.bounds(queries)?, engine.bounds(keys)?, engine.queue().input(&earlier)?];
        Ok(Self { lists, count: keys.sequences(), heads, pairs })
    }
}

impl Argument for Sequences {
    fn push_to(&self, fields: &mut Vec<u64>) {
        (self.lists, self.count, self.heads).push_to(fields);
    }
}
