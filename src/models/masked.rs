//! A masked language model: the words that could stand in a gap.

use super::bert::Bert;
use super::encoder::Asked;
use super::{Batch, Family, Loader, Pretrained, Reading};
use crate::error::{Error, Result};
use crate::nn::{Activation, Engine, Fused, Inference, Linear, Norm, Parameters, Pass, Role};
use crate::random::Stream;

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
}

impl MaskedModel {
    pub fn load(id: &str) -> Result<Self> {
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
        Ok(Self { parameters: loader.finish()?, model, body, transform, norm, output, mask })
    }

    pub fn digest(&self) -> &str {
        &self.model.checkpoint.digest
    }

    /// Whole words of letters for the gap between `before` and `after`, likeliest first. One text at a time, so that
    /// the answer cannot depend on a batch.
    pub fn fill(&self, before: &str, after: &str) -> Result<Vec<String>> {
        let ((mask, mask_id), tokenizer) = (self.mask, &self.model.tokenizer);
        let tokens = tokenizer.encode(&format!("{}{mask}{after}", before.replace(mask, "")), None)?;
        let Some(gap) = tokens.ids.iter().position(|&id| id == mask_id) else { return Ok(Vec::new()) };
        let mut engine = Fused::new(&self.parameters, &Stream::new(0));
        engine.begin(Pass::Evaluate)?;
        let asked = Asked { rows: Some(&[gap as u32]), frozen: 0 };
        let x = self.body.forward(&mut engine, &Batch::new([&tokens].into_iter()), asked)?;
        let x = engine.linear(&x, &self.transform, self.model.config.activation)?;
        let x = engine.norm(&x, None, &self.norm)?;
        let logits = engine.linear(&x, &self.output, Activation::Identity)?;

        let word = |(id, _): (u32, f32)| {
            let token = tokenizer.tokenizer.id_to_token(id)?;
            // WordPiece marks the pieces that go on with a word; the others mark those that start one.
            let starts = mask == "[MASK]" || token.starts_with(['Ġ', '▁']) || before.is_empty();
            let word = tokenizer.tokenizer.decode(&[id], true).ok()?.trim().to_owned();
            (starts && word.chars().count() > 1 && word.chars().all(char::is_alphabetic)).then_some(word)
        };
        Ok(engine.likeliest(&logits, CONSIDERED)?.concat().into_iter().filter_map(word).collect())
    }
}
