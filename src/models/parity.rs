//! Holds the engines to PyTorch, on the cases that `tests/reference/pytorch_values.py` writes, and to each other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::*;
use crate::nn::{Device, Fused, Pass, Plain, Precision, Targets, Update, mismatch};
use crate::stats::random::Stream;

mod cuda;

type Pair = (String, Option<String>);

#[derive(Deserialize)]
struct Description {
    model: Option<String>,
    settings: Settings,
    batches: Vec<Vec<Pair>>,
    ids: Vec<Vec<Vec<u32>>>,
    losses: Vec<f32>,
}

#[derive(Deserialize)]
struct Settings {
    outputs: usize,
    max_length: usize,
    lowercase: Option<bool>,
    learning_rate: f64,
    decay: f64,
    weight_decay: f64,
    clip: Option<f64>,
}

struct Case {
    name: String,
    description: Description,
    classifier: Classifier,
    batches: Vec<Batch>,
    expected: HashMap<String, Vec<f32>>,
}

impl Case {
    fn load(folder: &Path) -> Self {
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
        let model =
            Model::load(id, vectors.as_deref(), Reading { max_length: Some(max_length), lowercase, questions: false })
                .unwrap();
        let mut classifier = model.classifier(outputs).unwrap();
        classifier.parameters.start_from(|name| expected.get(&format!("start.{name}")).cloned());

        let batch = |(pairs, ids): (&Vec<Pair>, &Vec<Vec<u32>>)| {
            let tokens: Vec<Tokens> = pairs.iter().map(|(a, b)| model.tokenize(a, b.as_deref()).unwrap()).collect();
            assert_eq!(&tokens.iter().map(|tokens| tokens.ids.clone()).collect::<Vec<_>>(), ids, "{id}");
            Batch::new(tokens.iter())
        };
        let batches = description.batches.iter().zip(&description.ids).map(batch).collect();
        Self { name: folder.display().to_string(), description, classifier, batches, expected }
    }

    fn engines(&self, precision: Precision) -> (Fused, Plain) {
        let (parameters, stream) = (&self.classifier.parameters, Stream::new(1));
        (Fused::new(parameters, &stream), Plain::new(parameters, &stream, Device::Cpu, precision).unwrap())
    }

    fn backward(&self, engine: &mut impl Engine, batch: usize, dropout: f32) {
        let (batch, outputs) = (&self.batches[batch], self.description.settings.outputs as u32);
        let rows = 0..batch.packing.sequences() as u32;
        let weight = (rows.len() as f32).recip();
        let targets = match outputs {
            1 => Targets::Values(rows.map(|row| row as f32 / 2.0).collect()),
            _ => Targets::Classes(rows.map(|row| row % outputs).collect()),
        };
        engine.begin(Pass::Train { dropout, key: 5 }).unwrap();
        let output = self.classifier.forward(engine, batch).unwrap();
        engine.add_loss(&output, &targets, weight).and_then(|()| engine.backward()).unwrap();
    }

    /// `step` is counted from 0.
    fn update(&self, step: usize) -> Update {
        let Settings { learning_rate, decay, weight_decay, clip, .. } = self.description.settings;
        Update { step: step + 1, learning_rate: learning_rate * decay.powf(step as f64 / 20.0), weight_decay, clip }
    }

