//! Causal attention with rotary positions (Su et al. 2021), over one sequence's cache of keys and values.
//!
//! It is a few percent of the work for short texts, so it runs on the CPU whatever device holds the weights. Each
//! token is computed alone, and so cannot depend on its batch.

/// The attention heads of a layer. Several query heads may share one head of keys and values.
pub struct Heads {
    pub count: usize,
    pub key_count: usize,
    pub size: usize,
    /// The angle per position for each pair of a head's columns.
    pub frequencies: Vec<f32>,
}

/// One layer's keys and values for the tokens of a sequence so far, a row for each token.
#[derive(Clone, Default)]
pub struct KeysAndValues {
    keys: Vec<f32>,
    values: Vec<f32>,
}

/// The sine and the cosine of each pair's angle at one position.
pub type Rotation = Vec<(f32, f32)>;

impl Heads {
    pub fn query_width(&self) -> usize {
        self.count * self.size
    }

    pub fn key_width(&self) -> usize {
        self.key_count * self.size
    }

    pub fn rotation(&self, position: usize) -> Rotation {
        self.frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect()
    }

    /// Keeps the first `tokens` tokens of a cache.
    pub fn truncate(&self, cache: &mut KeysAndValues, tokens: usize) {
        cache.keys.truncate(tokens * self.key_width());
        cache.values.truncate(tokens * self.key_width());
    }

    /// Adds the next token's key and value to `cache`, and then adds what its query reads there to `output`.
    pub fn attend(&self, cache: &mut KeysAndValues, rotation: &Rotation, token: [&mut [f32]; 3], output: &mut [f32]) {
        let [query, key, value] = token;
        for head in query.chunks_exact_mut(self.size).chain(key.chunks_exact_mut(self.size)) {
            // A pair is a column of the head's first half, and the same column of its second half.
            let (first, second) = head.split_at_mut(self.size / 2);
            for ((a, b), (sin, cos)) in first.iter_mut().zip(second).zip(rotation) {
                (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
            }
        }
        cache.keys.extend_from_slice(key);
        cache.values.extend_from_slice(value);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            move || self.read(cache, query, output),
        );
    }

    #[inline(always)]
    fn read(&self, cache: &KeysAndValues, query: &[f32], output: &mut [f32]) {
        let (width, scale) = (self.key_width(), (self.size as f32).sqrt().recip());
        let mut weights = vec![0.0; cache.keys.len() / width];
        for (head, (query, output)) in query.chunks_exact(self.size).zip(output.chunks_exact_mut(self.size)).enumerate()
        {
            let first_column = head / (self.count / self.key_count) * self.size;
            for (weight, key) in weights.iter_mut().zip(cache.keys.chunks_exact(width)) {
                *weight = dot(query, &key[first_column..][..self.size]) * scale;
            }
            let top = weights.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            weights.iter_mut().for_each(|weight| *weight = (*weight - top).exp());
            let total: f32 = weights.iter().sum();
            for (weight, value) in weights.iter().zip(cache.values.chunks_exact(width)) {
                let probability = weight / total;
                for (output, value) in output.iter_mut().zip(&value[first_column..]) {
                    *output += probability * value;
                }
            }
        }
    }
}

/// Keeps eight partial sums, which lets the compiler use vector instructions.
#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
