//! Any pretrained encoder, and what is asked of it.

use super::bert::Bert;
use super::xlnet::Xlnet;
use super::{Batch, Config, Family, Loader};
use crate::nn::Engine;
use crate::system::error::Result;

#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    /// One row of each sequence, if the others are not needed.
    pub rows: Option<&'a [u32]>,
    /// How many of the first blocks are frozen. The embeddings are frozen with the first.
    pub frozen: usize,
}

pub enum Encoder {
    Bert(Bert),
    Xlnet(Xlnet),
}

impl Encoder {
    pub fn load(loader: &mut Loader<'_>, config: &Config) -> Self {
        match config.family {
            Family::Xlnet => Self::Xlnet(Xlnet::load(loader, config)),
            _ => Self::Bert(Bert::load(loader, config)),
        }
    }

    /// The row of each sequence that stands for all of it.
    pub fn summary_rows(&self, batch: &Batch) -> Vec<u32> {
        match self {
            Self::Bert(_) => batch.packing.first_rows(),
            Self::Xlnet(_) => batch.packing.last_rows(),
        }
    }

    /// `[sequences, width]`.
    pub fn summary<E: Engine>(&self, engine: &mut E, batch: &Batch, frozen: usize) -> Result<E::Value> {
        self.forward(engine, batch, Asked { rows: Some(&self.summary_rows(batch)), frozen })
    }

    pub fn forward<E: Engine>(&self, engine: &mut E, batch: &Batch, asked: Asked<'_>) -> Result<E::Value> {
        match self {
            Self::Bert(bert) => bert.forward(engine, batch, asked),
            Self::Xlnet(xlnet) => xlnet.forward(engine, batch, asked),
        }
    }
}
