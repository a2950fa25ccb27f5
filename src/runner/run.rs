//! The `run` command.

use super::progress::Failures;
use super::queue::Queue;
use super::saved::Saved;
use super::session::Session;
use super::trial::Store;
use super::worker::{Stop, Worker};
use super::{devices, extras, final_model};
use crate::options::{Phase, RunOptions};
use crate::results::{Folder, Results};
use crate::study::Study;
use crate::system::error::Result;
use crate::system::threads;

impl Study {
    /// Runs or resumes the study, with progress on standard error.
    ///
    /// A trial that fails is recorded, the rest go on, and [`crate::Summary::is_held_up`] then says so. A failure is an
    /// error where no summary would show it, as in a run that stops after a phase.
    pub fn run(&self, options: &RunOptions) -> Result<Results> {
        let (folder, stop) = (Folder::at(&options.results.join(&self.name)), &Stop::new(options));
        let (prepared, devices) = devices::prepare(self, &folder, options)?;
        let session = Session::new(&prepared, &folder, options)?;
        session.trainer.check(&session.share)?;
        folder.discard(session.trainer.manifest(), &options.redo)?;
        for cell in session.share.cells.iter().filter(|cell| options.redo.contains(&cell.augmentation)) {
            Saved::of(&folder, cell).disown()?;
        }
        let (stored, journal) = folder.begin(session.manifest(&devices))?;
        let devices = devices::workers(&session, &devices, options.jobs);
        let workers: Vec<Worker<'_>> =
            devices.iter().map(|&device| Worker { device, journal: &journal, stop }).collect();
        let train = || -> Result<Failures> {
            extras::store(&prepared, &folder, session.trainer.extras(&session.share)?)?;
            if options.until == Some(Phase::Prepare) {
                return Ok(Failures::default());
            }
            let queue = Queue::new(&session, stored, workers.len(), options.until);
            threads::each(&workers, |&worker| {
                queue.work(worker);
                Ok(())
            })?;
            let (best, failures) = queue.close()?;
            if options.until.is_none() && !stop.is_due() {
                session
                    .trainer
                    .finish(&best, workers[0])
                    .or_else(|error| if stop.is_due() { Ok(()) } else { Err(error) })?;
            }
            if let Some(target) = options.save.as_ref().filter(|_| !stop.is_interrupted()) {
                // The time limit is for the study, and not for the model that it leads to.
                let (store, stop) =
                    (Store { folder: folder.path(), manifest: session.trainer.manifest() }, &stop.without_limit());
                final_model::save(
                    &prepared,
                    &Results::open(folder.path())?,
                    target,
                    store,
                    Worker { stop, ..workers[0] },
                )?;
            }
            Ok(failures)
        };
        let outcome = train();
        drop(journal);
        let folded = folder.fold();
        let failures = outcome.and_then(|failures| folded.map(|()| failures))?;
        let results = Results::open(folder.path())?;
        match failures.into_error().filter(|_| !options.keep_going) {
            Some(error) if options.until.is_some() || !results.summary()?.is_held_up() => Err(error),
            _ => Ok(results),
        }
    }
}
