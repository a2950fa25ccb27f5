//! Keeps a study from writing over what the user has in its folder.

use std::path::Path;

use super::{Manifest, extras, frames, journal};
use crate::system::disk;
use crate::system::error::{Error, Result};

/// A folder without a manifest is not ours yet, so it is an error if it has any file that a study would replace.
pub fn check_free(folder: &Path) -> Result<()> {
    let paths = frames::FILES.iter().rev().chain(&extras::FILES).map(|name| folder.join(name));
    let taken = paths.filter(|path| disk::is_taken(path)).chain(journal::files(folder)?).next();
    // The manifest is sought last, because a run that begins on another machine writes it first.
    match taken.filter(|_| !folder.join("manifest.json").exists()) {
        None => Ok(()),
        Some(path) => Err(Error::input(format!("{} would be overwritten", path.display()))
            .found("its folder has no manifest.json, so no study is known to have written it")
            .help("move the file away, restore manifest.json, or choose another folder with --results")),
    }
}

fn ignored(manifest: &Manifest) -> &'static str {
    if manifest.study.scratch { "*\n" } else { ".lock\n.partial*\ncheckpoints/\nslurm/\n" }
}

/// Writes the folder's `.gitignore`. One that is not as the `earlier` study wrote it is the user's, and stays.
pub fn write_gitignore(folder: &Path, manifest: &Manifest, earlier: Option<&Manifest>) -> Result<()> {
    let path = folder.join(".gitignore");
    let is_outdated = earlier.map(ignored).is_some_and(|lines| {
        lines != ignored(manifest) && std::fs::read(&path).is_ok_and(|found| found == lines.as_bytes())
    });
    if is_outdated || !disk::is_taken(&path) { disk::write(&path, ignored(manifest)) } else { Ok(()) }
}
