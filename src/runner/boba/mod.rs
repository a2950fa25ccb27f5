//! The trainer for BoBA, whose trials are stages: each starts from the models of the stages before it.

mod folder;
mod stage;
mod stages;
mod trainer;

pub use stages::Stages;
