//! XLNet (Yang et al. 2019) as it is fine-tuned: the content stream alone, with no memory. Its attention sees the
//! distance between two tokens and whether they share a segment, and its summary token comes last.

use std::sync::Mutex;

use super::encoder::Asked;
use super::{Batch, Config, Loader};
use crate::nn::{Activation, Attention, Engine, Linear, Norm, Packing, Param, Relative, Role};
use crate::system::error::Result;
use crate::system::threads::locked;

pub struct Xlnet {
    words: Param,
    layers: Vec<Layer>,
    width: usize,
    clamp: Option<usize>,
    /// The sinusoids of the longest batch so far. Computing them takes longer than a step on a GPU.
    known_sinusoids: Mutex<Vec<f32>>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    distance: Linear,
    mix: Linear,
    content_bias: Param,
    distance_bias: Param,
    segment_bias: Param,
    /// Two rows: the same segment, and another.
    segments: Param,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
    heads: usize,
    activation: Activation,
}

/// The rows that ask, and how each stands to each key of its sequence.
struct Relations {
    queries: Packing,
    distances: Vec<u32>,
    segments: Vec<u32>,
}

impl Relations {
    /// With `only_last`, just the last token of each sequence asks.
    fn new(batch: &Batch, only_last: bool) -> Self {
        let zero = batch.packing.longest() - 1;
        let asking = |span: std::ops::Range<usize>| if only_last { span.end - 1..span.end } else { span };
        let (mut distances, mut segments) = (Vec::new(), Vec::new());
        for span in batch.packing.spans() {
            for i in asking(span.clone()) {
                distances.extend(span.clone().map(|j| (zero + i - j) as u32));
                segments.extend(span.clone().map(|j| u32::from(batch.segments[i] != batch.segments[j])));
            }
        }
        Self { queries: Packing::new(batch.packing.spans().map(|span| asking(span).len())), distances, segments }
    }
}

impl Xlnet {
    pub fn load(loader: &mut Loader<'_>, config: &Config) -> Self {
        loader.parameters.attention = Some((config.width, config.heads));
        // Only pretraining reads it. It is carried along so that a saved model is whole.
        if loader.has("transformer.mask_emb") {
            loader.tensor("transformer.mask_emb", &[1, 1, config.width], Role::Vector);
        }
        Self {
            words: loader.tensor("transformer.word_embedding.weight", &[config.vocabulary, config.width], Role::Table),
            layers: (0..config.layers).map(|index| Layer::load(loader, config, index)).collect(),
            width: config.width,
            clamp: config.clamp,
            known_sinusoids: Mutex::default(),
        }
    }

    /// Sines, then cosines, of each distance from `1 - longest` to `longest - 1`.
    fn sinusoids(&self, longest: usize) -> Vec<f32> {
        let (limit, half) = (self.clamp.unwrap_or(longest) as f64, self.width / 2);
        let cell = |row: usize, col: usize| {
            let distance = (row as f64 - (longest - 1) as f64).clamp(-limit, limit);
            let angle = distance / 10_000f64.powf((col % half) as f64 / half as f64);
            (if col < half { angle.sin() } else { angle.cos() }) as f32
        };
        let (mut known, cells) = (locked(&self.known_sinusoids), (2 * longest - 1) * self.width);
        if known.len() < cells {
            *known = (0..2 * longest - 1).flat_map(|row| (0..self.width).map(move |col| cell(row, col))).collect();
        }
        known[(known.len() - cells) / 2..][..cells].to_vec()
    }

    /// The last layer's output: `[tokens, width]`, or `[sequences, width]` if each one's last row is asked for.
    pub fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch, asked: Asked<'_>) -> Result<E::Value> {
        engine.freeze(asked.frozen > 0);
        let embedded = engine.embed(&[(self.words, &batch.ids)])?;
        let mut x = engine.dropout(&embedded)?; // [tokens, width]
        // One dropout mask serves the whole batch here; the original draws one for each sequence.
        let sinusoids = engine.constant(&self.sinusoids(batch.packing.longest()), self.width)?;
        let sinusoids = engine.dropout(&sinusoids)?;

        let relations = Relations::new(batch, false);
        for (layer, depth) in self.layers.iter().zip(1..) {
            engine.freeze(asked.frozen >= depth);
            x = match asked.rows.filter(|_| depth == self.layers.len()) {
                Some(rows) => {
                    let asking = engine.gather(&x, rows, 1)?;
                    layer.forward(engine, (&asking, &Relations::new(batch, true)), (&x, &batch.packing), &sinusoids)?
                }
                None => layer.forward(engine, (&x, &relations), (&x, &batch.packing), &sinusoids)?,
            };
        }
        let output = engine.dropout(&x);
        engine.freeze(false);
        output
    }
}

impl Layer {
    fn load(loader: &mut Loader<'_>, config: &Config, index: usize) -> Self {
        let &Config { width, inner, epsilon, heads, activation, .. } = config;
        let (name, size) = (|part: &str| format!("transformer.layer.{index}.{part}"), width / heads);
        let [query, key, value, distance, mix] = ["q", "k", "v", "r", "o"].map(|part| Linear {
            weight: loader.tensor(&name(&format!("rel_attn.{part}")), &[width, heads, size], Role::Matrix),
            bias: None,
            inputs_first: part != "o",
        });
        let [content_bias, distance_bias, segment_bias] = ["w", "r", "s"]
            .map(|part| loader.tensor(&name(&format!("rel_attn.r_{part}_bias")), &[heads, size], Role::Vector));
        Self {
            query,
            key,
            value,
            distance,
            mix,
            content_bias,
            distance_bias,
            segment_bias,
            segments: loader.tensor(&name("rel_attn.seg_embed"), &[2, heads, size], Role::Table),
            attention_norm: loader.norm(&name("rel_attn.layer_norm"), width, epsilon, true),
            expand: loader.linear(&name("ff.layer_1"), width, inner),
            contract: loader.linear(&name("ff.layer_2"), inner, width),
            output_norm: loader.norm(&name("ff.layer_norm"), width, epsilon, true),
            heads,
            activation,
        }
    }

    fn forward<E: Engine>(
        &self,
        engine: &mut E,
        (asking, relations): (&E::Value, &Relations),
        (x, keys): (&E::Value, &Packing),
        sinusoids: &E::Value,
    ) -> Result<E::Value> {
        let query = engine.linear(asking, &self.query, Activation::Identity)?;
        let by_distance = Relative {
            query: &engine.shift(&query, self.distance_bias)?,
            table: &engine.linear(sinusoids, &self.distance, Activation::Identity)?,
            index: &relations.distances,
        };
        let by_segment = Relative {
            query: &engine.shift(&query, self.segment_bias)?,
            table: &engine.embed(&[(self.segments, &[0, 1])])?,
            index: &relations.segments,
        };
        let attention = Attention {
            query: &engine.shift(&query, self.content_bias)?,
            key: &engine.linear(x, &self.key, Activation::Identity)?,
            value: &engine.linear(x, &self.value, Activation::Identity)?,
            queries: &relations.queries,
            keys,
            heads: self.heads,
            relative: &[by_distance, by_segment],
        };
        let attended = engine.attend(&attention)?;
        let x = engine.linear_norm(&attended, &self.mix, asking, &self.attention_norm)?;

        let expanded = engine.linear(&x, &self.expand, self.activation)?; // [queries, inner]
        let expanded = engine.dropout(&expanded)?;
        engine.linear_norm(&expanded, &self.contract, &x, &self.output_norm)
    }
}
