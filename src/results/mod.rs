//! A results folder: its manifest, its trials, and the journal through which workers add to it.

pub mod answers;
mod basis;
mod draft;
pub mod extras;
mod folder;
mod frames;
pub mod hardware;
mod journal;
mod manifest;
mod merge;
mod ownership;
mod trial;
mod views;

use std::path::{Path, PathBuf};

pub use basis::Basis;
pub use folder::Folder;
pub use frames::PublishedCell;
pub(crate) use frames::frame;
pub use journal::Journal;
pub use manifest::{Manifest, Origin};
pub use trial::{Score, Status, Trial};

use crate::system::error::{Error, Result};
use extras::Extras;

/// Everything that a results folder holds.
#[derive(Debug, Clone)]
pub struct Results {
    pub(crate) manifest: Manifest,
    /// In the order of their keys.
    pub(crate) trials: Vec<Trial>,
    /// A published folder has these in place of trials.
    pub(crate) published: Vec<PublishedCell>,
    pub(crate) extras: Extras,
    /// `extras` has text that the folder withholds.
    pub(crate) with_text: bool,
}

impl Results {
    /// Reads a results folder, with any trials that a running or interrupted study has not yet folded in.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let (manifest, trials) = Folder::at(folder).contents()?;
        let manifest = manifest.ok_or_else(|| {
            Error::input(format!("{} is not a results folder: it has no manifest.json", folder.display()))
                .help("give a study's own folder, such as results/quickstart")
        })?;
        let published = if manifest.origin == Origin::Published { frames::read_cells(folder)? } else { Vec::new() };
        Ok(Self { trials, extras: Extras::read(folder)?, manifest, published, with_text: false })
    }

    /// The results folders directly under `root`, in order.
    pub fn folders(root: &Path) -> Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut folders: Vec<PathBuf> = entries.filter(|folder| folder.join("manifest.json").is_file()).collect();
        folders.sort();
        if folders.is_empty() {
            return Err(Error::input(format!("there are no results in {}", root.display()))
                .help("run a study first with `augstudy run`, or name the results' folder with --results"));
        }
        Ok(folders)
    }

    /// The study's name.
    pub fn name(&self) -> &str {
        &self.manifest.study.name
    }

    /// A row for each trial, with the columns of `trials.parquet`.
    pub fn trials(&self) -> Result<polars::prelude::DataFrame> {
        frames::trials_frame(&self.trials)
    }
}
