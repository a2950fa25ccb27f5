//! The network of Llama (Touvron et al. 2023) and Qwen2, which differs only in having biases on queries, keys and
//! values: RMS normalisation before each block, rotary positions, grouped-query attention and a gated feed-forward block.

use serde_json::Value;

use super::attention::Heads;
use crate::models::checkpoint::{Checkpoint, Loader};
use crate::models::config::{activation, size};
use crate::nn::{Activation, Inference, Linear, Param, Parameters, Pass, Role};
use crate::system::error::{Error, Result};

/// What `config.json` says of the network.
pub struct Shape {
    pub heads: Heads,
    pub layers: usize,
    pub vocabulary: usize,
    /// The most tokens in a sequence.
    pub context: usize,
    width: usize,
    inner_width: usize,
    epsilon: f32,
    activation: Activation,
    has_tied_output: bool,
}

impl Shape {
    pub fn of(config: &Value) -> Result<Self> {
        let help = "choose a Llama or Qwen2 chat model, or serve this one and name the server as the `endpoint`";
        let unsupported = |what: String| Error::input(format!("{what} cannot write text here")).help(help);
        if !["llama", "qwen2"].contains(&config["model_type"].as_str().unwrap_or_default()) {
            return Err(unsupported(format!("a model of the type {}", config["model_type"])));
        }
        if config["use_sliding_window"] == true || !config["quantization_config"].is_null() {
            return Err(unsupported("a model with quantised weights or a sliding window".into()));
        }
        let (width, count) = (size(config, &["hidden_size"])?, size(config, &["num_attention_heads"])?);
        let (key_count, head_size) = (
            size(config, &["num_key_value_heads"]).unwrap_or(count),
            size(config, &["head_dim"]).unwrap_or(width / count),
        );
        if !count.is_multiple_of(key_count) || head_size == 0 || !head_size.is_multiple_of(2) {
            return Err(unsupported(format!(
                "a model with {count} heads of size {head_size} and {key_count} key heads"
            )));
        }
        let frequencies = rotary_frequencies(config, head_size)
            .ok_or_else(|| unsupported("a model whose rotary positions are scaled otherwise than Llama 3's".into()))?;
        Ok(Self {
            heads: Heads { count, key_count, size: head_size, frequencies },
            layers: size(config, &["num_hidden_layers"])?,
            vocabulary: size(config, &["vocab_size"])?,
            context: size(config, &["max_position_embeddings"])?,
            width,
            inner_width: size(config, &["intermediate_size"])?,
            epsilon: config["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            activation: activation(config["hidden_act"].as_str().unwrap_or("silu"))?,
            has_tied_output: config["tie_word_embeddings"] == true,
        })
    }
}

/// The angle per position for each pair of a head's columns. `None` for a kind of scaling that is not known here.
fn rotary_frequencies(config: &Value, head_size: usize) -> Option<Vec<f32>> {
    // Version 5 of `transformers` writes `rope_parameters`. Earlier ones write `rope_theta` and `rope_scaling`.
    let rope = if config["rope_parameters"].is_object() { &config["rope_parameters"] } else { &config["rope_scaling"] };
    let base = rope["rope_theta"].as_f64().or(config["rope_theta"].as_f64()).unwrap_or(10_000.0);
    let plain = (0..head_size / 2).map(|pair| base.powf(-2.0 * pair as f64 / head_size as f64));
    match rope["rope_type"].as_str().or(rope["type"].as_str()) {
        None | Some("default") => Some(plain.map(|frequency| frequency as f32).collect()),
        // Llama 3.1 slows the low frequencies by a factor, keeps the high ones, and blends those in between.
        Some("llama3") => {
            let keys = ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"];
            let [Some(factor), Some(low), Some(high), Some(context)] = keys.map(|key| rope[key].as_f64()) else {
                return None;
            };
            let scaled = |frequency: f64| {
                let turns = context * frequency / std::f64::consts::TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                (frequency * (kept + (1.0 - kept) / factor)) as f32
            };
            Some(plain.map(scaled).collect())
        }
        Some(_) => None,
    }
}

pub struct Network {
    pub shape: Shape,
    pub parameters: Parameters,
    words: Param,
    layers: Vec<Layer>,
    last_norm: Param,
    output: Linear,
}

struct Layer {
    attention_norm: Param,
    /// The query's, the key's and the value's.
    projections: [Linear; 3],
    attention_output: Linear,
    feed_forward_norm: Param,
    gate: Linear,
    up: Linear,
    down: Linear,
}

/// A linear layer, with a bias if the checkpoint has one.
fn linear(loader: &mut Loader<'_>, name: &str, inputs: usize, outputs: usize) -> Linear {
    match loader.has(&format!("{name}.bias")) {
        true => loader.linear(name, inputs, outputs),
        false => loader.linear_without_bias(name, inputs, outputs),
    }
}

impl Network {
    pub fn load(shape: Shape, checkpoint: &Checkpoint) -> Result<Self> {
        let mut loader = Loader::new(Some(checkpoint), "model.");
        let Shape { width, inner_width, vocabulary, ref heads, .. } = shape;
        let words = loader.tensor("model.embed_tokens.weight", &[vocabulary, width], Role::Table);
        let layer = |nth: usize| {
            let name = |part: &str| format!("model.layers.{nth}.{part}");
            let [attention_norm, feed_forward_norm] = ["input_layernorm.weight", "post_attention_layernorm.weight"]
                .map(|part| loader.tensor(&name(part), &[width], Role::Vector));
            let mut linear = |part: &str, inputs, outputs| linear(&mut loader, &name(part), inputs, outputs);
            Layer {
                attention_norm,
                projections: [
                    linear("self_attn.q_proj", width, heads.query_width()),
                    linear("self_attn.k_proj", width, heads.key_width()),
                    linear("self_attn.v_proj", width, heads.key_width()),
                ],
                attention_output: linear("self_attn.o_proj", heads.query_width(), width),
                feed_forward_norm,
                gate: linear("mlp.gate_proj", width, inner_width),
                up: linear("mlp.up_proj", width, inner_width),
                down: linear("mlp.down_proj", inner_width, width),
            }
        };
        let layers = (0..shape.layers).map(layer).collect();
        let last_norm = loader.tensor("model.norm.weight", &[width], Role::Vector);
        let output = if shape.has_tied_output {
            Linear { weight: words, bias: None, inputs_first: false }
        } else {
            linear(&mut loader, "lm_head", width, vocabulary)
        };
        Ok(Self { shape, parameters: loader.finish()?, words, layers, last_norm, output })
    }

