//! Notices an edit of a user's command by what the command writes, wherever among its files the edit was made.

use super::prepare::Prepared;
use crate::augment::Row;
use crate::results::Output;
use crate::study::{Cell, Method};
use crate::system::error::Result;
use crate::system::hash;

fn digest(rows: &[Row]) -> String {
    hash::digest(rows.iter().map(|row| format!("{} {:?} {:?}", row.source, row.example.text, row.example.text_b)))
}

impl Prepared<'_> {
    /// Has each command among the arms of `cells` write its rows for one sample of each dataset, and records their digest
    /// in place of the stored one.
    ///
    /// A command that ignores its seeds writes other rows every time. Only the files that it names can then show an edit.
    pub fn try_commands(&mut self, cells: &[Cell]) -> Result<()> {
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
                    eprintln!(
                        "note: the arm {} writes other rows each time, so only an edit of a file that its command names is \
                         noticed; after another edit, use --redo",
                        arm.name
                    );
                    self.unchanged_files.remove(&arm.name);
                } else {
                    self.outputs.entry(arm.name.clone()).or_default().insert(data.setup.name.clone(), output);
                }
                self.drawn.insert((data.setup.name.clone(), arm.name.clone(), size), rows);
            }
        }
        Ok(())
    }
}
