//! Each translator's settings and weights, by their names in `transformers`.

use serde_json::Value;

use super::network::{AttentionBlock, Layer, Network, Positions, Residual, Stack};
use crate::models::checkpoint::{Checkpoint, Loader};
use crate::models::config::{activation, first_position, size};
use crate::nn::{Activation, Linear, Param, Role};
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Marian,
    Fsmt,
    T5,
}

impl Kind {
    pub fn of(config: &Value) -> Result<Self> {
        match config["model_type"].as_str().unwrap_or_default() {
            "marian" => Ok(Self::Marian),
            "fsmt" => Ok(Self::Fsmt),
            "t5" => Ok(Self::T5),
            other => Err(Error::unknown("architecture for translation", other, &["marian", "fsmt", "t5"])),
        }
    }
}

/// The names that a matrix of word vectors may be stored under.
const SHARED: &str = "model.shared.weight";
const ENCODER: &str = "model.encoder.embed_tokens.weight";
const DECODER: &str = "model.decoder.embed_tokens.weight";
const PROJECTION: &str = "model.decoder.output_projection.weight";
const HEAD: &str = "lm_head.weight";

/// The names to try, in order, for the encoder's embeddings, the decoder's embeddings and the output layer. A checkpoint
/// may store tied matrices under any one of their names, so each list also has the names of those that it is tied to.
fn word_matrices(kind: Kind, config: &Value) -> [Vec<&'static str>; 3] {
    let tied = config["tie_word_embeddings"].as_bool().unwrap_or(kind != Kind::Fsmt);
    let (one_vocabulary, output_is_tied, output) = match kind {
        Kind::Marian => (config["share_encoder_decoder_embeddings"] != false, tied, HEAD),
        // fairseq's decoder always shares its words with its output.
        Kind::Fsmt => (tied, true, PROJECTION),
        Kind::T5 => (true, tied, HEAD),
    };
    let (mut source, mut target) = (vec![ENCODER, SHARED], vec![DECODER, SHARED]);
    target.extend(one_vocabulary.then_some(ENCODER));
    target.extend(output_is_tied.then_some(output));
    source.extend(target.iter().filter(|_| one_vocabulary));
    let output = [&[output], &target[..]].concat();
    [source, target, output]
}

/// The matrix under the first of `names` that the checkpoint has.
fn tied(loader: &mut Loader<'_>, names: &[&str], shape: [usize; 2], role: Role) -> Param {
    let name = names.iter().find(|name| loader.has(name)).unwrap_or(&names[0]);
    loader.tensor(name, &shape, role)
}

pub fn network(kind: Kind, config: &Value, checkpoint: &Checkpoint) -> Result<Network> {
    let mut loader = Loader::new(Some(checkpoint), "model.");
    let width = size(config, &["d_model"])?;
    let sources = size(config, &["src_vocab_size", "vocab_size"])?;
    let targets = size(config, &["tgt_vocab_size", "decoder_vocab_size", "vocab_size"])?;
    let [source, target, output] = word_matrices(kind, config);
    let source_words = tied(&mut loader, &source, [sources, width], Role::Table);
    let target_words = tied(&mut loader, &target, [targets, width], Role::Table);
    let weight = tied(&mut loader, &output, [targets, width], Role::Matrix);
    let bias = loader.has("final_logits_bias").then(|| loader.tensor("final_logits_bias", &[1, targets], Role::Vector));

    let mut stack = |side: &str, words: Param| match kind {
        Kind::T5 => t5_stack(&mut loader, config, side, words),
        _ => fairseq_stack(&mut loader, config, kind, side, words),
    };
    let (encoder, decoder) = (stack("encoder", source_words)?, stack("decoder", target_words)?);
    let token = |key: &str| config[key].as_u64().filter(|&id| (id as usize) < targets).map(|id| id as u32);
    let (start, end) = token("decoder_start_token_id")
        .or(token(if kind == Kind::Fsmt { "eos_token_id" } else { "pad_token_id" }))
        .zip(token("eos_token_id"))
        .ok_or_else(|| {
            Error::input("config.json does not say which tokens start and end a sentence")
                .help("restore the model's own file")
        })?;
    let scaled_output = config["scale_decoder_outputs"].as_bool().unwrap_or(config["tie_word_embeddings"] != false);
    Ok(Network {
        parameters: loader.finish()?,
        encoder,
        decoder,
        output: Linear { weight, bias, inputs_first: false },
        input_scale: if config["scale_embedding"].as_bool().unwrap_or(kind == Kind::Fsmt) {
            (width as f32).sqrt()
        } else {
            1.0
        },
        output_scale: if kind == Kind::T5 && scaled_output { (width as f32).sqrt().recip() } else { 1.0 },
        width,
        source_vocabulary: sources,
        start,
        end,
        banned: token("pad_token_id").filter(|_| kind != Kind::T5),
    })
}

