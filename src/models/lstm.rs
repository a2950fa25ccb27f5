//! The recurrent network of Wei and Zou 2019: two bidirectional LSTMs, of 64 and 32 units, each followed by dropout.

use std::sync::Arc;

use super::head::glorot;
use super::input::Batch;
use super::words::{Embedding, Words};
use crate::nn::{Activation, Engine, Init, Linear, Packing, Param, Parameters, Role};
use crate::system::error::Result;

const UNITS: [usize; 2] = [64, 32];
pub const FEATURES: usize = 2 * UNITS[1];

pub struct Lstm {
    embedding: Embedding,
    layers: [[Direction; 2]; 2],
}

struct Direction {
    input: Linear,
    recurrent: Param,
    reverse: bool,
}

impl Direction {
    fn new(parameters: &mut Parameters, name: &str, inputs: usize, units: usize, reverse: bool) -> Self {
        let (gates, suffix) = (4 * units, if reverse { "l0_reverse" } else { "l0" });
        let mut add = |part: &str, shape: &[usize], role, init| {
            parameters.add(format!("{name}.{part}_{suffix}"), shape, role, init)
        };
        // The forget gate's bias starts at 1, as in Keras.
        let bias = (0..gates).map(|gate| f32::from(gate / units == 1)).collect();
        let input = Linear {
            weight: add("weight_ih", &[gates, inputs], Role::Matrix, glorot(inputs, gates)),
            bias: Some(add("bias_ih", &[gates], Role::Vector, Init::Given(Arc::new(bias)))),
            inputs_first: false,
        };
        Self { input, recurrent: add("weight_hh", &[gates, units], Role::Matrix, glorot(units, gates)), reverse }
    }

    fn forward<E: Engine>(&self, engine: &mut E, x: &E::Value, packing: &Packing) -> Result<E::Value> {
        let gates = engine.linear(x, &self.input, Activation::Identity)?;
        engine.lstm(&gates, self.recurrent, packing, self.reverse)
    }
}

impl Lstm {
    pub fn new(parameters: &mut Parameters, words: &Arc<Words>) -> Self {
        let embedding = Embedding::new(parameters, words);
        let layers =
            [("first", words.width, UNITS[0]), ("second", 2 * UNITS[0], UNITS[1])].map(|(name, inputs, units)| {
                [false, true].map(|reverse| Direction::new(parameters, name, inputs, units, reverse))
            });
        Self { embedding, layers }
    }

    /// The second layer's states, onward and backward: each `[tokens, 32]`.
    fn states<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<(E::Value, E::Value)> {
        let ([first, second], packing) = (&self.layers, &batch.packing);
        let x = self.embedding.forward(engine, &batch.ids)?;
        let (onward, backward) = (first[0].forward(engine, &x, packing)?, first[1].forward(engine, &x, packing)?);
        let x = engine.join(&onward, &backward)?;
        let x = engine.dropout(&x)?; // [tokens, 2 * 64]
        Ok((second[0].forward(engine, &x, packing)?, second[1].forward(engine, &x, packing)?))
    }

    /// The final state of each direction: `[sequences, FEATURES]`.
    pub fn summary<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let (onward, backward) = self.states(engine, batch)?;
        let onward = engine.gather(&onward, &batch.packing.last_rows(), 1)?;
        let backward = engine.gather(&backward, &batch.packing.first_rows(), 1)?;
        let x = engine.join(&onward, &backward)?;
        engine.dropout(&x)
    }

    /// The state of each direction at each word: `[tokens, FEATURES]`.
    pub fn each_token<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let (onward, backward) = self.states(engine, batch)?;
        let x = engine.join(&onward, &backward)?;
        engine.dropout(&x)
    }
}
