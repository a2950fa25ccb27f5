//! The two programs, run as a user runs them.

mod augmenting;
mod downloads;
mod errors;
mod importing;
mod models;
mod reading;
mod records;
mod reports;
mod workspace;
