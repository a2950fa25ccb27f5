//! The settings of one trial, and its learning rate at each step.

use crate::nn::Update;
use crate::study::{Config, Schedule, Training};

/// How long a trial trains.
#[derive(Debug, Clone, Copy)]
pub enum Length {
    Epochs(usize),
    Steps(usize),
}

impl Length {
    pub fn in_steps(self, per_epoch: usize) -> usize {
        match self {
            Self::Epochs(epochs) => epochs * per_epoch,
            Self::Steps(steps) => steps,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Recipe {
    pub learning_rate: f64,
    pub dropout: f64,
    pub length: Length,
    /// With whatever was searched in place of the fixed value.
    pub training: Training,
}

impl Recipe {
    pub fn new(training: &Training, config: &Config) -> Self {
        let searched = |name: &str, fixed: f64| config.get(name).unwrap_or(fixed);
        let training = Training {
            batch_size: searched("batch_size", training.batch_size as f64) as usize,
            warmup: searched("warmup", training.warmup),
            weight_decay: searched("weight_decay", training.weight_decay),
            ..training.clone()
        };
        let epochs = Length::Epochs(config.epochs.unwrap_or_default() as usize);
        Self {
            learning_rate: config.learning_rate.unwrap_or_default(),
            dropout: config.dropout.unwrap_or_default(),
            length: config.get("steps").map_or(epochs, |steps| Length::Steps(steps as usize)),
            training,
        }
    }

    /// The update for `step`, from 0, of `steps`. The rate rises to its full value by the end of the warm-up, and the
    /// schedule then takes the steps that are left.
    pub fn update(&self, step: usize, steps: usize) -> Update {
        let Training { schedule, decay, warmup, weight_decay, clip, .. } = self.training;
        let rising = (warmup * steps as f64).round() as usize;
        let progress = || (step - rising) as f64 / (steps - rising) as f64;
        let factor = match schedule {
            _ if step < rising => (step + 1) as f64 / rising as f64,
            Schedule::Exponential => decay.powf(progress()),
            Schedule::Linear => 1.0 - progress(),
            Schedule::Constant => 1.0,
        };
        Update { step: step + 1, learning_rate: self.learning_rate * factor, weight_decay, clip }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::Defaults;
    use crate::study::ModelSpec;

    #[test]
    fn schedules_rise_and_fall() {
        let rates = |schedule, warmup| {
            let spec = ModelSpec {
                schedule: Some(schedule),
                warmup: Some(warmup),
                decay: Some(1.0 / 16.0),
                ..ModelSpec::default()
            };
            let recipe = Recipe {
                learning_rate: 8.0,
                dropout: 0.0,
                length: Length::Epochs(1),
                training: spec.training(Defaults::default(), 100, true),
            };
            [0, 1, 2, 3].map(|step| recipe.update(step, 4).learning_rate)
        };
        assert_eq!(rates(Schedule::Exponential, 0.0), [8.0, 4.0, 2.0, 1.0]);
        assert_eq!(rates(Schedule::Linear, 0.0), [8.0, 6.0, 4.0, 2.0]);
        assert_eq!(rates(Schedule::Linear, 0.5), [4.0, 8.0, 8.0, 4.0]);
        assert_eq!(rates(Schedule::Constant, 1.0), [2.0, 4.0, 6.0, 8.0]);
    }
}
