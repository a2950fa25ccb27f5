//! Writes that leave either the old file or the whole new one.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::system::error::{Error, Result};

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| Error::writing(path, error))
}

/// Replaces `path` with `bytes`, creating its folder. The bytes are on the disk before the name points at them.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    // A device or a pipe, such as /dev/stdout, must not be renamed over.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes).map_err(|error| Error::writing(path, error));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    let replace = || -> std::io::Result<()> {
        let mut draft = tempfile::Builder::new().prefix(".partial").make_in(folder, |name| File::create_new(name))?;
        draft.write_all(bytes.as_ref())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| Error::writing(path, error))
}

/// Removes a file, unless it is gone already.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if !is_gone(&error) => Err(Error::writing(path, error)),
        _ => Ok(()),
    }
}

/// Whether an error says that the file is not there. NFS has its own word for a file that another machine removed.
pub fn is_gone(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}

/// The files of `folder` whose names start with `prefix`, in order. A folder that is not there has none.
pub fn starting_with(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = match fs::read_dir(folder) {
        Err(error) if is_gone(&error) => Vec::new(),
        listed => listed
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| Error::reading(folder, &error))?,
    };
    paths.retain(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())));
    paths.sort();
    Ok(paths)
}

/// Whether anything has this name, even a link that leads nowhere.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Waits for the lock on `path`, and holds it until the file is dropped.
///
/// The lock only saves work. Lustre and NFS can be mounted with locks that other machines do not see, or with none at
/// all, so a refusal to lock is no error.
pub fn take_turn(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path).map_err(|error| Error::writing(path, error))?;
    let _ = file.lock();
    Ok(file)
}

/// It is an error if no file could be made in `folder`, which need not exist yet. This leaves nothing behind.
pub fn check_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|path| is_taken(path)).unwrap_or(Path::new("."));
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| Error::writing(folder, error))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::reading(path, &error))
}

/// Reads a JSON file that a program wrote.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&read(path)?).map_err(|error| {
        Error::input(format!("{} cannot be read: {error}", path.display())).help("restore the file from a good copy")
    })
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write(path, json_text(path, value)?)
}

/// What [`write_json`] would put in `path`.
pub fn json_text(path: &Path, value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).map_err(|error| Error::writing(path, error))? + "\n")
}
