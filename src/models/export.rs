//! A fine-tuned model as a folder. `transformers` loads any but a mixture.

use std::collections::HashMap;
use std::path::Path;

use candle_core::Tensor;
use serde_json::{Value, json};

use super::reader::MIXTURE_KEY;
use super::{Classifier, Family, Model, Pretrained, Reader};
use crate::nn::{Engine, Param, Parameters};
use crate::system::disk;
use crate::system::error::{Error, Result};

/// The key of `config.json` under which a saved reader has its way of answering.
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
        let settings = json!({
            "problem_type": if labels.len() == 1 { "regression" } else { "single_label_classification" },
            "id2label": labels.iter().enumerate().map(|(id, label)| (id.to_string(), &label[..])).collect::<Value>(),
            "label2id": labels.iter().enumerate().map(|(id, label)| (&label[..], id)).collect::<Value>(),
        });
        model.save(&classifier.parameters, weights, ("SequenceClassification", settings), folder)
    }
}

impl Pretrained {
    /// Writes the weights that `engine` holds, and how the model is `answering`.
    pub fn export(&self, reader: &Reader, engine: &impl Engine, answering: Value, folder: &Path) -> Result<()> {
        let task = if self.config.family == Family::Xlnet { "QuestionAnsweringSimple" } else { "QuestionAnswering" };
        let settings = json!({MIXTURE_KEY: reader.shape, ANSWERING_KEY: answering});
        self.save(&reader.parameters, |param| engine.weight(param), (task, settings), folder)
    }

    /// What [`Self::export`] was given; null for a model from elsewhere.
    pub fn answering(&self) -> &Value {
        &self.config.file[ANSWERING_KEY]
    }

    /// `task` ends the name of the class in `transformers`, and `settings` go into `config.json`.
    fn save(
        &self,
        parameters: &Parameters,
        weights: impl Fn(Param) -> Result<Vec<f32>>,
        (task, settings): (&str, Value),
        folder: &Path,
    ) -> Result<()> {
        let (family, tokenizer) = (self.config.family, &self.tokenizer);
        let (class, pad) = match family {
            Family::Bert => ("Bert", "[PAD]"),
            Family::DistilBert => ("DistilBert", "[PAD]"),
            Family::Roberta => ("Roberta", "<pad>"),
            Family::XlmRoberta => ("XLMRoberta", "<pad>"),
            Family::Xlnet => ("XLNet", "<pad>"),
        };
        let pad = if tokenizer.tokenizer.token_to_id(pad).is_some() { pad } else { "<pad>" };

        let mut tensors = HashMap::new();
        for (param, spec) in parameters.iter() {
            let tensor = Tensor::from_vec(weights(param)?, &spec.shape[..], &candle_core::Device::Cpu)?;
            tensors.insert(spec.name.clone(), tensor);
        }
        save_tensors(&tensors, &folder.join("model.safetensors"))?;

        let described = tokenizer.tokenizer.to_string(false).map_err(|error| Error::writing(folder, error))?;
        disk::write(&folder.join("tokenizer.json"), described)?;
        let mut inputs = vec!["input_ids", "attention_mask"];
        inputs.extend(matches!(family, Family::Bert | Family::Xlnet).then_some("token_type_ids"));
        // The generic class takes tokenizer.json as it is, with any lower-casing that was added to it.
        let reading = json!({"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": tokenizer.max_length,
            "pad_token": pad, "padding_side": if family == Family::Xlnet { "left" } else { "right" },
            "pad_token_type_id": 0, "model_input_names": inputs});
        disk::write_json(&folder.join("tokenizer_config.json"), &reading)?;

        let mut config = self.config.file.as_object().cloned().unwrap_or_default();
        let stale = ["num_labels", "_num_labels", "torch_dtype", "id2label", "label2id", MIXTURE_KEY, ANSWERING_KEY];
        config.retain(|key, _| !stale.contains(&key.as_str()));
        config.entry("model_type").or_insert(json!("bert"));
        config.insert("architectures".into(), json!([format!("{class}For{task}")]));
        config.insert("dtype".into(), json!("float32"));
        config.extend(settings.as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null()));
        config.insert("augstudy_max_length".into(), json!(tokenizer.max_length));
        // Last, so that a folder with this file is whole.
        disk::write_json(&folder.join("config.json"), &config)
    }
}

/// Leaves either the old file or the whole new one.
pub fn save_tensors(tensors: &HashMap<String, Tensor>, path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), disk::create_folder)?;
    let draft = path.with_file_name(".partial.safetensors");
    candle_core::safetensors::save(tensors, &draft).map_err(|error| Error::writing(path, error))?;
    let synced = std::fs::File::open(&draft).and_then(|file| file.sync_all());
    synced.and_then(|()| std::fs::rename(draft, path)).map_err(|error| Error::writing(path, error))
}
