//! The inputs of the attention operations.

use super::{Linear, Packing};

/// Multi-head scaled dot-product attention within each sequence, with dropout on the probabilities.
pub struct Attention<'a, V> {
    pub query: &'a V,
    pub key: &'a V,
    pub value: &'a V,
    /// How the rows of `query` divide into sequences. A sequence may have fewer queries than keys.
    pub queries: &'a Packing,
    /// How the rows of `key` and `value` divide into sequences.
    pub keys: &'a Packing,
    pub heads: usize,
    pub relative: &'a [Relative<'a, V>],
}

/// [`Attention`] together with the three linear layers that make its queries, keys and values.
pub struct SelfAttention<'a, V> {
    /// The rows that queries are made from: all of `x`, or only the rows whose output is needed.
    pub query_rows: &'a V,
    /// The rows that keys and values are made from.
    pub x: &'a V,
    /// The layers for the query, the key and the value.
    pub layers: [Linear; 3],
    pub queries: &'a Packing,
    pub keys: &'a Packing,
    pub heads: usize,
}

/// A score for how two tokens are related, such as by their distance. In each head, `query[i] . table[index[i, j]]` is
/// added to the unscaled score of query i for key j.
pub struct Relative<'a, V> {
    pub query: &'a V,
    pub table: &'a V,
    /// A row of `table` for each pair of a query and a key, ordered by sequence, then by query, then by key.
    pub index: &'a [u32],
}

/// T5's bucket for a key that is `distance` tokens after its query. Of the buckets for `each_way`, half are for the nearest
/// distances, and the others grow in width up to the `furthest`.
pub fn distance_bucket(distance: isize, each_way: usize, furthest: usize) -> u32 {
    let (exact, steps) = (each_way / 2, distance.unsigned_abs());
    let far = || {
        exact
            + ((steps as f32 / exact as f32).ln() / (furthest as f32 / exact as f32).ln() * (each_way - exact) as f32)
                as usize
    };
    (if distance > 0 { each_way } else { 0 } + if steps < exact { steps } else { far().min(each_way - 1) }) as u32
}
