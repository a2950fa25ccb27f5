//! The folder of one stage and seed: its model, its training in progress, and digests that show damage to either.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::models::Pretrained;
use crate::runner::saved::{MODEL_FILES, check_no_foreign_model, model_digest};
use crate::study::Answering;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::train::{Answerer, Fit};

/// Written last, so a folder that has it holds a finished stage.
const FINISHED: &str = "stage.json";
const PROGRESS: &str = "progress.safetensors";
/// The digest of each version of [`PROGRESS`], added before that version takes the name.
const PROGRESS_DIGESTS: &str = "progress.sha256";
const PROGRESS_DRAFT: &str = ".partial-progress.safetensors";

/// How far a stage's training has got.
#[derive(Default, Serialize, Deserialize)]
pub struct Training {
    /// Of everything that the weights depend on.
    pub digest: String,
    pub fit: Fit,
    /// The epoch whose weights are saved, and its validation F1, where there was a choice.
    pub best: Option<(usize, f64)>,
    /// Questions, and those together with the augmented ones.
    pub rows: [usize; 2],
    pub parameters: usize,
    pub seconds: f64,
    /// The digest of the saved model's files. Version 0.1.0 recorded none.
    pub model: Option<String>,
    /// The machines that have had a part in it.
    pub hardware: Option<String>,
}

pub struct Checkpoint(PathBuf);

impl Checkpoint {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// This file is made before any other and never removed, so it also marks the folder as a study's.
    fn lock_path(&self) -> PathBuf {
        self.0.with_extension("lock")
    }

    /// It is an error if the folder has a model that no study wrote.
    pub fn check_free(&self) -> Result<()> {
        check_no_foreign_model(&self.0, || self.lock_path().exists() || self.finished().is_some())
    }

    pub fn take_turn(&self) -> Result<File> {
        self.check_free()?;
        disk::create_folder(&self.0)?;
        disk::take_turn(&self.lock_path())
    }

    pub fn finished(&self) -> Option<Training> {
        disk::read_json(&self.0.join(FINISHED)).ok()
    }

    /// Whatever finished here before is about to be overwritten.
    pub fn reopen(&self) -> Result<()> {
        disk::remove(&self.0.join(FINISHED))
    }

    pub fn finish(&self, training: &Training) -> Result<()> {
        disk::write_json(&self.0.join(FINISHED), training)?;
        self.remove_progress()
    }

    /// Gives the digest of what was saved.
    pub fn save_model(&self, answerer: &Answerer<'_>, model: &Pretrained, answering: &Answering) -> Result<String> {
        answerer.export(model, answering, &self.0)?;
        model_digest(&self.0)
    }

    /// It is an error if the model's files are not those that `training` saved.
    pub fn check_model(&self, training: &Training) -> Result<()> {
        match &training.model {
            Some(saved) if *saved != model_digest(&self.0)? => {
                Err(Error::failure(format!("the model in {} has changed since it was saved", self.0.display()))
                    .help("run the study again, which trains it again"))
            }
            _ => Ok(()),
        }
    }

    pub fn warn_damaged(&self) {
        eprintln!("warning: the checkpoint {} is damaged, so its stage is trained again", self.0.display());
    }

    pub fn has_progress(&self) -> bool {
        self.0.join(PROGRESS).exists()
    }

    pub fn save_progress(&self, answerer: &Answerer<'_>, training: &Training) -> Result<()> {
        let (draft, path) = (self.0.join(PROGRESS_DRAFT), self.0.join(PROGRESS));
        answerer.save(training, &draft)?;
        let publish = || {
            let mut digests = File::options().create(true).append(true).open(self.0.join(PROGRESS_DIGESTS))?;
            digests.write_all(format!("{}\n", hash::file_digest(&draft)?).as_bytes())?;
            digests.sync_all().and_then(|()| fs::rename(&draft, &path))
        };
        publish().map_err(|error| Error::writing(&path, error))
    }

    /// Puts `answerer` where an interrupted training with this `digest` left off, if that was saved and is undamaged.
    pub fn resume(&self, answerer: &mut Answerer<'_>, digest: &str) -> Result<Option<Training>> {
        let path = self.0.join(PROGRESS);
        if let (Ok(saved), Ok(found)) = (fs::read(self.0.join(PROGRESS_DIGESTS)), hash::file_digest(&path))
            && !String::from_utf8_lossy(&saved).contains(&found)
        {
            self.warn_damaged();
            return self.remove_progress().map(|()| None);
        }
        answerer.resume(&path, |saved: &Training| saved.digest == digest)
    }

    pub fn remove_progress(&self) -> Result<()> {
        [PROGRESS, PROGRESS_DIGESTS, PROGRESS_DRAFT].iter().try_for_each(|name| disk::remove(&self.0.join(name)))
    }

    /// Removes a finished stage's own files. The folder stays if the user has put anything else in it.
    pub fn remove(&self) -> Result<()> {
        [FINISHED].iter().chain(&MODEL_FILES).try_for_each(|name| disk::remove(&self.0.join(name)))?;
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }
}
