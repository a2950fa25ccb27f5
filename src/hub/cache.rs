//! The cache layout that Hugging Face's own clients use, so that a model is downloaded once for all of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::http::Remote;
use crate::disk;
use crate::error::{Error, Result};

/// One repository's folder in the cache, and a revision of it.
pub struct Cache(PathBuf, String);

impl Cache {
    /// `kind` is `models` or `datasets`.
    pub fn new(root: &Path, kind: &str, id: &str, revision: &str) -> Self {
        Self(root.join(format!("{kind}--{}", id.replace('/', "--"))), revision.into())
    }

    /// The revision's commit, if the cache holds one.
    fn commit(&self) -> Option<String> {
        let named = fs::read_to_string(self.0.join("refs").join(&self.1)).ok().map(|commit| commit.trim().to_owned());
        named.or_else(|| (self.1.len() == 40).then(|| self.1.clone()))
    }

    /// What to ask the hub for. Later files come from the commit of the first, so that a model is never a mix of two.
    pub fn revision(&self) -> String {
        self.commit().unwrap_or_else(|| self.1.clone())
    }

    pub fn find(&self, file: &str) -> Option<PathBuf> {
        Some(self.0.join("snapshots").join(self.commit()?).join(file)).filter(|path| path.is_file())
    }

    fn missing_marker(&self, file: &str) -> Option<PathBuf> {
        Some(self.0.join(".no_exist").join(self.commit()?).join(file))
    }

    pub fn known_missing(&self, file: &str) -> bool {
        self.missing_marker(file).is_some_and(|marker| marker.exists())
    }

    pub fn mark_missing(&self, file: &str) {
        if let Some(marker) = self.missing_marker(file) {
            // The marker only saves a request, so a cache that cannot be written to is no failure here.
            let _ = disk::write(&marker, "");
        }
    }

    /// Has `fetch` complete a partial file, and only then gives it its name.
    pub fn store(&self, file: &str, remote: &Remote, fetch: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        // A mirror may leave the commit out. The files then go under the revision, which is also how they are asked for.
        let commit = self.commit().or_else(|| remote.commit.clone()).unwrap_or_else(|| self.1.clone());
        let (blobs, snapshot) = (self.0.join("blobs"), self.0.join("snapshots").join(&commit));
        disk::create_folder(&blobs)?;
        let (blob, link) = (blobs.join(&remote.etag), snapshot.join(file));
        disk::create_folder(link.parent().unwrap_or(&snapshot))?;
        let failed = |error| Error::writing(&blob, error);

        let lock = File::create(self.0.join(".lock")).map_err(failed)?;
        lock.lock().map_err(failed)?;
        if !blob.is_file() {
            let partial = blob.with_extension("incomplete");
            fetch(&partial)?;
            fs::rename(&partial, &blob).map_err(failed)?;
        }
        if !link.is_file() {
            let _ = fs::remove_file(&link);
            #[cfg(unix)]
            std::os::unix::fs::symlink("../".repeat(file.split('/').count() + 1) + "blobs/" + &remote.etag, &link)
                .map_err(failed)?;
            #[cfg(not(unix))]
            fs::hard_link(&blob, &link).map_err(failed)?;
        }
        disk::write(&self.0.join("refs").join(&self.1), commit)?;
        Ok(link)
    }
}
