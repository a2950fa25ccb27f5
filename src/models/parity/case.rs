//! A case that `tests/reference/pytorch_values.py` has written: a model, some batches, and what PyTorch made of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::models::{Batch, Classifier, ClassifierKind, Model, Reading, Tokens, WordWindow};
use crate::nn::{Device, Engine, Fused, Pass, Plain, Precision, Targets, Update, mismatch};
use crate::stats::random::Stream;

pub type Pair = (String, Option<String>);

#[derive(Deserialize)]
pub struct Description {
    pub model: Option<String>,
    pub settings: Settings,
    pub batches: Vec<Vec<Pair>>,
    pub ids: Vec<Vec<Vec<u32>>>,
    pub losses: Vec<f32>,
}

#[derive(Deserialize)]
pub struct Settings {
    pub outputs: usize,
    pub max_length: usize,
    pub lowercase: Option<bool>,
    pub learning_rate: f64,
    pub decay: f64,
    pub weight_decay: f64,
    pub clip: Option<f64>,
    #[serde(default)]
    pub task: String,
    pub class_weights: Option<Vec<f32>>,
}

pub struct Case {
    pub name: String,
    pub description: Description,
    pub model: Model,
    pub classifier: Classifier,
    pub batches: Vec<Batch>,
    /// For a tagger, the rows of the words in each batch.
    pub words: Vec<Vec<u32>>,
    pub expected: HashMap<String, Vec<f32>>,
}

impl Case {
    pub fn load(folder: &Path) -> Self {
        let description: Description = crate::system::disk::read_json(&folder.join("case.json")).unwrap();
        let tensors =
            candle_core::safetensors::load(folder.join("expected.safetensors"), &candle_core::Device::Cpu).unwrap();
        let expected: HashMap<String, Vec<f32>> = tensors
            .into_iter()
            .map(|(name, tensor)| (name, tensor.flatten_all().unwrap().to_vec1().unwrap()))
            .collect();
        let Settings { outputs, max_length, lowercase, .. } = description.settings;
        let vectors = Some(folder.join("vectors.txt")).filter(|path| path.exists());
        let id = description.model.as_deref().unwrap_or(folder.to_str().unwrap());
        let model = Model::load(
            id,
            vectors.as_deref(),
            Reading { max_length: Some(max_length), lowercase, ..Reading::default() },
        )
        .unwrap();
        let mut classifier = match description.settings.task.as_str() {
            _ if !expected.keys().any(|name| name.starts_with("start.")) => model.fine_tuned().map(|found| found.0),
            "tags" => model.tagger(outputs),
            "multi_label" => model.multi_label_classifier(outputs),
            _ => model.classifier(outputs),
        }
        .unwrap();
        classifier.parameters.start_from(|name| expected.get(&format!("start.{name}")).cloned());

        let batch = |(pairs, ids): (&Vec<Pair>, &Vec<Vec<u32>>)| {
            let tokenize = |(a, b): &Pair| match classifier.kind {
                ClassifierKind::Tags => model.tokenize_words(&a.split(' ').collect::<Vec<_>>()).unwrap().remove(0),
                _ => WordWindow { tokens: model.tokenize(a, b.as_deref()).unwrap(), starts: Vec::new() },
            };
            let windows: Vec<WordWindow> = pairs.iter().map(tokenize).collect();
            assert_eq!(&windows.iter().map(|window| window.tokens.ids.clone()).collect::<Vec<_>>(), ids, "{id}");
            Batch::of_words(windows.iter())
        };
        let (batches, words) = description.batches.iter().zip(&description.ids).map(batch).unzip();
        Self { name: folder.display().to_string(), description, model, classifier, batches, words, expected }
    }

    pub fn forward<E: Engine>(&self, classifier: &Classifier, engine: &mut E, batch: usize) -> E::Value {
        match classifier.kind {
            ClassifierKind::Tags => classifier.tag(engine, &self.batches[batch], &self.words[batch]).unwrap(),
            _ => classifier.forward(engine, &self.batches[batch]).unwrap(),
        }
    }

    pub fn engines(&self, precision: Precision) -> (Fused, Plain) {
        let (parameters, stream) = (&self.classifier.parameters, Stream::new(1));
        (Fused::new(parameters, &stream), Plain::new(parameters, &stream, Device::Cpu, precision).unwrap())
    }