    /// The logits of the token that follows each of `last_rows`.
    ///
    /// `tokens` are the new tokens of several sequences, end to end. `attend` is given a layer's number and the
    /// tokens' queries, keys and values, and returns the attention's output; so the caller keeps the caches.
    pub fn forward<E: Inference>(
        &self,
        engine: &mut E,
        tokens: &[u32],
        last_rows: &[u32],
        mut attend: impl FnMut(usize, [Vec<f32>; 3]) -> Vec<f32>,
    ) -> Result<E::Value> {
        let Shape { epsilon, activation, ref heads, .. } = self.shape;
        engine.begin(Pass::Evaluate)?;
        let mut x = engine.embed(&[(self.words, tokens)])?;
        for (nth, layer) in self.layers.iter().enumerate() {
            let normed = engine.rms_norm(&x, layer.attention_norm, epsilon)?;
            let [queries, keys, values] = layer.projections.each_ref().map(|projection| {
                engine.linear(&normed, projection, Activation::Identity).and_then(|projected| engine.read(&projected))
            });
            let attended = engine.constant(&attend(nth, [queries?, keys?, values?]), heads.query_width())?;
            let change = engine.linear(&attended, &layer.attention_output, Activation::Identity)?;
            x = engine.add(&x, &change)?;

            let normed = engine.rms_norm(&x, layer.feed_forward_norm, epsilon)?;
            let gate = engine.linear(&normed, &layer.gate, activation)?;
            let up = engine.linear(&normed, &layer.up, Activation::Identity)?;
            let inner = engine.multiply(&gate, &up)?;
            let change = engine.linear(&inner, &layer.down, Activation::Identity)?;
            x = engine.add(&x, &change)?;
        }
        // From a row for each token to a row for each sequence.
        let last = engine.gather(&x, last_rows, 1)?;
        let normed = engine.rms_norm(&last, self.last_norm, epsilon)?;
        engine.linear(&normed, &self.output, Activation::Identity)
    }
}
