//! The reasons to refuse a study before it trains. `run`, `plan` and `submit` share them, so they agree.

use super::boba::Stages;
use super::prepare::Prepared;
use super::saved::Saved;
use super::{Phase, RunOptions, extras};
use crate::results::Folder;
use crate::study::{Cell, Method, Slot, Study, TrialKey};
use crate::system::error::{Error, Result};
use crate::text::prose::{count, counted};

/// A run and a report hold every trial in memory. The study of Longpre et al. has 28,890.
const MOST_TRIALS: usize = 1_000_000;

/// It is an error if the run is to stop after a phase that the study does not have.
pub fn phase(study: &Study, options: &RunOptions) -> Result<()> {
    options.until.filter(|phase| !Phase::of(study).contains(phase)).map_or(Ok(()), |phase| {
        let phases: Vec<String> = Phase::of(study).iter().map(|phase| phase.name()).collect();
        Err(Error::unknown("phase of this study", &phase.name(), &phases))
    })
}

/// Checks what needs the data and the models, for this run's share of the study. A study of BoBA has `stages`.
pub fn before_writing(
    prepared: &Prepared<'_>,
    stages: Option<&Stages<'_>>,
    folder: &Folder,
    options: &RunOptions,
) -> Result<()> {
    if let Some(stages) = stages {
        let seeds = stages.design.seeds;
        size((stages.design.stages.len(), "stage"), seeds as usize, "lower `seeds`, or choose fewer `variants`")?;
        return stages.check_free(&options.share(0..seeds));
    }
    let (cells, protocol) = (&prepared.design.cells, &prepared.design.protocol);
    let help = "lower `configs`, `repeats` or the seeds under [protocol], or split it into several studies";
    size((cells.len(), "cell"), protocol.trials().saturating_mul(protocol.repeats as usize), help)?;
    for cell in options.share(cells) {
        if prepared.study.save_best {
            Saved::of(folder, cell).check_free(cell)?;
        }
        ready_made_rows(prepared, cell)?;
    }
    Ok(())
}

fn size((parts, noun): (usize, &str), each: usize, help: &str) -> Result<()> {
    let trials = parts.saturating_mul(each);
    if trials <= MOST_TRIALS {
        return Ok(());
    }
    Err(Error::input(format!("the study has {} trials, and the most is {}", count(trials), count(MOST_TRIALS)))
        .found(format!("{} of {} each", counted(parts, noun), counted(each, "trial")))
        .help(help))
}

/// It is an error if a file of rows has too few for any of the cell's samples, at the largest dose that is drawn for it.
fn ready_made_rows(prepared: &Prepared<'_>, cell: &Cell) -> Result<()> {
    let (setting, protocol) = (prepared.setting(cell), &prepared.design.protocol);
    for repeat in (0..protocol.repeats).filter(|_| setting.arm.method == Method::File) {
        let keys =
            (0..protocol.configs).map(|config| TrialKey { cell: cell.clone(), repeat, slot: Slot::new(config, 0) });
        let largest =
            keys.map(|key| (setting.config(&key).dose.unwrap_or_default(), key)).max_by(|a, b| a.0.total_cmp(&b.0));
        largest.map(|(_, key)| setting.rows(&key)).transpose()?;
    }
    Ok(())
}

/// Tries the augmenters of `cells` as a run does before its first trial. Those that translate are left out, because
/// that can take hours; their models have been loaded already.
pub fn augmenters(prepared: &Prepared<'_>, cells: &[&Cell]) -> Result<()> {
    let is_quick = |cell: &&Cell| {
        let arm = prepared.setting(cell).arm;
        arm.method != Method::Bt && arm.settings.back_translation.is_none_or(|chance| chance == 0.0)
    };
    extras::of(prepared, &cells.iter().copied().filter(is_quick).collect::<Vec<_>>()).map(drop)
}
