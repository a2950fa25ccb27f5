//! What comes before a study's trials: it is loaded, and gets its model, its plan and its devices.

use super::devices::select;
use super::final_model;
use super::prepare::Prepared;
use super::session::Session;
use crate::options::RunOptions;
use crate::results::Folder;
use crate::study::Study;
use crate::system::device::Device;
use crate::system::error::{Error, Result};
use crate::system::stop::Stop;
use crate::system::threads::cores;
use crate::system::{disk, messages};

/// About the multiply-adds to embed a sentence, for each of an encoder's parameters. Half of those are usually its vocabulary.
const EMBEDDING_WORK: f64 = 10.0;

impl<'a> Prepared<'a> {
    /// Loads a study that is to go on from whatever `folder` holds. With the `stop` of a run, a new study gets its model and
    /// its plan.
    pub fn for_folder(study: &'a Study, folder: &Folder, options: &RunOptions, stop: Option<&Stop>) -> Result<Self> {
        let stored = folder.manifest()?;
        let mut prepared = Self::new(study, stored.as_ref(), options)?;
        match stop {
            _ if !prepared.models.is_empty() => {}
            None => prepared.stand_in()?,
            Some(_) if options.shard.is_some() => {
                return Err(Error::input(
                    "the model \"auto\" has yet to be chosen, and shards could choose differently",
                )
                .help("first run the study with --until prepare and without --shard, into the same folder"));
            }
            Some(stop) => {
                // A fault in these should not cost the minutes of a race.
                disk::check_writable(folder.path())?;
                options.save.as_ref().map_or(Ok(()), |target| final_model::check(&prepared, target))?;
                prepared.run_race(&options.device, stop)?;
            }
        }
        if let Some(stop) = stop.filter(|_| stored.is_none() && options.shard.is_none()) {
            let devices = select(&options.device, f64::INFINITY, 1)?;
            prepared.shrink(prepared.fit_to(options, stop, &devices)?);
        }
        prepared.describe();
        prepared.settle_tunings(folder, stored.as_ref().map(|stored| &stored.study), !options.redo.is_empty())?;
        Ok(prepared)
    }
}

/// Loads a study and prints its notes. Its devices depend on the size of the whole of it, so that shards and resumed
/// runs agree. A run has a `stop`, and chooses its model and its plan if they are open.
pub fn prepare<'a>(
    study: &'a Study,
    folder: &Folder,
    options: &RunOptions,
    stop: Option<&Stop>,
) -> Result<(Prepared<'a>, Vec<Device>)> {
    let name = options.device.as_str();
    // A device that is not there is reported before any download.
    select(name, 0.0, 1)?;
    let mut prepared = Prepared::for_folder(study, folder, options, stop)?;
    let stop = &stop.cloned().unwrap_or_default();
    prepared.datasets.iter_mut().for_each(|data| data.stop = stop.clone());
    let (mut work, mut trials) = (0.0, 1);
    if name == "auto" && cfg!(feature = "cuda") {
        let whole = Session::new(&prepared, folder, &RunOptions::default())?;
        for &part in &whole.share.parts {
            let agenda = whole.planner.agenda(part, &[], 1);
            (work, trials) = (work + whole.cost_left(&agenda), trials + agenda.due.len());
        }
        let texts: usize = prepared.datasets.iter().map(|data| data.split.train.examples.len()).sum();
        let frozen = prepared.models.iter().filter(|loaded| loaded.setup.embeds());
        work += frozen.map(|loaded| (texts * loaded.setup.parameters) as f64 * EMBEDDING_WORK).sum::<f64>();
    }
    let has_networks = prepared.models.iter().any(|loaded| loaded.setup.linear.is_none() || loaded.setup.embeds());
    let devices = if has_networks { select(name, work, cores().min(trials))? } else { vec![Device::Cpu] };
    prepared.settle_precision(folder, &devices)?;
    prepared.notes.iter().for_each(messages::note);
    if prepared.has_users_code() {
        let cells = Session::new(&prepared, folder, options)?.share.cells;
        prepared.look_for_edits(&cells, &stop.without_limit())?;
    }
    Ok((prepared, devices))
}
