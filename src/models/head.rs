//! The two layers between an example's features and its outputs, as each family has them.

use super::{Config, Family, Loader};
use crate::nn::{Activation, Engine, Init, Linear, Parameters};
use crate::system::error::Result;

pub struct Head {
    dropout_before: bool,
    hidden: Linear,
    activation: Activation,
    dropout_between: bool,
    pub output: Linear,
}

/// Glorot's uniform range, the default in Keras, which Wei and Zou used.
pub fn glorot(inputs: usize, outputs: usize) -> Init {
    Init::Uniform((6.0 / (inputs + outputs) as f64).sqrt())
}

impl Head {
    /// With `trained`, the checkpoint must hold both layers. Otherwise the last is always new, and the first is new
    /// if the checkpoint lacks it.
    pub fn load(loader: &mut Loader<'_>, config: &Config, outputs: usize, trained: bool) -> Self {
        let (hidden, activation, output) = match config.family {
            Family::Bert => ("bert.pooler.dense", Activation::Tanh, "classifier"),
            Family::Roberta | Family::XlmRoberta => ("classifier.dense", Activation::Tanh, "classifier.out_proj"),
            Family::DistilBert => ("pre_classifier", Activation::Relu, "classifier"),
            Family::Xlnet => ("sequence_summary.summary", Activation::Tanh, "logits_proj"),
        };
        let Config { width, init, .. } = *config;
        Self {
            dropout_before: matches!(config.family, Family::Roberta | Family::XlmRoberta),
            hidden: loader.linear_or_new(hidden, (width, width), init, trained),
            activation,
            dropout_between: true,
            output: match trained {
                true => loader.linear(output, width, outputs),
                false => loader.parameters.new_linear(output, width, outputs, Init::Normal(init)),
            },
        }
    }

    /// The head of Wei and Zou's LSTM and CNN: 20 rectified units.
    pub fn small(parameters: &mut Parameters, features: usize, outputs: usize) -> Self {
        const UNITS: usize = 20;
        Self {
            dropout_before: false,
            hidden: parameters.new_linear("hidden", features, UNITS, glorot(features, UNITS)),
            activation: Activation::Relu,
            dropout_between: false,
            output: parameters.new_linear("output", UNITS, outputs, glorot(UNITS, outputs)),
        }
    }

    pub fn forward<E: Engine>(&self, engine: &mut E, mut x: E::Value) -> Result<E::Value> {
        if self.dropout_before {
            x = engine.dropout(&x)?;
        }
        x = engine.linear(&x, &self.hidden, self.activation)?;
        if self.dropout_between {
            x = engine.dropout(&x)?;
        }
        engine.linear(&x, &self.output, Activation::Identity)
    }
}
