//! The cache layout that Hugging Face's own clients use, so that a model is downloaded once for all of them.
//!
//! A repository's folder has each file's bytes in `blobs/ETAG`, and a link to them in `snapshots/COMMIT/FILE`. The
//! file `refs/REVISION` holds the commit of a branch or a tag, and `.no_exist/COMMIT/FILE` marks an absent file.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::address::{is_commit, is_plain_path, is_sha256};
use super::http::Remote;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;

/// One revision of one repository in the cache.
pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
    revision: String,
}

impl Cache {
    /// `kind` is `models` or `datasets`.
    pub fn new(root: &Path, kind: &str, id: &str, revision: &str) -> Self {
        let name = format!("{kind}--{}", id.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name), revision: revision.into() }
    }

    fn reference(&self) -> PathBuf {
        self.folder.join("refs").join(&self.revision)
    }

    /// The revision's commit, if the cache holds one.
    pub fn commit(&self) -> Option<String> {
        if is_commit(&self.revision) {
            return Some(self.revision.clone());
        }
        let named = fs::read_to_string(self.reference()).ok()?;
        Some(named.trim().to_owned()).filter(|commit| is_plain_path(commit))
    }

    /// What to ask the hub for. Later files come from the commit of the first, so that a model is never a mix of two.
    pub fn revision(&self) -> String {
        self.commit().unwrap_or_else(|| self.revision.clone())
    }

    /// How to follow a branch that has moved on, if the cache holds it at one commit.
    pub fn refresh_advice(&self) -> Option<String> {
        let commit = self.commit().filter(|commit| *commit != self.revision)?;
        let (revision, reference) = (&self.revision, self.reference());
        Some(format!(
            "the cache holds {revision} at {commit}; delete {} to take its newest commit",
            reference.display()
        ))
    }

    pub fn snapshot(&self) -> PathBuf {
        self.folder.join("snapshots").join(self.revision())
    }

    pub fn find(&self, file: &str) -> Option<PathBuf> {
        Some(self.snapshot().join(file)).filter(|path| path.is_file())
    }

    fn missing_marker(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }

    pub fn known_missing(&self, file: &str) -> bool {
        self.commit().is_some_and(|commit| self.missing_marker(&commit, file).is_file())
    }

    pub fn mark_missing(&self, commit: &str, file: &str) {
        // The marker only saves a request, so a cache that cannot be written to is no failure here.
        let _ = disk::write(&self.missing_marker(commit, file), "");
    }

    /// Has `fetch` complete a partial file, and only then gives it its name.
    pub fn store(&self, file: &str, remote: &Remote, fetch: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        // A mirror may leave the commit out. The files then go under the revision, which is also how they are asked for.
        let commit = self.commit().or_else(|| remote.commit.clone()).unwrap_or_else(|| self.revision.clone());
        let (blobs, snapshot) = (self.folder.join("blobs"), self.folder.join("snapshots").join(&commit));
        let (blob, link) = (blobs.join(&remote.etag), snapshot.join(file));
        [&blobs, &self.locks, link.parent().unwrap_or(&snapshot)].into_iter().try_for_each(disk::create_folder)?;
        let failed = |error| Error::writing(&blob, error);

        let (_lock, partial) = turn_to_download(&self.locks.join(format!("{}.lock", remote.etag)), &blob)?;
        if !link.is_file() {
            // The link may have been deleted because its bytes were damaged, so only their hash vouches for them.
            if !hash::file_digest(&blob).is_ok_and(|digest| digest == remote.etag) {
                fetch(&partial)?;
                fs::rename(&partial, &blob).map_err(failed)?;
            }
            let _ = fs::remove_file(&link);
            #[cfg(unix)]
            let linked = {
                let depth = commit.split('/').count() + file.split('/').count();
                std::os::unix::fs::symlink("../".repeat(depth) + "blobs/" + &remote.etag, &link)
            };
            #[cfg(not(unix))]
            let linked = fs::hard_link(&blob, &link);
            // Another download may have made the link meanwhile. A disk without links, such as exFAT, gets the file itself.
            linked.or_else(|_| if link.is_file() { Ok(()) } else { fs::rename(&blob, &link) }).map_err(failed)?;
        }
        if commit != self.revision {
            disk::write(&self.reference(), commit)?;
        }
        Ok(link)
    }
}

/// Waits for `lock`, and names the file into which `whole` is to be downloaded. Where the file system has no locks, each
/// download has a file of its own, and so cannot go on from an earlier one.
pub fn turn_to_download(lock: &Path, whole: &Path) -> Result<(Option<File>, PathBuf)> {
    let lock = disk::take_turn(lock)?;
    let own = if lock.is_some() { String::new() } else { format!("{:x}.", RandomState::new().hash_one(0)) };
    Ok((lock, whole.with_added_extension(own + "incomplete")))
}

/// The SHA-256 that the hub gave for the cached file at `link`, if it gave one.
pub fn published_digest(link: &Path) -> Option<String> {
    let blob = fs::read_link(link).ok()?;
    blob.file_name()?.to_str().filter(|etag| is_sha256(etag)).map(str::to_owned)
}
