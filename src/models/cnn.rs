//! The convolutional network of Wei and Zou 2019: 128 filters over five words, and each filter's maximum.

use std::sync::Arc;

use super::Batch;
use super::head::glorot;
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

    /// `[sequences, FILTERS]`. A window starts at every word, and reads zeros past the end of the text.
    pub fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch) -> Result<E::Value> {
        let mut rows = Vec::new();
        for span in batch.packing.spans() {
            let windows = span.clone().flat_map(|start| start..start + SPAN);
            rows.extend(windows.map(|row| if row < span.end { row as u32 } else { NO_ROW }));
        }
        let x = self.embedding.forward(engine, &batch.ids)?;
        let windows = engine.gather(&x, &rows, SPAN)?; // [tokens, SPAN * width]
        let responses = engine.linear(&windows, &self.filters, Activation::Relu)?;
        let strongest = engine.max_pool(&responses, &batch.packing)?;
        engine.dropout(&strongest)
    }
}
