//! Replaces a file that several machines may be changing at once, without a lock.
//!
//! A writer first makes its draft, then removes every other draft of that file, and only then reads what it means to
//! change. It publishes by renaming its draft, which fails if a rival has removed it. Of two writers that overlap, at
//! least one sees the other's draft, so neither can publish over a change that it has not read. The loser starts again.
//! A writer that was killed holds nobody up, because its draft is removed like any other.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::system::disk;
use crate::system::error::{Error, Result};

/// The start of every draft's name. The name of its target follows.
pub const PREFIX: &str = ".partial-";

pub struct Draft {
    file: NamedTempFile,
    folder: PathBuf,
    target: PathBuf,
}

fn prefix_for(target: &Path) -> String {
    format!("{PREFIX}{}-", target.file_name().unwrap_or_default().display())
}

impl Draft {
    /// For a file that nobody else writes.
    pub fn new(target: &Path) -> Result<Self> {
        let folder = disk::folder_of(target);
        disk::create_folder(folder)?;
        let file = tempfile::Builder::new()
            .prefix(&prefix_for(target))
            .rand_bytes(12)
            .make_in(folder, |name| File::create_new(name))
            .map_err(|error| Error::writing(target, error))?;
        Ok(Self { file, folder: folder.to_owned(), target: target.to_owned() })
    }

    /// A draft that can be published only as long as nobody else has replaced `target` since this call.
    pub fn claim(target: &Path) -> Result<Self> {
        let draft = Self::new(target)?;
        let drafts = disk::starting_with(&draft.folder, &prefix_for(target))?;
        let mut rivals = drafts.iter().filter(|path| path.file_name() != draft.file.path().file_name());
        rivals.try_for_each(|path| disk::remove(path)).map(|()| draft)
    }

    /// Gives `true` once `bytes` are on the disk under the target's name, and `false` if the draft has been removed.
    pub fn publish(mut self, bytes: impl AsRef<[u8]>) -> Result<bool> {
        match self.file.write_all(bytes.as_ref()).and_then(|()| disk::publish(&self.file, &self.target)) {
            Ok(()) => {
                disk::sync_folder(&self.folder);
                Ok(true)
            }
            Err(error) if disk::is_gone(&error) => Ok(false),
            Err(error) => Err(Error::writing(&self.target, error)),
        }
    }
}

/// Repeats `attempt` until it gives something. It gives `None` when it has lost a draft to a rival.
///
/// Rivals can remove each other's drafts, so each waits for a random time, whose bound doubles with every loss.
pub fn until_published<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    const MOST_TURNS: u64 = 256;
    let mut turns = 2;
    loop {
        let started = Instant::now();
        if let Some(outcome) = attempt()? {
            return Ok(outcome);
        }
        let turn = started.elapsed().max(Duration::from_millis(1));
        std::thread::sleep(turn * (RandomState::new().hash_one(turns) % turns) as u32);
        turns = MOST_TURNS.min(2 * turns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_that_share_no_lock_lose_no_change() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("count");
        disk::write(&path, "0").unwrap();
        let add_one = || {
            let draft = Draft::claim(&path)?;
            let count: u32 = disk::read_json(&path)?;
            Ok(draft.publish((count + 1).to_string())?.then_some(()))
        };
        crate::system::threads::each(0..8, |_| (0..20).try_for_each(|_| until_published(add_one))).unwrap();
        assert_eq!(disk::read_json::<u32>(&path).unwrap(), 160);
        assert!(disk::starting_with(folder.path(), PREFIX).unwrap().is_empty());
    }
}
