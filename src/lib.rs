//! Does data augmentation help my model on my data?
//!
//! A [`Study`] fine-tunes a model with and without each kind of augmentation, under one tuning budget. Its [`Results`]
//! give a [`Summary`] with a verdict for each arm, and a [`Report`] of tables and figures.
//!
//! ```no_run
//! # #[cfg(feature = "train")] {
//! use augstudy::{ReportOptions, RunOptions, Study};
//!
//! let results = Study::quickstart().run(&RunOptions::default())?;
//! println!("{}", results.summary()?);
//! results.report(&ReportOptions::default())?.write()?;
//! # }
//! # Ok::<(), augstudy::Error>(())
//! ```
//!
//! [`Results::table`] and [`Results::figure`] take one exhibit out of a report, and [`Scores`] judges predicted answers.
//! These display themselves in evcxr notebooks.
//!
//! Without the default feature `train`, the crate reads, analyses and reports results, and builds without candle.

#![warn(missing_docs)]
// The light build keeps the study's and the results' modules whole, though only training uses parts of them.
#![cfg_attr(not(feature = "train"), allow(dead_code, unused_imports))]

mod analysis;
mod augment;
mod data;
#[cfg(feature = "train")]
mod hub;
mod import;
#[cfg(feature = "train")]
mod models;
#[cfg(feature = "train")]
mod nn;
mod options;
mod protocol;
mod report;
mod results;
#[cfg(feature = "train")]
mod runner;
mod scoring;
mod stats;
mod study;
mod system;
mod text;
#[cfg(feature = "train")]
mod train;

pub use augment::{Augmented, Rewrites};
pub use data::{Inspection, write_study_file, write_study_file_under};
pub use options::{
    Augmentation, Direction, Format, Import, Layout, Method, MethodSettings, Operation, ProtocolKind, ReportOptions,
    Slurm, TaskKind,
};
#[cfg(feature = "train")]
pub use options::{Phase, Prediction, RunOptions, Shard, Submission};
/// The version of polars whose frames this crate gives.
pub use polars;
pub use report::Report;
pub use report::exhibit::{Figure, Table};
pub use report::summary::Summary;
pub use results::Results;
#[cfg(feature = "train")]
pub use runner::{Checkup, Plan};
pub use scoring::{Scores, Storing};
pub use study::Study;
pub use system::error::{Error, Result};
