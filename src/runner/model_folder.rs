//! The folder of a saved model, which changes from one whole model to the next in a single step.
//!
//! The new files are written into a draft folder, which then changes places with the old one. Where the system cannot
//! do that, the files are moved in one by one, and `config.json` is away meanwhile. No program then loads a mixture.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::study::MODEL_FILES;
use crate::system::error::{Error, Result};
use crate::system::{disk, hash};

/// The age at which another machine's draft is taken to be abandoned. The final training runs while a draft is there.
const ABANDONED: std::time::Duration = std::time::Duration::from_secs(7 * 24 * 3600);
/// Without this file, nothing loads a network.
const CONFIG: &str = "config.json";
/// The SHA-256 of each file as it was saved, in the form that `sha256sum --check` reads.
const LISTING: &str = "augstudy-files.sha256";

pub struct ModelFolder<'a> {
    pub path: &'a Path,
    /// The files that a save may write or remove, besides the model's own. Any other file is the user's, and stays.
    pub companions: &'a [&'a str],
}

/// The listing's lines for the file or the folder `name` in `folder`.
fn listed(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    if path.is_dir() {
        return entries(&path)?.iter().map(|inner| listed(folder, &format!("{name}/{inner}"))).collect();
    }
    hash::file_digest(&path).map(|digest| format!("{digest}  {name}\n")).map_err(|error| Error::reading(&path, &error))
}

/// The names in `folder`, without the listing's.
fn entries(folder: &Path) -> Result<Vec<String>> {
    let names = disk::starting_with(folder, "")?
        .into_iter()
        .filter_map(|path| Some(path.file_name()?.to_string_lossy().into()));
    Ok(names.filter(|name| name != LISTING).collect())
}

impl ModelFolder<'_> {
    fn listing(&self) -> String {
        fs::read_to_string(self.path.join(LISTING)).unwrap_or_default()
    }

    /// The names of the files and folders that the last save wrote.
    fn saved_names(&self) -> BTreeSet<String> {
        self.listing().lines().filter_map(|line| Some(line.split_once("  ")?.1.split('/').next()?.into())).collect()
    }

    /// The names that are in the folder, and that a save would replace or remove.
    fn own_names(&self) -> Vec<String> {
        let mut names = entries(self.path).unwrap_or_default();
        let (saved, usual) = (self.saved_names(), [self.companions, &MODEL_FILES].concat());
        names.retain(|name| saved.contains(name) || usual.contains(&name.as_str()));
        names
    }

    /// The files that a save would replace.
    pub fn files(&self) -> Vec<PathBuf> {
        self.own_names().iter().map(|name| self.path.join(name)).collect()
    }

    /// Whether a save has recorded what it wrote here.
    pub fn is_listed(&self) -> bool {
        self.path.join(LISTING).exists()
    }

    /// Whether every file of the model is here. A model without a listing is a network of ours.
    pub fn is_whole(&self) -> bool {
        let names = if self.is_listed() { self.saved_names() } else { MODEL_FILES.map(String::from).into() };
        names.iter().all(|name| self.path.join(name).exists())
    }

    /// The first file that a save would replace, and that is not as a save left it. Those that are `exempt` may change.
    pub fn changed_file(&self, exempt: &[&str]) -> Option<PathBuf> {
        let listing = self.listing();
        let is_as_saved = |name: &str| {
            listed(self.path, name).is_ok_and(|own| own.lines().all(|line| listing.lines().any(|saved| saved == line)))
        };
        let changed = self.own_names().into_iter().find(|name| !exempt.contains(&name.as_str()) && !is_as_saved(name));
        changed.map(|name| self.path.join(name))
    }

    fn real_path(&self) -> Result<PathBuf> {
        self.path
            .canonicalize()
            .or_else(|_| std::path::absolute(self.path))
            .map_err(|error| Error::writing(self.path, error))
    }

    /// An empty folder for the next model.
    pub fn draft(&self) -> Result<Draft> {
        disk::create_folder(disk::folder_of(self.path))?;
        Draft::for_folder(&self.real_path()?)
    }

    /// Makes the files of `draft` this folder's model.
    pub fn replace(&self, draft: Draft) -> Result<()> {
        let (failed, folder) = (|error| Error::writing(self.path, error), self.real_path()?);
        let (mut names, own) = (entries(&draft.path)?, self.own_names());
        if let Some(name) = names.iter().find(|name| !own.contains(name) && disk::is_taken(&folder.join(name))) {
            return Err(Error::input(format!(
                "{} would be overwritten, and no save wrote it",
                self.path.join(name).display()
            ))
            .help("move it away, or choose another folder"));
        }
        names.sort_by_key(|name| name == CONFIG);
        let listing: String = names.iter().map(|name| listed(&draft.path, name)).collect::<Result<_>>()?;
        disk::write(&draft.path.join(LISTING), &listing)?;
        disk::sync_folder(&draft.path);

        let is_new = !folder.exists() && fs::rename(&draft.path, &folder).is_ok();
        if !is_new && self.swap(&draft.path, &folder).is_err() {
            disk::create_folder(&folder)?;
            // Until the end, the files of both models count as saved.
            disk::write(&folder.join(LISTING), self.listing() + &listing)?;
            disk::remove(&folder.join(CONFIG))?;
            for path in own
                .iter()
                .filter(|name| !names.contains(name) || folder.join(name).is_dir())
                .map(|name| folder.join(name))
            {
                if path.is_dir() { fs::remove_dir_all(path).map_err(failed) } else { disk::remove(&path) }?;
            }
            let mut fresh = names.iter().map(String::as_str).chain([LISTING]);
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
        let own = self.own_names();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            if name != LISTING && !own.iter().any(|own| name == own.as_str()) {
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
pub struct Draft {
    path: PathBuf,
    /// While this is held, no other save takes the draft for an abandoned one.
    _lock: Option<File>,
}

impl Draft {
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn for_folder(folder: &Path) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        let (parent, prefix) = (disk::folder_of(folder), format!("{}-{}-", disk::DRAFT, &hash::digest([name])[..12]));
        let machine = hash::digest(sysinfo::System::host_name())[..8].to_owned();
        // This machine may not see another's locks, so a draft from elsewhere counts as abandoned only once it is old.
        let is_old = |draft: &Path| {
            draft
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
        };
        let abandoned = [parent, folder].into_iter().flat_map(|place| disk::starting_with(place, &prefix)).flatten();
        abandoned
            .filter(|draft| !disk::is_locked(draft) && (draft.to_string_lossy().contains(&machine) || is_old(draft)))
            .for_each(|draft| _ = fs::remove_dir_all(draft));

        // It starts inside the folder, and stays there if it cannot move out, as from a disk that is mounted there.
        let made = tempfile::Builder::new().prefix(&(prefix + &machine)).tempdir_in(if folder.exists() {
            folder
        } else {
            parent
        });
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
