//! BERT (Devlin et al. 2019). RoBERTa, DistilBERT and MPNet use its encoder too, each as a [`Variant`].

use serde_json::Value;

use crate::models::architecture::{Architecture, Encoder, OutputRows};
use crate::models::checkpoint::Loader;
use crate::models::config::{Config, require, size};
use crate::models::head::{Heads, Layout, Part};
use crate::models::input::Batch;
use crate::models::profile::Profile;
use crate::nn::{
    Activation, Attention, Engine, Linear, Norm, Packing, Param, Relative, Role, SelfAttention, distance_bucket,
};
use crate::study::Defaults;
use crate::system::error::Result;

/// MPNet's buckets of distances, and the furthest distance that they tell apart.
const DISTANCE_BUCKETS: usize = 32;
const FURTHEST: usize = 128;

pub struct Bert;

impl Architecture for Bert {
    type Encoder = BertEncoder;

    const PROFILE: Profile = Profile {
        model_type: "bert",
        class: "Bert",
        answering_class: "QuestionAnswering",
        prefix: "bert.",
        vocabulary_file: "vocab.txt",
        pad_token: "[PAD]",
        reads_segments: true,
        summary_last: false,
        lowercase: false,
        // Table 3 of Longpre et al.
        defaults: Defaults { epochs: [2.0, 100.0], ..Defaults::BASE },
    };

    fn config(file: Value) -> Result<Config> {
        Variant::BERT.config(file, &[])
    }

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        Variant::BERT.encoder(loader, config)
    }

    fn heads(config: &Config) -> Result<Heads> {
        let pooler = Part::dense("bert.pooler.dense", Activation::Tanh);
        let transform = [
            Part::dense("cls.predictions.transform.dense", config.activation),
            Part::Norm { name: "cls.predictions.transform.LayerNorm", bias: true },
        ];
        Ok(Heads {
            sequence: Layout::new(config, &[pooler, Part::Dropout], "classifier"),
            tags: Layout::new(config, &[Part::Dropout], "classifier"),
            answer: Layout::new(config, &[], "qa_outputs"),
            masked: Some(Layout::new(config, &transform, "cls.predictions")),
        })
    }
}

/// The ways in which the families that share BERT's encoder differ.
pub struct Variant {
    pub prefix: &'static str,
    /// The name of the stack of layers, and the names of a layer's parts in the order of [`Layer`].
    pub stack: &'static str,
    pub parts: [&'static str; 8],
    /// The position of a text's first token.
    pub first_position: usize,
    pub has_segments: bool,
    /// Whether attention scores get a bias for the distance between their two tokens.
    pub has_distances: bool,
    pub dropout_after_attention: bool,
}

impl Variant {
    #[rustfmt::skip]
    pub const BERT: Self = Self {
        prefix: Bert::PROFILE.prefix,
        stack: "encoder",
        parts: [
            "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
            "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
        ],
        first_position: 0,
        has_segments: true,
        has_distances: false,
        dropout_after_attention: true,
    };

