//! The settings in a checkpoint's `config.json` that every family of encoders has, and helpers for reading the rest.

use serde_json::Value;

use crate::nn::Activation;
use crate::system::error::{Error, Result};

pub struct Config {
    pub vocabulary: usize,
    pub width: usize,
    pub layers: usize,
    pub heads: usize,
    /// The width inside a feed-forward block.
    pub inner: usize,
    pub activation: Activation,
    /// What LayerNorm adds to the variance.
    pub epsilon: f32,
    /// The standard deviation of new weights.
    pub init: f64,
    /// The most tokens that the model can read at once.
    pub longest_input: usize,
    /// The family's own settings that change the results, as text for [`Self::digest`]. Stored results hold that
    /// digest, so a family must never change how it writes them.
    pub own_settings: String,
    pub file: Value,
}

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

/// The value of the first of `keys` that `file` has. It must be a positive whole number.
pub fn size(file: &Value, keys: &[&str]) -> Result<usize> {
    let found = keys.iter().find_map(|key| file[key].as_u64()).filter(|size| (1..1 << 24).contains(size));
    found.map(|size| size as usize).ok_or_else(|| {
        Error::input(format!("`{}` is missing, or is not a usable size", keys.join("` or `")))
            .help("restore the model's own file")
    })
}

/// Refuses a file that gives one of these keys any value but the one that is implemented, which is written as JSON.
pub fn require(file: &Value, implemented: &[(&str, &str)]) -> Result<()> {
    for (key, expected) in implemented {
        let found = file[key].to_string();
        if found != "null" && found != *expected {
            return Err(Error::input(format!("`{key}` is {found}, and only {expected} is implemented"))
                .help("choose another checkpoint"));
        }
    }
    Ok(())
}

/// The position of a text's first token in models that come from fairseq. It is one more than the padding token's id.
pub fn first_position(file: &Value) -> usize {
    file["pad_token_id"].as_u64().filter(|&id| id < 1 << 24).map_or(1, |id| id as usize) + 1
}

impl Config {
    /// Reads the settings by BERT's names for them. `aliases` pairs such a name with a family's own, which is read when
    /// the file lacks BERT's. The family then fills in `longest_input` and `own_settings`.
    pub fn parse(file: Value, aliases: &[(&str, &'static str)]) -> Result<Self> {
        require(&file, &[("is_decoder", "false"), ("add_cross_attention", "false"), ("pruned_heads", "{}")])?;
        let keys = |name: &'static str| -> Vec<&str> {
            [name].into_iter().chain(aliases.iter().filter(|(of, _)| *of == name).map(|(_, alias)| *alias)).collect()
        };
        let (width, heads) = (size(&file, &keys("hidden_size"))?, size(&file, &keys("num_attention_heads"))?);
        if width % heads != 0 {
            return Err(Error::input(format!("a width of {width} cannot be shared among {heads} heads"))
                .help("restore the model's own file"));
        }
        Ok(Self {
            vocabulary: size(&file, &["vocab_size"])?,
            width,
            layers: size(&file, &keys("num_hidden_layers"))?,
            heads,
            inner: size(&file, &keys("intermediate_size"))?,
            activation: activation(keys("hidden_act").iter().find_map(|key| file[key].as_str()).unwrap_or("gelu"))?,
            epsilon: file["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32,
            init: file["initializer_range"].as_f64().unwrap_or(0.02),
            longest_input: usize::MAX,
            own_settings: String::new(),
            file,
        })
    }

    /// Identifies the settings that the shapes of the weights do not show.
    pub fn digest(&self) -> String {
        let Self { layers, heads, activation, epsilon, own_settings, init, .. } = self;
        format!("{layers} {heads} {} {epsilon} {own_settings} {init}", *activation as u8)
    }

    /// Whether `transformers` saved the model from a class whose name has `task` in it, such as `ForTokenClassification`.
    pub fn was_saved_for(&self, task: &str) -> bool {
        self.file["architectures"][0].as_str().is_some_and(|class| class.contains(task))
    }

    /// The names of a fine-tuned model's outputs. `transformers` leaves them out when they are its two defaults.
    pub fn labels(&self) -> Vec<String> {
        let names = &self.file["id2label"];
        let name =
            |index: usize| names[index.to_string()].as_str().map_or_else(|| format!("LABEL_{index}"), str::to_owned);
        (0..names.as_object().map_or(2, |names| names.len().max(1))).map(name).collect()
    }
}
