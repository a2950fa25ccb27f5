//! Finished trials that are not yet in the Parquet files: a file for each worker, a line for each trial.
//!
//! A worker holds its journal's lock while it lives, so a journal that can be locked will never grow again.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Trial;
use crate::disk;
use crate::error::{Error, Result};

pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// The caller holds the folder's lock, so nobody sees the file before it is locked.
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let folder = folder.join("journal");
        disk::create_folder(&folder)?;
        let create = || -> std::io::Result<Self> {
            let draft = tempfile::Builder::new()
                .prefix("worker-")
                .suffix(".jsonl")
                .make_in(&folder, |name| File::create_new(name))?;
            let (file, path) = draft.keep()?;
            file.lock().map(|()| Self { file, path })
        };
        create().map_err(|error| Error::writing(&folder, error))
    }

    /// Returns once the trial is on the disk.
    pub fn append(&mut self, trial: &Trial) -> Result<()> {
        let mut line = serde_json::to_vec(trial).map_err(|error| Error::writing(&self.path, error))?;
        line.push(b'\n');
        self.file
            .write_all(&line)
            .and_then(|()| self.file.sync_data())
            .map_err(|error| Error::writing(&self.path, error))
    }
}

pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = folder.join("journal");
    let mut paths: Vec<PathBuf> = match fs::read_dir(&folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        listed => listed
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| Error::reading(&folder, &error))?,
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    Ok(paths)
}

pub fn is_closed(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok())
}

/// Whether a study is running in the folder.
pub fn any_open(folder: &Path) -> Result<bool> {
    Ok(!files(folder)?.iter().all(|path| is_closed(path)))
}

/// The last record may be torn, and is then a trial still to run. Damage anywhere else is an error.
pub fn read(path: &Path) -> Result<Vec<Trial>> {
    let bytes = disk::read(path)?;
    let lines: Vec<&[u8]> = bytes.trim_ascii_end().split(|&byte| byte == b'\n').collect();
    let mut trials = Vec::new();
    for (line, number) in lines.iter().zip(1..) {
        match serde_json::from_slice(line) {
            Ok(trial) => trials.push(trial),
            Err(_) if number == lines.len() => {}
            Err(error) => {
                return Err(Error::input(format!("{}, line {number} is damaged: {error}", path.display()))
                    .help("delete that line; its trial will run again"));
            }
        }
    }
    Ok(trials)
}
