//! A masked language model: the words that could stand in a gap.

use super::bert::Bert;
use super::encoder::Asked;
use super::{Batch, Family, Loader, Pretrained, Reading, Tokens};
use crate::nn::{Activation, Device, Engine, Fused, Linear, Norm, Parameters, Pass, Role, likeliest};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

/// How many of the likeliest tokens are searched for whole words.
const CONSIDERED: usize = 50;

pub struct MaskedModel {
    model: Pretrained,
    parameters: Parameters,
    body: Bert,
    transform: Linear,
    norm: Norm,
    output: Linear,
    mask: (&'static str, u32),
    device: Device,
}

impl MaskedModel {
    pub fn load(id: &str, device: Device) -> Result<Self> {
        let model = Pretrained::load(id, Reading::default())?;
        let unsuited = || {
            Error::input(format!("{id} is not a masked language model")).help("choose a BERT, RoBERTa or DistilBERT")
        };
        let config = &model.config;
        let [transform, norm, bias] = match config.family {
            Family::Bert => {
                ["cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.bias"]
            }
            Family::Roberta | Family::XlmRoberta => ["lm_head.dense", "lm_head.layer_norm", "lm_head.bias"],
            Family::DistilBert => ["vocab_transform", "vocab_layer_norm", "vocab_projector.bias"],
            Family::Xlnet => return Err(unsuited()),
        };
        let mut loader = Loader::new(Some(&model.checkpoint), config.family.prefix());
        let body = Bert::load(&mut loader, config);
        let (transform, norm) = (
            loader.linear(transform, config.width, config.width),
            loader.norm(norm, config.width, config.epsilon, false),
        );
        let output = Linear {
            weight: body.words,
            bias: Some(loader.tensor(bias, &[config.vocabulary], Role::Vector)),
            inputs_first: false,
        };
        let mask = ["[MASK]", "<mask>"]
            .into_iter()
            .find_map(|mask| Some((mask, model.tokenizer.tokenizer.token_to_id(mask)?)))
            .ok_or_else(unsuited)?;
        Ok(Self { parameters: loader.finish()?, model, body, transform, norm, output, mask, device })
    }

    pub fn digest(&self) -> &str {
        &self.model.checkpoint.digest
    }

    /// The score of each token of the vocabulary for the place `gap`.
    fn logits(&self, mut engine: impl Engine, tokens: &Tokens, gap: usize) -> Result<Vec<f32>> {
        engine.begin(Pass::Evaluate)?;
        let asked = Asked { rows: Some(&[gap as u32]), frozen: 0 };
        let x = self.body.forward(&mut engine, &Batch::new([tokens].into_iter()), asked)?;
        let x = engine.linear(&x, &self.transform, self.model.config.activation)?;
        let x = engine.norm(&x, None, &self.norm)?;
        let logits = engine.linear(&x, &self.output, Activation::Identity)?;
        engine.read(&logits)
    }

    /// Whole words of letters for the gap between `before` and `after`, likeliest first. One text at a time, so that
    /// the answer cannot depend on a batch.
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
            // WordPiece marks the pieces that go on with a word; the others mark those that start one.
            let starts = mask == "[MASK]" || token.starts_with(['Ġ', '▁']) || before.is_empty();
            let word = tokenizer.tokenizer.decode(&[id], true).ok()?.trim().to_owned();
            (starts && word.chars().count() > 1 && word.chars().all(char::is_alphabetic)).then_some(word)
        };
        Ok(likeliest(&logits, logits.len(), CONSIDERED).concat().into_iter().filter_map(word).collect())
    }
}
