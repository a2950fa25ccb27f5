//! The model that `save_best` keeps for a cell, and the check that it scores what its trial did.
//!
//! The model comes from training that trial a second time. The two can differ on another kind of GPU or processor,
//! or with a `command` that ignores its seed.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model_folder::{MODEL_FILES, ModelFolder};
use super::trial::Setting;
use crate::models::{Model, Reading};
use crate::nn::Device;
use crate::protocol::Job;
use crate::results::{Folder, Trial};
use crate::study::{Cell, Split, TaskKind, TrialKey};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;

/// Holds the trial's key, and so marks the folder as a study's. It is emptied when the model no longer stands for a trial.
const MARKER: &str = "trial.txt";
const CHECK: &str = "augstudy-check.json";
/// In points. A saved regression has its scale folded into its weights, which rounds its outputs differently.
const TOLERANCE: f64 = 0.005;

pub fn model_digest(folder: &Path) -> Result<String> {
    let digest = |path: PathBuf| hash::file_digest(&path).map_err(|error| Error::reading(&path, &error));
    Ok(hash::digest(MODEL_FILES.iter().map(|name| digest(folder.join(name))).collect::<Result<Vec<_>>>()?))
}

/// It is an error if `folder` has a file of a model, and is not a study's. `is_ours` is asked second, because a run on
/// another machine marks a folder before it saves a model there.
pub fn check_no_foreign_model(folder: &Path, is_ours: impl FnOnce() -> bool) -> Result<()> {
    let taken = MODEL_FILES.iter().map(|name| folder.join(name)).find(|path| disk::is_taken(path));
    taken.filter(|_| !is_ours()).map_or(Ok(()), |path| {
        Err(Error::input(format!("{} would be overwritten, and no study is known to have written it", path.display()))
            .help("move it away, or choose another folder with --results"))
    })
}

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
            eprintln!(
                "warning: the model in {} scores {self}, but its trial scored {recorded}. It was trained a second \
                 time, which can end differently on another kind of GPU or processor, or with a `command` that ignores its \
                 seed. Rounding can also move a regression's ranks. Quote the model's own scores for it.",
                folder.display()
            );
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
struct Check {
    metric: String,
    model: HeldOutScores,
    trial: HeldOutScores,
    agrees: bool,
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
        check_no_foreign_model(&self.0, || marker.exists())
    }

    /// Whether the model of this trial is here.
    pub fn holds(&self, key: &TrialKey) -> bool {
        disk::read(&self.0.join(MARKER)).is_ok_and(|name| name == key.to_string().as_bytes())
            && MODEL_FILES.iter().all(|name| self.0.join(name).exists())
    }

    /// Marks any model here as that of no trial, so that the next one takes its place.
    pub fn disown(&self) -> Result<()> {
        let marker = self.0.join(MARKER);
        if marker.exists() { disk::write(&marker, "") } else { Ok(()) }
    }

    /// Has `export` write the model of this trial into the folder.
    pub fn write(&self, key: &TrialKey, export: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.check_free(&key.cell)?;
        let folder = ModelFolder { path: &self.0, companions: &[] };
        if let Some(path) = folder.changed_file().filter(|_| folder.is_listed()) {
            return Err(Error::input(format!(
                "{} has changed since it was saved, and would be overwritten",
                path.display()
            ))
            .help("move that model's folder away, and run the study again"));
        }
        ModelFolder { companions: &[MARKER, CHECK], ..folder }
            .replace(|draft| export(draft).and_then(|()| disk::write(&draft.join(MARKER), key.to_string())))?;
        eprintln!("saved {}", self.0.display());
        Ok(())
    }

    /// Warns if the model does not score what `trial` did. It is scored once, and the outcome is kept beside it.
    pub fn check(&self, setting: &Setting<'_>, job: &Job, trial: &Trial, device: Device) -> Result<()> {
        let (path, recorded) = (self.0.join(CHECK), HeldOutScores::of(trial));
        let model = match disk::read_json::<Check>(&path) {
            Ok(check) => check.model,
            Err(_) => {
                let model = self.score(setting, job, device).map_err(|error| {
                    error.help(format!("delete the folder {}, and the next run saves it again", self.0.display()))
                })?;
                let (metric, agrees) = (trial.metric.clone(), model.agrees_with(recorded));
                disk::write_json(&path, &Check { metric, model, trial: recorded, agrees })?;
                model
            }
        };
        model.warn_unless(recorded, &self.0);
        Ok(())
    }

    /// Loads the model as `predict` does, so that a fault in saving shows too.
    fn score(&self, setting: &Setting<'_>, job: &Job, device: Device) -> Result<HeldOutScores> {
        let Setting { data, loaded, encoded, .. } = *setting;
        let reading = Reading { questions: data.dataset.task == TaskKind::Qa, ..Reading::default() };
        let saved = Model::load(&self.0.to_string_lossy(), None, reading)?;
        let (mut model, metric) = (encoded.open(&saved, device, loaded.training.precision)?, data.setup.metric);
        let fold = data.sample(job.sample, job.key.cell.size)?.fold;
        let parts = setting.held_out(job, fold.as_deref());
        let mut on = |split: Split| -> Result<Option<f64>> {
            let Some(part) = parts.iter().find(|part| part.split == split) else { return Ok(None) };
            let scores = model.judge_new(&part.examples, metric)?.map(|judged| judged.scores).unwrap_or_default();
            Ok(scores.into_iter().find(|(own, _)| *own == metric).map(|(_, score)| score))
        };
        Ok(HeldOutScores { validation: on(Split::Validation)?, test: on(Split::Test)? })
    }
}
