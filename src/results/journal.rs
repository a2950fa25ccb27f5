//! Finished trials that are not yet in the Parquet files.
//!
//! Each is a file of its own, `journal/trial-DIGEST.jsonl`, which appears whole and never changes. So whoever has read
//! one and folded it in may remove it, and need not know whether its writer is still running.
//!
//! A file named `journal/worker-NAME.jsonl` is locked by a run that is under way. Ours are empty. Version 0.1.0 appended
//! a line to one for each trial, and those lines are read too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::draft::{self, Draft};
use super::{Basis, Manifest, Status, Trial};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;

const FOLDER: &str = "journal";
const TRIAL: &str = "trial-";
const WORKER: &str = "worker-";
const DIGEST_LENGTH: usize = 32;

/// What a run adds its trials to. All its workers share one.
pub struct Journal {
    /// The results folder.
    folder: PathBuf,
    hardware: Option<String>,
    bases: BTreeMap<String, String>,
    /// While it is locked, another run can tell that this one is under way.
    _presence: NamedTempFile,
}

/// Where a trial comes from. A trial of the Parquet files or of version 0.1.0 has an empty one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The machines that trained it.
    pub hardware: Option<String>,
    /// The digests of what it depends on, by [`Basis::key`].
    pub bases: BTreeMap<String, String>,
}

impl Provenance {
    /// Whether the trial belongs to the study whose bases have these `digests`.
    pub fn agrees_with(&self, digests: &BTreeMap<String, String>) -> bool {
        self.bases.iter().all(|(name, own)| digests.get(name).is_none_or(|digest| digest == own))
    }
}

#[derive(Clone, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub trial: Trial,
    #[serde(flatten)]
    pub provenance: Provenance,
}

impl Journal {
    /// For a run of the study under `manifest`, on the machine that its `hardware` describes.
    pub(super) fn create(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let journal = folder.join(FOLDER);
        disk::create_folder(&journal)?;
        let presence = tempfile::Builder::new()
            .prefix(WORKER)
            .suffix(".jsonl")
            .make_in(&journal, |name| File::create_new(name))
            .map_err(|error| Error::writing(&journal, error))?;
        // Without this lock, a run of a changed study is stopped later, by `append`.
        let _ = presence.as_file().lock();
        let (hardware, bases) = (manifest.hardware.clone(), manifest.digests());
        Ok(Self { folder: folder.to_owned(), hardware, bases, _presence: presence })
    }

    /// The machine of this run.
    pub fn hardware(&self) -> Option<&str> {
        self.hardware.as_deref()
    }

    /// Returns once the trial, which was trained on `hardware`, is on the disk.
    pub fn append(&self, trial: &Trial, hardware: Option<&str>) -> Result<()> {
        // A failure is no result, so it does not hold the study to anything.
        let behind = Basis::behind(&trial.key.cell).into_iter().filter(|_| trial.status != Status::Failed);
        let bases = behind.filter_map(|basis| Some((basis.key(), self.bases.get(&basis.key())?.clone()))).collect();
        let entry =
            Entry { trial: trial.clone(), provenance: Provenance { hardware: hardware.map(Into::into), bases } };
        let line = serde_json::to_string(&entry).map_err(|error| Error::writing(&self.folder, error))? + "\n";
        let path = self.folder.join(FOLDER).join(format!("{TRIAL}{}.jsonl", &hash::digest([&line])[..DIGEST_LENGTH]));
        draft::until_published(|| Ok(Draft::new(&path)?.publish(&line)?.then_some(())))?;

        if entry.provenance.agrees_with(&Manifest::read(&self.folder.join("manifest.json"))?.digests()) {
            return Ok(());
        }
        Err(Error::input(format!("{}: another run has begun a different study here", self.folder.display()))
            .found(format!("the trial {} does not belong to it, and stays apart in {}", trial.key, path.display()))
            .help("give this study another name, or another folder with --results"))
    }
}

fn is_jsonl(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}

fn is_one_trial(path: &Path) -> bool {
    let digest = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(TRIAL));
    digest.is_some_and(|digest| digest.len() == DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The journal's own files in a results folder. Any other file there is the user's.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_worker = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(WORKER));
    let mut paths = disk::starting_with(&folder.join(FOLDER), "")?;
    paths.retain(|path| is_jsonl(path) && (is_one_trial(path) || is_worker(path)));
    Ok(paths)
}

/// Whether no run that this machine can see is holding the file.
pub fn is_closed(path: &Path) -> bool {
    is_one_trial(path) || !disk::is_locked(path)
}

/// Whether a study is running in the folder, as far as this machine can see.
pub fn any_open(folder: &Path) -> Result<bool> {
    Ok(!files(folder)?.iter().all(|path| is_closed(path)))
}

/// Removes the drafts that killed runs have left. A living worker that loses its draft writes another.
pub fn remove_drafts(folder: &Path) -> Result<()> {
    let drafts = disk::starting_with(&folder.join(FOLDER), &format!("{}{TRIAL}", draft::PREFIX))?;
    drafts.iter().try_for_each(|path| disk::remove(path))
}

/// A file that is gone has been folded in. The last line of a worker's file may be torn, and is then a trial still to
/// run. Damage anywhere else is an error.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    // Windows refuses to read a locked file, and the file that shows a run to be under way is empty anyway.
    if !is_one_trial(path) && fs::metadata(path).is_ok_and(|found| found.len() == 0) {
        return Ok(Vec::new());
    }
    let bytes = match fs::read(path) {
        Err(error) if disk::is_gone(&error) => return Ok(Vec::new()),
        read => read.map_err(|error| Error::reading(path, &error))?,
    };
    let lines: Vec<&[u8]> = bytes.trim_ascii_end().split(|&byte| byte == b'\n').collect();
    let parse = |line: &[u8]| -> serde_json::Result<Entry> {
        Ok(Entry { trial: serde_json::from_slice(line)?, provenance: serde_json::from_slice(line)? })
    };
    let mut entries = Vec::new();
    for (line, number) in lines.iter().zip(1..) {
        match parse(line) {
            Ok(entry) => entries.push(entry),
            Err(_) if number == lines.len() && !is_one_trial(path) => {}
            Err(error) => {
                let part = if is_one_trial(path) { "file" } else { "line" };
                return Err(Error::input(format!("{}, line {number} is damaged: {error}", path.display()))
                    .help(format!("delete that {part}; its trial will run again")));
            }
        }
    }
    Ok(entries)
}
