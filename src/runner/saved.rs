//! The model that `save_best` keeps for a cell, and the check that it scores what its trial did.
//!
//! The model comes from training that trial a second time. The two can differ on another kind of GPU or processor,
//! or with a `command` that ignores its seed.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model_folder::ModelFolder;
use crate::results::{Folder, Trial};
use crate::study::{Cell, MODEL_FILES, TrialKey};
use crate::system::error::{Error, Result};
use crate::system::{disk, messages};

/// Holds the trial's key, and so marks the folder as a study's. It is emptied when the model no longer stands for a trial.
const MARKER: &str = "trial.txt";
const CHECK: &str = "augstudy-check.json";
/// In points. A saved regression has its scale folded into its weights, which rounds its outputs differently.
const TOLERANCE: f64 = 0.005;

/// A model's two scores.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HeldOutScores {
    validation: Option<f64>,
    test: Option<f64>,
}

impl HeldOutScores {
    pub fn of(trial: &Trial) -> Self {
        Self { validation: trial.validation, test: trial.test }
    }

    fn agrees_with(self, other: Self) -> bool {
        let agree = |a: Option<f64>, b: Option<f64>| a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= TOLERANCE);
        agree(self.validation, other.validation) && agree(self.test, other.test)
    }

    /// Warns unless these scores, of the model in `folder`, are those that its trial `recorded`.
    pub fn warn_unless(self, recorded: Self, folder: &Path) {
        if !self.agrees_with(recorded) {
            messages::warn(format_args!(
                "the model in {} scores {self}, but its trial scored {recorded}. It was trained a second \
                 time, which can end differently on another kind of GPU or processor, or with a `command` that ignores its \
                 seed. Rounding can also move a regression's ranks. Quote the model's own scores for it.",
                folder.display()
            ));
        }
    }
}

impl fmt::Display for HeldOutScores {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [validation, test] =
            [self.validation, self.test].map(|score| score.map_or("nothing".into(), |score| format!("{score:.2}")));
        write!(out, "{validation} on validation and {test} on test")
    }
}

/// What is kept beside a model once it has been checked.
#[derive(Serialize, Deserialize)]
pub struct Check {
    metric: String,
    model: HeldOutScores,
    trial: HeldOutScores,
    agrees: bool,
}

impl Check {
    pub fn new(metric: &str, model: HeldOutScores, trial: HeldOutScores) -> Self {
        Self { metric: metric.into(), model, trial, agrees: model.agrees_with(trial) }
    }
}

/// The folder of a cell's best model.
pub struct Saved(PathBuf);

impl Saved {
    pub fn of(results: &Folder, cell: &Cell) -> Self {
        Self(results.path().join("checkpoints").join(cell.to_string()))
    }

    /// It is an error if saving a model here would replace a file that no study wrote.
    pub fn check_free(&self, cell: &Cell) -> Result<()> {
        let marker = self.0.join(MARKER);
        let is_key = |text: Vec<u8>| text.is_empty() || text.starts_with(format!("{cell}/").as_bytes());
        if disk::is_taken(&marker) && !disk::read(&marker).is_ok_and(is_key) {
            return Err(Error::input(format!("{} would be overwritten, and it names no trial", marker.display()))
                .help("move it away, or choose another folder with --results"));
        }
        let taken = MODEL_FILES.iter().map(|name| self.0.join(name)).find(|path| disk::is_taken(path));
        // The marker is sought second, because a run on another machine may be saving a model here.
        match taken.filter(|_| !marker.exists()) {
            Some(path) => Err(Error::input(format!(
                "{} would be overwritten, and no study is known to have written it",
                path.display()
            ))
            .help("move it away, or choose another folder with --results")),
            None => Ok(()),
        }
    }

    /// Whether the model of this trial is here.
    pub fn holds(&self, key: &TrialKey) -> bool {
        disk::read(&self.0.join(MARKER)).is_ok_and(|name| name == key.to_string().as_bytes())
            && ModelFolder { path: &self.0, companions: &[] }.is_whole()
    }

    /// Marks any model here as that of no trial, so that the next one takes its place.
    pub fn disown(&self) -> Result<()> {
        let marker = self.0.join(MARKER);
        if marker.exists() { disk::write(&marker, "") } else { Ok(()) }
    }

    /// Has `train` write the model of this trial into a folder. It gives the model's check, or none if there is no model,
    /// and something more that is passed on.
    pub fn write<T>(&self, key: &TrialKey, train: impl FnOnce(&Path) -> Result<(Option<Check>, T)>) -> Result<T> {
        self.check_free(&key.cell)?;
        let folder = ModelFolder { path: &self.0, companions: &[MARKER, CHECK] };
        if let Some(path) = folder.changed_file(&[MARKER, CHECK]).filter(|_| folder.is_listed()) {
            return Err(Error::input(format!(
                "{} has changed since it was saved, and would be overwritten",
                path.display()
            ))
            .help("move that model's folder away, and run the study again"));
        }
        let draft = folder.draft()?;
        let (check, more) = train(draft.path())?;
        if let Some(check) = check {
            disk::write_json(&draft.path().join(CHECK), &check)?;
            disk::write(&draft.path().join(MARKER), key.to_string())?;
            folder.replace(draft)?;
            messages::status(format_args!("saved {}", self.0.display()));
        }
        Ok(more)
    }

    /// Warns if the model of this trial is here, and did not score what the trial did.
    pub fn warn_if_unlike(&self, key: &TrialKey) {
        if let Some(check) = disk::read_json::<Check>(&self.0.join(CHECK)).ok().filter(|_| self.holds(key)) {
            check.model.warn_unless(check.trial, &self.0);
        }
    }
}
