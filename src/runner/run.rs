//! The `run` command.

use super::progress::Failures;
use super::queue::Queue;
use super::saved::Saved;
use super::session::Session;
use super::trial::Store;
use super::worker::Worker;
use super::{devices, extras, final_model};
use crate::options::{Phase, RunOptions};
use crate::results::{Folder, Results};
use crate::study::Study;
use crate::system::error::Result;
use crate::system::stop::Stop;
use crate::system::threads;

impl Study {
    /// Runs or resumes the study, with progress on standard error.
    ///
    /// A trial that fails is recorded, the rest go on, and [`crate::Summary::is_held_up`] then says so. A failure is an
    /// error where no summary would show it, as in a run that stops after a phase.
    pub fn run(&self, options: &RunOptions) -> Result<Results> {
        self.run_and(options, |_| Ok(()))
    }

    /// As [`Self::run`]. `answer` gets the results before the model of [`RunOptions::save`] is trained, which may take
    /// long, or fail.
    pub fn run_and(&self, options: &RunOptions, answer: impl FnOnce(&Results) -> Result<()>) -> Result<Results> {
        let folder = Folder::at(&options.results.join(&self.name));
        let stop = &Stop::new(options.minutes, options.interrupt.clone());
        let (mut prepared, devices) = devices::prepare(self, &folder, options)?;
        prepared.datasets.iter_mut().for_each(|data| data.stop = stop.clone());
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
            let found = match session.trainer.extras(&session.share) {
                Err(_) if stop.is_due() => extras::of_datasets(&prepared, &Vec::from_iter(&session.share.cells)),
                found => found?,
            };
            extras::store(&prepared, &folder, found)?;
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
            Ok(failures)
        };
        let outcome = train();
        // The journal is closed here, unless the final model has yet to be trained.
        let saving = options.save.as_ref().zip(Some(journal));
        let folded = folder.fold();
        let failures = outcome.and_then(|failures| folded.map(|()| failures))?;
        let results = Results::open(folder.path())?;
        if let Some(error) = failures.into_error().filter(|_| !options.keep_going)
            && (options.until.is_some() || !results.summary()?.is_held_up())
        {
            return Err(error);
        }
        answer(&results)?;
        if let Some((target, journal)) = &saving {
            let store = Store { folder: folder.path(), manifest: session.trainer.manifest() };
            let worker = Worker { device: devices[0], journal, stop: &stop.without_limit() };
            match worker.stop.check().and_then(|()| final_model::save(&prepared, &results, target, store, worker)) {
                Err(_) if stop.is_interrupted() => eprintln!("note: no model was saved; the same command goes on"),
                saved => saved?,
            }
        }
        Ok(results)
    }
}
