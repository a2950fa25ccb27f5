//! The text that a study withheld from its results, read again from its data.

use super::prepare::Prepared;
use super::session::Session;
use crate::options::RunOptions;
use crate::results::{Folder, Results};
use crate::study::Study;
use crate::system::error::{Error, Result};

impl Results {
    /// These results with the excerpts that `store_text = false` left out. It is an error unless `study` and its data
    /// are those that the trials were made from. Their report goes under `with-text`, and keeps itself out of git.
    pub fn with_text(mut self, study: &Study) -> Result<Self> {
        if study.name != self.name() {
            return Err(Error::input(format!("the study {} did not make the results {}", study.name, self.name()))
                .help("give the results' own study file"));
        }
        let options = RunOptions { device: "cpu".into(), ..RunOptions::default() };
        let (mut prepared, nowhere) = (Prepared::new(study, Some(&self.manifest), &options)?, Folder::at("".as_ref()));
        if prepared.models.is_empty() {
            prepared.stand_in()?;
        }
        prepared.describe();
        let Session { executor, share, .. } = Session::new(&prepared, &nowhere, &options)?;
        executor.manifest().check_continues(&self.manifest, &self.trials, false)?;
        self.extras.absorb(executor.extras(&share)?);
        self.with_text = true;
        Ok(self)
    }
}