    pub fn config(&self, file: Value, aliases: &[(&str, &'static str)]) -> Result<Config> {
        require(&file, &[("position_embedding_type", "\"absolute\"")])?;
        let config = Config::parse(file, aliases)?;
        let longest_input = size(&config.file, &["max_position_embeddings"])?.saturating_sub(self.first_position);
        Ok(Config { longest_input, own_settings: format!("{} 0", self.first_position), ..config })
    }

    pub fn encoder(&self, loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        let (prefix, width) = (self.prefix, config.width);
        let segment_count = size(&config.file, &["type_vocab_size"]).unwrap_or(2);
        let mut table = |name: &str, rows: usize| {
            loader.tensor(&format!("{prefix}embeddings.{name}_embeddings.weight"), &[rows, width], Role::Table)
        };
        Ok(BertEncoder {
            words: table("word", config.vocabulary),
            positions: table("position", size(&config.file, &["max_position_embeddings"])?),
            segments: self.has_segments.then(|| table("token_type", segment_count)),
            norm: loader.norm(&format!("{prefix}embeddings.LayerNorm"), width, config.epsilon, false),
            layers: (0..config.layers).map(|index| self.layer(loader, config, index)).collect(),
            distances: self.has_distances.then(|| {
                let name = format!("{prefix}encoder.relative_attention_bias.weight");
                loader.tensor(&name, &[DISTANCE_BUCKETS, config.heads], Role::Table)
            }),
            width,
            first_position: self.first_position as u32,
            last_segment: segment_count as u32 - 1,
        })
    }

    fn layer(&self, loader: &mut Loader<'_>, config: &Config, index: usize) -> Layer {
        let &Config { width, inner, epsilon, heads, activation, .. } = config;
        let [query, key, value, attention_output, attention_norm, expand, contract, output_norm] =
            self.parts.map(|part| format!("{}{}.layer.{index}.{part}", self.prefix, self.stack));
        Layer {
            query: loader.linear(&query, width, width),
            key: loader.linear(&key, width, width),
            value: loader.linear(&value, width, width),
            attention_output: loader.linear(&attention_output, width, width),
            attention_norm: loader.norm(&attention_norm, width, epsilon, self.dropout_after_attention),
            expand: loader.linear(&expand, width, inner),
            contract: loader.linear(&contract, inner, width),
            output_norm: loader.norm(&output_norm, width, epsilon, true),
            heads,
            activation,
        }
    }
}

pub struct BertEncoder {
    words: Param,
    positions: Param,
    segments: Option<Param>,
    norm: Norm,
    layers: Vec<Layer>,
    distances: Option<Param>,
    width: usize,
    first_position: u32,
    last_segment: u32,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
    heads: usize,
    activation: Activation,
}

impl BertEncoder {
    /// The position of each token of one text.
    ///
    /// RoBERTa's first position is one more than the padding token's id, and that token keeps its id as its position.
    /// Nothing is padded here, but some checkpoints name a real token, such as `<s>`, as their padding.
    fn positions(&self, ids: &[u32]) -> impl Iterator<Item = u32> {
        let (mut next, padding) = (self.first_position.., self.first_position.checked_sub(1));
        ids.iter().filter_map(move |&id| padding.filter(|&padding| id == padding).or_else(|| next.next()))
    }

    /// The first layer's input: `[tokens, width]`.
    pub fn embed<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let positions: Vec<u32> = batch.packing.spans().flat_map(|span| self.positions(&batch.ids[span])).collect();
        let segments: Vec<u32> = batch.segments.iter().map(|&segment| segment.min(self.last_segment)).collect();
        let mut lookups = vec![(self.words, &batch.ids[..]), (self.positions, &positions[..])];
        lookups.extend(self.segments.map(|table| (table, &segments[..])));
        let embedded = engine.embed(&lookups)?;
        let normed = engine.norm(&embedded, None, &self.norm)?;
        engine.dropout(&normed)
    }

    /// Takes `x` through some of the `layers`. Those among the encoder's first `frozen` are frozen.
    pub fn through<E: Engine>(
        &self,
        engine: &mut E,
        mut x: E::Value,
        packing: &Packing,
        (layers, rows): (std::ops::Range<usize>, OutputRows<'_>),
        frozen: usize,
    ) -> Result<E::Value> {
        let rows = rows.one_each(packing.first_rows());
        if let Some(biases) = self.distances {
            let all = self.through_with_distances(engine, x, packing, biases)?;
            return rows.map_or_else(|| Ok(all.clone()), |rows| engine.gather(&all, &rows, 1));
        }
        for (layer, depth) in self.layers.iter().zip(1..).take(layers.end).skip(layers.start) {
            engine.freeze(frozen >= depth);
            x = match rows.as_ref().filter(|_| depth == self.layers.len()) {
                // Nothing reads the last layer's other rows, so only their keys and values are computed.
                Some(rows) => {
                    let needed = engine.gather(&x, rows, 1)?;
                    layer.forward(engine, (&needed, &Packing::singles(rows.len())), (&x, packing))?
                }
                None => layer.forward(engine, (&x, packing), (&x, packing))?,
            };
        }
        engine.freeze(false);
        Ok(x)
    }

    /// MPNet's layers, all of them and for every row.
    fn through_with_distances<E: Engine>(
        &self,
        engine: &mut E,
        mut x: E::Value,
        packing: &Packing,
        biases: Param,
    ) -> Result<E::Value> {
        // A head's scores are the products of a row of ones with a row of the table, and are then scaled down.
        let size = self.width / self.layers[0].heads;
        let spread = |bias: f32| (0..size).map(move |col| if col == 0 { bias * (size as f32).sqrt() } else { 0.0 });
        let table = Vec::from_iter(engine.weight(biases)?.into_iter().flat_map(spread));
        let (table, ones) = (
            engine.constant(&table, self.width)?,
            engine.constant(&vec![1.0; packing.rows() * self.width], self.width)?,
        );
        let distances = |length: isize| (0..length).flat_map(move |query| (0..length).map(move |key| key - query));
        let distances = packing.spans().flat_map(|span| distances(span.len() as isize));
        let index = Vec::from_iter(distances.map(|distance| distance_bucket(distance, DISTANCE_BUCKETS / 2, FURTHEST)));
        let relative = &[Relative { query: &ones, table: &table, index: &index }];
        for layer in &self.layers {
            let mut project = |weights: &Linear| engine.linear(&x, weights, Activation::Identity);
            let (query, key, value) = (&project(&layer.query)?, &project(&layer.key)?, &project(&layer.value)?);
            let attended = engine.attend(&Attention {
                query,
                key,
                value,
                queries: packing,
                keys: packing,
                heads: layer.heads,
                relative,
            })?;
            x = layer.after_attention(engine, &attended, &x)?;
        }
        Ok(x)
    }
}

impl Encoder for BertEncoder {
    fn words(&self) -> Param {
        self.words
    }

    fn forward<E: Engine>(
        &self,
        engine: &mut E,
        batch: &Batch,
        rows: OutputRows<'_>,
        frozen: usize,
    ) -> Result<E::Value> {
        engine.freeze(frozen > 0);
        let embedded = self.embed(engine, batch)?;
        self.through(engine, embedded, &batch.packing, (0..usize::MAX, rows), frozen)
    }
}

impl Layer {
    /// The layer's output for `query_rows`, which attend to all the rows of `x`.
    fn forward<E: Engine>(
        &self,
        engine: &mut E,
        (query_rows, queries): (&E::Value, &Packing),
        (x, keys): (&E::Value, &Packing),
    ) -> Result<E::Value> {
        let (layers, heads) = ([self.query, self.key, self.value], self.heads);
        let attended = engine.self_attend(&SelfAttention { query_rows, x, layers, queries, keys, heads })?;
        self.after_attention(engine, &attended, query_rows)
    }

    fn after_attention<E: Engine>(&self, engine: &mut E, attended: &E::Value, input: &E::Value) -> Result<E::Value> {
        let x = engine.linear_norm(attended, &self.attention_output, input, &self.attention_norm)?;

        let expanded = engine.linear(&x, &self.expand, self.activation)?; // [queries, inner]
        engine.linear_norm(&expanded, &self.contract, &x, &self.output_norm)
    }
}
