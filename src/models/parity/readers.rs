//! Checks readers on every engine against PyTorch, on the cases that `tests/reference/reader_values.py` writes.

use std::collections::HashMap;
use std::path::Path;

use candle_core::Tensor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::models::{Batch, Frozen, GateKind, Pretrained, Reader, Reading, Tokens, reader, save_tensors};
use crate::nn::{
    Card, Cuda, Device, Engine, Fused, GoldSpan, Pass, Plain, Precision, Spans, Targets, Update, mismatch,
};
use crate::stats::random::Stream;
use crate::system::disk;

const CASES: [&str; 5] = ["modernbert", "mixture", "frozen-experts", "frozen-blocks", "adversarial"];

#[derive(Deserialize)]
struct Description {
    model: String,
    experts: usize,
    gate: Option<GateKind>,
    frozen_experts: bool,
    frozen_blocks: usize,
    length_penalty: f32,
    reversal: f32,
    ids: Vec<Vec<u32>>,
    segments: Vec<Vec<u32>>,
    spans: Vec<(usize, usize)>,
    longest: usize,
    losses: Vec<f32>,
}

struct Case {
    description: Description,
    reader: Reader,
    tensors: HashMap<String, Tensor>,
}

impl Case {
    /// Its weights are saved as a stage would save them, and loaded from there.
    fn load(name: &str) -> Self {
        let (path, folder) = (Path::new("tests/reference/readers").join(name), tempfile::tempdir().unwrap());
        let description: Description = disk::read_json(&path.with_extension("json")).unwrap();
        let tensors =
            candle_core::safetensors::load(path.with_extension("safetensors"), &candle_core::Device::Cpu).unwrap();
        for entry in std::fs::read_dir(Path::new("tests/reference/models").join(&description.model)).unwrap().flatten()
        {
            disk::write(&folder.path().join(entry.file_name()), disk::read(&entry.path()).unwrap()).unwrap();
        }
        let starts =
            tensors.iter().filter_map(|(name, tensor)| Some((name.strip_prefix("start.")?.to_owned(), tensor.clone())));
        save_tensors(&starts.collect(), &folder.path().join("model.safetensors")).unwrap();
        let mut config: Value = disk::read_json(&folder.path().join("config.json")).unwrap();
        config[reader::MIXTURE_KEY] = json!({"experts": description.experts, "gate": description.gate});
        disk::write_json(&folder.path().join("config.json"), &config).unwrap();

        let model = Pretrained::load(folder.path().to_str().unwrap(), Reading::default()).unwrap();
        let mut reader =
            if description.gate.is_some() { model.reader(true) } else { model.adversarial_reader(3) }.unwrap();
        reader
            .parameters
            .start_from(|name| name.starts_with("discriminator").then(|| values(&tensors[&format!("start.{name}")])));
        Self { description, reader, tensors }
    }

    fn engines(&self) -> (Fused, Plain) {
        let (parameters, stream) = (&self.reader.parameters, Stream::new(1));
        (Fused::new(parameters, &stream), Plain::new(parameters, &stream, Device::Cpu, Precision::F32).unwrap())
    }

    fn cuda(&self, precision: Precision) -> Cuda {
        Cuda::new(&self.reader.parameters, &Stream::new(1), &Card::open(0).unwrap(), precision).unwrap()
    }

    fn frozen(&self) -> Frozen {
        Frozen { experts: self.description.frozen_experts, blocks: self.description.frozen_blocks }
    }

    fn forward(&self, engine: &mut impl Engine, frozen: Frozen, dropout: f32) {
        let Description { ids, segments, spans, longest, length_penalty, reversal, .. } = &self.description;
        let tokens: Vec<Tokens> = ids
            .iter()
            .zip(segments)
            .map(|(ids, segments)| Tokens { ids: ids.clone(), segments: segments.clone(), truncated: false })
            .collect();
        let batch = Batch::new(tokens.iter());
        engine.begin(Pass::Train { dropout, key: 3 }).unwrap();
        let read = self.reader.forward(engine, &batch, frozen, *reversal).unwrap();
        let gold = spans.iter().map(|&(start, end)| GoldSpan {
            start,
            end,
            length_penalty: if end == 0 { 0.0 } else { *length_penalty },
        });
        let targets = Targets::Spans(Spans { packing: batch.packing, gold: gold.collect(), longest: *longest });
        engine.add_loss(&read.scores, &targets, 1.0 / 3.0).unwrap();
        read.domains
            .iter()
            .for_each(|domains| engine.add_loss(domains, &Targets::Classes(vec![0, 1, 2]), 1.0 / 3.0).unwrap());
    }

