//! The `doctor` command: training steps on each device, set against the CPU's.

use std::fmt;

use super::machine;
use crate::data::Label;
use crate::error::Result;
use crate::models::{Classifier, Family, Tokens};
use crate::nn::Device;
use crate::random::Stream;
use crate::study::{ModelSpec, Precision, Scale};
use crate::train::{Learner, Recipe};

/// The outcome of checking this machine's devices. It displays as a line for each check.
#[derive(Debug)]
pub struct Checkup {
    processor: String,
    checks: Vec<Check>,
}

#[derive(Debug)]
struct Check {
    name: String,
    /// How far the step's effect on the outputs is from the reference's, as a share of that effect.
    error: Result<f64>,
    tolerance: f64,
}

impl Checkup {
    /// Trains a small random BERT and XLNet for a step on every device and in every precision. Needs no download.
    pub fn run() -> Result<Self> {
        let mut rng = Stream::new(1).rng();
        let example = |length: usize| {
            let (ids, segments) = (0..length)
                .map(|place| (rng.below(Classifier::RANDOM_VOCABULARY) as u32, u32::from(place > length / 2)))
                .unzip();
            Tokens { ids, segments, truncated: false }
        };
        let examples: Vec<Tokens> = (4..20).map(example).collect();
        let classifiers = [Classifier::random(Family::Bert)?, Classifier::random(Family::Xlnet)?];
        let reference =
            |classifier| effect(Learner::new(classifier, Device::Cpu, Precision::F32, Stream::new(1))?, &examples);
        let references: Vec<Vec<f32>> = classifiers.iter().map(reference).collect::<Result<_>>()?;

        let on_gpu = [(Precision::F32, "f32", 0.002), (Precision::Tf32, "tf32", 0.05), (Precision::Bf16, "bf16", 0.2)];
        let gpus = Device::gpus().into_iter().flat_map(|gpu| on_gpu.map(|precision| (gpu, precision)));
        let check = |(device, (precision, name, tolerance)): (Device, (Precision, &str, f64))| {
            let distance = |(classifier, reference): (&Classifier, &Vec<f32>)| {
                let found = effect(Learner::on_tensors(classifier, device, precision, Stream::new(1))?, &examples)?;
                let squares =
                    |values: &mut dyn Iterator<Item = f32>| values.map(|value| f64::from(value).powi(2)).sum::<f64>();
                Ok(squares(&mut found.iter().zip(reference).map(|(a, b)| a - b))
                    / squares(&mut reference.iter().copied()))
            };
            let error = classifiers.iter().zip(&references).map(distance).sum::<Result<f64>>().map(f64::sqrt);
            Check { name: format!("{device} {name}"), error, tolerance }
        };
        let checks = [(Device::Cpu, on_gpu[0])].into_iter().chain(gpus).map(check).collect();
        Ok(Self { processor: machine::describe(&[Device::Cpu]), checks })
    }

    /// Whether every device agreed with the CPU.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(Check::passed)
    }
}

/// How one step moves the outputs, which depends on the forward pass, every gradient and the optimiser.
fn effect(mut learner: Learner<'_>, examples: &[Tokens]) -> Result<Vec<f32>> {
    let training = ModelSpec { clip: Some(1.0), weight_decay: Some(0.01), ..ModelSpec::default() }.training(
        Scale::Bert,
        100,
        true,
    );
    let labelled: Vec<(&Tokens, Label)> =
        examples.iter().zip(0..).map(|(tokens, index)| (tokens, Label::Class(index % 2))).collect();
    let before = learner.outputs(examples)?.concat();
    learner.fit(&labelled, &Recipe { learning_rate: 1e-3, dropout: 0.0, epochs: 1, training })?;
    Ok(learner.outputs(examples)?.concat().into_iter().zip(before).map(|(after, before)| after - before).collect())
}

impl Check {
    fn passed(&self) -> bool {
        self.error.as_ref().is_ok_and(|error| *error <= self.tolerance)
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "processor: {}", self.processor)?;
        match (self.checks.len(), cfg!(feature = "cuda")) {
            (1, false) => writeln!(out, "GPUs: this build has no CUDA support; build with --features cuda")?,
            (1, true) => writeln!(out, "GPUs: none can be opened; check nvidia-smi and CUDA_VISIBLE_DEVICES")?,
            _ => {}
        }
        write!(out, "A training step with candle's tensors, against the CPU's own kernels:")?;
        for check in &self.checks {
            write!(out, "\n  {:<12} {:<7}", check.name, if check.passed() { "ok" } else { "FAILED" })?;
            match &check.error {
                Ok(error) => write!(out, "differs by {error:.1e}; up to {:.0e} is allowed", check.tolerance)?,
                Err(error) => write!(out, "{error}")?,
            }
        }
        Ok(())
    }
}
