//! A masked language model: the words that could stand in a gap.

use tokenizers::ModelWrapper;

use super::architecture::{Encoder, OutputRows};
use super::families::AnyEncoder;
use super::head::Head;
use super::input::{Batch, Reading, Tokens};
use super::pretrained::Pretrained;
use crate::nn::{Device, Engine, Fused, Parameters, Pass, likeliest};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

/// How many of the likeliest tokens are searched for whole words.
const CONSIDERED: usize = 50;

pub struct MaskedModel {
    model: Pretrained,
    parameters: Parameters,
    encoder: AnyEncoder,
    head: Head,
    mask: (&'static str, u32),
    device: Device,
}

impl MaskedModel {
    pub fn load(id: &str, device: Device) -> Result<Self> {
        let model = Pretrained::load(id, Reading::default())?;
        let unsuited = || {
            Error::input(format!("{id} is not a masked language model")).help("choose a BERT, RoBERTa or DistilBERT")
        };
        let (mut loader, config) = (model.loader(), &model.config);
        let layout = model.family.heads(config)?.masked.ok_or_else(unsuited)?;
        let encoder = model.family.encoder(&mut loader, config)?;
        let head = Head::load_masked(&mut loader, config, &layout, encoder.words());
        let mask = ["[MASK]", "<mask>"]
            .into_iter()
            .find_map(|mask| Some((mask, model.tokenizer.tokenizer.token_to_id(mask)?)))
            .ok_or_else(unsuited)?;
        Ok(Self { parameters: loader.finish()?, model, encoder, head, mask, device })
    }

    pub fn digest(&self) -> &str {
        &self.model.checkpoint.digest
    }

    /// The score of each token of the vocabulary for the token at index `gap`.
    fn logits(&self, mut engine: impl Engine, tokens: &Tokens, gap: usize) -> Result<Vec<f32>> {
        engine.begin(Pass::Evaluate)?;
        let batch = Batch::new([tokens].into_iter());
        let x = self.encoder.forward(&mut engine, &batch, OutputRows::OneEach(&[gap as u32]), 0)?;
        let logits = self.head.forward(&mut engine, &x)?;
        engine.read(&logits)
    }

    /// Whole words of letters for the gap between `before` and `after`, likeliest first. It takes one text at a
    /// time, so that the answer cannot depend on the rest of a batch.
    pub fn fill(&self, before: &str, after: &str) -> Result<Vec<String>> {
        let ((mask, mask_id), tokenizer) = (self.mask, &self.model.tokenizer);
        let tokens = tokenizer.encode(&format!("{}{mask}{after}", before.replace(mask, "")), None)?;
        let Some(gap) = tokens.ids.iter().position(|&id| id == mask_id) else { return Ok(Vec::new()) };
        let stream = &Stream::new(0);
        let logits = match self.device {
            #[cfg(feature = "cuda")]
            Device::Cuda(index) if self.parameters.suit_cuda() => {
                use crate::nn::{Card, Cuda, Precision};
                self.logits(Cuda::new(&self.parameters, stream, &Card::open(index)?, Precision::F32)?, &tokens, gap)?
            }
            Device::Cpu | Device::Cuda(_) => self.logits(Fused::new(&self.parameters, stream), &tokens, gap)?,
        };

        let word = |(id, _): (u32, f32)| {
            let token = tokenizer.tokenizer.id_to_token(id)?;
            // WordPiece marks the pieces that continue a word, and the last line below drops those. The other
            // tokenizers mark the pieces that start a word.
            let is_word_piece = matches!(tokenizer.tokenizer.get_model(), ModelWrapper::WordPiece(_));
            let starts = is_word_piece || token.starts_with(['Ġ', '▁']) || before.is_empty();
            let word = tokenizer.tokenizer.decode(&[id], true).ok()?.trim().to_owned();
            (starts && word.chars().count() > 1 && word.chars().all(char::is_alphabetic)).then_some(word)
        };
        Ok(likeliest(&logits, logits.len(), CONSIDERED).concat().into_iter().filter_map(word).collect())
    }
}
