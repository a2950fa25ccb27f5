//! An encoder's lower layers, frozen. They have no dropout, so their output for a text is the same in every step of every
//! trial, and is computed once.

use std::sync::Arc;

use super::architecture::OutputRows;
use super::checkpoint::Loader;
use super::config::Config;
use super::families::{AnyEncoder, BertEncoder, Family};
use super::input::Batch;
use crate::nn::{Engine, Fused, Packing, Parameters, Pass};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};
use crate::system::kept::Kept;

pub struct LowerLayers {
    count: usize,
    width: usize,
    encoder: BertEncoder,
    parameters: Parameters,
    /// By an input's token ids and then its segments.
    kept: Kept<Vec<u32>>,
}

impl LowerLayers {
    /// The embeddings and the first `count` layers of the model that `loader` reads.
    pub(super) fn of(mut loader: Loader<'_>, (family, config): (Family, &Config), count: usize) -> Result<Self> {
        let layers = config.layers;
        let encoder = match family.encoder(&mut loader, config)? {
            AnyEncoder::Bert(own)
            | AnyEncoder::Roberta(own)
            | AnyEncoder::XlmRoberta(own)
            | AnyEncoder::DistilBert(own) => own,
            _ => {
                return Err(
                    Error::input("`frozen_layers` cannot be used with XLNet, ModernBERT or MPNet").help("leave it out")
                );
            }
        };
        if count >= layers {
            return Err(Error::input(format!("`frozen_layers` is {count}, and the model has {layers} layers"))
                .help("leave at least one to train, or set `frozen = true` for a linear model on its embeddings"));
        }
        Ok(Self { count, width: config.width, encoder, parameters: loader.finish()?, kept: Kept::default() })
    }

    /// The whole encoder's output for `rows`, with the upper layers run on `engine`. An encoder's parameters come first in
    /// any model, so they have the same places there as here.
    pub(super) fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch, rows: OutputRows<'_>) -> Result<E::Value> {
        let states = engine.constant(&self.states(batch)?.concat(), self.width)?;
        self.encoder.through(engine, states, &batch.packing, (self.count..usize::MAX, rows), 0)
    }

    fn states(&self, batch: &Batch) -> Result<Vec<Arc<[f32]>>> {
        let keys =
            Vec::from_iter(batch.packing.spans().map(|own| [&batch.ids[own.clone()], &batch.segments[own]].concat()));
        let mut states = Vec::from_iter(keys.iter().map(|key| self.kept.get(key)));
        let missing = Vec::from_iter((0..keys.len()).filter(|&nth| states[nth].is_none()));
        if !missing.is_empty() {
            let halves = || missing.iter().map(|&nth| keys[nth].split_at(keys[nth].len() / 2));
            let new = Batch {
                ids: halves().flat_map(|(ids, _)| ids).copied().collect(),
                segments: halves().flat_map(|(_, segments)| segments).copied().collect(),
                packing: Packing::new(halves().map(|(ids, _)| ids.len())),
            };
            let mut engine = Fused::new(&self.parameters, &Stream::new(0)).batch_invariant();
            engine.begin(Pass::Evaluate)?;
            let embedded = self.encoder.embed(&mut engine, &new)?;
            let output =
                self.encoder.through(&mut engine, embedded, &new.packing, (0..self.count, OutputRows::All), 0)?;
            let values = engine.read(&output)?;
            for (nth, own) in missing.into_iter().zip(new.packing.spans()) {
                states[nth] = Some(
                    self.kept.keep(keys[nth].clone(), values[own.start * self.width..own.end * self.width].into()),
                );
            }
        }
        Ok(states.into_iter().flatten().collect())
    }
}
