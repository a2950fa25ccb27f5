//! A network with a study's datasets as its inputs: the trainer behind a model's `id`.

use super::encoded::{Encoded, Size, encode};
use super::memory::in_turn;
use super::recipe::Recipe;
use crate::data::{Dataset, Splits};
use crate::models::{Model, Reading};
use crate::nn::{Device, Fused};
use crate::study::{Answering, Config, ModelSetup, ModelSpec, Precision, Search, TaskKind, Training, portable_id};
use crate::system::error::{Error, Result};
use crate::train::{Assignment, Context, Effort, Needs, Trained, Trainer};

const FLOAT: u64 = size_of::<f32>() as u64;
/// A network is small if it has fewer parameters than this outside its embedding tables.
const SMALL: usize = 10_000_000;
/// The multiply-adds that one core does in the 1.5 seconds that it takes to open and check a GPU.
const WHILE_A_GPU_STARTS: f64 = 6e10;

/// The devices that `name` stands for. `auto` leaves on the CPU what so many of its cores would finish before a GPU had
/// started. `work` is in multiply-adds.
pub fn select_devices(name: &str, work: f64, cores: usize) -> Result<Vec<Device>> {
    if name == "auto" && work < WHILE_A_GPU_STARTS * cores as f64 {
        Ok(vec![Device::Cpu])
    } else {
        Device::select(name)
    }
}

/// Whether this machine's processor can multiply in bf16.
pub fn has_bf16() -> bool {
    Fused::has_bf16()
}

pub struct Network {
    pub(super) model: Model,
    pub(super) training: Training,
    /// Each dataset of the study, as this network's inputs.
    pub(super) datasets: Vec<Box<dyn Encoded>>,
}

impl Network {
    /// Loads the network, and tokenises each of the `datasets`. Under `rounds` it reads texts whole, and a multi-label
    /// model chooses its threshold.
    pub fn load(spec: &ModelSpec, datasets: &[(&Dataset, &Splits, Answering)], rounds: bool) -> Result<Self> {
        let questions = datasets[0].0.task == TaskKind::Qa;
        let reading = Reading { max_length: spec.max_length, lowercase: spec.lowercase, questions, whole: rounds };
        let mut model = match &spec.revision {
            Some(revision) => Model::load_revision(&spec.id, revision, reading)?,
            None => Model::load(&spec.id, spec.vectors.as_deref(), reading)?,
        };
        if spec.frozen_layers.is_some() && questions {
            return Err(Error::input("`frozen_layers` cannot be used for questions").help("leave it out"));
        }
        if spec.linear_head && datasets.iter().any(|(dataset, ..)| dataset.task != TaskKind::Classification) {
            return Err(Error::input("`linear_head` needs one class for each example").help("leave it out"));
        }
        spec.frozen_layers.map_or(Ok(()), |count| model.freeze_layers(count))?;
        let (max_length, lowercase) = model.reading();
        let mut training = Training { calibrates: rounds, ..spec.training(model.defaults(), max_length, lowercase) };
        if questions {
            // A context is tens of sentences, so the paper's batches would be far too large.
            training.batch_size = spec.batch_size.unwrap_or(16);
        }
        let encoded = datasets.iter().map(|&(dataset, split, answering)| encode(&model, dataset, split, answering));
        Ok(Self { datasets: encoded.collect::<Result<_>>()?, model, training })
    }

    /// What results say of the network, with the default ranges of its search. `names` are the datasets'.
    pub fn setup<'a>(&self, spec: &ModelSpec, names: impl Iterator<Item = &'a String>) -> ModelSetup {
        let sizes = names.zip(self.datasets.iter().map(|encoded| encoded.size()));
        let cut = sizes.filter(|(_, size)| size.truncated > 0);
        ModelSetup {
            name: spec.name.clone(),
            id: portable_id(&spec.id),
            command: None,
            commit: self.model.commit().map(str::to_owned),
            digest: self.model.digest(),
            parameters: self.datasets[0].size().parameters,
            vocabulary: self.model.vocabulary(),
            training: Some(self.training.clone()),
            linear: None,
            is_english: self.model.is_english(),
            search: self.model.defaults().into(),
            cut_texts: cut.map(|(name, size)| (name.clone(), [size.truncated, size.inputs])).collect(),
        }
    }

    /// What it needs for the trials of `search`.
    pub fn needs(&self, search: &Search) -> Needs {
        let sizes = || self.datasets.iter().map(|encoded| encoded.size());
        let effort = |size: &Size| Effort {
            inputs: size.inputs as f64 / size.examples as f64,
            cost: size.tokens as f64 * size.dense as f64 / size.examples as f64,
        };
        Needs {
            shared_memory: self.datasets[0].size().parameters as u64 * FLOAT,
            worker_memory: sizes().map(|size| self.worker_memory(size, search)).max().unwrap_or(0),
            is_small: self.datasets[0].size().dense < SMALL,
            efforts: sizes().map(effort).collect(),
        }
    }

    /// The most that a CPU needs to train it: four numbers for each weight that it trains, and one batch's activations.
    fn worker_memory(&self, size: &Size, search: &Search) -> u64 {
        let (width, dense) = (self.model.family().map_or(128, |(_, width)| width), size.dense);
        let searched =
            search.0.get("batch_size").and_then(|sizes| sizes.values().iter().map(|&batch| batch as usize).max());
        let Training { batch_size, micro_batch, .. } = self.training;
        let batch = searched.unwrap_or(batch_size).min(micro_batch.unwrap_or(usize::MAX));
        let batch = size.cpu_micro_batch.map_or(batch, |usual| micro_batch.unwrap_or(usual));
        // A layer has 12 width^2 weights, and keeps about 16 widths for each token; a long batch may have half more.
        let activations = batch.min(size.inputs * 3) * (size.tokens / size.inputs + 1) * 2 * dense / width;
        (4 * (dense + size.words * width) + activations) as u64 * FLOAT
    }

    /// The settings of a trial with `config`, in the precision that its device may use.
    pub(super) fn recipe(&self, config: &Config, context: &Context<'_>) -> Recipe {
        let mut recipe = Recipe::new(&self.training, config);
        if context.device == Device::Cpu && !context.cpu_bf16 && recipe.training.precision == Precision::Bf16 {
            recipe.training.precision = Precision::F32;
        }
        recipe
    }
}

impl Trainer for Network {
    fn train(&self, assignment: &Assignment<'_>) -> Result<Trained> {
        let context = &assignment.context;
        let (encoded, recipe) = (&self.datasets[context.dataset], self.recipe(context.config, context));
        in_turn(context.device, || encoded.train(&self.model, recipe.clone(), assignment))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_auto_moves_brief_work_to_the_cpu() {
        assert_eq!(select_devices("auto", 1e9, 1).unwrap(), [Device::Cpu]);
        assert_eq!(select_devices("auto", 1e15, 16).unwrap(), Device::select("auto").unwrap());
        assert_eq!(select_devices("cuda:0", 1e9, 1).ok(), Device::select("cuda:0").ok());
    }
}
