//! The two programs, run as a user runs them.

mod augmenting;
mod boba;
mod catalogue;
mod downloads;
mod errors;
mod importing;
mod library;
mod models;
mod questions;
mod reading;
mod records;
mod reports;
mod slurm;
mod workspace;
