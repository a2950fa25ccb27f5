//! Checks the encoders against those of `candle-transformers`, which were written independently of these.
//!
//! Its models cannot be trained, so only their outputs are compared. Its DistilBERT is left out because it approximates
//! GELU, and it has no XLNet.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, modernbert, xlm_roberta};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::models::architecture::{Encoder, OutputRows};
use crate::models::{Batch, Pretrained, Reading};
use crate::nn::{Engine, Fused, Pass, mismatch};
use crate::stats::random::Stream;
use crate::system::disk;

/// Compares the last hidden states of the tiny model `name` on a pair of texts. `theirs` is given the config, the
/// weights, and the ids, the segments and the attention mask. `added` has the settings that its config type requires,
/// and that `transformers` no longer writes.
fn compare<C: DeserializeOwned>(
    name: &str,
    added: Value,
    theirs: impl FnOnce(&C, VarBuilder<'_>, [&Tensor; 3]) -> candle_core::Result<Tensor>,
) {
    let folder = Path::new("tests/reference/models").join(name);
    let model = Pretrained::load(folder.to_str().unwrap(), Reading::default()).unwrap();
    let tokens = model.tokenizer.encode("The plot was thin.", Some("We liked the music.")).unwrap();
    let mut loader = model.loader();
    let encoder = model.family.encoder(&mut loader, &model.config).unwrap();
    let mut engine = Fused::new(&loader.finish().unwrap(), &Stream::new(1));
    engine.begin(Pass::Evaluate).unwrap();
    let ours = encoder.forward(&mut engine, &Batch::new([&tokens].into_iter()), OutputRows::All, 0).unwrap();

    let mut config: serde_json::Map<String, Value> = disk::read_json(&folder.join("config.json")).unwrap();
    config.extend(added.as_object().cloned().unwrap());
    let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let shards = files.filter(|path| path.extension().is_some_and(|extension| extension == "safetensors"));
    let weights: HashMap<String, Tensor> =
        shards.flat_map(|path| candle_core::safetensors::load(path, &Device::Cpu).unwrap()).collect();
    let [ids, segments] =
        [&tokens.ids, &tokens.segments].map(|row| Tensor::from_slice(row, (1, row.len()), &Device::Cpu).unwrap());
    let expected = theirs(
        &serde_json::from_value(config.into()).unwrap(),
        VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu),
        [&ids, &segments, &ids.ones_like().unwrap()],
    );
    let off = mismatch(&engine.read(&ours).unwrap(), &expected.unwrap().flatten_all().unwrap().to_vec1().unwrap());
    assert!(off <= 1.0, "{name} is off by {off:.2} times the tolerance");
}

#[test]
fn bert_matches_candle_transformers() {
    compare("bert", json!({}), |config, weights, [ids, segments, mask]| {
        bert::BertModel::load(weights, config)?.forward(ids, segments, Some(mask))
    });
}

#[test]
fn roberta_matches_candle_transformers() {
    compare("roberta", json!({"position_embedding_type": "absolute"}), |config, weights, [ids, segments, mask]| {
        xlm_roberta::XLMRobertaModel::new(config, weights)?.forward(ids, mask, segments, None, None, None)
    });
}

#[test]
fn modernbert_matches_candle_transformers() {
    let added = json!({"layer_norm_eps": 1e-5, "global_rope_theta": 500.0, "local_rope_theta": 20.0});
    compare("modernbert", added, |config, weights, [ids, _, mask]| {
        // This checkpoint has no head, so its names lack the prefix.
        let weights = weights.rename_f(|name| name.trim_start_matches("model.").to_owned());
        modernbert::ModernBert::load(weights, config)?.forward(ids, mask)
    });
}
