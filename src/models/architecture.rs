//! The two traits that a family of pretrained encoders implements.

use serde_json::Value;

use super::checkpoint::Loader;
use super::config::Config;
use super::head::Heads;
use super::input::Batch;
use super::profile::Profile;
use crate::nn::{Engine, Param};
use crate::system::error::Result;

/// How a family reads its checkpoints.
pub trait Architecture {
    /// Families that differ only in names and details may share one encoder.
    type Encoder: Encoder;

    const PROFILE: Profile;

    /// Reads `config.json`, and refuses any setting in it that is not implemented.
    fn config(file: Value) -> Result<Config>;

    fn encoder(loader: &mut Loader<'_>, config: &Config) -> Result<Self::Encoder>;

    fn heads(config: &Config) -> Result<Heads>;
}

/// The layers from token ids to the last hidden states.
pub trait Encoder {
    /// The table of token embeddings.
    fn words(&self) -> Param;

    /// The last layer's output for `rows`. The first `frozen` layers are frozen, and the embeddings with the first.
    fn forward<E: Engine>(
        &self,
        engine: &mut E,
        batch: &Batch,
        rows: OutputRows<'_>,
        frozen: usize,
    ) -> Result<E::Value>;
}

/// Which rows of an encoder's output are needed. Its last layer may then skip the work for the others.
#[derive(Clone, Copy)]
pub enum OutputRows<'a> {
    /// A row for every token.
    All,
    /// For each sequence, one row that sums it up. This is what a classifier reads.
    Summary,
    /// These rows of the batch, which must be one from each sequence.
    OneEach(&'a [u32]),
}

impl OutputRows<'_> {
    /// The one row of each sequence that is needed, or `None` if all rows are.
    pub fn one_each(self, summary_rows: Vec<u32>) -> Option<Vec<u32>> {
        match self {
            Self::All => None,
            Self::Summary => Some(summary_rows),
            Self::OneEach(rows) => Some(rows.to_vec()),
        }
    }
}
