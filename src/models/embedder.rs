//! A frozen encoder that gives each text one vector, pooled as its publisher's files for `sentence-transformers` say.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::architecture::{Encoder, OutputRows};
use super::families::AnyEncoder;
use super::input::{Batch, Reading, Tokens};
use super::model::Model;
use super::pretrained::Pretrained;
use crate::hub::Repository;
use crate::nn::{Device, Engine, FirstUse, Fused, Parameters, Pass};
use crate::stats::random::Stream;
use crate::study::Pooling;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::kept::Kept;
use crate::system::stop::Stop;
use crate::system::threads::{self, locked};

const POOLING_FILE: &str = "1_Pooling/config.json";
/// About how many tokens go through the encoder at once, on a core and on a GPU.
const BATCH_TOKENS: (usize, usize) = (1024, 16_384);
/// On a GPU's first use, no element of an embedding may be further than this from the CPU's.
const GPU_TOLERANCE: f64 = 1e-4;

pub struct Embedder {
    pub model: Model,
    pub pooling: Pooling,
    /// What its publisher puts before every text.
    pub prompt: String,
    pub parameters: Parameters,
    encoder: AnyEncoder,
    repository: Repository,
    kept: Kept<Box<str>>,
    /// One trial embeds at a time, on all the cores, because the next one often needs the same texts.
    turn: Mutex<()>,
    checks: FirstUse<Device>,
}

/// An encoder that does not say is pooled by the mean, as `sentence-transformers` does.
fn read_pooling(modules: &Value, file: &Value) -> Option<Pooling> {
    let is_known = |module: &Value| {
        let kind = module["type"].as_str().and_then(|path| path.rsplit('.').next());
        matches!(kind, Some("Transformer" | "Normalize")) || kind == Some("Pooling") && module["path"] == "1_Pooling"
    };
    let flags = file.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
    let flagged = flags.filter_map(|(name, _)| name.strip_prefix("pooling_mode_"));
    let pooling = match Vec::from_iter(flagged.chain(file["pooling_mode"].as_str()))[..] {
        // Embeddings are scaled to a length of one, so it does not matter what the sum is divided by.
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Pooling::Mean,
        ["cls" | "cls_token"] => Pooling::First,
        ["lasttoken"] => Pooling::Last,
        ["max" | "max_tokens"] => Pooling::Max,
        _ => return None,
    };
    let is_plain = modules.as_array().into_iter().flatten().all(is_known) && file["include_prompt"] != false;
    Some(pooling).filter(|_| is_plain && !file["pooling_mode"].is_array())
}

impl Embedder {
    /// `id` is a hub id or a folder. Without a `max_length`, it reads as many tokens as its publisher says.
    pub fn load(id: &str, revision: Option<&str>, max_length: Option<usize>) -> Result<Self> {
        let repository = Repository::open_at(id, revision)?;
        repository.require(&["config.json"])?;
        let read = |name: &str| repository.file(name)?.map_or(Ok(Value::Null), |path| repository.read_json(&path));
        let pooling = read_pooling(&read("modules.json")?, &read(POOLING_FILE)?).ok_or_else(|| {
            Error::input(format!("the embeddings of {id} take more than one pooling of its tokens"))
                .help("choose another encoder, or train on this one with a script of your own and --trainer")
        })?;
        let (settings, prompts) = (read("sentence_bert_config.json")?, read("config_sentence_transformers.json")?);
        let prompt = prompts["default_prompt_name"].as_str().and_then(|name| prompts["prompts"][name].as_str());
        let reading = Reading {
            max_length: max_length.or(settings["max_seq_length"].as_u64().map(|tokens| tokens as usize)),
            lowercase: (settings["do_lower_case"] == true).then_some(true),
            whole: true,
            ..Reading::default()
        };
        let model = Pretrained::read(&repository, reading)?;
        let mut loader = model.loader();
        let encoder = model.family.encoder(&mut loader, &model.config)?;
        Ok(Self {
            parameters: loader.finish()?,
            model: Model::Pretrained(Box::new(model)),
            pooling,
            prompt: prompt.unwrap_or_default().into(),
            encoder,
            repository,
            kept: Kept::default(),
            turn: Mutex::default(),
            checks: FirstUse::new(),
        })
    }

    /// The most tokens that it reads.
    pub fn max_length(&self) -> usize {
        self.model.reading().0
    }

    pub fn tokenize(&self, text: &str) -> Result<Tokens> {
        self.model.tokenize(&format!("{}{text}", self.prompt), None)
    }

    /// Each distinct text goes through the encoder once. Its vector does not depend on the other texts, but for
    /// rounding on a GPU.
    pub fn embed(&self, texts: &[&str], device: Device, stop: &Stop) -> Result<Vec<Arc<[f32]>>> {
        if let Some(all) = texts.iter().map(|&text| self.kept.get(text)).collect() {
            return Ok(all);
        }
        let _turn = locked(&self.turn);
        let mut known: HashMap<&str, Option<Arc<[f32]>>> =
            texts.iter().map(|&text| (text, self.kept.get(text))).collect();
        let missing = Vec::from_iter(known.iter().filter(|(_, own)| own.is_none()).map(|(text, _)| *text));
        let on_gpu = device != Device::Cpu && !missing.is_empty() && self.agrees_on(device, &missing)?;
        let (device, tokens, workers) =
            if on_gpu { (device, BATCH_TOKENS.1, 2) } else { (Device::Cpu, BATCH_TOKENS.0, threads::cores()) };
        // A token is about four bytes.
        let bytes = missing.iter().map(|text| (text.len() + 8).min(4 * self.max_length())).sum::<usize>();
        let batches = missing.chunks((4 * tokens * missing.len() / bytes.max(1)).max(1));
        let found = threads::shared(&vec![(); workers], batches, |(), batch| {
            stop.check()?;
            let vectors = self.embed_batch(batch, device)?;
            Ok(Vec::from_iter(batch.iter().zip(vectors).map(|(&text, own)| self.kept.keep(text.into(), own))))
        })?;
        known.extend(missing.into_iter().zip(found.into_iter().flatten().map(Some)));
        Ok(texts.iter().filter_map(|text| known[text].clone()).collect())
    }

