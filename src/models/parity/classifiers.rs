//! Checks the engines against PyTorch, on the cases that `tests/reference/pytorch_values.py` writes, and against each
//! other.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::case::{Case, Pair, cases, real_references, small_cases, task_cases};
use crate::hub::Repository;
use crate::models::pretrained::read_config;
use crate::models::tokenizer::subwords::Subwords;
use crate::models::{Batch, ClassifierKind, Family, Model, Reading, WordWindow};
use crate::nn::{Engine, Fused, Pass, Precision, Update, mismatch};
use crate::stats::random::Stream;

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

#[test]
fn a_modernbert_with_settings_that_are_not_implemented_is_refused() {
    let file: Value =
        crate::system::disk::read_json(Path::new("tests/reference/models/modernbert/config.json")).unwrap();
    let digest = |key: &str, value: Value| {
        let mut file = file.clone();
        file[key] = value;
        Family::ModernBert.config(file).map(|config| config.digest())
    };
    for (key, value, named) in [
        ("mlp_bias", json!(true), "mlp_bias"),
        ("rope_scaling", json!({"factor": 2}), "rope_scaling"),
        ("rope_parameters", json!({"full_attention": {"rope_type": "yarn"}}), "rope_type"),
        ("rope_parameters", json!({"sliding_attention": {"rope_theta": 0}}), "rope_parameters"),
        ("layer_types", json!(["full_attention"]), "layer_types"),
        ("global_attn_every_n_layers", json!(0), "global_attn_every_n_layers"),
        ("classifier_pooling", json!("max"), "classifier_pooling"),
        ("num_attention_heads", json!(4), "even size"),
    ] {
        assert!(digest(key, value).is_err_and(|error| error.to_string().contains(named)), "{key}");
    }
    // A setting that changes the scores must change the digest, or a study would reuse another model's trials.
    let original = digest("unread", Value::Null).unwrap();
    for (key, value) in [
        ("local_attention", json!(10)),
        ("classifier_pooling", json!("cls")),
        ("classifier_activation", json!("relu")),
        ("classifier_bias", json!(true)),
        ("hidden_activation", json!("relu")),
        ("norm_eps", json!(0.1)),
        ("rope_parameters", Value::Null),
        ("layer_types", json!(["full_attention", "full_attention", "full_attention"])),
    ] {
        assert_ne!(digest(key, value).unwrap(), original, "{key}");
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

#[test]
#[ignore = "needs large models and PyTorch"]
fn published_checkpoints_match_pytorch() {
    check_both(cases(&real_references().join("models"), 6));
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
#[ignore = "needs large models and PyTorch"]
fn published_tagger_matches_pytorch() {
    let case = Case::load(&real_references().join("tagger"));
    assert_eq!(case.classifier.kind, ClassifierKind::Tags);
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
