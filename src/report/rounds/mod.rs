//! What a report says of a study of paired rounds, beyond what it says of any study of arms.

pub mod exhibits;
pub mod model;
pub mod words;
