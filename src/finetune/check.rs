//! Sets a training step on a device against the same step on the CPU.

use std::sync::Mutex;

use super::engine::EngineKind;
use super::learner::Learner;
use super::recipe::{Length, Recipe};
use super::task::{Item, Task};
use super::tasks::Labels;
use crate::data::Label;
use crate::models::{Classifier, Family, Tokens};
use crate::nn::Device;
use crate::stats::random::Stream;
use crate::study::Defaults;
use crate::study::{ModelSpec, Precision};
use crate::system::error::{Error, Result};
use crate::system::messages;
use crate::system::threads::locked;

/// A learner on the device's fused engine, unless a GPU's kernels cannot run the model or have failed their check on
/// this card. `stream` decides the new weights, the order of the examples, and dropout.
pub fn start<T: Task>(task: T, device: Device, precision: Precision, stream: Stream) -> Result<Learner<T>> {
    let fused = device == Device::Cpu || task.parameters().suit_cuda() && is_sound(device, precision)?;
    Learner::new(if fused { EngineKind::Fused } else { EngineKind::Reference }, task, device, precision, stream)
}

/// The most that [`step_error`] may be.
pub fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 0.002,
        Precision::Tf32 => 0.05,
        Precision::Bf16 => 0.2,
    }
}

/// How far a step's effect on the outputs of a small random BERT and XLNet is from the CPU's, as a share of that effect.
pub fn step_error(kind: EngineKind, device: Device, precision: Precision) -> Result<f64> {
    let mut rng = Stream::new(1).rng();
    let example = |length: usize| {
        let (ids, segments) = (0..length)
            .map(|place| (rng.below(Classifier::RANDOM_VOCABULARY) as u32, u32::from(place > length / 2)))
            .unzip();
        Tokens { ids, segments, truncated: false }
    };
    let examples: Vec<Tokens> = (4..20).map(example).collect();
    // On a GPU, the reference engine draws dropout masks of its own.
    let dropout = if kind == EngineKind::Fused { 0.1 } else { 0.0 };
    let mut squares = 0.0;
    for family in [Family::Bert, Family::Xlnet] {
        let task = Labels::of(Classifier::random(family)?, Vec::new());
        let effect = |kind, device, precision| {
            effect(Learner::new(kind, task.clone(), device, precision, Stream::new(1))?, &examples, dropout)
        };
        let (expected, found) =
            (effect(EngineKind::Fused, Device::Cpu, Precision::F32)?, effect(kind, device, precision)?);
        // The second time, a GPU's fused engine runs the same work as CUDA graphs.
        if kind == EngineKind::Fused && effect(kind, device, precision)? != found {
            return Err(Error::failure("the same step gave two different results"));
        }
        let off: f64 = found.iter().zip(&expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        squares += off / expected.iter().map(|&change| f64::from(change).powi(2)).sum::<f64>();
    }
    Ok(squares.sqrt())
}

/// How one step moves the outputs, which depends on the forward pass, every gradient and the optimiser.
fn effect(mut learner: Learner<Labels>, examples: &[Tokens], dropout: f64) -> Result<Vec<f32>> {
    let spec = ModelSpec { clip: Some(1.0), weight_decay: Some(0.01), ..ModelSpec::default() };
    // A large step, so that its effect stands well above the rounding of the outputs in bf16.
    let recipe = Recipe {
        learning_rate: 1e-2,
        dropout,
        length: Length::Epochs(1),
        training: spec.training(Defaults::default(), 100, true),
    };
    let labelled: Vec<_> = examples.iter().cloned().zip((0..).map(|index| Label::Class(index % 2))).collect();
    let outputs = |learner: &mut Learner<Labels>| {
        let rows = learner.outputs(&labelled.iter().collect::<Vec<_>>())?;
        rows.map(|rows| rows.concat()).ok_or_else(|| Error::failure("its outputs are not numbers"))
    };
    let before = outputs(&mut learner)?;
    learner.fit(&labelled.iter().map(|input| Item { input, domain: 0 }).collect::<Vec<_>>(), &recipe)?;
    Ok(outputs(&mut learner)?.into_iter().zip(before).map(|(after, before)| after - before).collect())
}

/// Whether the fused kernels agree with the CPU on this GPU. They are checked on first use, with a warning if not.
fn is_sound(device: Device, precision: Precision) -> Result<bool> {
    static CHECKED: Mutex<Vec<((Device, Precision), bool)>> = Mutex::new(Vec::new());
    let mut checked = locked(&CHECKED);
    if let Some(&(_, sound)) = checked.iter().find(|(known, _)| *known == (device, precision)) {
        return Ok(sound);
    }
    let fault = fault(step_error(EngineKind::Fused, device, precision), precision)?;
    if let Some(fault) = &fault {
        messages::warn(format_args!(
            "{device} will train with candle's tensors, which is several times slower, because its fused \
             kernels failed their check: {fault}"
        ));
    }
    checked.push(((device, precision), fault.is_none()));
    Ok(fault.is_none())
}

/// What a check found wrong, if anything. A full card says nothing about the kernels, so that stays an error.
fn fault(error: Result<f64>, precision: Precision) -> Result<Option<String>> {
    match error {
        Ok(error) if error <= tolerance(precision) => Ok(None),
        Ok(error) => Ok(Some(format!("a step differs from the CPU's by {error:.1e}"))),
        Err(error) if error.is_out_of_memory() => Err(error),
        Err(error) => Ok(Some(error.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
    fn cuda_passes_its_check_with_room_for_another_cards_rounding() {
        for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
            let error = step_error(EngineKind::Fused, Device::Cuda(0), precision).unwrap();
            println!("{precision:?}: {error:.1e}");
            assert!(error <= tolerance(precision) / 2.0, "{precision:?}: {error:.1e}");
        }
    }

    #[test]
    fn a_mismatch_or_a_failure_is_a_fault_but_a_full_card_is_not() {
        let is_fault = |error| fault(error, Precision::Tf32).map(|fault| fault.is_some()).ok();
        assert_eq!(is_fault(Ok(0.01)), Some(false));
        assert_eq!([Ok(0.06), Ok(f64::NAN), Err(Error::failure("no kernel image"))].map(is_fault), [Some(true); 3]);
        assert_eq!(is_fault(Err(Error::out_of_memory("the card is full"))), None);
    }
}
