//! A fine-tuned classifier as a folder that `transformers` loads.

use std::collections::HashMap;
use std::path::Path;

use candle_core::Tensor;
use serde_json::{Value, json};

use super::{Classifier, Family, Model};
use crate::disk;
use crate::error::{Error, Result};
use crate::nn::Engine;

impl Model {
    /// Writes the weights that `engine` holds. `labels` names the outputs; a regression has one. The saved model's
    /// outputs are this one's times `scale`, plus `offset`.
    pub fn export(
        &self,
        classifier: &Classifier,
        engine: &impl Engine,
        labels: &[String],
        (scale, offset): (f32, f32),
        folder: &Path,
    ) -> Result<()> {
        let model = self.pretrained().ok_or_else(|| Error::input("only a pretrained model can be saved"))?;
        let (family, tokenizer) = (model.config.family, &model.tokenizer);
        let (class, pad) = match family {
            Family::Bert => ("Bert", "[PAD]"),
            Family::DistilBert => ("DistilBert", "[PAD]"),
            Family::Roberta => ("Roberta", "<pad>"),
            Family::XlmRoberta => ("XLMRoberta", "<pad>"),
            Family::Xlnet => ("XLNet", "<pad>"),
        };
        let pad = if tokenizer.tokenizer.token_to_id(pad).is_some() { pad } else { "<pad>" };

        let mut tensors = HashMap::new();
        for (param, spec) in classifier.parameters.iter() {
            let (mut values, last) = (engine.weight(param)?, &classifier.head.output);
            if param == last.weight || Some(param) == last.bias {
                let offset = if param == last.weight { 0.0 } else { offset };
                values.iter_mut().for_each(|value| *value = *value * scale + offset);
            }
            tensors.insert(&spec.name, Tensor::from_vec(values, &spec.shape[..], &candle_core::Device::Cpu)?);
        }
        disk::create_folder(folder)?;
        let (draft, weights) = (folder.join(".partial.safetensors"), folder.join("model.safetensors"));
        candle_core::safetensors::save(&tensors, &draft).map_err(|error| Error::writing(&weights, error))?;
        std::fs::rename(draft, &weights).map_err(|error| Error::writing(&weights, error))?;

        let described = tokenizer.tokenizer.to_string(false).map_err(|error| Error::writing(folder, error))?;
        disk::write(&folder.join("tokenizer.json"), described)?;
        let mut inputs = vec!["input_ids", "attention_mask"];
        inputs.extend(matches!(family, Family::Bert | Family::Xlnet).then_some("token_type_ids"));
        // The generic class takes tokenizer.json as it is, with any lower-casing that was added to it.
        let settings = json!({"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": tokenizer.max_length,
            "pad_token": pad, "padding_side": if family == Family::Xlnet { "left" } else { "right" },
            "pad_token_type_id": 0, "model_input_names": inputs});
        disk::write_json(&folder.join("tokenizer_config.json"), &settings)?;

        let mut config = model.config.file.clone();
        if let Some(config) = config.as_object_mut() {
            config.retain(|key, _| !["num_labels", "_num_labels", "torch_dtype"].contains(&key.as_str()));
            config.entry("model_type").or_insert(json!("bert"));
        }
        config["architectures"] = json!([format!("{class}ForSequenceClassification")]);
        config["dtype"] = json!("float32");
        config["problem_type"] = json!(if labels.len() == 1 { "regression" } else { "single_label_classification" });
        config["id2label"] =
            labels.iter().enumerate().map(|(id, label)| (id.to_string(), &label[..])).collect::<Value>();
        config["label2id"] = labels.iter().enumerate().map(|(id, label)| (&label[..], id)).collect::<Value>();
        config["augstudy_max_length"] = json!(tokenizer.max_length);
        // Last, so that a folder with this file is whole.
        disk::write_json(&folder.join("config.json"), &config)
    }
}
