//! The executor for BoBA, whose trials are stages: each starts from the models of the stages before it.

mod executor;
mod stage;
mod stages;

pub use stages::Stages;
