//! The folder of one stage and seed: its model, its training in progress, and digests that show damage to either.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::checkpoint::TrainingState;
use crate::study::MODEL_FILES;
use crate::system::error::{Error, Result};
use crate::system::{disk, hash};
use crate::train::Checkpoint;

/// Written last, so a folder that has it holds a finished stage.
const FINISHED: &str = "stage.json";

pub struct StageFolder {
    /// Its digest is that of everything that the stage's weights depend on.
    pub checkpoint: Checkpoint,
}

impl StageFolder {
    pub fn path(&self) -> &Path {
        &self.checkpoint.folder
    }

    /// This file is made before any other and never removed, so it also marks the folder as a study's.
    fn lock_path(&self) -> PathBuf {
        self.path().with_extension("lock")
    }

    /// It is an error if the folder has a model that no study wrote.
    pub fn check_free(&self) -> Result<()> {
        let taken = MODEL_FILES.iter().map(|name| self.path().join(name)).find(|path| disk::is_taken(path));
        // The marks are sought second, because a run on another machine makes one before it saves a model.
        match taken.filter(|_| !self.lock_path().exists() && self.finished().is_none()) {
            Some(path) => Err(Error::input(format!(
                "{} would be overwritten, and no study is known to have written it",
                path.display()
            ))
            .help("move it away, or choose another folder with --results")),
            None => Ok(()),
        }
    }

    pub fn take_turn(&self) -> Result<Option<File>> {
        self.check_free()?;
        disk::create_folder(self.path())?;
        disk::take_turn(&self.lock_path())
    }

    /// The digest of the model's files.
    pub fn model_digest(&self) -> Result<String> {
        let digest = |path: PathBuf| hash::file_digest(&path).map_err(|error| Error::reading(&path, &error));
        Ok(hash::digest(MODEL_FILES.iter().map(|name| digest(self.path().join(name))).collect::<Result<Vec<_>>>()?))
    }

    /// It is `None` unless the stage was finished as it would now be trained. Its model may have been damaged since.
    pub fn current(&self) -> Option<TrainingState> {
        self.finished().filter(|state| state.digest == self.checkpoint.digest)
    }

    fn finished(&self) -> Option<TrainingState> {
        disk::read_json(&self.path().join(FINISHED)).ok()
    }

    /// Whatever finished here before is about to be overwritten.
    pub fn reopen(&self) -> Result<()> {
        disk::remove(&self.path().join(FINISHED))
    }

    pub fn finish(&self, state: &TrainingState) -> Result<()> {
        disk::write_json(&self.path().join(FINISHED), state)?;
        self.checkpoint.remove_progress()
    }

    /// It is an error if the model's files are not those that were saved with `state`.
    pub fn check_model(&self, state: &TrainingState) -> Result<()> {
        match &state.model {
            Some(saved) if *saved != self.model_digest()? => {
                Err(Error::failure(format!("the model in {} has changed since it was saved", self.path().display()))
                    .help("run the study again, which trains it again"))
            }
            _ => Ok(()),
        }
    }

    /// Removes a finished stage's own files. The folder stays if the user has put anything else in it.
    pub fn remove(&self) -> Result<()> {
        [FINISHED].iter().chain(&MODEL_FILES).try_for_each(|name| disk::remove(&self.path().join(name)))?;
        let _ = fs::remove_dir(self.path());
        Ok(())
    }
}
