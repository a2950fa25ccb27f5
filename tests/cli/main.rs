//! The two programs, run as a user runs them.

mod augmenting;
mod boba;
mod browser;
mod catalogue;
mod clusters;
mod decisions;
mod downloads;
mod errors;
mod import_layouts;
mod importing;
mod layouts;
mod leaks;
mod library;
mod llm;
mod models;
mod ownership;
mod paper;
mod questions;
mod reading;
mod records;
mod reports;
mod rounds;
mod slurm;
mod tasks;
mod workspace;
