//! MPNet (Song et al. 2020), on which several of the best-known sentence encoders are built. Its encoder is RoBERTa's, with
//! a bias on each attention score for the distance between the two tokens. No gradient reaches that bias here, so MPNet
//! has no heads, and is only used frozen.

use serde_json::Value;

use super::bert::{BertEncoder, Variant};
use super::roberta::Roberta;
use crate::models::architecture::Architecture;
use crate::models::checkpoint::Loader;
use crate::models::config::{Config, require};
use crate::models::head::Heads;
use crate::models::profile::Profile;
use crate::system::error::{Error, Result};

pub struct Mpnet;

#[rustfmt::skip]
const VARIANT: Variant = Variant {
    prefix: Mpnet::PROFILE.prefix,
    parts: [
        "attention.attn.q", "attention.attn.k", "attention.attn.v", "attention.attn.o",
        "attention.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
    ],
    first_position: 2,
    has_segments: false,
    has_distances: true,
    ..Variant::BERT
};

impl Architecture for Mpnet {
    type Encoder = BertEncoder;

    const PROFILE: Profile = Profile {
        model_type: "mpnet",
        class: "MPNet",
        prefix: "mpnet.",
        vocabulary_file: "tokenizer.json",
        ..Roberta::PROFILE
    };

    fn config(file: Value) -> Result<Config> {
        require(&file, &[("relative_attention_num_buckets", "32")])?;
        VARIANT.config(file, &[])
    }

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        VARIANT.encoder(loader, config)
    }

    fn heads(_: &Config) -> Result<Heads> {
        Err(Error::input("we cannot fine-tune MPNet").help(
            "add --frozen or `frozen = true`, or use --trainer \"python3 examples/transformers_trainer.py MODEL\"",
        ))
    }
}
