//! Weights on disk, and the loader that turns them into a model's parameters.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::{DType, Tensor};

use super::pickled;
use crate::hub::Repository;
use crate::nn::{Init, Linear, Norm, Param, Parameters, Role};
use crate::system::error::{Error, Result};

/// A shape and its values.
type Stored = (Vec<usize>, Arc<Vec<f32>>);

pub struct Checkpoint {
    name: String,
    tensors: HashMap<String, Stored>,
    pub digest: String,
}

impl Checkpoint {
    pub fn load(repository: &Repository) -> Result<Self> {
        let (mut tensors, mut digests) = (HashMap::new(), Vec::new());
        for (file, path) in weight_files(repository)? {
            digests.push(repository.digest(&path)?);
            read_tensors(&file, &path, &mut tensors).map_err(|error| {
                let help = "restore the file from a good copy; in a clone of a model's repository, run `git lfs pull`";
                let unreadable = Error::input(format!("{} is not a readable checkpoint: {error}", path.display()));
                repository.damaged(unreadable.help(help))
            })?;
        }
        Ok(Self { name: repository.name().to_owned(), tensors, digest: digests.join(" ") })
    }
}

fn weight_files(repository: &Repository) -> Result<Vec<(String, PathBuf)>> {
    let layouts =
        ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];
    let (file, path) = repository.require(&layouts)?;
    if !file.ends_with(".json") {
        return Ok(vec![(file.to_owned(), path)]);
    }
    let index: serde_json::Value = repository.read_json(&path)?;
    let shards = index["weight_map"].as_object().into_iter().flatten().filter_map(|(_, shard)| shard.as_str());
    let open = |shard: &str| {
        if shard.contains(['/', '\\']) {
            return Err(Error::input(format!("{} names a file outside the model: {shard}", path.display()))
                .help("save the model again with `save_pretrained`"));
        }
        Ok((shard.to_owned(), repository.require(&[shard])?.1))
    };
    shards.collect::<BTreeSet<_>>().into_iter().map(open).collect()
}

fn read_tensors(file: &str, path: &Path, tensors: &mut HashMap<String, Stored>) -> candle_core::Result<()> {
    let mut keep = |name: &str, tensor: Tensor| {
        if tensor.dtype().is_float() {
            // The oldest checkpoints still use TensorFlow's names for these.
            let name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias");
            let stored = (tensor.dims().to_vec(), Arc::new(tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?));
            // A pickle repeats a tied matrix under each of its names. Only one copy is kept in memory.
            let twin = tensors.values().find(|other| stored.0.len() > 1 && **other == stored).cloned();
            tensors.insert(name, twin.unwrap_or(stored));
        }
        Ok(())
    };
    if file.ends_with(".bin") {
        return pickled::read(path, keep);
    }
    // SAFETY: the map is only read, and is dropped when this function returns. Nothing here writes to a model's file
    // in place: downloads and exports rename a finished file over the old one.
    let mapped = unsafe { candle_core::safetensors::MmapedSafetensors::new(path)? };
    mapped.tensors().iter().try_for_each(|(name, _)| keep(name, mapped.load(name, &candle_core::Device::Cpu)?))
}

