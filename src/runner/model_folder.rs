//! The folder of a saved model, which changes from one whole model to the next in a single step.
//!
//! The new files are written into a draft folder, which then changes places with the old one. Where the system cannot
//! do that, the files are moved in one by one, and `config.json` is away meanwhile. No program then loads a mixture.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::system::error::{Error, Result};
use crate::system::{disk, hash};

/// The files of a saved model.
pub const MODEL_FILES: [&str; 4] = ["model.safetensors", CONFIG, "tokenizer.json", "tokenizer_config.json"];
const CONFIG: &str = "config.json";
/// The SHA-256 of each file as it was saved, in the form that `sha256sum --check` reads.
const LISTING: &str = "augstudy-files.sha256";

pub struct ModelFolder<'a> {
    pub path: &'a Path,
    /// The files that a save may write or remove, besides the model's own. Any other file is the user's, and stays.
    pub companions: &'a [&'a str],
}

fn listed(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    hash::file_digest(&path).map(|digest| format!("{digest}  {name}\n")).map_err(|error| Error::reading(&path, &error))
}

impl ModelFolder<'_> {
    /// Those of the files that a save would replace which are in `folder`. `config.json` is the last.
    fn names_in(&self, folder: &Path) -> Vec<&str> {
        let mut names = [self.companions, &MODEL_FILES].concat();
        names.retain(|name| disk::is_taken(&folder.join(name)));
        names.sort_by_key(|name| *name == CONFIG);
        names
    }

    /// The files that a save would replace.
    pub fn files(&self) -> Vec<PathBuf> {
        self.names_in(self.path).iter().map(|name| self.path.join(name)).collect()
    }

    /// Whether a save has recorded what it wrote here.
    pub fn is_listed(&self) -> bool {
        self.path.join(LISTING).exists()
    }

    /// The first file that a save would replace, and that is not as a save left it.
    pub fn changed_file(&self) -> Option<PathBuf> {
        let listing = fs::read_to_string(self.path.join(LISTING)).unwrap_or_default();
        let is_as_saved = |name: &str| listed(self.path, name).is_ok_and(|line| listing.contains(&line));
        self.names_in(self.path).into_iter().find(|name| !is_as_saved(name)).map(|name| self.path.join(name))
    }

    /// Has `write` fill an empty folder, and makes that this folder's model.
    pub fn replace(&self, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let failed = |error| Error::writing(self.path, error);
        disk::create_folder(disk::folder_of(self.path))?;
        let folder = self.path.canonicalize().or_else(|_| std::path::absolute(self.path)).map_err(failed)?;
        let draft = Draft::for_folder(&folder)?;
        write(&draft.path)?;
        let names = self.names_in(&draft.path);
        if MODEL_FILES.iter().any(|name| !names.contains(name)) {
            return Err(Error::writing(self.path, "another run is saving a model here"));
        }
        let listing: String = names.iter().map(|name| listed(&draft.path, name)).collect::<Result<_>>()?;
        disk::write(&draft.path.join(LISTING), &listing)?;
        disk::sync_folder(&draft.path);

        let is_new = !folder.exists() && fs::rename(&draft.path, &folder).is_ok();
        if !is_new && self.swap(&draft.path, &folder).is_err() {
            disk::create_folder(&folder)?;
            // Until the end, the files of both models count as saved.
            let earlier = fs::read_to_string(folder.join(LISTING)).unwrap_or_default();
            disk::write(&folder.join(LISTING), earlier + &listing)?;
            let mut stale =
                self.names_in(&folder).into_iter().rev().filter(|name| *name == CONFIG || !names.contains(name));
            stale.try_for_each(|name| disk::remove(&folder.join(name)))?;
            let mut fresh = names.iter().chain([&LISTING]);
            fresh.try_for_each(|name| fs::rename(draft.path.join(name), folder.join(name))).map_err(failed)?;
            disk::sync_folder(&folder);
        }
        disk::sync_folder(disk::folder_of(&folder));
        Ok(())
    }

    /// Exchanges the two folders, once the draft has a link to each of the user's files. It fails if the user has a
    /// subfolder there, or is working there.
    fn swap(&self, draft: &Path, folder: &Path) -> io::Result<()> {
        if std::env::current_dir()?.starts_with(folder) {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        let own: HashSet<OsString> = self.names_in(folder).into_iter().chain([LISTING]).map(Into::into).collect();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            if !own.contains(&name) {
                fs::hard_link(folder.join(&name), draft.join(&name))?;
            }
        }
        fs::set_permissions(draft, fs::metadata(folder)?.permissions())?;
        exchange(draft, folder)
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A hidden folder on the disk of the model's folder. It is removed when it is dropped, or after a kill by the next save.
struct Draft {
    path: PathBuf,
    /// While this is held, no other save takes the draft for an abandoned one.
    _lock: Option<File>,
}

impl Draft {
    fn for_folder(folder: &Path) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        let (parent, prefix) = (disk::folder_of(folder), format!("{}-{}-", disk::DRAFT, &hash::digest([name])[..12]));
        let abandoned = [parent, folder].into_iter().flat_map(|place| disk::starting_with(place, &prefix)).flatten();
        abandoned.filter(|draft| !disk::is_locked(draft)).for_each(|draft| _ = fs::remove_dir_all(draft));

        // It starts inside the folder, and stays there if it cannot move out, as from a disk that is mounted there.
        let made = tempfile::Builder::new().prefix(&prefix).tempdir_in(if folder.exists() { folder } else { parent });
        let made = made.map_err(|error| Error::writing(folder, error))?.keep();
        let _lock = File::open(&made).ok().filter(|handle| handle.lock().is_ok());
        let beside = parent.join(made.file_name().unwrap_or_default());
        Ok(Self { path: if fs::rename(&made, &beside).is_ok() { beside } else { made }, _lock })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
