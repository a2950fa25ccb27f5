//! Tests that compare the models with independent implementations, mostly through the values in `tests/reference`.

pub mod case;
mod checkpoints;
mod classifiers;
mod cuda;
mod readers;
mod second_opinion;
