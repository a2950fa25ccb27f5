//! Heads: the few layers between a model's hidden states and its outputs for one task.

use super::checkpoint::Loader;
use super::config::Config;
use crate::nn::{Activation, Engine, Init, Linear, Norm, Param, Parameters, Role};
use crate::system::error::Result;

/// A family's head for each task, as `transformers` builds and names it.
pub struct Heads {
    /// Classifies a whole input, or gives it a value.
    pub sequence: Layout,
    /// Tags each token.
    pub tags: Layout,
    /// Scores each token as the start and as the end of an answer.
    pub answer: Layout,
    /// Predicts masked tokens, if the family was pretrained to do that. Its last layer uses the token embeddings as its
    /// weight, so only that layer's bias has a name.
    pub masked: Option<Layout>,
}

/// A head's hidden layers, and the name of the linear layer that ends it.
pub struct Layout {
    pub hidden: Vec<Part>,
    pub output: &'static str,
    /// The standard deviation of a new last layer's weights.
    pub init: f64,
}

impl Layout {
    pub fn new(config: &Config, hidden: &[Part], output: &'static str) -> Self {
        Self { hidden: hidden.to_vec(), output, init: config.init }
    }
}

/// A hidden layer of a head. Each is as wide as the encoder.
#[derive(Clone, Copy)]
pub enum Part {
    Dropout,
    Dense { name: &'static str, bias: bool, activation: Activation },
    Norm { name: &'static str, bias: bool },
}

impl Part {
    /// A linear layer with a bias.
    pub fn dense(name: &'static str, activation: Activation) -> Self {
        Self::Dense { name, bias: true, activation }
    }
}

enum Layer {
    Dropout,
    Dense(Linear, Activation),
    Norm(Norm),
}

pub struct Head {
    hidden: Vec<Layer>,
    pub output: Linear,
}

/// Glorot's uniform range. It is the default in Keras, which Wei and Zou used.
pub fn glorot(inputs: usize, outputs: usize) -> Init {
    Init::Uniform((6.0 / (inputs + outputs) as f64).sqrt())
}

/// Unless the head is `trained`, a layer that the checkpoint lacks is new.
fn load_hidden(loader: &mut Loader<'_>, config: &Config, layout: &Layout, trained: bool) -> Vec<Layer> {
    let &Config { width, epsilon, init, .. } = config;
    let mut tensor = |name: &str, part: &str, shape: &[usize], role, new| {
        loader.tensor_or_new(&format!("{name}.{part}"), shape, role, (!trained).then_some(new))
    };
    let load = |part: &Part| match *part {
        Part::Dropout => Layer::Dropout,
        Part::Dense { name, bias, activation } => {
            let weight = tensor(name, "weight", &[width, width], Role::Matrix, Init::Normal(init));
            let bias = bias.then(|| tensor(name, "bias", &[width], Role::Vector, Init::Zeros));
            Layer::Dense(Linear { weight, bias, inputs_first: false }, activation)
        }
        Part::Norm { name, bias } => {
            let gain = tensor(name, "weight", &[width], Role::Vector, Init::Given(vec![1.0; width].into()));
            let bias = bias.then(|| tensor(name, "bias", &[width], Role::Vector, Init::Zeros));
            Layer::Norm(Norm { gain, bias, epsilon, after_dropout: false })
        }
    };
    layout.hidden.iter().map(load).collect()
}

impl Head {
    /// With `trained`, the checkpoint must hold the whole head. Otherwise the last layer is always new.
    pub fn load(loader: &mut Loader<'_>, config: &Config, layout: &Layout, outputs: usize, trained: bool) -> Self {
        let hidden = load_hidden(loader, config, layout, trained);
        let output = match trained {
            true => loader.linear(layout.output, config.width, outputs),
            false => loader.parameters.new_linear(layout.output, config.width, outputs, Init::Normal(layout.init)),
        };
        Self { hidden, output }
    }

    /// The head of a masked language model, whose token embeddings are `words`.
    pub fn load_masked(loader: &mut Loader<'_>, config: &Config, layout: &Layout, words: Param) -> Self {
        let hidden = load_hidden(loader, config, layout, true);
        let bias = loader.tensor(&format!("{}.bias", layout.output), &[config.vocabulary], Role::Vector);
        Self { hidden, output: Linear { weight: words, bias: Some(bias), inputs_first: false } }
    }

    /// The head of Wei and Zou's LSTM and CNN, which has one hidden layer of 20 ReLU units.
    pub fn small(parameters: &mut Parameters, features: usize, outputs: usize) -> Self {
        const UNITS: usize = 20;
        let hidden = parameters.new_linear("hidden", features, UNITS, glorot(features, UNITS));
        Self {
            hidden: vec![Layer::Dense(hidden, Activation::Relu)],
            output: parameters.new_linear("output", UNITS, outputs, glorot(UNITS, outputs)),
        }
    }

    /// What the last layer reads.
    pub fn features<E: Engine>(&self, engine: &mut E, x: &E::Value) -> Result<E::Value> {
        self.hidden.iter().try_fold(x.clone(), |x, layer| match layer {
            Layer::Dropout => engine.dropout(&x),
            Layer::Dense(linear, activation) => engine.linear(&x, linear, *activation),
            Layer::Norm(norm) => engine.norm(&x, None, norm),
        })
    }

    pub fn forward<E: Engine>(&self, engine: &mut E, x: &E::Value) -> Result<E::Value> {
        let x = self.features(engine, x)?;
        engine.linear(&x, &self.output, Activation::Identity)
    }
}
