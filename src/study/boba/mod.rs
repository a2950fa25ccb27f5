//! BoBA as a study file sets it, and the graph of stages that follows from that.

#[cfg(feature = "train")]
mod graph;
mod settings;
mod stages;

pub use settings::Boba;
pub use stages::{BASELINE_STAGE, BobaDesign, Form, Group, MAIN_STAGE, Stage};
