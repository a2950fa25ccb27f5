//! Saves a fine-tuned model as a folder. `transformers` can load any of them except a mixture of experts.

use std::collections::HashMap;
use std::path::Path;

use candle_core::Tensor;
use serde_json::{Value, json};

use super::classifier::{Classifier, ClassifierKind};
use super::model::Model;
use super::pretrained::Pretrained;
use super::reader::{MIXTURE_KEY, Reader};
use crate::nn::{Engine, Param, Parameters};
use crate::system::disk;
use crate::system::error::{Error, Result};

/// The key of `config.json` that holds a saved reader's settings for choosing answers.
const ANSWERING_KEY: &str = "augstudy_answering";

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
        let weights = |param: Param| {
            let (mut values, last) = (engine.weight(param)?, &classifier.head.output);
            if param == last.weight || Some(param) == last.bias {
                let offset = if param == last.weight { 0.0 } else { offset };
                values.iter_mut().for_each(|value| *value = *value * scale + offset);
            }
            Ok(values)
        };
        let (task, problem_type) = match classifier.kind {
            ClassifierKind::OneLabel if labels.len() == 1 => ("SequenceClassification", Some("regression")),
            ClassifierKind::OneLabel => ("SequenceClassification", Some("single_label_classification")),
            ClassifierKind::MultiLabel => ("SequenceClassification", Some("multi_label_classification")),
            ClassifierKind::Tags => ("TokenClassification", None),
        };
        let settings = json!({
            "problem_type": problem_type,
            "id2label": labels.iter().enumerate().map(|(id, label)| (id.to_string(), &label[..])).collect::<Value>(),
            "label2id": labels.iter().enumerate().map(|(id, label)| (&label[..], id)).collect::<Value>(),
        });
        let tokenizer = model.tokenizer.to_save(classifier.kind == ClassifierKind::Tags);
        model.save(&classifier.parameters, weights, tokenizer, (task, settings), folder)
    }
}

impl Pretrained {
    /// Writes the weights that `engine` holds, and the settings for `answering`.
    pub fn export(&self, reader: &Reader, engine: &impl Engine, answering: Value, folder: &Path) -> Result<()> {
        let task = self.profile().answering_class;
        let settings = json!({MIXTURE_KEY: reader.mixture, ANSWERING_KEY: answering});
        self.save(
            &reader.parameters,
            |param| engine.weight(param),
            json!(self.tokenizer.tokenizer),
            (task, settings),
            folder,
        )
    }

    /// The settings for answering that [`Self::export`] saved. They are null for a model that was saved elsewhere.
    pub fn answering(&self) -> &Value {
        &self.config.file[ANSWERING_KEY]
    }

    /// `described` is the tokenizer. `task` ends the name of the class in `transformers`, and `settings` go into
    /// `config.json`.
    fn save(
        &self,
        parameters: &Parameters,
        weights: impl Fn(Param) -> Result<Vec<f32>>,
        described: Value,
        (task, settings): (&str, Value),
        folder: &Path,
    ) -> Result<()> {
        let (profile, tokenizer) = (self.profile(), &self.tokenizer);
        // Multilingual MiniLM is a BERT with the tokens of XLM-R.
        let pad =
            if tokenizer.tokenizer.token_to_id(profile.pad_token).is_some() { profile.pad_token } else { "<pad>" };

        let mut tensors = HashMap::new();
        for (param, spec) in parameters.iter() {
            let tensor = Tensor::from_vec(weights(param)?, &spec.shape[..], &candle_core::Device::Cpu)?;
            tensors.insert(spec.name.clone(), tensor);
        }
        save_tensors(&tensors, &folder.join("model.safetensors"))?;

        disk::write(&folder.join("tokenizer.json"), described.to_string())?;
        let mut inputs = vec!["input_ids", "attention_mask"];
        inputs.extend(profile.reads_segments.then_some("token_type_ids"));
        // The generic class takes tokenizer.json as it is, with any lower-casing that was added to it.
        let reading = json!({"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": tokenizer.max_length,
            "pad_token": pad, "padding_side": if profile.summary_last { "left" } else { "right" },
            "pad_token_type_id": 0, "add_prefix_space": described["pre_tokenizer"]["add_prefix_space"] == true,
            "model_input_names": inputs});
        disk::write_json(&folder.join("tokenizer_config.json"), &reading)?;

        let mut config = self.config.file.as_object().cloned().unwrap_or_default();
        // These describe the task or the file that the checkpoint had before.
        let stale = [
            "num_labels",
            "_num_labels",
            "id2label",
            "label2id",
            "problem_type",
            "torch_dtype",
            MIXTURE_KEY,
            ANSWERING_KEY,
        ];
        config.retain(|key, _| !stale.contains(&key.as_str()));
        config.entry("model_type").or_insert(json!(profile.model_type));
        config.insert("architectures".into(), json!([format!("{}For{task}", profile.class)]));
        config.insert("dtype".into(), json!("float32"));
        config.extend(settings.as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null()));
        config.insert("augstudy_max_length".into(), json!(tokenizer.max_length));
        // This file is written last, so that a folder that has it is complete.
        disk::write_json(&folder.join("config.json"), &config)
    }
}

/// Writes a safetensors file, as PyTorch's side of `transformers` marks them. If that is interrupted, the old file is
/// left as it was.
pub fn save_tensors(tensors: &HashMap<String, Tensor>, path: &Path) -> Result<()> {
    let bytes = safetensors::serialize(tensors, Some([("format".into(), "pt".into())].into()));
    disk::write(path, bytes.map_err(|error| Error::writing(path, error))?)
}
