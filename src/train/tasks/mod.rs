//! A file for each task.

mod decode;
mod labels;
mod questions;
mod windows;

pub use decode::Answer;
pub use labels::{Labelled, Labels};
pub use questions::{Questions, judged, points, pretrained};
