//! Training that is saved now and then, so that an interrupted trial goes on from where it was.

use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::batches::Order;
use super::learner::{Fit, Learner};
use super::recipe::Recipe;
use super::task::{Item, Task};
use crate::study::Training;
use crate::system::error::{Error, Result};
use crate::system::messages;
use crate::system::{disk, hash, machine};
use crate::train::{Checkpoint, Context, Trained};

const PROGRESS: &str = "progress.safetensors";
/// The digest of each version of [`PROGRESS`], added before that version takes the name.
const PROGRESS_DIGESTS: &str = "progress.sha256";
const PROGRESS_DRAFT: &str = ".partial-progress.safetensors";
/// A run that is stopped saves a trial that has trained for so many seconds since it was last saved.
const WORTH_SAVING: f64 = 20.0;

/// How far a trial's training has got.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrainingState {
    /// The digest of everything that the weights depend on.
    pub digest: String,
    pub fit: Fit,
    /// The epoch whose weights are kept, and its validation score, where there was a choice.
    pub best: Option<(usize, f64)>,
    /// The labelled examples, and those together with the added rows.
    pub rows: [usize; 2],
    pub parameters: usize,
    pub seconds: f64,
    /// The digest of the kept model's files.
    pub model: Option<String>,
    /// The machines that have had a part in it.
    pub hardware: Option<String>,
}

impl TrainingState {
    /// What a trial records of its training, which began in this run at `started`. `requested` are the model's settings.
    pub fn outcome(self, requested: &Training, started: Instant) -> Trained {
        Trained {
            diverged: self.fit.diverged,
            steps: Some(self.fit.steps as u32),
            settings: self.fit.lowered_micro_batch(requested).into_iter().collect(),
            seconds: Some((self.seconds, (self.seconds - started.elapsed().as_secs_f64()).max(0.0))),
            hardware: self.hardware,
            losses: self.fit.curve,
            ..Trained::default()
        }
    }
}

impl Checkpoint {
    /// Trains to the end: from the saved state if that has the digest of `fresh`, and otherwise from `fresh`.
    pub(super) fn train<T: Task>(
        &self,
        learner: &mut Learner<T>,
        set: (&[Item<'_, T::Input>], &Order),
        recipe: &Recipe,
        (fresh, context): (TrainingState, &Context<'_>),
        mut after_epoch: impl FnMut(&mut Learner<T>, &mut TrainingState) -> Result<()>,
    ) -> Result<TrainingState> {
        // These are removed only at the end, because until then one may belong to another run of the same trial.
        let abandoned = disk::starting_with(&self.folder, disk::DRAFT)?;
        let resumed = self.resume(learner, &fresh.digest)?;
        resumed
            .iter()
            .for_each(|saved| messages::status(format_args!("{}: going on from step {}", self.name, saved.fit.steps)));
        let (mut state, mut saved) = (resumed.unwrap_or(fresh), Instant::now());
        state.hardware = machine::join(state.hardware.as_deref().into_iter().chain(context.hardware));
        state.fit = learner.train(set, recipe, state.fit.clone(), |learner, fit, ends_epoch| {
            state.fit.clone_from(fit);
            if ends_epoch {
                after_epoch(learner, &mut state)?;
            }
            let (unsaved, go_on) = (saved.elapsed().as_secs_f64(), context.stop.check());
            if unsaved >= self.seconds || go_on.is_err() && unsaved >= WORTH_SAVING {
                (state.seconds, saved) = (state.seconds + unsaved, Instant::now());
                self.save(learner, &state)?;
            }
            go_on
        })?;
        state.seconds += saved.elapsed().as_secs_f64();
        abandoned.iter().try_for_each(|path| disk::remove(path))?;
        Ok(state)
    }

    pub fn warn_damaged(&self) {
        messages::warn(format_args!("the checkpoint {} is damaged, so it is trained again", self.folder.display()));
    }

    pub fn has_progress(&self) -> bool {
        self.folder.join(PROGRESS).exists()
    }

    pub fn remove_progress(&self) -> Result<()> {
        [PROGRESS, PROGRESS_DIGESTS, PROGRESS_DRAFT].iter().try_for_each(|name| disk::remove(&self.folder.join(name)))
    }

    /// Removes the folder too, which is there only if the training was long enough to be saved.
    pub fn remove(&self) -> Result<()> {
        self.remove_progress().map(|()| drop(fs::remove_dir(&self.folder)))
    }

    fn save<T: Task>(&self, learner: &Learner<T>, state: &TrainingState) -> Result<()> {
        let (draft, path) = (self.folder.join(PROGRESS_DRAFT), self.folder.join(PROGRESS));
        disk::create_folder(&self.folder)?;
        learner.save(state, &draft)?;
        let publish = || {
            let mut digests = File::options().create(true).append(true).open(self.folder.join(PROGRESS_DIGESTS))?;
            digests.write_all(format!("{}\n", hash::file_digest(&draft)?).as_bytes())?;
            digests.sync_all().and_then(|()| fs::rename(&draft, &path))
        };
        // A draft that is gone was taken by another run of the same trial.
        publish().or_else(|error| if disk::is_gone(&error) { Ok(()) } else { Err(Error::writing(&path, error)) })
    }

    fn resume<T: Task>(&self, learner: &mut Learner<T>, digest: &str) -> Result<Option<TrainingState>> {
        let path = self.folder.join(PROGRESS);
        if let (Ok(saved), Ok(found)) = (fs::read(self.folder.join(PROGRESS_DIGESTS)), hash::file_digest(&path))
            && !String::from_utf8_lossy(&saved).contains(&found)
        {
            self.warn_damaged();
            return self.remove_progress().map(|()| None);
        }
        learner.resume(&path, |saved: &TrainingState| saved.digest == digest)
    }
}
