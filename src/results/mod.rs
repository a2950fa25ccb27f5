//! A results folder: its manifest, its trials, and the journal through which workers add to it.

pub mod answers;
pub mod extras;
mod frames;
mod journal;
mod manifest;
mod trial;
mod views;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

pub use frames::PublishedCell;
pub(crate) use frames::frame;
pub use journal::Journal;
pub use manifest::{Basis, Manifest, Origin};
pub use trial::{Score, Status, Trial};

use crate::disk;
use crate::error::{Error, Result};
use crate::study::{TrialKey, check_folder_name};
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
        let folder = Folder::at(folder.as_ref());
        let _lock = folder.lock_to_read();
        let manifest = folder.manifest()?.ok_or_else(|| {
            Error::input(format!("{} is not a results folder: it has no manifest.json", folder.0.display()))
                .help("give a study's own folder, such as results/quickstart")
        })?;
        let published = if manifest.origin == Origin::Published { frames::read_cells(&folder.0)? } else { Vec::new() };
        Ok(Self {
            trials: folder.stored(journal::files(&folder.0)?.iter())?,
            extras: Extras::read(&folder.0)?,
            manifest,
            published,
            with_text: false,
        })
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

    /// Joins the results of one study that was run in parts into its folder under `root`, which may be a part.
    pub fn merge(parts: &[PathBuf], root: &Path) -> Result<Self> {
        let opened: Vec<Self> = parts.iter().map(Self::open).collect::<Result<_>>()?;
        let name = opened.first().ok_or_else(|| Error::input("there is nothing to merge"))?.name().to_owned();
        let folder = Folder::at(&root.join(&name));
        for (part, path) in opened.into_iter().zip(parts) {
            if part.manifest.origin != Origin::Measured || part.name() != name {
                return Err(Error::input(format!("{} is no shard of the study {name}", path.display()))
                    .help("merge only what `augstudy run` made of one study"));
            }
            folder.begin(part.manifest).map_err(|error| error.at(path.display()))?;
            folder.update_extras(|extras| extras.absorb(part.extras))?;
            folder.fold_with(part.trials)?;
        }
        Self::open(folder.path())
    }
}

/// A results folder, for writing. Whatever changes more than a worker's own journal holds the folder's lock.
pub struct Folder(PathBuf);

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    fn lock(&self) -> Result<File> {
        disk::create_folder(&self.0)?;
        let path = self.0.join(".lock");
        File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(|error| Error::writing(&path, error))
    }

    /// A folder that has no lock file has no writer either, and may be read-only.
    fn lock_to_read(&self) -> Option<File> {
        File::open(self.0.join(".lock")).ok().filter(|file| file.lock_shared().is_ok())
    }

    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let path = self.0.join("manifest.json");
        path.exists().then(|| Manifest::read(&path)).transpose()
    }

    fn stored<'a>(&self, journals: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Trial>> {
        let mut trials = frames::read_trials(&self.0)?;
        for path in journals {
            trials.extend(journal::read(path)?);
        }
        Ok(distinct(trials))
    }

    /// The trials that a study under `manifest` may go on from. It is an error if any was made from something else.
    pub fn resumable(&self, manifest: &Manifest) -> Result<Vec<Trial>> {
        let _lock = self.lock_to_read();
        Ok(self.compatible(manifest)?.1)
    }

    fn compatible(&self, manifest: &Manifest) -> Result<(Option<Manifest>, Vec<Trial>)> {
        let (stored, trials) = (self.manifest()?, self.stored(journal::files(&self.0)?.iter())?);
        match &stored {
            Some(stored) => manifest
                .check_continues(stored, &trials, journal::any_open(&self.0)?)
                .map_err(|error| error.at(self.0.display()))?,
            None if !trials.is_empty() => {
                return Err(Error::input(format!("{} has trials but no manifest.json", self.0.display()))
                    .help("restore that file, or choose another folder with --results"));
            }
            None => {}
        }
        Ok((stored, trials))
    }

    /// Makes the folder that of the study under `manifest`, and gives its trials so far and a journal to add to.
    pub fn begin(&self, mut manifest: Manifest) -> Result<(Vec<Trial>, Journal)> {
        let _lock = self.lock()?;
        let (stored, trials) = self.compatible(&manifest)?;
        // What the study no longer has is remembered, because its trials stay.
        for (name, basis) in stored.into_iter().flat_map(|stored| stored.bases) {
            manifest.bases.entry(name).or_insert(basis);
        }
        self.write_manifest(&manifest)?;
        Ok((trials, Journal::create(&self.0)?))
    }

    /// Writes a whole study under `root`. Results that are there already may give way only to others of their origin,
    /// and only with `replace`. `trials` are in the order of their keys.
    pub fn create(
        root: &Path,
        manifest: Manifest,
        trials: Vec<Trial>,
        datasets: BTreeMap<String, extras::DatasetFacts>,
        replace: bool,
    ) -> Result<Results> {
        check_folder_name(&manifest.study.name)?;
        let folder = Self::at(&root.join(&manifest.study.name));
        let _lock = folder.lock()?;
        if let Some(stored) = folder.manifest()?.filter(|stored| stored.origin != manifest.origin || !replace) {
            let or_replace = if stored.origin == manifest.origin { ", or add --replace" } else { "" };
            return Err(Error::input(format!("{} holds results already", folder.0.display()))
                .help(format!("choose another --name{or_replace}")));
        }
        let extras = Extras { datasets, ..Extras::default() };
        frames::write_trials(&folder.0, &trials)?;
        extras.write(&folder.0)?;
        folder.write_manifest(&manifest)?;
        Ok(Results { manifest, trials, published: Vec::new(), extras, with_text: false })
    }

    fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        disk::write(
            &self.0.join(".gitignore"),
            if manifest.study.scratch { "*\n" } else { ".lock\n.partial*\ncheckpoints/\nslurm/\n" },
        )?;
        disk::write_json(&self.0.join("manifest.json"), manifest)
    }

    pub fn journal(&self) -> Result<Journal> {
        let _lock = self.lock()?;
        Journal::create(&self.0)
    }

    pub fn update_extras(&self, update: impl FnOnce(&mut Extras)) -> Result<()> {
        let _lock = self.lock()?;
        let mut extras = Extras::read(&self.0)?;
        update(&mut extras);
        extras.write(&self.0)
    }

    /// Moves the journals' trials into the Parquet files. A journal that is still being written stays.
    pub fn fold(&self) -> Result<()> {
        self.fold_with(Vec::new())
    }

    fn fold_with(&self, more: Vec<Trial>) -> Result<()> {
        let _lock = self.lock()?;
        let journals = journal::files(&self.0)?;
        // Asked before reading: a journal that closes in between may have grown.
        let closed: Vec<&PathBuf> = journals.iter().filter(|path| journal::is_closed(path)).collect();
        let trials = distinct(self.stored(journals.iter())?.into_iter().chain(more).collect());
        frames::write_trials(&self.0, &trials)?;
        closed.into_iter().try_for_each(|path| std::fs::remove_file(path).map_err(|error| Error::writing(path, error)))
    }
}

/// One trial for each key: the first that did not fail, or else the last.
fn distinct(trials: Vec<Trial>) -> Vec<Trial> {
    if trials.is_sorted_by(|a, b| a.key < b.key) {
        return trials;
    }
    let mut by_key: BTreeMap<TrialKey, Trial> = BTreeMap::new();
    for trial in trials {
        if by_key.get(&trial.key).is_none_or(|first| first.status == Status::Failed) {
            by_key.insert(trial.key.clone(), trial);
        }
    }
    by_key.into_values().collect()
}