fn fairseq_stack(loader: &mut Loader<'_>, config: &Value, kind: Kind, side: &str, words: Param) -> Result<Stack> {
    let of_side = |what: &str| size(config, &[&format!("{side}_{what}")]);
    let (width, inner, heads) = (size(config, &["d_model"])?, of_side("ffn_dim")?, of_side("attention_heads")?);
    if width % heads != 0 || width % 2 != 0 || width < 4 {
        return Err(Error::input(format!("a width of {width} does not suit {heads} heads"))
            .help("restore the model's own config.json"));
    }
    let activation = activation(config["activation_function"].as_str().unwrap_or("relu"))?;
    let layer = |index: usize| {
        let name = format!("model.{side}.layers.{index}");
        let mut attention_block = |part: &str| {
            let [query, key, value, output] =
                ["q", "k", "v", "out"].map(|which| loader.linear(&format!("{name}.{part}.{which}_proj"), width, width));
            AttentionBlock {
                query,
                key,
                value,
                output,
                norm: Residual::NormAfter(loader.norm(&format!("{name}.{part}_layer_norm"), width, 1e-5, false)),
            }
        };
        Layer {
            attention: attention_block("self_attn"),
            cross_attention: (side == "decoder").then(|| attention_block("encoder_attn")),
            expand: loader.linear(&format!("{name}.fc1"), width, inner),
            gate: None,
            contract: loader.linear(&format!("{name}.fc2"), inner, width),
            activation,
            norm: Residual::NormAfter(loader.norm(&format!("{name}.final_layer_norm"), width, 1e-5, false)),
        }
    };
    let positions = match kind {
        Kind::Fsmt => Positions::Sinusoids { first: first_position(config), steps: width / 2 - 1 },
        _ => Positions::Sinusoids { first: 0, steps: width / 2 },
    };
    Ok(Stack {
        words,
        positions,
        layers: (0..of_side("layers")?).map(layer).collect(),
        last_norm: None,
        heads,
        attention_width: width,
        query_scale: 1.0,
    })
}

fn t5_stack(loader: &mut Loader<'_>, config: &Value, side: &str, words: Param) -> Result<Stack> {
    let (width, inner, heads, head_size) = (
        size(config, &["d_model"])?,
        size(config, &["d_ff"])?,
        size(config, &["num_heads"])?,
        size(config, &["d_kv"])?,
    );
    let layers = size(config, if side == "decoder" { &["num_decoder_layers", "num_layers"] } else { &["num_layers"] })?;
    let (attention_width, epsilon) = (heads * head_size, config["layer_norm_epsilon"].as_f64().unwrap_or(1e-6) as f32);
    let (gated, activation) = match config["feed_forward_proj"].as_str().unwrap_or("relu") {
        "gated-gelu" => (true, Activation::GeluTanh),
        name => (name.starts_with("gated-"), activation(name.trim_start_matches("gated-"))?),
    };
    let gain = |loader: &mut Loader<'_>, name: String| {
        loader.tensor(&format!("{name}layer_norm.weight"), &[width], Role::Vector)
    };
    let layer = |index: usize| {
        let name = |part: usize| format!("{side}.block.{index}.layer.{part}.");
        let mut attention_block = |part: usize, kind: &str| {
            let [query, key, value] = ["q", "k", "v"].map(|which| {
                loader.linear_without_bias(&format!("{}{kind}.{which}", name(part)), width, attention_width)
            });
            let output = loader.linear_without_bias(&format!("{}{kind}.o", name(part)), attention_width, width);
            AttentionBlock { query, key, value, output, norm: Residual::RmsBefore(gain(loader, name(part)), epsilon) }
        };
        let last = name(if side == "decoder" { 2 } else { 1 });
        Layer {
            attention: attention_block(0, "SelfAttention"),
            cross_attention: (side == "decoder").then(|| attention_block(1, "EncDecAttention")),
            expand: loader.linear_without_bias(
                &format!("{last}DenseReluDense.{}", if gated { "wi_0" } else { "wi" }),
                width,
                inner,
            ),
            gate: gated.then(|| loader.linear_without_bias(&format!("{last}DenseReluDense.wi_1"), width, inner)),
            contract: loader.linear_without_bias(&format!("{last}DenseReluDense.wo"), inner, width),
            activation,
            norm: Residual::RmsBefore(gain(loader, last), epsilon),
        }
    };
    let layers = (0..layers).map(layer).collect();
    let count = size(config, &["relative_attention_num_buckets"]).unwrap_or(32).max(4);
    let biases = loader.tensor(
        &format!("{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"),
        &[count, heads],
        Role::Matrix,
    );
    let positions = Positions::Buckets {
        biases,
        count,
        furthest: size(config, &["relative_attention_max_distance"]).unwrap_or(128),
    };
    let last_norm = Some((gain(loader, format!("{side}.final_")), epsilon));
    // T5 does not scale its scores, and attention here always does.
    Ok(Stack { words, positions, layers, last_norm, heads, attention_width, query_scale: (head_size as f32).sqrt() })
}
