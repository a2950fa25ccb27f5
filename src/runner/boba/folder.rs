//! The folder of one stage and seed: its model, its training in progress, and digests that show damage to either.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::runner::checkpoint::{Checkpoint, TrainingState};
use crate::runner::model_folder::MODEL_FILES;
use crate::runner::saved::{check_no_foreign_model, model_digest};
use crate::system::disk;
use crate::system::error::{Error, Result};

/// Written last, so a folder that has it holds a finished stage.
const FINISHED: &str = "stage.json";

pub struct StageFolder {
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
        check_no_foreign_model(self.path(), || self.lock_path().exists() || self.finished().is_some())
    }

    pub fn take_turn(&self) -> Result<Option<File>> {
        self.check_free()?;
        disk::create_folder(self.path())?;
        disk::take_turn(&self.lock_path())
    }

    pub fn finished(&self) -> Option<TrainingState> {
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
            Some(saved) if *saved != model_digest(self.path())? => {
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