    /// Returns the worst mismatch.
    fn check(&self, engine: &mut impl Engine) -> f64 {
        let mut worst = 0.0f64;
        let mut compare = |what: &str, found: &[f32], expected: &[f32]| {
            let off = mismatch(found, expected);
            assert!(off <= 1.0, "{}: {what} is off by {off:.2} times the tolerance", self.name);
            worst = worst.max(off);
        };
        for (index, batch) in self.batches.iter().enumerate() {
            engine.begin(Pass::Evaluate).unwrap();
            let output = self.classifier.forward(engine, batch).unwrap();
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

fn cases(root: &Path, count: usize) -> impl Iterator<Item = Case> + use<> {
    let folders: Vec<PathBuf> =
        std::fs::read_dir(root.join("models")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(folders.len(), count);
    folders.into_iter().map(|folder| Case::load(&folder))
}

fn small_cases() -> impl Iterator<Item = Case> {
    cases(Path::new("tests/reference"), 7)
}

fn check_both(cases: impl Iterator<Item = Case>) {
    for case in cases {
        let (mut fused, mut plain) = case.engines(Precision::F32);
        println!(
            "{}: fused {:.3}, plain {:.3} of the tolerance",
            case.name,
            case.check(&mut fused),
            case.check(&mut plain)
        );
    }
}

#[test]
fn every_architecture_matches_pytorch() {
    check_both(small_cases());
}

#[test]
fn the_engines_agree_under_dropout_and_accumulation() {
    for case in small_cases() {
        let (mut fused, mut plain) = case.engines(Precision::F32);
        for batch in 0..2 {
            case.backward(&mut fused, batch, 0.2);
            case.backward(&mut plain, batch, 0.2);
            let (found, expected) = (fused.take_loss().unwrap() as f32, plain.take_loss().unwrap() as f32);
            assert!(mismatch(&[found], &[expected]) <= 1.0, "{}", case.name);
            // The first batch's gradients without dropout are PyTorch's.
            let (last, spec) =
                case.classifier.parameters.iter().filter(|(_, spec)| spec.shape.len() == 2).last().unwrap();
            let without = &case.expected[&format!("gradient.{}", spec.name)];
            let has_dropout = mismatch(&fused.gradient(last).unwrap(), without) > 100.0;
            assert!(batch > 0 || has_dropout, "{} has no dropout", case.name);
        }
        for (param, spec) in case.classifier.parameters.iter() {
            let off = mismatch(&fused.gradient(param).unwrap(), &plain.gradient(param).unwrap());
            assert!(off <= 1.0, "{}: {} is off by {off:.2}", case.name, spec.name);
        }
    }
}

#[test]
fn rows_that_were_never_trained_still_decay() {
    let case = Case::load(Path::new("tests/reference/models/bert"));
    let (mut fused, mut plain) = case.engines(Precision::F32);
    for step in 1..=2 {
        let update = Update { step, learning_rate: 0.01, weight_decay: 1.0, clip: None };
        case.backward(&mut fused, 2 - step, 0.0);
        case.backward(&mut plain, 2 - step, 0.0);
        fused.step(&update).and_then(|()| plain.step(&update)).unwrap();
    }
    let (words, _) = case.classifier.parameters.iter().next().unwrap();
    assert!(mismatch(&fused.weight(words).unwrap(), &plain.weight(words).unwrap()) <= 1.0);
}

#[test]
fn bf16_products_pass_their_gradients_on() {
    let case = Case::load(Path::new("tests/reference/models/bert"));
    let (_, mut plain) = case.engines(Precision::Bf16);
    case.backward(&mut plain, 0, 0.0);
    // A key's bias has no gradient to speak of.
    for (param, spec) in case.classifier.parameters.iter().filter(|(_, spec)| spec.name.ends_with("weight")) {
        let off = mismatch(&plain.gradient(param).unwrap(), &case.expected[&format!("gradient.{}", spec.name)]);
        assert!((1.0..1000.0).contains(&off), "{} is off by {off:.2}", spec.name);
    }
}

pub fn real_references() -> PathBuf {
    std::env::var_os("AUGSTUDY_REFERENCE").expect(".ci/slow sets AUGSTUDY_REFERENCE").into()
}

#[test]
#[ignore = "needs large models and PyTorch"]
fn published_checkpoints_match_pytorch() {
    check_both(cases(&real_references(), 6));
}

#[test]
#[ignore = "needs ../shared, large models and PyTorch"]
fn published_tokenizers_match_transformers() {
    #[derive(Deserialize)]
    struct Tokenised {
        sources: Vec<String>,
        ids: Vec<Vec<Vec<u32>>>,
    }
    #[derive(Deserialize)]
    struct All {
        texts: Vec<Vec<Pair>>,
        tokenised: Vec<Tokenised>,
    }
    let All { texts, tokenised } = crate::system::disk::read_json(&real_references().join("tokens.json")).unwrap();
    assert_eq!(texts.iter().map(Vec::len).collect::<Vec<_>>(), [9613 + 5952, 8628]);
    for (source, ids) in tokenised.iter().flat_map(|each| each.sources.iter().map(|source| (source, &each.ids))) {
        let repository = Repository::open(source).unwrap();
        let tokenizer = Subwords::load(&repository, &Config::read(&repository).unwrap(), Reading::default()).unwrap();
        for ((a, b), expected) in texts.iter().flatten().zip(ids.iter().flatten()) {
            assert_eq!(&tokenizer.encode(a, b.as_deref()).unwrap().ids, expected, "{source}: {a:?} {b:?}");
        }
    }
}
