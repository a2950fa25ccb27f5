//! The convolutional network of Wei and Zou 2019: 128 filters over five words, and each filter's maximum.

use std::sync::Arc;

use super::head::glorot;
use super::input::Batch;
use super::words::{Embedding, Words};
use crate::nn::{Activation, Engine, Linear, NO_ROW, Parameters};
use crate::system::error::Result;

pub const FILTERS: usize = 128;
const SPAN: usize = 5;

pub struct Cnn {
    embedding: Embedding,
    filters: Linear,
}

impl Cnn {
    pub fn new(parameters: &mut Parameters, words: &Arc<Words>) -> Self {
        let (embedding, inputs) = (Embedding::new(parameters, words), SPAN * words.width);
        Self { embedding, filters: parameters.new_linear("filters", inputs, FILTERS, glorot(inputs, SPAN * FILTERS)) }
    }

    /// The filters' responses in a window at every word: `[tokens, FILTERS]`. A window starts `before` words earlier,
    /// and reads zeros outside its text.
    fn responses<E: Engine>(&self, engine: &mut E, batch: &Batch, before: usize) -> Result<E::Value> {
        let mut rows = Vec::new();
        for span in batch.packing.spans() {
            let windows = span.clone().flat_map(|word| word..word + SPAN).map(|row| row.checked_sub(before));
            rows.extend(windows.map(|row| row.filter(|row| span.contains(row)).map_or(NO_ROW, |row| row as u32)));
        }
        let x = self.embedding.forward(engine, &batch.ids)?;
        let windows = engine.gather(&x, &rows, SPAN)?; // [tokens, SPAN * width]
        engine.linear(&windows, &self.filters, Activation::Relu)
    }

    /// Each filter's strongest response: `[sequences, FILTERS]`.
    pub fn summary<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let responses = self.responses(engine, batch, 0)?;
        let strongest = engine.max_pool(&responses, &batch.packing)?;
        engine.dropout(&strongest)
    }

    /// The responses in the window that is centred on each word: `[tokens, FILTERS]`.
    pub fn each_token<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let responses = self.responses(engine, batch, SPAN / 2)?;
        engine.dropout(&responses)
    }
}