/// Collects a model's parameters under their names in `transformers`. It notes each weight that is missing or has the
/// wrong shape, so that [`Self::finish`] can report them all at once.
pub struct Loader<'a> {
    /// Without a checkpoint, every weight starts at random.
    checkpoint: Option<&'a Checkpoint>,
    /// The start of the encoder's names. A checkpoint of an encoder without any head leaves it out.
    prefix: &'static str,
    /// What the checkpoint puts before the names of the part being loaded.
    scope: String,
    pub parameters: Parameters,
    faults: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new(checkpoint: Option<&'a Checkpoint>, prefix: &'static str) -> Self {
        Self { checkpoint, prefix, scope: String::new(), parameters: Parameters::default(), faults: Vec::new() }
    }

    fn find(&self, name: &str) -> Option<&'a Stored> {
        let tensors = &self.checkpoint?.tensors;
        tensors.get(&format!("{}{name}", self.scope)).or_else(|| tensors.get(name.strip_prefix(self.prefix)?))
    }

    /// Calls `load` to read one part of a larger model, such as an expert, from `checkpoint`. The part's parameters get
    /// names that start with `scope`. In the checkpoint, its names may have that start or not.
    pub fn part<T>(&mut self, checkpoint: &'a Checkpoint, scope: &str, load: impl FnOnce(&mut Self) -> T) -> T {
        let scoped = checkpoint.tensors.keys().any(|name| name.starts_with(scope));
        let (first, whole) = (self.parameters.iter().count(), self.checkpoint.replace(checkpoint));
        self.scope = if scoped { scope.into() } else { String::new() };
        let part = load(self);
        self.parameters.rename_from(first, scope);
        self.scope.clear();
        if self.faults.is_empty() {
            self.checkpoint = whole;
        }
        part
    }

    /// The checkpoint's layer. If it has none and the layer is not `required`, this is a new one.
    pub fn linear_or_new(
        &mut self,
        name: &str,
        (inputs, outputs): (usize, usize),
        init: f64,
        required: bool,
    ) -> Linear {
        if required || self.has(&format!("{name}.weight")) {
            self.linear(name, inputs, outputs)
        } else {
            self.parameters.new_linear(name, inputs, outputs, Init::Normal(init))
        }
    }

    /// The checkpoint's tensor. If it has none and `new` is given, the parameter starts from that instead.
    pub fn tensor_or_new(&mut self, name: &str, shape: &[usize], role: Role, new: Option<Init>) -> Param {
        match new.filter(|_| !self.has(name)) {
            Some(init) => self.parameters.add(name, shape, role, init),
            None => self.tensor(name, shape, role),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn tensor(&mut self, name: &str, shape: &[usize], role: Role) -> Param {
        let init = match self.find(name) {
            Some((found, values)) if found == shape => Init::Given(Arc::clone(values)),
            None if self.checkpoint.is_none() => Init::Normal(0.3),
            other => {
                self.faults.push(match other {
                    Some((found, _)) => format!("{name} has the shape {found:?}, not {shape:?}"),
                    None => format!("{name} is missing"),
                });
                Init::Zeros
            }
        };
        self.parameters.add(name, shape, role, init)
    }

    pub fn linear_without_bias(&mut self, name: &str, inputs: usize, outputs: usize) -> Linear {
        let weight = self.tensor(&format!("{name}.weight"), &[outputs, inputs], Role::Matrix);
        Linear { weight, bias: None, inputs_first: false }
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize) -> Linear {
        let layer = self.linear_without_bias(name, inputs, outputs);
        Linear { bias: Some(self.tensor(&format!("{name}.bias"), &[outputs], Role::Vector)), ..layer }
    }

    pub fn norm_without_bias(&mut self, name: &str, width: usize, epsilon: f32) -> Norm {
        let gain = self.tensor(&format!("{name}.weight"), &[width], Role::Vector);
        Norm { gain, bias: None, epsilon, after_dropout: false }
    }

    pub fn norm(&mut self, name: &str, width: usize, epsilon: f32, after_dropout: bool) -> Norm {
        let norm = self.norm_without_bias(name, width, epsilon);
        Norm { bias: Some(self.tensor(&format!("{name}.bias"), &[width], Role::Vector)), after_dropout, ..norm }
    }

    pub fn finish(self) -> Result<Parameters> {
        const SHOWN: usize = 6;
        let Some(checkpoint) = self.checkpoint.filter(|_| !self.faults.is_empty()) else { return Ok(self.parameters) };
        let mut found = self.faults[..self.faults.len().min(SHOWN)].join("; ");
        if self.faults.len() > SHOWN {
            found += &format!("; and {} more", self.faults.len() - SHOWN);
        }
        Err(Error::input(format!("the model {} lacks weights that are needed", checkpoint.name))
            .found(found)
            .help("check that the weights belong to this config.json; to predict, a model must be fine-tuned"))
    }
}
