//! The operations that models are made of, the engines that run them, and the optimiser. This module knows no model.
//!
//! A model is written once, against the trait [`Engine`]. [`Fused`] runs it on a CPU and `Cuda` on a GPU, both with
//! hand-written backward passes. [`Plain`] is the reference, and runs it as candle tensors on any device.
//!
//! Every value is a matrix with a row for each token. A batch is its sequences end to end, without padding.

mod attention;
#[cfg(any(test, feature = "cuda"))]
mod cuda;
mod device;
mod engine;
mod first_use;
mod fused;
mod inference;
mod mask;
mod optimiser;
mod packing;
mod parameters;
mod plain;
mod select;
mod targets;
#[cfg(test)]
mod tests;

pub use attention::{Attention, Relative, SelfAttention, distance_bucket};
#[cfg(test)]
pub use cuda::host::{card_with, kernels_not_launched};
#[cfg(any(test, feature = "cuda"))]
pub use cuda::{Card, Cuda};
pub use device::{Device, Precision};
pub use engine::{Activation, Engine, NO_ROW, Pass, Snapshot};
pub use first_use::{FirstUse, relative_error};
pub use fused::{Fused, likeliest, softmax};
pub use inference::Inference;
pub use optimiser::Update;
pub use packing::Packing;
pub use parameters::{Init, Linear, Norm, Param, Parameters, Positions, Role};
pub use plain::Plain;
pub use targets::{GoldSpan, Spans, Targets};
#[cfg(test)]
pub use tests::mismatch;
