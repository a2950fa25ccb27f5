//! Fine-tuning and prediction, for any [`Task`]. Knows no study.

mod batches;
mod check;
mod engine;
mod learner;
mod memory;
mod recipe;
mod task;
pub mod tasks;

pub use batches::Order;
pub use check::{start, step_error, tolerance};
pub use engine::EngineKind;
pub use learner::{Fit, Learner};
pub use memory::in_turn;
pub use recipe::{Length, Recipe};
pub use task::{Item, Judged, Task};
