//! Checks that the operations mean the same in every engine.

use super::{
    Activation, Card, Cuda, Device, Engine, Fused, Init, Linear, Parameters, Pass, Plain, Precision, Targets, Update,
};
use crate::stats::random::Stream;

/// How far `found` is from `reference`, as a multiple of the tolerance: 1e-4 of the reference's norm, plus 1e-7.
pub fn mismatch(found: &[f32], reference: &[f32]) -> f64 {
    assert_eq!(found.len(), reference.len());
    let difference: f64 = found.iter().zip(reference).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let norm: f64 = reference.iter().map(|&b| f64::from(b).powi(2)).sum();
    difference.sqrt() / (1e-4 * norm.sqrt() + 1e-7)
}

fn three_layers() -> (Parameters, [Linear; 3]) {
    let mut parameters = Parameters::default();
    let layers = ["first", "second", "third"].map(|name| parameters.new_linear(name, 4, 4, Init::Normal(0.5)));
    (parameters, layers)
}

/// Takes one step of three layers with a dropout after the first, and tells which layers moved. The four operations
/// are numbered from 0, and the engine is frozen for the one numbered `frozen`.
fn layers_that_move(engine: &mut impl Engine, layers: &[Linear; 3], frozen: Option<usize>, step: usize) -> [bool; 3] {
    let before = layers.map(|layer| engine.weight(layer.weight).unwrap());
    // A pass that failed may have left the engine frozen.
    engine.freeze(true);
    engine.begin(Pass::Train { dropout: 0.0, key: 1 }).unwrap();
    let mut x = engine.constant(&[0.5, -1.0, 2.0, 0.1, 1.0, 0.3, -0.7, 0.2], 4).unwrap();
    for (place, layer) in [Some(&layers[0]), None, Some(&layers[1]), Some(&layers[2])].into_iter().enumerate() {
        if frozen.is_some() {
            engine.freeze(frozen == Some(place));
        }
        x = match layer {
            Some(layer) => engine.linear(&x, layer, Activation::Tanh).unwrap(),
            None => engine.dropout(&x).unwrap(),
        };
    }
    engine.freeze(false);
    engine.add_loss(&x, &Targets::Classes(vec![0, 3]), 1.0).and_then(|()| engine.backward()).unwrap();
    engine.step(&Update { step, learning_rate: 0.01, weight_decay: 0.5, clip: Some(1.0) }).unwrap();
    std::array::from_fn(|nth| engine.weight(layers[nth].weight).unwrap() != before[nth])
}

/// The first step trains every layer, so the frozen ones have momentum in the later steps.
fn check_freezing(mut engine: impl Engine, layers: &[Linear; 3]) {
    let cases = [
        (None, [true, true, true]),
        (Some(0), [false, true, true]),
        (Some(1), [false, true, true]),
        (Some(2), [false, false, true]),
        (Some(3), [false, false, false]),
        (None, [true, true, true]),
    ];
    for ((frozen, moving), step) in cases.into_iter().zip(1..) {
        assert_eq!(layers_that_move(&mut engine, layers, frozen, step), moving, "frozen at {frozen:?}");
    }
}

#[test]
fn a_frozen_operation_stops_the_gradient_and_nothing_before_it_moves() {
    let ((parameters, layers), stream) = (three_layers(), Stream::new(1));
    check_freezing(Fused::new(&parameters, &stream), &layers);
    check_freezing(Plain::new(&parameters, &stream, Device::Cpu, Precision::F32).unwrap(), &layers);
}

#[test]
#[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
fn cuda_freezes_as_the_other_engines_do() {
    let (parameters, layers) = three_layers();
    let engine = Cuda::new(&parameters, &Stream::new(1), &Card::open(0).unwrap(), Precision::F32).unwrap();
    check_freezing(engine, &layers);
}
