//! Sets a training step on a device against the same step on the CPU.

use super::engine::EngineKind;
use super::learner::Learner;
use super::probe::Probe;
use super::task::Task;
use crate::nn::{Device, FirstUse, relative_error};
use crate::stats::random::Stream;
use crate::study::Precision;
use crate::system::error::{Error, Result};

/// A learner on the device's fused engine, unless a GPU's kernels cannot run the model or have failed their check on
/// this card. `stream` decides the new weights, the order of the examples, and dropout.
pub fn start<T: Task>(task: T, device: Device, precision: Precision, stream: Stream) -> Result<Learner<T>> {
    let mut fused = device == Device::Cpu || task.parameters().suit_cuda();
    for probe in Probe::for_model(task.parameters()).filter(|_| device != Device::Cpu) {
        fused = fused && is_sound(probe, device, precision)?;
    }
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

/// How far a step's effect on the outputs of `probe` is from the CPU's, as a share of that effect.
pub fn step_error(probe: Probe, kind: EngineKind, device: Device, precision: Precision) -> Result<f64> {
    // On a GPU, the reference engine draws dropout masks of its own.
    let dropout = if kind == EngineKind::Fused { 0.1 } else { 0.0 };
    let expected = probe.effect(EngineKind::Fused, Device::Cpu, Precision::F32, dropout)?;
    let found = probe.effect(kind, device, precision, dropout)?;
    // The second time, a GPU's fused engine runs the same work as CUDA graphs.
    if kind == EngineKind::Fused && probe.effect(kind, device, precision, dropout)? != found {
        return Err(Error::failure("the same step gave two different results"));
    }
    Ok(relative_error(&found, &expected))
}

/// Whether the kernels of `probe` agree with the CPU on this GPU. They are checked on first use, with a warning if not.
fn is_sound(probe: Probe, device: Device, precision: Precision) -> Result<bool> {
    static CHECKS: FirstUse<(Probe, Device, Precision)> = FirstUse::new();
    let instead = format!("{device} will train with candle's tensors, which is several times slower");
    let error = || step_error(probe, EngineKind::Fused, device, precision);
    CHECKS.passes((probe, device, precision), tolerance(precision), &instead, error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::{Classifier, Family};

    #[test]
    #[ignore = "needs a C++ compiler, or a GPU in a CUDA build"]
    fn cuda_passes_its_check_with_room_for_another_cards_rounding() {
        let mut faults = Vec::new();
        for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
            let error = |probe| step_error(probe, EngineKind::Fused, Device::Cuda(0), precision).unwrap();
            let errors = Probe::ALL.map(|probe| (probe, error(probe)));
            println!("{precision:?}: {errors:?}");
            // Those two are held to the limit together, as they were when it was set on a card.
            let is_joint = |probe: Probe| matches!(probe, Probe::Transformer(Family::Bert | Family::Xlnet));
            let joint = errors.iter().filter(|(probe, _)| is_joint(*probe)).fold(0.0, |sum, own| own.1.hypot(sum));
            let judged = errors.map(|(probe, error)| (probe, precision, if is_joint(probe) { joint } else { error }));
            faults
                .extend(judged.into_iter().filter(|(.., error)| error.is_nan() || *error > tolerance(precision) / 2.0));
        }
        assert!(faults.is_empty(), "{faults:?}");
        if !cfg!(feature = "cuda") {
            assert_eq!(crate::nn::kernels_not_launched(), [""; 0]);
        }
    }

    #[test]
    fn a_model_is_checked_with_its_own_kind_of_attention() {
        for (family, like) in
            [(Family::Roberta, Family::Bert), (Family::Xlnet, Family::Xlnet), (Family::ModernBert, Family::ModernBert)]
        {
            let probes = Vec::from_iter(Probe::for_model(&Classifier::random(family).unwrap().parameters));
            assert_eq!(probes, [Probe::Transformer(like), Probe::Heads]);
        }
    }
}
