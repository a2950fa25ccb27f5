//! BERT (Devlin et al. 2019), and the encoders that differ from it only in details: RoBERTa and XLM-R count positions
//! from after the padding index, and DistilBERT has no segments and no dropout after its attention.

use super::encoder::Asked;
use super::{Batch, Config, Family, Loader};
use crate::nn::{Activation, Engine, Linear, Norm, Packing, Param, Role, SelfAttention};
use crate::system::error::Result;

pub struct Bert {
    pub words: Param,
    positions: Param,
    segments: Option<Param>,
    norm: Norm,
    layers: Vec<Layer>,
    first_position: usize,
    last_segment: u32,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
    heads: usize,
    activation: Activation,
}

/// What a family calls its stack of layers, and then each part of a layer in the order of [`Layer`].
type Names = (&'static str, [&'static str; 8]);

#[rustfmt::skip]
const BERT_NAMES: Names = ("encoder", [
    "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
    "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
]);
#[rustfmt::skip]
const DISTILBERT_NAMES: Names = ("transformer", [
    "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin",
    "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm",
]);

impl Bert {
    pub fn load(loader: &mut Loader<'_>, config: &Config) -> Self {
        let (prefix, width) = (config.family.prefix(), config.width);
        loader.parameters.attention = Some((width, config.heads));
        let mut table = |name: &str, rows: usize| {
            loader.tensor(&format!("{prefix}embeddings.{name}_embeddings.weight"), &[rows, width], Role::Table)
        };
        Self {
            words: table("word", config.vocabulary),
            positions: table("position", config.positions),
            segments: (config.family != Family::DistilBert).then(|| table("token_type", config.segments)),
            norm: loader.norm(&format!("{prefix}embeddings.LayerNorm"), width, config.epsilon, false),
            layers: (0..config.layers).map(|index| Layer::load(loader, config, index)).collect(),
            first_position: config.first_position,
            last_segment: config.segments as u32 - 1,
        }
    }

    /// The last layer's output: `[tokens, width]`, or `[sequences, width]` if one row of each is asked for.
    pub fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch, asked: Asked<'_>) -> Result<E::Value> {
        engine.freeze(asked.frozen > 0);
        let texts = batch.packing.spans().map(|span| &batch.ids[span]);
        let positions: Vec<u32> = texts.flat_map(|ids| super::config::positions(self.first_position, ids)).collect();
        let segments: Vec<u32> = batch.segments.iter().map(|&segment| segment.min(self.last_segment)).collect();
        let mut lookups = vec![(self.words, &batch.ids[..]), (self.positions, &positions[..])];
        lookups.extend(self.segments.map(|table| (table, &segments[..])));
        let embedded = engine.embed(&lookups)?;
        let normed = engine.norm(&embedded, None, &self.norm)?;
        let mut x = engine.dropout(&normed)?; // [tokens, width]

        for (layer, depth) in self.layers.iter().zip(1..) {
            engine.freeze(asked.frozen >= depth);
            x = match asked.rows.filter(|_| depth == self.layers.len()) {
                // Nothing reads the last layer's other rows, so only their keys and values are computed.
                Some(rows) => {
                    let asking = engine.gather(&x, rows, 1)?;
                    layer.forward(engine, (&asking, &Packing::singles(rows.len())), (&x, &batch.packing))?
                }
                None => layer.forward(engine, (&x, &batch.packing), (&x, &batch.packing))?,
            };
        }
        engine.freeze(false);
        Ok(x)
    }
}

impl Layer {
    fn load(loader: &mut Loader<'_>, config: &Config, index: usize) -> Self {
        let &Config { family, width, inner, epsilon, heads, activation, .. } = config;
        let (stack, parts) = if family == Family::DistilBert { DISTILBERT_NAMES } else { BERT_NAMES };
        let [query, key, value, mix, attention_norm, expand, contract, output_norm] =
            parts.map(|part| format!("{}{stack}.layer.{index}.{part}", family.prefix()));
        Self {
            query: loader.linear(&query, width, width),
            key: loader.linear(&key, width, width),
            value: loader.linear(&value, width, width),
            mix: loader.linear(&mix, width, width),
            attention_norm: loader.norm(&attention_norm, width, epsilon, family != Family::DistilBert),
            expand: loader.linear(&expand, width, inner),
            contract: loader.linear(&contract, inner, width),
            output_norm: loader.norm(&output_norm, width, epsilon, true),
            heads,
            activation,
        }
    }

    /// The output for the rows `asking`, which attend to all of `x`.
    fn forward<E: Engine>(
        &self,
        engine: &mut E,
        (asking, queries): (&E::Value, &Packing),
        (x, keys): (&E::Value, &Packing),
    ) -> Result<E::Value> {
        let (layers, heads) = ([self.query, self.key, self.value], self.heads);
        let attended = engine.self_attend(&SelfAttention { asking, x, layers, queries, keys, heads })?;
        let x = engine.linear_norm(&attended, &self.mix, asking, &self.attention_norm)?;

        let expanded = engine.linear(&x, &self.expand, self.activation)?; // [queries, inner]
        engine.linear_norm(&expanded, &self.contract, &x, &self.output_norm)
    }
}