    /// The targets follow from each row's number, as they do in the script.
    pub fn backward(&self, engine: &mut impl Engine, batch: usize, dropout: f32) {
        let outputs = self.description.settings.outputs as u32;
        let rows = 0..self.batches[batch].packing.sequences().max(self.words[batch].len()) as u32;
        let (weight, classes) = ((rows.len() as f32).recip(), Vec::from_iter(rows.clone().map(|row| row % outputs)));
        if let Some(class_weights) = &self.description.settings.class_weights {
            return self.backward_in_micro_batches(engine, batch, &classes, class_weights);
        }
        let bits = |row: u32| (0..outputs).map(move |label| ((row + 1) >> label & 1) as f32);
        let targets = match outputs {
            _ if self.classifier.kind == ClassifierKind::MultiLabel => Targets::Labels(rows.flat_map(bits).collect()),
            1 => Targets::Values(rows.map(|row| row as f32 / 2.0).collect()),
            _ => Targets::Classes(classes),
        };
        engine.begin(Pass::Train { dropout, key: 5 }).unwrap();
        let output = self.forward(&self.classifier, engine, batch);
        engine.add_loss(&output, &targets, weight).and_then(|()| engine.backward()).unwrap();
    }

    /// PyTorch took each batch whole. Here its first four examples are one micro-batch, and any others are a second.
    fn backward_in_micro_batches(&self, engine: &mut impl Engine, batch: usize, classes: &[u32], weights: &[f32]) {
        let tokenize = |(a, b): &Pair| self.model.tokenize(a, b.as_deref()).unwrap();
        let examples: Vec<Tokens> = self.description.batches[batch].iter().map(tokenize).collect();
        for (examples, own_classes) in examples.chunks(4).zip(classes.chunks(4)) {
            engine.begin(Pass::Train { dropout: 0.0, key: 5 }).unwrap();
            let output = self.classifier.forward(engine, &Batch::new(examples.iter())).unwrap();
            engine.add_weighted_loss(&output, own_classes, weights, classes).and_then(|()| engine.backward()).unwrap();
        }
    }

    /// `step` is counted from 0.
    pub fn update(&self, step: usize) -> Update {
        let Settings { learning_rate, decay, weight_decay, clip, .. } = self.description.settings;
        Update { step: step + 1, learning_rate: learning_rate * decay.powf(step as f64 / 20.0), weight_decay, clip }
    }

    /// Compares the outputs, every gradient of the first step, and the loss of each step. Returns the worst mismatch.
    pub fn check(&self, engine: &mut impl Engine) -> f64 {
        let mut worst = 0.0f64;
        let mut compare = |what: &str, found: &[f32], expected: &[f32]| {
            let off = mismatch(found, expected);
            assert!(off <= 1.0, "{}: {what} is off by {off:.2} times the tolerance", self.name);
            worst = worst.max(off);
        };
        for index in 0..self.batches.len() {
            engine.begin(Pass::Evaluate).unwrap();
            let output = self.forward(&self.classifier, engine, index);
            compare("an output", &engine.read(&output).unwrap(), &self.expected[&format!("outputs.{index}")]);
        }
        for (step, &loss) in self.description.losses.iter().enumerate() {
            self.backward(engine, step % self.batches.len(), 0.0);
            if step == 0 {
                let trained: Vec<_> =
                    self.classifier.parameters.iter().filter(|(_, spec)| !spec.name.ends_with("mask_emb")).collect();
                assert_eq!(trained.len(), self.expected.keys().filter(|name| name.starts_with("gradient.")).count());
                for (param, spec) in trained {
                    compare(
                        &spec.name,
                        &engine.gradient(param).unwrap(),
                        &self.expected[&format!("gradient.{}", spec.name)],
                    );
                }
            }
            compare(&format!("the loss of step {step}"), &[engine.take_loss().unwrap() as f32], &[loss]);
            engine.step(&self.update(step)).unwrap();
        }
        worst
    }
}

pub fn cases(root: &Path, count: usize) -> impl Iterator<Item = Case> + use<> {
    let folders: Vec<PathBuf> = std::fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(folders.len(), count);
    folders.into_iter().map(|folder| Case::load(&folder))
}

pub fn small_cases() -> impl Iterator<Item = Case> {
    cases(Path::new("tests/reference/models"), 8)
}

pub fn task_cases() -> impl Iterator<Item = Case> {
    cases(Path::new("tests/reference/tasks"), 9)
}

/// The folder into which the scripts wrote the cases of published models.
pub fn real_references() -> PathBuf {
    std::env::var_os("AUGSTUDY_REFERENCE").expect(".ci/slow sets AUGSTUDY_REFERENCE").into()
}
