//! Checks the translators against `transformers`, on the cases that `tests/reference/translation_values.py` writes.

use std::path::Path;

use serde::Deserialize;

use super::network::Network;
use super::search::{self, Decoding, Source};
use super::translate::Translator;
use crate::nn::{Device, Fused, Inference, Plain, Precision, mismatch};
use crate::stats::random::Stream;
use crate::system::disk;

#[derive(Deserialize)]
struct Case {
    model: Option<String>,
    texts: Vec<String>,
    ids: Vec<Vec<u32>>,
    beams: usize,
    limit: usize,
    /// For each text, its translations' tokens; then the logits of the first few tokens of the best, and its text.
    sequences: Vec<Vec<Vec<u32>>>,
    logits: Vec<Vec<Vec<f32>>>,
    decoded: Vec<(Vec<u32>, String)>,
}

fn check(engine: &mut impl Inference, network: &Network, case: &Case, name: &str) {
    let source = |ids: &Vec<u32>| Source { ids: ids.clone(), limit: case.limit, rng: Stream::new(0).rng() };
    let mut decode = |ids: &[Vec<u32>]| {
        search::decode(engine, network, ids.iter().map(source).collect(), Decoding::Beams(case.beams)).unwrap()
    };
    assert_eq!(decode(&case.ids), case.sequences, "{name}, in a batch");
    assert_eq!(decode(&case.ids[1..2]), case.sequences[1..2], "{name}, alone");
    for ((ids, sequences), logits) in case.ids.iter().zip(&case.sequences).zip(&case.logits) {
        let mut state = network.encode(engine, &[ids]).unwrap();
        for (&token, expected) in [network.start].iter().chain(&sequences[0]).zip(logits) {
            let found = network.step(engine, &mut state, &[1], &[0], &[token]).unwrap();
            let off = mismatch(&engine.read(&found).unwrap(), expected);
            assert!(off <= 1.0, "{name}: the logits are off by {off:.2} times the tolerance");
        }
    }
}

fn check_all(root: &Path, count: usize) {
    let folders: Vec<_> =
        std::fs::read_dir(root.join("translators")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(folders.len(), count);
    for folder in folders {
        let case: Case = disk::read_json(&folder.join("case.json")).unwrap();
        let name = case.model.as_deref().unwrap_or(folder.to_str().unwrap());
        let Translator { network, vocabulary, .. } = Translator::load(name, ["English", "German"]).unwrap();
        assert_eq!(
            case.texts.iter().map(|text| vocabulary.encode(text).unwrap()).collect::<Vec<_>>(),
            case.ids,
            "{name}"
        );
        case.decoded.iter().for_each(|(ids, text)| assert_eq!(vocabulary.decode(ids).as_ref(), Some(text), "{name}"));
        let stream = Stream::new(0);
        check(&mut Fused::new(&network.parameters, &stream).batch_invariant(), &network, &case, name);
        check(
            &mut Plain::new(&network.parameters, &stream, Device::Cpu, Precision::F32).unwrap(),
            &network,
            &case,
            name,
        );
    }
}

#[test]
fn every_translator_matches_transformers() {
    check_all(Path::new("tests/reference"), 3);
}

/// `tests/reference/checkpoint_values.py` writes these.
#[test]
fn old_checkpoints_and_tied_word_matrices_match_transformers() {
    check_all(Path::new("tests/reference/checkpoints"), 5);
}

#[test]
fn samples_depend_on_the_text_and_not_on_the_batch() {
    let translator = Translator::load("tests/reference/translators/marian", ["English", "German"]).unwrap();
    let sample = |texts: &[&str]| translator.translate(texts, Decoding::Samples(6), Device::Cpu).unwrap();
    let together = sample(&["It rains.", &"word ".repeat(300), "A fine film."]);
    assert_eq!((&together[1], &together[2]), (&vec![None], &sample(&["A fine film."])[0]));
    assert!(together[2].len() == 6 && together[2].iter().any(|sample| *sample != together[2][0]));
}

#[test]
#[ignore = "needs large models and PyTorch"]
fn published_translators_match_transformers() {
    check_all(&crate::models::parity::case::real_references(), 2);
}
