//! A masked language model: the words that could stand in a gap.

use tokenizers::ModelWrapper;

use super::architecture::{Encoder, OutputRows};
use super::families::AnyEncoder;
use super::head::Head;
use super::input::{Batch, Reading, Tokens};
use super::pretrained::Pretrained;
use crate::nn::{Device, Engine, FirstUse, Fused, Parameters, Pass, likeliest, relative_error};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

/// How many of the likeliest tokens are searched for whole words.
const CONSIDERED: usize = 50;
/// On a GPU's first use, its logits may differ from the CPU's by this share of their length.
const GPU_TOLERANCE: f64 = 1e-3;

pub struct MaskedModel {
    model: Pretrained,
    parameters: Parameters,
    encoder: AnyEncoder,
    head: Head,
    mask: (&'static str, u32),
    device: Device,
    checks: FirstUse<Device>,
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
        Ok(Self { parameters: loader.finish()?, model, encoder, head, mask, device, checks: FirstUse::new() })
    }

    pub fn digest(&self) -> &str {
        &self.model.checkpoint.digest
    }

    /// The score of each token of the vocabulary for the token at index `gap`.
    fn logits(&self, device: Device, tokens: &Tokens, gap: usize) -> Result<Vec<f32>> {
        let (parameters, stream) = (&self.parameters, &Stream::new(0));
        match device {
            #[cfg(any(test, feature = "cuda"))]
            Device::Cuda(index) => {
                use crate::nn::{Card, Cuda, Precision};
                self.logits_with(Cuda::new(parameters, stream, &Card::open(index)?, Precision::F32)?, tokens, gap)
            }
            _ => self.logits_with(Fused::new(parameters, stream), tokens, gap),
        }
    }

    fn logits_with(&self, mut engine: impl Engine, tokens: &Tokens, gap: usize) -> Result<Vec<f32>> {
        engine.begin(Pass::Evaluate)?;
        let batch = Batch::new([tokens].into_iter());
        let x = self.encoder.forward(&mut engine, &batch, OutputRows::OneEach(&[gap as u32]), 0)?;
        let logits = self.head.forward(&mut engine, &x)?;
        engine.read(&logits)
    }

    /// Whether its device is a GPU that gives the CPU's logits. That is tried once, on the first text.
    fn runs_on_gpu(&self, tokens: &Tokens, gap: usize) -> Result<bool> {
        if self.device == Device::Cpu || !self.parameters.suit_cuda() {
            return Ok(false);
        }
        let error =
            || Ok(relative_error(&self.logits(self.device, tokens, gap)?, &self.logits(Device::Cpu, tokens, gap)?));
        let instead = format!("the masked language model runs on the CPU and not on {}", self.device);
        self.checks.passes(self.device, GPU_TOLERANCE, &instead, error)
    }

    /// Whole words of letters for the gap between `before` and `after`, likeliest first. It takes one text at a
    /// time, so that the answer cannot depend on the rest of a batch.
    pub fn fill(&self, before: &str, after: &str) -> Result<Vec<String>> {
        let ((mask, mask_id), tokenizer) = (self.mask, &self.model.tokenizer);
        let tokens = tokenizer.encode(&format!("{}{mask}{after}", before.replace(mask, "")), None)?;
        let Some(gap) = tokens.ids.iter().position(|&id| id == mask_id) else { return Ok(Vec::new()) };
        let device = if self.runs_on_gpu(&tokens, gap)? { self.device } else { Device::Cpu };
        let logits = self.logits(device, &tokens, gap)?;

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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use candle_core::{Tensor, safetensors};

    use super::*;

    /// The tiny BERT with a head for masked tokens, in which every token has this `bias`.
    fn tiny(bias: f32, device: Device) -> MaskedModel {
        let (source, folder) = (Path::new("tests/reference/models/bert"), tempfile::tempdir().unwrap());
        for name in ["config.json", "vocab.txt"] {
            std::fs::copy(source.join(name), folder.path().join(name)).unwrap();
        }
        let mut tensors = safetensors::load(source.join("model.safetensors"), &candle_core::Device::Cpu).unwrap();
        for (part, like) in [("dense", "pooler.dense"), ("LayerNorm", "embeddings.LayerNorm")] {
            for kind in ["weight", "bias"] {
                let tensor = tensors[&format!("{like}.{kind}")].clone();
                tensors.insert(format!("cls.predictions.transform.{part}.{kind}"), tensor);
            }
        }
        let tokens = tensors["embeddings.word_embeddings.weight"].dims()[0];
        tensors.insert("cls.predictions.bias".into(), Tensor::full(bias, tokens, &candle_core::Device::Cpu).unwrap());
        safetensors::save(&tensors, folder.path().join("model.safetensors")).unwrap();
        MaskedModel::load(folder.path().to_str().unwrap(), device).unwrap()
    }

    #[test]
    #[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
    fn cuda_fills_a_gap_only_if_it_gives_the_cpus_logits() {
        let runs_on_gpu = |model: &MaskedModel| {
            model.runs_on_gpu(&model.model.tokenizer.encode("a [MASK] film", None).unwrap(), 2).unwrap()
        };
        let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda(0)].map(|device| tiny(0.0, device));
        let expected = on_cpu.fill("the ", " is good").unwrap();
        assert!(!expected.is_empty());
        assert_eq!(on_gpu.fill("the ", " is good").unwrap(), expected);
        assert!(runs_on_gpu(&on_gpu) && !runs_on_gpu(&on_cpu));
        // The difference between two infinite logits is not a number, which fails the check.
        assert!(!runs_on_gpu(&tiny(f32::INFINITY, Device::Cuda(0))));
    }
}