    /// Whether a GPU gives the CPU's embeddings. That is tried once, on a few of the `texts`.
    fn agrees_on(&self, gpu: Device, texts: &[&str]) -> Result<bool> {
        let error = || {
            let [expected, found] = [Device::Cpu, gpu].map(|on| self.embed_batch(&texts[..texts.len().min(4)], on));
            let (expected, found) = (expected?.concat(), found?.concat());
            Ok(found.iter().zip(expected).map(|(a, b)| f64::from(a - b).abs()).fold(0.0, f64::max))
        };
        let instead = format!("{} embeds on the CPU and not on {gpu}", self.repository.name());
        Ok(self.parameters.suit_cuda() && self.checks.passes(gpu, GPU_TOLERANCE, &instead, error)?)
    }

    fn embed_batch(&self, texts: &[&str], device: Device) -> Result<Vec<Arc<[f32]>>> {
        let (parameters, stream) = (&self.parameters, &Stream::new(0));
        match device {
            #[cfg(any(test, feature = "cuda"))]
            Device::Cuda(index) => {
                use crate::nn::{Card, Cuda, Precision};
                self.embed_with(Cuda::new(parameters, stream, &Card::open(index)?, Precision::F32)?, texts)
            }
            _ => self.embed_with(Fused::new(parameters, stream).batch_invariant(), texts),
        }
    }

    fn embed_with(&self, mut engine: impl Engine, texts: &[&str]) -> Result<Vec<Arc<[f32]>>> {
        let tokens: Vec<Tokens> = texts.iter().map(|text| self.tokenize(text)).collect::<Result<_>>()?;
        let batch = Batch::new(tokens.iter());
        engine.begin(Pass::Evaluate)?;
        let mut forward = |rows: OutputRows<'_>| self.encoder.forward(&mut engine, &batch, rows, 0);
        let states = match self.pooling {
            Pooling::First => forward(OutputRows::OneEach(&batch.packing.first_rows())),
            Pooling::Last => forward(OutputRows::OneEach(&batch.packing.last_rows())),
            Pooling::Mean | Pooling::Max => forward(OutputRows::All),
        }?;
        let pooled = match self.pooling {
            Pooling::Mean => engine.mean_pool(&states, &batch.packing)?,
            Pooling::Max => engine.max_pool(&states, &batch.packing)?,
            Pooling::First | Pooling::Last => states,
        };
        let values = engine.read(&pooled)?;
        if values.iter().any(|value| !value.is_finite()) {
            return Err(Error::input(format!("{} gives embeddings that are not numbers", self.repository.name()))
                .help("choose another encoder"));
        }
        let scaled = |own: &[f32]| {
            let length = own.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
            own.iter().map(|x| x / length).collect()
        };
        Ok(values.chunks(values.len() / texts.len()).map(scaled).collect())
    }

    /// Copies the files that it was loaded from into `folder`.
    pub fn copy_files(&self, folder: &Path) -> Result<()> {
        let (_, config) = self.repository.require(&["config.json"])?;
        let beside = disk::starting_with(disk::folder_of(&config), "")?;
        let mut names = Vec::from_iter(beside.iter().filter_map(|path| path.file_name()?.to_str()));
        let weights = if names.iter().any(|name| name.ends_with(".safetensors")) { "model" } else { "pytorch_model" };
        let starts =
            [weights, "config", "modules.json", "sentence", "special_tokens", "tokenizer", "vocab", "merges", "spiece"];
        names.retain(|name| starts.iter().any(|start| name.starts_with(start)) && !name.ends_with(".onnx"));
        for name in names.into_iter().chain([POOLING_FILE]) {
            let (source, target) = (config.with_file_name(name), folder.join(name));
            if source.is_file() {
                disk::create_folder(disk::folder_of(&target))?;
                disk::write(&target, disk::read(&source)?)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
    fn cuda_embeds_as_the_cpu_does() {
        let texts = ["a good film", "it is not the worst that I have seen this year", "no"];
        for name in ["bert", "roberta", "distilbert", "modernbert"] {
            let load = || Embedder::load(&format!("tests/reference/models/{name}"), None, Some(32)).unwrap();
            let (on_cpu, on_gpu, stop) = (load(), load(), &Stop::default());
            let expected = on_cpu.embed(&texts, Device::Cpu, stop).unwrap().concat();
            let found = on_gpu.embed(&texts, Device::Cuda(0), stop).unwrap().concat();
            assert!(on_gpu.checks.passes(Device::Cuda(0), 0.0, name, || Ok(f64::NAN)).unwrap());
            assert!(crate::nn::mismatch(&found, &expected) <= 1.0, "{name}");
        }
    }

    #[test]
    fn pooling_is_read_in_both_spellings_and_further_layers_are_refused() {
        let of = |file: Value| read_pooling(&Value::Null, &file);
        assert_eq!(
            of(json!({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})),
            Some(Pooling::First)
        );
        assert_eq!([of(json!({"pooling_mode": "max"})), of(Value::Null)], [Some(Pooling::Max), Some(Pooling::Mean)]);
        assert_eq!(of(json!({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true})), None);
        assert_eq!(read_pooling(&json!([{"type": "sentence_transformers.models.Dense"}]), &Value::Null), None);
    }
}
