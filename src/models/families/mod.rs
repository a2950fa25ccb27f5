//! The families of pretrained encoders. A family's file holds its settings, the names of its weights, its heads, its
//! default search ranges, and what a saved model needs. To add one, write that file and name it in the two lists here.

mod bert;
mod distilbert;
mod modernbert;
mod mpnet;
mod roberta;
mod xlnet;

pub use bert::BertEncoder;
use serde_json::Value;

use super::architecture::{Architecture, Encoder, OutputRows};
use super::checkpoint::Loader;
use super::config::Config;
use super::head::Heads;
use super::input::Batch;
use super::profile::Profile;
use crate::nn::{Engine, Param};
use crate::system::error::{Error, Result};

/// Defines [`Family`] and [`AnyEncoder`], which pass each call on to the family's own code. A trait object cannot do
/// that, because [`Encoder::forward`] is generic.
macro_rules! families {
    ($($name:ident: $architecture:ty,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Family {
            $($name,)*
        }

        pub enum AnyEncoder {
            $($name(<$architecture as Architecture>::Encoder),)*
        }

        impl Family {
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub(super) fn profile(self) -> &'static Profile {
                match self { $(Self::$name => &<$architecture>::PROFILE,)* }
            }

            pub(super) fn config(self, file: Value) -> Result<Config> {
                match self { $(Self::$name => <$architecture>::config(file),)* }
            }

            pub(super) fn encoder(self, loader: &mut Loader<'_>, config: &Config) -> Result<AnyEncoder> {
                loader.parameters.attention = Some((config.width, config.heads));
                match self { $(Self::$name => <$architecture>::encoder(loader, config).map(AnyEncoder::$name),)* }
            }

            pub(super) fn heads(self, config: &Config) -> Result<Heads> {
                match self { $(Self::$name => <$architecture>::heads(config),)* }
            }
        }

        impl Encoder for AnyEncoder {
            fn words(&self) -> Param {
                match self { $(Self::$name(encoder) => encoder.words(),)* }
            }

            fn forward<E: Engine>(
                &self,
                engine: &mut E,
                batch: &Batch,
                rows: OutputRows<'_>,
                frozen: usize,
            ) -> Result<E::Value> {
                match self { $(Self::$name(encoder) => encoder.forward(engine, batch, rows, frozen),)* }
            }
        }
    };
}

families! {
    Bert: bert::Bert,
    Roberta: roberta::Roberta,
    XlmRoberta: roberta::XlmRoberta,
    DistilBert: distilbert::DistilBert,
    Xlnet: xlnet::Xlnet,
    ModernBert: modernbert::ModernBert,
    Mpnet: mpnet::Mpnet,
}

impl Family {
    /// The family that a `config.json` names. The first BERT checkpoints name none.
    pub(super) fn of(file: &Value) -> Result<Self> {
        let name = file["model_type"].as_str().unwrap_or("bert");
        let known: Vec<&str> = Self::ALL.iter().map(|family| family.profile().model_type).collect();
        let place = known.iter().position(|known| *known == name);
        place.map(|place| Self::ALL[place]).ok_or_else(|| Error::unknown("architecture", name, &known).help(format!(
            "we have {}. For any other model of `transformers`, use --trainer \"python3 examples/transformers_trainer.py MODEL\"",
            known.join(", ")
        )))
    }
}
