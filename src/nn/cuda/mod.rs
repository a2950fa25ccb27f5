//! The GPU engine: a few fused kernels and cuBLAS, with hand-written backward passes on a tape.
//!
//! It works as the CPU's engine does: sequences are packed without padding, an embedding table holds only the rows that
//! have been trained, and the dropout masks are the same. Weights, gradients, the optimiser's moments and the residual
//! stream are f32, and matrix products are in the trial's precision.
//!
//! Start reading at `engine.rs`, which names the file for each operation. An operation does not run at once. It adds
//! commands to a queue (`queue.rs`), which sends a whole training step to the card (`launch.rs`).

mod attention;
mod card;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod driver;
mod engine;
mod gate;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(test)]
pub mod host;
mod launch;
mod linear;
mod loss;
mod lstm;
mod map;
mod mix;
mod norm;
mod queue;
mod relative;
mod rotary;
mod rows;
mod sequences;
mod state;
mod store;
mod sums;
mod value;

pub use card::Card;
pub use state::Cuda;
