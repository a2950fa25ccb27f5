//! Checks the engines against PyTorch, on the cases that `tests/reference/pytorch_values.py` writes, and against each
//! other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::pretrained::read_config;
use super::tokenizer::subwords::Subwords;
use super::*;
use crate::hub::Repository;
use crate::nn::{Device, Engine, Fused, Pass, Plain, Precision, Targets, Update, mismatch};
use crate::stats::random::Stream;

mod cuda;
mod second_opinion;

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
    #[serde(default)]
    task: String,
    class_weights: Option<Vec<f32>>,
}

struct Case {
    name: String,
    description: Description,
    model: Model,
    classifier: Classifier,
    batches: Vec<Batch>,
    /// For a tagger, the rows of the words in each batch.
    words: Vec<Vec<u32>>,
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

    fn forward<E: Engine>(&self, classifier: &Classifier, engine: &mut E, batch: usize) -> E::Value {
        match classifier.kind {
            ClassifierKind::Tags => classifier.tag(engine, &self.batches[batch], &self.words[batch]).unwrap(),
            _ => classifier.forward(engine, &self.batches[batch]).unwrap(),
        }
    }

    fn engines(&self, precision: Precision) -> (Fused, Plain) {
        let (parameters, stream) = (&self.classifier.parameters, Stream::new(1));
        (Fused::new(parameters, &stream), Plain::new(parameters, &stream, Device::Cpu, precision).unwrap())
    }

    /// The targets follow from each row's number, as they do in the script.
    fn backward(&self, engine: &mut impl Engine, batch: usize, dropout: f32) {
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

fn cases(root: &Path, count: usize) -> impl Iterator<Item = Case> + use<> {
    let folders: Vec<PathBuf> = std::fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(folders.len(), count);
    folders.into_iter().map(|folder| Case::load(&folder))
}

fn small_cases() -> impl Iterator<Item = Case> {
    cases(Path::new("tests/reference/models"), 8)
}

fn task_cases() -> impl Iterator<Item = Case> {
    cases(Path::new("tests/reference/tasks"), 9)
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
fn class_weights_multi_label_and_tagging_match_pytorch() {
    check_both(task_cases());
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn cuda_class_weights_multi_label_and_tagging_match_pytorch() {
    use crate::nn::{Card, Cuda};
    for case in task_cases() {
        let (parameters, card) = (&case.classifier.parameters, Card::open(0).unwrap());
        case.check(&mut Cuda::new(parameters, &Stream::new(1), &card, Precision::F32).unwrap());
    }
}

#[test]
fn a_saved_model_of_any_task_loads_as_what_it_was() {
    for case in task_cases().filter(|case| case.model.pretrained().is_some()) {
        let (folder, labels) = (tempfile::tempdir().unwrap(), ["O", "B-X", "I-X"].map(String::from));
        let (engine, _) = case.engines(Precision::F32);
        case.model.export(&case.classifier, &engine, &labels, (1.0, 0.0), folder.path()).unwrap();

        let saved = Model::load(folder.path().to_str().unwrap(), None, Reading::default()).unwrap();
        let (classifier, saved_labels) = saved.fine_tuned().unwrap();
        assert_eq!((classifier.kind, &saved_labels[..]), (case.classifier.kind, &labels[..]), "{}", case.name);
        let mut engine = Fused::new(&classifier.parameters, &Stream::new(2));
        engine.begin(Pass::Evaluate).unwrap();
        let output = case.forward(&classifier, &mut engine, 0);
        assert!(mismatch(&engine.read(&output).unwrap(), &case.expected["outputs.0"]) <= 1.0, "{}", case.name);
        assert_eq!(classifier.forward(&mut engine, &case.batches[0]).is_err(), classifier.kind == ClassifierKind::Tags);
    }
}

#[test]
fn each_word_of_a_long_sentence_has_a_token_of_its_own_in_one_window() {
    let long_word = "film,".repeat(40);
    let sentence = ["the", "\u{200b}", "", "acting", &long_word, "[SEP]", "café", "rains"].repeat(3);
    for name in ["bert", "roberta", "xlnet", "modernbert", "cnn"] {
        let id = if name == "cnn" { name.into() } else { format!("tests/reference/models/{name}") };
        let vectors = Some(Path::new("tests/reference/models/cnn/vectors.txt"));
        let model = Model::load(&id, vectors, Reading { max_length: Some(10), ..Reading::default() }).unwrap();
        let windows = model.tokenize_words(&sentence).unwrap();
        assert_eq!(windows.iter().map(|window| window.starts.len()).sum::<usize>(), sentence.len(), "{name}");
        for WordWindow { tokens, starts } in &windows {
            assert!(tokens.ids.len() <= 10 && tokens.segments.len() == tokens.ids.len(), "{name}");
            assert!(starts.is_sorted_by(|a, b| a < b) && (starts[starts.len() - 1] as usize) < tokens.ids.len());
        }
        assert!(model.tokenize_words(&[]).unwrap().is_empty());
    }
}

/// `tests/reference/dropout_values.py` gives `transformers` the masks that these engines draw.
#[test]
fn dropout_is_exactly_where_transformers_has_it() {
    let expected: HashMap<String, Vec<f32>> =
        crate::system::disk::read_json(Path::new("tests/reference/dropout_values.json")).unwrap();
    assert_eq!(expected.len(), 6);
    for (name, expected) in expected {
        let case = Case::load(&Path::new("tests/reference/models").join(&name));
        let ((a, b), (mut engine, _)) = (&case.description.batches[0][0], case.engines(Precision::F32));
        let batch = Batch::new([case.model.tokenize(a, b.as_deref()).unwrap()].iter());
        engine.begin(Pass::Train { dropout: 0.2, key: 5 }).unwrap();
        let output = case.classifier.forward(&mut engine, &batch).unwrap();
        assert!(mismatch(&engine.read(&output).unwrap(), &expected) <= 1.0, "{name}");
    }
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
    // Biases are left out, because the true gradient of a key's bias is zero.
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
    check_both(cases(&real_references().join("models"), 7));
}

#[test]
#[ignore = "needs large models and PyTorch"]
fn published_modernbert_matches_pytorch_beyond_its_local_window() {
    let case = Case::load(&real_references().join("modernbert"));
    // A token in a local layer attends to 64 tokens on each side.
    assert!(case.batches[0].packing.longest() > 90);
    check_both([case].into_iter());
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
        let (family, config) = read_config(&repository).unwrap();
        let tokenizer = Subwords::load(&repository, family.profile(), &config, Reading::default()).unwrap();
        for ((a, b), expected) in texts.iter().flatten().zip(ids.iter().flatten()) {
            assert_eq!(&tokenizer.encode(a, b.as_deref()).unwrap().ids, expected, "{source}: {a:?} {b:?}");
        }
    }
}
