//! A checkpoint's `config.json`, read into one shape for every family of encoders.

use serde_json::Value;

use crate::hub::Repository;
use crate::nn::Activation;
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Bert,
    Roberta,
    XlmRoberta,
    DistilBert,
    Xlnet,
}

const FAMILIES: [(&str, Family); 5] = [
    ("bert", Family::Bert),
    ("roberta", Family::Roberta),
    ("xlm-roberta", Family::XlmRoberta),
    ("distilbert", Family::DistilBert),
    ("xlnet", Family::Xlnet),
];

impl Family {
    /// What `transformers` puts before the names of the encoder's weights.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Bert => "bert.",
            Self::Roberta | Self::XlmRoberta => "roberta.",
            Self::DistilBert => "distilbert.",
            Self::Xlnet => "transformer.",
        }
    }
}

pub struct Config {
    pub family: Family,
    pub vocabulary: usize,
    pub width: usize,
    pub layers: usize,
    pub heads: usize,
    /// The width inside a feed-forward block.
    pub inner: usize,
    pub activation: Activation,
    pub epsilon: f32,
    /// The rows of the position table, and the row of the first token. XLNet has no such table.
    pub positions: usize,
    pub first_position: usize,
    pub segments: usize,
    /// The distance beyond which XLNet tells positions apart no further.
    pub clamp: Option<usize>,
    /// The deviation of new weights.
    pub init: f64,
    pub file: Value,
}

/// Settings that change the mathematics, and the one value of each that is implemented.
const FIXED: [(&str, &str); 9] = [
    ("position_embedding_type", "\"absolute\""),
    ("is_decoder", "false"),
    ("attn_type", "\"bi\""),
    ("bi_data", "false"),
    ("summary_type", "\"last\""),
    ("summary_use_proj", "true"),
    ("summary_activation", "\"tanh\""),
    ("add_cross_attention", "false"),
    ("pruned_heads", "{}"),
];

/// The activation that `transformers` calls `name`.
pub fn activation(name: &str) -> Result<Activation> {
    match name {
        "gelu" => Ok(Activation::Gelu),
        "gelu_new" | "gelu_pytorch_tanh" => Ok(Activation::GeluTanh),
        "relu" => Ok(Activation::Relu),
        "swish" | "silu" => Ok(Activation::Swish),
        _ => Err(Error::unknown("activation", name, &["gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "swish"])),
    }
}

/// The first of `keys` that `file` has, which must be a positive whole number.
pub fn size(file: &Value, keys: &[&str]) -> Result<usize> {
    let found = keys.iter().find_map(|key| file[key].as_u64()).filter(|size| (1..1 << 24).contains(size));
    found.map(|size| size as usize).ok_or_else(|| {
        Error::input(format!("`{}` is missing, or is not a usable size", keys[0])).help("restore the model's own file")
    })
}

/// The position of a text's first token in the models that come from fairseq, which count on from the padding token's id.
pub fn first_position(file: &Value) -> usize {
    file["pad_token_id"].as_u64().filter(|&id| id < 1 << 24).map_or(1, |id| id as usize) + 1
}

/// The position of each token of one text. A model that counts on from its padding token's id does not count that
/// token, which matters where `config.json` gives the id of a real token, as some do with 0 for `<s>`.
pub fn positions(first_position: usize, ids: &[u32]) -> impl Iterator<Item = u32> {
    let (mut next, padding) = (first_position as u32.., (first_position as u32).checked_sub(1));
    ids.iter().filter_map(move |&id| padding.filter(|&padding| id == padding).or_else(|| next.next()))
}

impl Config {
    pub fn read(repository: &Repository) -> Result<Self> {
        let (_, path) = repository.require(&["config.json"])?;
        Self::parse(repository.read_json(&path)?)
            .map_err(|error| error.at(format_args!("{}/config.json", repository.name())))
    }

    pub fn parse(file: Value) -> Result<Self> {
        // The first BERT checkpoints do not name their type.
        let name = file["model_type"].as_str().unwrap_or("bert");
        let known = FAMILIES.iter().find(|(known, _)| *known == name);
        let &(_, family) =
            known.ok_or_else(|| Error::unknown("architecture", name, &FAMILIES.map(|(name, _)| name)))?;
        for (key, expected) in FIXED {
            let found = file[key].to_string();
            if found != "null" && found != expected {
                return Err(Error::input(format!("`{key}` is {found}, and only {expected} is implemented"))
                    .help("choose another checkpoint"));
            }
        }
        let (width, heads) = (
            size(&file, &["hidden_size", "dim", "d_model"])?,
            size(&file, &["num_attention_heads", "n_heads", "n_head"])?,
        );
        if width % heads != 0 {
            return Err(Error::input(format!("a width of {width} cannot be shared among {heads} heads"))
                .help("restore the model's own file"));
        }
        let activation_name = ["hidden_act", "activation", "ff_activation"].iter().find_map(|key| file[key].as_str());
        Ok(Self {
            family,
            vocabulary: size(&file, &["vocab_size"])?,
            width,
            layers: size(&file, &["num_hidden_layers", "n_layers", "n_layer"])?,
            heads,
            inner: size(&file, &["intermediate_size", "hidden_dim", "d_inner"])?,
            activation: activation(activation_name.unwrap_or("gelu"))?,
            epsilon: file["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32,
            positions: if family == Family::Xlnet { usize::MAX } else { size(&file, &["max_position_embeddings"])? },
            first_position: match family {
                Family::Roberta | Family::XlmRoberta => first_position(&file),
                _ => 0,
            },
            segments: size(&file, &["type_vocab_size"]).unwrap_or(2),
            clamp: size(&file, &["clamp_len"]).ok(),
            init: file["initializer_range"].as_f64().unwrap_or(0.02),
            file,
        })
    }

    /// Identifies the settings that the weights' shapes do not show.
    pub fn digest(&self) -> String {
        let Self { family, layers, heads, activation, epsilon, first_position, clamp, init, .. } = self;
        format!(
            "{}{layers} {heads} {} {epsilon} {first_position} {} {init}",
            family.prefix(),
            *activation as u8,
            clamp.unwrap_or(0)
        )
    }

    /// The names of a fine-tuned model's outputs. `transformers` leaves them out when they are its two defaults.
    pub fn labels(&self) -> Vec<String> {
        let names = &self.file["id2label"];
        let name =
            |index: usize| names[index.to_string()].as_str().map_or_else(|| format!("LABEL_{index}"), str::to_owned);
        (0..names.as_object().map_or(2, |names| names.len().max(1))).map(name).collect()
    }
}
