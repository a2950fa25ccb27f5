//! Checks the reading of encoders' checkpoints against `transformers`, on the cases that
//! `tests/reference/checkpoint_values.py` writes.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use crate::hub::Repository;
use crate::models::checkpoint::Checkpoint;
use crate::models::{Batch, Model, Reading, Tokens};
use crate::nn::{Engine, Fused, Pass, mismatch};
use crate::stats::random::Stream;

const CASES: &str = "tests/reference/checkpoints/encoders";

#[derive(Deserialize)]
struct Case {
    texts: Vec<(String, Option<String>)>,
    ids: Vec<Vec<u32>>,
    /// The weights of the head, which the checkpoint lacks.
    new: HashMap<String, Vec<f32>>,
    outputs: Vec<Vec<f32>>,
}

fn check(name: &str) {
    let folder = format!("{CASES}/{name}");
    let case: Case = crate::system::disk::read_json(&Path::new(&folder).join("case.json")).unwrap();
    let reading = Reading { max_length: Some(40), lowercase: Some(false), ..Reading::default() };
    let model = Model::load(&folder, None, reading).unwrap();
    let tokens: Vec<Tokens> = case.texts.iter().map(|(a, b)| model.tokenize(a, b.as_deref()).unwrap()).collect();
    assert_eq!(tokens.iter().map(|tokens| tokens.ids.clone()).collect::<Vec<_>>(), case.ids);

    let mut classifier = model.classifier(case.outputs[0].len()).unwrap();
    classifier.parameters.start_from(|name| case.new.get(name).cloned());
    let mut engine = Fused::new(&classifier.parameters, &Stream::new(1));
    engine.begin(Pass::Evaluate).unwrap();
    let outputs = classifier.forward(&mut engine, &Batch::new(tokens.iter())).unwrap();
    let off = mismatch(&engine.read(&outputs).unwrap(), &case.outputs.concat());
    assert!(off <= 1.0, "{name}: the outputs are off by {off:.2} times the tolerance");
}

#[test]
fn an_xlnet_from_before_pytorch_1_6_matches_transformers() {
    check("xlnet");
}

#[test]
fn a_roberta_whose_padding_is_token_0_matches_transformers() {
    check("roberta-padding-0");
}

#[test]
fn a_roberta_whose_config_gives_its_first_token_as_padding_matches_transformers() {
    check("roberta-start-0");
}

#[test]
fn a_pickle_that_is_cut_short_is_refused() {
    let (folder, whole) =
        (tempfile::tempdir().unwrap(), std::fs::read(format!("{CASES}/xlnet/pytorch_model.bin")).unwrap());
    let repository = Repository::open(folder.path().to_str().unwrap()).unwrap();
    for length in (0..whole.len()).step_by(997).chain([whole.len() - 1]) {
        std::fs::write(folder.path().join("pytorch_model.bin"), &whole[..length]).unwrap();
        let error = Checkpoint::load(&repository).err().unwrap().to_string();
        assert!(error.contains("pytorch_model.bin is not a readable checkpoint"), "{length}: {error}");
    }
}

#[test]
fn a_call_in_a_pickle_is_never_made() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, marker) =
        (std::fs::read(format!("{CASES}/xlnet/pytorch_model.bin")).unwrap(), folder.path().join("made"));
    // After the three pickles that open the old format comes {"weight": os.mkdir(marker)}, and an empty list of storages.
    let starts = whole.windows(3).enumerate().filter(|(_, bytes)| bytes == b".\x80\x02").map(|(end, _)| end + 1);
    let opening = &whole[..starts.take(3).last().unwrap()];
    let call = format!("}}Vweight\ncos\nmkdir\n(V{}\ntRs.", marker.display());
    std::fs::write(
        folder.path().join("pytorch_model.bin"),
        [opening, b"\x80\x02", call.as_bytes(), b"\x80\x02]."].concat(),
    )
    .unwrap();
    for file in ["config.json", "tokenizer.json"] {
        std::fs::copy(format!("{CASES}/xlnet/{file}"), folder.path().join(file)).unwrap();
    }
    let model = Model::load(folder.path().to_str().unwrap(), None, Reading::default());
    assert_eq!(model.and_then(|model| model.classifier(2)).err().map(|error| error.exit_status()), Some(2));
    assert!(!marker.exists());
}
