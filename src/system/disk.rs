//! Writes that leave either the old file or the whole new one.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::system::error::{Error, Result};

/// How the name of a file starts until it is whole. A kill leaves such a file behind.
pub const DRAFT: &str = ".partial";

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| Error::writing(path, error))
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces `path` with `bytes`, creating its folder. The bytes are on the disk before the name points at them.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| out.write_all(bytes.as_ref()).map_err(|error| Error::writing(path, error)))
}

/// As [`write`], with the bytes that `fill` writes. If that fails, `path` is left as it was.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let failed = |error| Error::writing(path, error);
    let buffered = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out).and_then(|()| out.flush().map_err(failed))
    };
    // A device or a pipe, such as /dev/stdout, must not be renamed over.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return buffered(&File::create(path).map_err(failed)?);
    }
    create_folder(folder_of(path))?;
    let draft = tempfile::Builder::new().prefix(DRAFT).make_in(folder_of(path), |name| File::create_new(name));
    let draft = draft.map_err(failed)?;
    buffered(draft.as_file())?;
    publish(&draft, path).map_err(failed)
}

/// Gives a finished draft the name `path`. The standard library's renaming, unlike `tempfile`'s, also works on Windows
/// while another process is reading the old file.
pub fn publish(draft: &tempfile::NamedTempFile, path: &Path) -> std::io::Result<()> {
    draft.as_file().sync_all().and_then(|()| fs::rename(draft.path(), path))
}

/// Makes the names in `folder` outlast a power cut. Windows and some file systems cannot, which is no error.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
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

/// Waits for the lock on `path`, and gives the file that holds it.
///
/// The lock only saves work. Lustre and NFS can be mounted with locks that other machines do not see, or with none at
/// all, so a refusal to lock gives `None` and is no error.
pub fn take_turn(path: &Path) -> Result<Option<File>> {
    // Windows cannot lock a file that is open only for appending.
    let file = File::options().create(true).read(true).append(true).open(path);
    Ok(Some(file.map_err(|error| Error::writing(path, error))?).filter(|file| file.lock().is_ok()))
}

/// Whether a process that this machine can see holds the lock on `path`.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether `path` is one of `others`, under whatever name or link.
pub fn is_among(path: &Path, others: &[PathBuf]) -> bool {
    path.canonicalize().is_ok_and(|own| others.iter().any(|other| other.canonicalize().is_ok_and(|other| other == own)))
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
