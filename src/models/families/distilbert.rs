//! DistilBERT (Sanh et al. 2019). Its encoder is BERT's, without segments and without dropout after the attention.

use serde_json::Value;

use super::bert::{Bert, BertEncoder, Variant};
use crate::models::architecture::Architecture;
use crate::models::checkpoint::Loader;
use crate::models::config::Config;
use crate::models::head::{Heads, Layout, Part};
use crate::models::profile::Profile;
use crate::nn::Activation;
use crate::study::Defaults;
use crate::system::error::Result;

pub struct DistilBert;

#[rustfmt::skip]
const VARIANT: Variant = Variant {
    prefix: DistilBert::PROFILE.prefix,
    stack: "transformer",
    parts: [
        "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin",
        "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm",
    ],
    first_position: 0,
    has_segments: false,
    has_distances: false,
    dropout_after_attention: false,
};

const ALIASES: [(&str, &str); 5] = [
    ("hidden_size", "dim"),
    ("num_attention_heads", "n_heads"),
    ("num_hidden_layers", "n_layers"),
    ("intermediate_size", "hidden_dim"),
    ("hidden_act", "activation"),
];

impl Architecture for DistilBert {
    type Encoder = BertEncoder;

    const PROFILE: Profile = Profile {
        model_type: "distilbert",
        class: "DistilBert",
        prefix: "distilbert.",
        reads_segments: false,
        defaults: Defaults::BASE,
        ..Bert::PROFILE
    };

    fn config(file: Value) -> Result<Config> {
        VARIANT.config(file, &ALIASES)
    }

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        VARIANT.encoder(loader, config)
    }

    fn heads(config: &Config) -> Result<Heads> {
        let hidden = [Part::dense("pre_classifier", Activation::Relu), Part::Dropout];
        let transform =
            [Part::dense("vocab_transform", config.activation), Part::Norm { name: "vocab_layer_norm", bias: true }];
        Ok(Heads {
            sequence: Layout::new(config, &hidden, "classifier"),
            tags: Layout::new(config, &[Part::Dropout], "classifier"),
            answer: Layout::new(config, &[], "qa_outputs"),
            masked: Some(Layout::new(config, &transform, "vocab_projector")),
        })
    }
}
