//! A file for each task.

mod decode;
mod label_sets;
mod labels;
mod questions;
mod tagging;
mod windows;

pub use decode::Answer;
pub use label_sets::{MultiLabel, Predicted};
pub use labels::{Labelled, Labels};
pub use questions::{Questions, judged, points, pretrained};
pub use tagging::Tagging;
