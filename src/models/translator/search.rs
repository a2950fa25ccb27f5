//! Beam search, as `transformers` does it with early stopping and a length penalty of 1, and top-k sampling.
//! A sentence leaves the batch as soon as it is finished.

use super::network::Network;
use crate::nn::Inference;
use crate::stats::random::Rng;
use crate::system::error::Result;

/// Sampling draws among this many tokens, as in Edunov et al. 2018.
const SAMPLED_AMONG: usize = 10;

/// How many translations to find, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decoding {
    Beams(usize),
    Samples(usize),
}

#[derive(Clone)]
pub struct Source {
    pub ids: Vec<u32>,
    /// The most tokens to write.
    pub limit: usize,
    pub rng: Rng,
}

#[derive(Clone, Default)]
struct Hypothesis {
    tokens: Vec<u32>,
    log_probability: f32,
    /// The row that its parent had in the step before.
    parent: u32,
}

struct Sentence {
    source: Source,
    running: Vec<Hypothesis>,
    finished: Vec<Hypothesis>,
}

impl Sentence {
    /// `options` holds each running hypothesis's row and its likeliest next tokens.
    fn advance(&mut self, options: Vec<(u32, Vec<(u32, f32)>)>, decoding: Decoding, end: u32) {
        let running = std::mem::take(&mut self.running);
        // A candidate is a hypothesis, its row, a next token, and the log-probability of the hypothesis with that token.
        let mut candidates: Vec<(&Hypothesis, u32, u32, f32)> = Vec::new();
        for (hypothesis, (row, tokens)) in running.iter().zip(options) {
            let tokens = match decoding {
                Decoding::Beams(_) => tokens,
                Decoding::Samples(count) => (0..if hypothesis.tokens.is_empty() { count } else { 1 })
                    .filter_map(|_| sample(&tokens, &mut self.source.rng))
                    .collect(),
            };
            candidates.extend(
                tokens.into_iter().map(|(token, score)| (hypothesis, row, token, hypothesis.log_probability + score)),
            );
        }
        candidates.sort_by(|a, b| b.3.total_cmp(&a.3));

        let (Decoding::Beams(count) | Decoding::Samples(count)) = decoding;
        for (rank, (before, parent, token, log_probability)) in candidates.into_iter().take(2 * count).enumerate() {
            let grown = Hypothesis { tokens: [&before.tokens[..], &[token]].concat(), log_probability, parent };
            if token != end && grown.tokens.len() < self.source.limit {
                self.running.push(grown);
            } else if rank < count {
                self.finished.push(grown);
            }
        }
        let per_token = |hypothesis: &Hypothesis| hypothesis.log_probability / hypothesis.tokens.len() as f32;
        self.finished.sort_by(|a, b| per_token(b).total_cmp(&per_token(a)));
        self.finished.truncate(count);
        self.running.truncate(if self.finished.len() == count { 0 } else { count });
    }
}

fn sample(tokens: &[(u32, f32)], rng: &mut Rng) -> Option<(u32, f32)> {
    let mut left = rng.unit() as f32 * tokens.iter().map(|(_, score)| score.exp()).sum::<f32>();
    let drawn = tokens.iter().find(|(_, score)| {
        left -= score.exp();
        left < 0.0
    });
    drawn.or(tokens.last()).copied()
}

/// For each source, the tokens of its translations, likeliest first. A translation that was finished has its end token.
pub fn decode<E: Inference>(
    engine: &mut E,
    network: &Network,
    sources: Vec<Source>,
    decoding: Decoding,
) -> Result<Vec<Vec<Vec<u32>>>> {
    let mut state = network.encode(engine, &sources.iter().map(|source| &source.ids[..]).collect::<Vec<_>>())?;
    let mut sentences: Vec<Sentence> = sources
        .into_iter()
        .map(|source| Sentence { source, running: vec![Hypothesis::default()], finished: Vec::new() })
        .collect();
    let wanted = if let Decoding::Beams(count) = decoding { 2 * count } else { SAMPLED_AMONG };
    let mut open: Vec<&mut Sentence> = sentences.iter_mut().collect();
    while open.iter().any(|sentence| !sentence.running.is_empty()) {
        let counts: Vec<usize> = open.iter().map(|sentence| sentence.running.len()).collect();
        open.retain(|sentence| !sentence.running.is_empty());
        let hypotheses = open.iter().flat_map(|sentence| &sentence.running);
        let (parents, tokens): (Vec<u32>, Vec<u32>) = hypotheses
            .map(|hypothesis| (hypothesis.parent, hypothesis.tokens.last().copied().unwrap_or(network.start)))
            .unzip();
        let logits = network.step(engine, &mut state, &counts, &parents, &tokens)?;
        let allowed = |tokens: Vec<(u32, f32)>| {
            tokens.into_iter().filter(|(token, _)| Some(*token) != network.banned).take(wanted).collect()
        };
        let mut options = (0..).zip(engine.likeliest(&logits, wanted + 1)?.into_iter().map(allowed));
        for sentence in &mut open {
            sentence.advance(options.by_ref().take(sentence.running.len()).collect(), decoding, network.end);
        }
    }
    Ok(sentences
        .into_iter()
        .map(|sentence| sentence.finished.into_iter().map(|hypothesis| hypothesis.tokens).collect())
        .collect())
}
