//! Adam with decoupled weight decay (Loshchilov and Hutter 2019), with PyTorch's constants and order of operations.

use super::Role;

pub const BETA_1: f64 = 0.9;
pub const BETA_2: f64 = 0.999;
pub const EPSILON: f64 = 1e-8;
/// Added to the gradients' norm before dividing by it.
pub const CLIP_EPSILON: f64 = 1e-6;

/// The settings of one optimiser step.
#[derive(Debug, Clone, Copy)]
pub struct Update {
    /// The number of this step, counted from 1.
    pub step: usize,
    pub learning_rate: f64,
    pub weight_decay: f64,
    /// The largest norm that all gradients together may have.
    pub clip: Option<f64>,
}

impl Update {
    /// The learning rate divided by the first moment's bias correction.
    pub(super) fn step_size(&self) -> f64 {
        self.learning_rate / (1.0 - BETA_1.powf(self.step as f64))
    }

    /// The factor that corrects the bias of the second moment's square root.
    pub(super) fn root_correction(&self) -> f64 {
        (1.0 - BETA_2.powf(self.step as f64)).sqrt().recip()
    }

    /// What weight decay multiplies a parameter by.
    pub(super) fn shrink(&self, role: Role) -> f64 {
        if role == Role::Vector { 1.0 } else { 1.0 - self.learning_rate * self.weight_decay }
    }
}
