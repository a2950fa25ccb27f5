//! Loads a translation model, and translates texts with it.

use super::load;
use super::network::Network;
use super::search::{self, Decoding, Source};
use super::vocabulary::Vocabulary;
use crate::hub::Repository;
use crate::models::checkpoint::Checkpoint;
use crate::nn::{Device, Fused, Plain, Precision};
use crate::stats::random::Stream;
use crate::system::error::Result;
use crate::system::hash;

/// The most tokens of a sentence that are translated.
const LONGEST: usize = 250;

pub struct Translator {
    pub(super) network: Network,
    pub(super) vocabulary: Vocabulary,
    /// The instruction that T5 needs before each text.
    prompt: String,
    pub digest: String,
}

impl Translator {
    /// The names of the languages are for T5, which is told its task in words.
    pub fn load(id: &str, [from, to]: [&str; 2]) -> Result<Self> {
        let repository = Repository::open(id)?;
        let config: serde_json::Value = repository.read_json(&repository.require(&["config.json"])?.1)?;
        let kind = load::Kind::of(&config).map_err(|error| error.at(id))?;
        let (vocabulary, checkpoint) = (Vocabulary::load(&repository, kind)?, Checkpoint::load(&repository)?);
        let network = load::network(kind, &config, &checkpoint).map_err(|error| error.at(id))?;
        let prompt = if kind == load::Kind::T5 { format!("translate {from} to {to}: ") } else { String::new() };
        Ok(Self { digest: hash::digest([&checkpoint.digest, &prompt]), network, vocabulary, prompt })
    }

    /// For each text, its translations, likeliest first. A translation is `None` if it never ended, or if its text
    /// is too long.
    pub fn translate(&self, texts: &[&str], decoding: Decoding, device: Device) -> Result<Vec<Vec<Option<String>>>> {
        let mut sources = Vec::new();
        for text in texts {
            let ids = self.vocabulary.encode(&format!("{}{text}", self.prompt))?;
            let fits = ids.len() <= LONGEST && ids.iter().all(|&id| (id as usize) < self.network.source_vocabulary);
            // Each text has its own limit, so that its translation does not depend on the batch.
            sources.push(fits.then(|| Source {
                limit: 2 * ids.len() + 10,
                ids,
                rng: Stream::new(0).child(text).rng(),
            }));
        }
        let fitting: Vec<Source> = sources.iter().flatten().cloned().collect();
        let (parameters, stream) = (&self.network.parameters, Stream::new(0));
        let mut found = match device {
            _ if fitting.is_empty() => Vec::new(),
            // The rounding must not depend on the batch. If it did, the other texts could decide a near tie between beams.
            Device::Cpu => search::decode(
                &mut Fused::new(parameters, &stream).batch_invariant(),
                &self.network,
                fitting,
                decoding,
            )?,
            gpu => search::decode(
                &mut Plain::new(parameters, &stream, gpu, Precision::Tf32)?,
                &self.network,
                fitting,
                decoding,
            )?,
        }
        .into_iter();
        let text = |ids: Vec<u32>| ids.strip_suffix(&[self.network.end]).and_then(|ids| self.vocabulary.decode(ids));
        Ok(sources
            .iter()
            .map(|source| {
                source.as_ref().and_then(|_| found.next()).map_or(vec![None], |all| all.into_iter().map(text).collect())
            })
            .collect())
    }
}