    fn step(&self, engine: &mut impl Engine, step: usize, dropout: f32) {
        self.forward(engine, self.frozen(), dropout);
        engine.backward().and_then(|()| engine.step(&update(step))).unwrap();
    }

    fn check(&self, engine: &mut impl Engine, name: &str) {
        let expected = |kind: &str, name: &str| self.tensors.get(&format!("{kind}.{name}")).map(values);
        assert_eq!(
            self.reader.parameters.iter().count(),
            self.tensors.keys().filter(|name| name.starts_with("start.")).count()
        );
        for (step, &loss) in self.description.losses.iter().enumerate() {
            self.forward(engine, self.frozen(), 0.0);
            engine.backward().unwrap();
            assert!(mismatch(&[engine.take_loss().unwrap() as f32], &[loss]) <= 1.0, "{name}: the loss of step {step}");
            for (param, spec) in self.reader.parameters.iter().filter(|_| step == 0) {
                let gradient = expected("gradient", &spec.name).unwrap_or_else(|| vec![0.0; spec.len()]);
                let off = mismatch(&engine.gradient(param).unwrap(), &gradient);
                // A softmax cannot see what is added to all its scores, so some gradients are rounding alone.
                let is_null = gradient.iter().all(|slope| slope.abs() < 1e-12);
                assert!(
                    off <= if is_null { 5.0 } else { 1.0 },
                    "{name}: {} is off by {off:.2} times the tolerance",
                    spec.name
                );
            }
            engine.step(&update(step + 1)).unwrap();
        }
        for (param, spec) in
            self.reader.parameters.iter().filter(|(_, spec)| expected("gradient", &spec.name).is_none())
        {
            let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits).collect::<Vec<_>>();
            assert_eq!(
                bits(engine.weight(param).unwrap()),
                bits(expected("start", &spec.name).unwrap()),
                "{name}: {}",
                spec.name
            );
        }
    }
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn update(step: usize) -> Update {
    Update { step, learning_rate: 2e-3, weight_decay: 0.5, clip: None }
}

#[test]
fn losses_and_gradients_match_pytorch_and_frozen_weights_never_move() {
    for name in CASES {
        let case = Case::load(name);
        let (mut fused, mut plain) = case.engines();
        case.check(&mut fused, name);
        case.check(&mut plain, name);
    }
}

#[test]
fn what_is_frozen_has_no_backward_pass() {
    let case = Case::load("frozen-experts");
    let passes = |experts, blocks| {
        let (mut fused, _) = case.engines();
        case.forward(&mut fused, Frozen { experts, blocks }, 0.0);
        fused.recorded()
    };
    // The gate joins, has two layers, and mixes. Each of two experts has two operations to embed, and nine in a block.
    assert_eq!(passes(true, 0), 4);
    assert_eq!(passes(false, 0) - passes(false, 1), 2 * (2 + 9));
}

fn check_snapshot<E: Engine>(case: &Case, mut first: E, mut second: E) {
    (1..=2).for_each(|step| case.step(&mut first, step, 0.1));
    second.restore(&first.snapshot().unwrap()).unwrap();
    [&mut first, &mut second].into_iter().for_each(|engine| case.step(engine, 3, 0.1));
    assert!(
        case.reader.parameters.iter().all(|(param, _)| first.weight(param).unwrap() == second.weight(param).unwrap())
    );
}

#[test]
fn an_engine_goes_on_from_a_snapshot_as_if_it_had_not_stopped() {
    let case = Case::load("frozen-blocks");
    let (first, second) = (case.engines(), case.engines());
    check_snapshot(&case, first.0, second.0);
    check_snapshot(&case, first.1, second.1);
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn cuda_readers_match_pytorch() {
    for name in CASES {
        let case = Case::load(name);
        case.check(&mut case.cuda(Precision::F32), name);
    }
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn cuda_goes_on_from_a_snapshot() {
    for name in ["frozen-blocks", "mixture"] {
        let case = Case::load(name);
        check_snapshot(&case, case.cuda(Precision::Bf16), case.cuda(Precision::Bf16));
    }
}
