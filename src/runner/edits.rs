//! Notices an edit of a user's own augmenter or trainer by what it gives, wherever among its files the edit was made.
//!
//! Code that ignores its seeds gives something else every time. Only the files that its command names can then show an edit.

use super::assignment::Texts;
use super::prepare::Prepared;
use super::trial::{Setting, Training};
use super::worker::Worker;
use crate::augment::Row;
use crate::results::{Basis, Output};
use crate::study::{Cell, Method};
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::system::{hash, machine, messages};

/// A trainer that takes a number of steps is tried with at most so many.
const FEW_STEPS: f64 = 20.0;

fn digest(rows: &[Row]) -> String {
    hash::digest(rows.iter().map(|row| format!("{} {:?} {:?}", row.source, row.example.text, row.example.text_b)))
}

impl Prepared<'_> {
    pub fn has_users_code(&self) -> bool {
        self.study.arms.iter().any(|arm| arm.method == Method::Command)
            || self.models.iter().any(|model| model.is_users_own())
    }

    /// Tries the user's own code among `cells`, and records the digest of what it gives in place of the stored one.
    pub fn look_for_edits(&mut self, cells: &[Cell], stop: &Stop) -> Result<()> {
        self.try_augmenters(cells)?;
        let own = self.models.iter().filter(|loaded| loaded.is_users_own()).map(|loaded| &loaded.setup.name);
        let firsts: Vec<&Cell> = own.filter_map(|model| cells.iter().find(|cell| cell.model == *model)).collect();
        firsts.into_iter().try_for_each(|cell| self.try_trainer(cell, stop))
    }

    /// Has the trainer of `cell` train briefly on one sample. Another processor may round differently, so predictions are
    /// set only against those that were made on the same kind of machine.
    fn try_trainer(&mut self, cell: &Cell, stop: &Stop) -> Result<()> {
        let (setting, place) =
            (Setting::of(self, cell), format!("{} on {}", cell.dataset, machine::describe(&[Device::Cpu])));
        let stored = self.predictions.get(&cell.model).and_then(|all| all.get(&place));
        let stored = stored.filter(|stored| setting.data.sample(0, stored.size).is_ok()).cloned();
        let size = stored.as_ref().map_or(setting.data.setup.sizes[0], |stored| stored.size);
        let (rows, mut config) =
            (setting.data.sample(0, size)?, setting.loaded.setup.search.draw(&setting.data.stream, 0));
        config.epochs = config.epochs.map(|_| 1.0);
        config.extend(config.get("steps").map(|steps| ("steps", steps.min(FEW_STEPS))));
        let parts: Vec<_> = setting.data.parts(rows.fold.as_deref()).take(1).collect();
        let texts = Texts::of(setting.data, &parts);
        let predict = || -> Result<Output> {
            let training = Training::new(&rows, &config, setting.data.stream.child("edits"), &texts);
            let trained = setting.train(training, Worker { device: Device::Cpu, journal: None, stop })?;
            Ok(Output {
                size,
                digest: hash::digest([format!("{:?} {:?}", trained.predictions, trained.probabilities)]),
            })
        };
        let output = predict()?;
        let is_erratic = stored.as_ref().is_some_and(|stored| *stored != output) && predict()? != output;
        if is_erratic {
            messages::note(format_args!(
                "the trainer {} predicts otherwise each time, so only an edit of a file that its command names is noticed",
                cell.model
            ));
        } else {
            self.predictions.entry(cell.model.clone()).or_default().insert(place, output);
        }
        if is_erratic || stored.is_none() {
            self.unchanged_files.remove(&Basis::Model(&cell.model).key());
        }
        Ok(())
    }

    /// Has each command among the arms of `cells` write its rows for one sample of each dataset.
    fn try_augmenters(&mut self, cells: &[Cell]) -> Result<()> {
        let arms = self.study.arms.iter().zip(&self.augmenters).filter(|_| self.study.boba.is_none());
        for (arm, augmenter) in arms.filter(|(arm, _)| arm.method == Method::Command) {
            let is_wanted =
                |name: &String| cells.iter().any(|cell| cell.augmentation == arm.name && cell.dataset == *name);
            for data in self.datasets.iter().filter(|data| is_wanted(&data.setup.name)) {
                let stored = self.outputs.get(&arm.name).and_then(|outputs| outputs.get(&data.setup.name));
                let stored = stored.filter(|stored| data.sample(0, stored.size).is_ok()).cloned();
                let (size, config) = (data.setup.sizes[0], self.fullest_config(arm, data));
                let write = |size| data.rows((arm, augmenter.as_ref()), size, (0, 0), &config);
                let size = stored.as_ref().map_or(size, |stored| stored.size);
                let rows = write(size)?;
                let output = Output { size, digest: digest(&rows.added) };
                if stored.is_some_and(|stored| stored != output) && digest(&write(size)?.added) != output.digest {
                    messages::note(format_args!(
                        "the arm {} writes other rows each time, so only an edit of a file that its command names is \
                         noticed; after another edit, use --redo",
                        arm.name
                    ));
                    self.unchanged_files.remove(&Basis::Arm(&arm.name).key());
                } else {
                    self.outputs.entry(arm.name.clone()).or_default().insert(data.setup.name.clone(), output);
                }
                self.drawn.insert((data.setup.name.clone(), arm.name.clone(), size), rows);
            }
        }
        Ok(())
    }
}
