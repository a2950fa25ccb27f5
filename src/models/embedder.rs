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
use crate::nn::{Engine, Fused, Parameters, Pass};
use crate::stats::random::Stream;
use crate::study::Pooling;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::kept::Kept;
use crate::system::stop::Stop;
use crate::system::threads::{self, locked};

const POOLING_FILE: &str = "1_Pooling/config.json";
/// About how many tokens go through the encoder at once.
const BATCH_TOKENS: usize = 512;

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
        })
    }

    pub fn tokenize(&self, text: &str) -> Result<Tokens> {
        self.model.tokenize(&format!("{}{text}", self.prompt), None)
    }

    /// Each distinct text goes through the encoder once, and its vector does not depend on the other texts.
    pub fn embed(&self, texts: &[&str], stop: &Stop) -> Result<Vec<Arc<[f32]>>> {
        if let Some(all) = texts.iter().map(|&text| self.kept.get(text)).collect() {
            return Ok(all);
        }
        let _turn = locked(&self.turn);
        let mut known: HashMap<&str, Option<Arc<[f32]>>> =
            texts.iter().map(|&text| (text, self.kept.get(text))).collect();
        let missing = Vec::from_iter(known.iter().filter(|(_, own)| own.is_none()).map(|(text, _)| *text));
        // A token is about four bytes.
        let bytes = missing.iter().map(|text| (text.len() + 8).min(4 * self.model.reading().0)).sum::<usize>();
        let batches = missing.chunks((4 * BATCH_TOKENS * missing.len() / bytes.max(1)).max(1));
        let found = threads::shared(&vec![(); threads::cores()], batches, |(), batch| {
            stop.check()?;
            self.embed_batch(batch)
        })?;
        known.extend(missing.into_iter().zip(found.into_iter().flatten().map(Some)));
        Ok(texts.iter().filter_map(|text| known[text].clone()).collect())
    }

    fn embed_batch(&self, texts: &[&str]) -> Result<Vec<Arc<[f32]>>> {
        let tokens: Vec<Tokens> = texts.iter().map(|text| self.tokenize(text)).collect::<Result<_>>()?;
        let (batch, mut engine) =
            (Batch::new(tokens.iter()), Fused::new(&self.parameters, &Stream::new(0)).batch_invariant());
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
        let keep = |(text, own): (&&str, &[f32])| {
            let length = own.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
            self.kept.keep((*text).into(), own.iter().map(|x| x / length).collect())
        };
        Ok(texts.iter().zip(values.chunks(values.len() / texts.len())).map(keep).collect())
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
