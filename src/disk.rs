//! Writes that leave either the old file or the whole new one.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};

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
    write(path, serde_json::to_string_pretty(value).map_err(|error| Error::writing(path, error))? + "\n")
}
