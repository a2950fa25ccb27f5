//! RoBERTa (Liu et al. 2019), and XLM-R (Conneau et al. 2020), which is RoBERTa with a multilingual vocabulary. Their
//! encoder is BERT's, except that positions start after the padding token's id.

use serde_json::Value;

use super::bert::{BertEncoder, Variant};
use crate::models::architecture::Architecture;
use crate::models::checkpoint::Loader;
use crate::models::config::{Config, first_position};
use crate::models::head::{Heads, Layout, Part};
use crate::models::profile::Profile;
use crate::nn::Activation;
use crate::study::Defaults;
use crate::system::error::Result;

pub struct Roberta;

fn variant(file: &Value) -> Variant {
    Variant { prefix: Roberta::PROFILE.prefix, first_position: first_position(file), ..Variant::BERT }
}

impl Architecture for Roberta {
    type Encoder = BertEncoder;

    const PROFILE: Profile = Profile {
        model_type: "roberta",
        class: "Roberta",
        answering_class: "QuestionAnswering",
        prefix: "roberta.",
        vocabulary_file: "vocab.json",
        pad_token: "<pad>",
        reads_segments: false,
        summary_last: false,
        lowercase: false,
        defaults: Defaults::BASE,
    };

    fn config(file: Value) -> Result<Config> {
        variant(&file).config(file, &[])
    }

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        variant(&config.file).encoder(loader, config)
    }

    fn heads(config: &Config) -> Result<Heads> {
        let hidden = [Part::Dropout, Part::dense("classifier.dense", Activation::Tanh), Part::Dropout];
        let transform =
            [Part::dense("lm_head.dense", config.activation), Part::Norm { name: "lm_head.layer_norm", bias: true }];
        Ok(Heads {
            sequence: Layout::new(config, &hidden, "classifier.out_proj"),
            tags: Layout::new(config, &[Part::Dropout], "classifier"),
            answer: Layout::new(config, &[], "qa_outputs"),
            masked: Some(Layout::new(config, &transform, "lm_head")),
        })
    }
}

pub struct XlmRoberta;

impl Architecture for XlmRoberta {
    type Encoder = BertEncoder;

    const PROFILE: Profile = Profile {
        model_type: "xlm-roberta",
        class: "XLMRoberta",
        vocabulary_file: "sentencepiece.bpe.model",
        ..Roberta::PROFILE
    };

    fn config(file: Value) -> Result<Config> {
        Roberta::config(file)
    }

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<BertEncoder> {
        Roberta::encoder(loader, config)
    }

    fn heads(config: &Config) -> Result<Heads> {
        Roberta::heads(config)
    }
}
