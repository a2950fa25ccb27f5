//! Checks the CUDA engine against PyTorch and the CPU's engine. A CUDA build runs these tests on its first GPU, and any
//! other build runs the same kernels on the processor.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use super::case::{Case, small_cases, task_cases};
use crate::models::{Batch, Classifier, Family, Tokens};
use crate::nn::{Card, Cuda, Engine, Fused, Pass, Precision, Targets, Update, card_with, mismatch, relative_error};
use crate::stats::random::Stream;

fn cuda(classifier: &Classifier, precision: Precision) -> Cuda {
    Cuda::new(&classifier.parameters, &Stream::new(1), &Card::open(0).unwrap(), precision).unwrap()
}

fn all_gradients(classifier: &Classifier, engine: &impl Engine) -> Vec<f32> {
    classifier.parameters.iter().flat_map(|(param, _)| engine.gradient(param).unwrap()).collect()
}

fn all_weights(classifier: &Classifier, engine: &impl Engine) -> Vec<f32> {
    classifier.parameters.iter().flat_map(|(param, _)| engine.weight(param).unwrap()).collect()
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn every_architecture_and_task_matches_pytorch() {
    for case in small_cases().chain(task_cases()) {
        println!("{}: {:.3} of the tolerance", case.name, case.check(&mut cuda(&case.classifier, Precision::F32)));
    }
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn bf16_is_at_most_twice_as_far_from_f32_as_autocast() {
    #[derive(Deserialize)]
    struct Distances {
        gradients: f64,
        losses: f64,
    }
    let autocast: HashMap<String, Distances> =
        crate::system::disk::read_json(Path::new("tests/reference/autocast_values.json")).unwrap();
    assert_eq!(autocast.len(), 6);
    let mut ratios = Vec::new();
    for (name, theirs) in autocast {
        let case = Case::load(&Path::new("tests/reference/models").join(&name));
        let (mut engine, mut losses, mut gradients) = (cuda(&case.classifier, Precision::Bf16), Vec::new(), 0.0);
        for step in 0..case.description.losses.len() {
            case.backward(&mut engine, step % case.batches.len(), 0.0);
            if step == 0 {
                let expected = case.classifier.parameters.iter().flat_map(|(_, spec)| {
                    case.expected.get(&format!("gradient.{}", spec.name)).cloned().unwrap_or(vec![0.0; spec.len()])
                });
                gradients = relative_error(&all_gradients(&case.classifier, &engine), &expected.collect::<Vec<f32>>());
            }
            losses.push(engine.take_loss().unwrap() as f32);
            engine.step(&case.update(step)).unwrap();
        }
        let own = [gradients / theirs.gradients, relative_error(&losses, &case.description.losses) / theirs.losses];
        println!("{name}: gradients {:.2} and losses {:.2} times autocast's distance", own[0], own[1]);
        ratios.extend(own);
    }
    assert!(ratios.iter().all(|ratio| (0.01..=2.0).contains(ratio)), "{ratios:?}");
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn dropout_accumulation_and_decay_are_the_cpus() {
    fn train(case: &Case, engine: &mut impl Engine) -> [Vec<f32>; 3] {
        (0..2).for_each(|batch| case.backward(engine, batch, 0.2));
        let (loss, gradients) = (engine.take_loss().unwrap() as f32, all_gradients(&case.classifier, engine));
        engine.step(&Update { step: 1, learning_rate: 0.01, weight_decay: 1.0, clip: Some(0.1) }).unwrap();
        [vec![loss], gradients, engine.weight(case.classifier.parameters.iter().next().unwrap().0).unwrap()]
    }
    for case in small_cases() {
        let expected = train(&case, &mut case.engines(Precision::F32).0);
        let found = train(&case, &mut cuda(&case.classifier, Precision::F32));
        assert!(found.iter().zip(&expected).all(|(found, expected)| mismatch(found, expected) <= 1.0), "{}", case.name);
    }
}

/// Heads of the published models' size, and sequences that fill several tiles and end inside one.
struct Wide {
    classifier: Classifier,
    batches: [Batch; 2],
}

impl Wide {
    fn new(family: Family) -> Self {
        let sizes = serde_json::json!({"vocab_size": 90, "hidden_size": 192, "num_attention_heads": 3,
            "num_hidden_layers": 2, "intermediate_size": 160, "max_position_embeddings": 160,
            "local_attention": 14, "classifier_pooling": "mean"});
        let mut rng = Stream::new(2).rng();
        let mut example = |length: usize| Tokens {
            ids: (0..length).map(|_| rng.below(90) as u32).collect(),
            segments: (0..length).map(|place| u32::from(place > length / 3)).collect(),
            truncated: false,
        };
        Self {
            classifier: Classifier::random_of(family, sizes).unwrap(),
            batches: [[137, 1, 64], [20, 33, 9]].map(|lengths| Batch::new(lengths.map(&mut example).iter())),
        }
    }

    fn backward(&self, engine: &mut impl Engine, batch: usize, key: u64) {
        engine.begin(Pass::Train { dropout: 0.1, key }).unwrap();
        let output = self.classifier.forward(engine, &self.batches[batch]).unwrap();
        engine.add_loss(&output, &Targets::Classes(vec![0, 1, 0]), 1.0).and_then(|()| engine.backward()).unwrap();
    }
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn wide_heads_and_long_sequences_match_the_cpu_in_every_precision() {
    for family in [Family::Bert, Family::Xlnet, Family::ModernBert] {
        let wide = Wide::new(family);
        let mut fused = Fused::new(&wide.classifier.parameters, &Stream::new(1));
        wide.backward(&mut fused, 0, 5);
        let expected = all_gradients(&wide.classifier, &fused);
        // tf32 keeps 11 bits of a number and bf16 8. These weights are large, so two layers amplify each rounding.
        for (precision, most) in [(Precision::F32, 1e-4), (Precision::Tf32, 0.02), (Precision::Bf16, 0.16)] {
            let mut engine = cuda(&wide.classifier, precision);
            wide.backward(&mut engine, 0, 5);
            let off = relative_error(&all_gradients(&wide.classifier, &engine), &expected);
            println!("{family:?} in {precision:?}: {off:.1e}");
            assert!(off <= most, "{family:?} in {precision:?} is off by {off:.1e}");
        }
    }
}

/// On a GPU the first run launches its kernels one by one, and the later ones replay graphs in memory already used.
#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn a_trial_repeats_exactly() {
    let (wide, card) = (Wide::new(Family::Bert), Card::open(0).unwrap());
    let train = || {
        let mut engine = Cuda::new(&wide.classifier.parameters, &Stream::new(1), &card, Precision::Bf16).unwrap();
        for step in 1..=3 {
            wide.backward(&mut engine, 1, step as u64);
            let learning_rate = 0.01 / step as f64;
            engine.step(&Update { step, learning_rate, weight_decay: 0.1, clip: Some(1.0) }).unwrap();
        }
        all_weights(&wide.classifier, &engine)
    };
    let first = train();
    assert!(first != all_weights(&wide.classifier, &cuda(&wide.classifier, Precision::Bf16)));
    assert!(crate::system::threads::each(0..2, |_| Ok(train())).unwrap().iter().all(|again| *again == first));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_card_without_tensor_cores_trains_in_f32() {
    let case = Case::load(Path::new("tests/reference/models/bert"));
    let card = card_with(usize::MAX, false);
    case.check(&mut Cuda::new(&case.classifier.parameters, &Stream::new(1), &card, Precision::Bf16).unwrap());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_full_card_says_so_and_is_usable_once_there_is_room() {
    let (case, card) = (Case::load(Path::new("tests/reference/models/bert")), card_with(12 << 20, true));
    let start = || {
        let mut engine = Cuda::new(&case.classifier.parameters, &Stream::new(1), &card, Precision::F32)?;
        engine.begin(Pass::Evaluate)?;
        case.classifier.forward(&mut engine, &case.batches[0]).map(|_| engine)
    };
    let first = start().unwrap();
    assert!(start().is_err_and(|error| error.is_out_of_memory()));
    drop(first);
    case.check(&mut start().unwrap());
}
