//! Reads a dataset from the files that a user or a study names.

use std::path::PathBuf;

use super::dataset::{Dataset, Labels};
use super::example::tidy;
use super::gather::Gatherer;
use super::{catalogue, locate, unlabelled};
use crate::options::{Layout, TaskKind, name_of};
use crate::study::DatasetSpec;
use crate::system::error::{Error, Result};

impl Dataset {
    /// `paths` are files, folders or `hf://` addresses, or one name from the catalogue.
    pub fn read(paths: &[PathBuf], layout: &Layout, labels: Labels) -> Result<Self> {
        let spec = DatasetSpec { paths: paths.into(), layout: layout.clone(), ..DatasetSpec::default() };
        let dataset = Self::gather(&spec, labels)?;
        if labels == Labels::Optional {
            dataset.check_supported("augmented")?;
        }
        Ok(dataset)
    }

    /// A study's dataset. Its sets are the main files, the validation files, the test files, and then each domain's.
    pub fn of(spec: &DatasetSpec) -> Result<Self> {
        let mut dataset = Self::gather(spec, Labels::Required)?;
        dataset.check_supported("studied")?;
        if dataset.task == TaskKind::Qa {
            let read = |paths: &[PathBuf]| Self::read(paths, &Layout::default(), Labels::Required);
            unlabelled::label_test(&mut dataset, spec, read)?;
        }
        Ok(dataset)
    }

    fn check_supported(&self, verb: &str) -> Result<()> {
        let remedy = match self.task {
            TaskKind::MultiLabel => "to treat each set of labels as one class, set --task classification",
            TaskKind::Tagging => "give texts that have one label each, or questions",
            _ => return Ok(()),
        };
        Err(Error::input(format!("the task is {}, which can be inspected but not yet {verb}", name_of(&self.task)))
            .found(self.readings.first().cloned().unwrap_or_default())
            .help(remedy))
    }

    fn gather(spec: &DatasetSpec, labels: Labels) -> Result<Self> {
        let located = locate::locate(spec)?;
        let mut gatherer = Gatherer::new(&located.layout, labels);
        located.built_in.map_or(Ok(()), |(name, bytes)| gatherer.add_bytes(name, bytes.to_vec()))?;
        for (paths, encoding) in located.sets.iter().zip(&located.encodings) {
            gatherer.add_set(paths, *encoding)?;
        }
        let mut dataset = gatherer.finish()?;
        dataset.files = located.sets.concat();
        if let Some(entry) = located.entry {
            dataset.pool = entry.pool;
            if entry.by_first_text && dataset.groups.is_empty() {
                dataset.groups = dataset.examples.iter().map(|example| tidy(&example.text).to_lowercase()).collect();
            }
        }
        dataset.notes.extend(located.notes.into_iter().chain(catalogue::phrase_warning(&dataset.examples)));
        Ok(dataset)
    }
}
