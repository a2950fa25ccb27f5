//! What needs a cell's best model. No weights are kept during a study, so that one trial is trained again.

use super::extras::Draws;
use super::labels::tokenize;
use super::prepare::Prepared;
use super::saved::Saved;
use super::task::Work;
use crate::nn::Device;
use crate::results::Folder;
use crate::results::extras::{Agreement, Extras};
use crate::study::{BASELINE, TaskKind, TrialKey};
use crate::system::error::Result;

/// Saves and checks each of the `best` trials' models if the study asks for it, and has the baseline judge each arm's
/// rows.
pub fn finish(
    prepared: &Prepared<'_>,
    folder: &Folder,
    best: &[TrialKey],
    draws: &Draws,
    device: Device,
) -> Result<()> {
    train_again(prepared, folder, best, draws, device)?;
    if !prepared.study.save_best {
        return Ok(());
    }
    let (_, trials) = folder.contents()?;
    let best = best.iter().filter_map(|key| trials.binary_search_by(|trial| trial.key.cmp(key)).ok());
    for trial in best.map(|place| &trials[place]) {
        let (cell, saved) = (&trial.key.cell, Saved::of(folder, &trial.key.cell));
        if saved.holds(&trial.key) {
            saved.check(&prepared.setting(cell), trial, device)?;
        }
    }
    Ok(())
}

fn train_again(
    prepared: &Prepared<'_>,
    folder: &Folder,
    best: &[TrialKey],
    draws: &Draws,
    device: Device,
) -> Result<()> {
    let stored = Extras::read(folder.path())?;
    for key in best {
        let (cell, name, setting) = (&key.cell, key.to_string(), prepared.setting(&key.cell));
        let (dataset, saved) = (&setting.data.dataset, Saved::of(folder, cell));
        let save = prepared.study.save_best && !saved.holds(key);

        let draws: Vec<_> = draws.iter().filter(|((of, _), rows)| *of == cell.dataset && !rows.is_empty()).collect();
        let judged = stored.agreement.get(&cell.dataset).and_then(|models| models.get(&cell.model));
        let judged = judged.is_some_and(|judged| {
            judged.trial == name && draws.iter().all(|((_, arm), _)| judged.shares.contains_key(arm))
        });
        let is_judge = cell.augmentation == BASELINE
            && cell.size == setting.data.setup.sizes[0]
            && dataset.task == TaskKind::Classification;
        let judge = is_judge && !judged && !draws.is_empty();
        if !save && !judge {
            continue;
        }

        let rows = setting.rows(key)?;
        let diverged = || eprintln!("warning: the best trial of {cell} diverged, so it has no model to use");
        let task = match &setting.task.work {
            Work::Labels(task) => task,
            Work::Answers(task) => {
                match task.fit(&setting, key, &rows, device)? {
                    (_, fit) if fit.diverged => diverged(),
                    (answerer, _) => {
                        let model = super::answers::pretrained(&setting.loaded.model)?;
                        saved.write(key, |path| answerer.export(model, &task.answering, path))?;
                    }
                }
                continue;
            }
        };
        let (mut learner, fit) = task.fit(&setting, key, &rows, device)?;
        if fit.diverged {
            diverged();
            continue;
        }
        if save {
            let labels = if dataset.classes.is_empty() { &["value".to_owned()][..] } else { &dataset.classes };
            saved.write(key, |path| learner.export(&setting.loaded.model, labels, path))?;
        }
        if judge {
            let mut agreement = Agreement { trial: name, size: cell.size, shares: Default::default() };
            for ((_, arm), rows) in draws {
                let predictions =
                    learner.predict(&tokenize(&setting.loaded.model, rows.iter().map(|row| &row.example))?)?;
                let agreed = predictions
                    .iter()
                    .flatten()
                    .zip(rows)
                    .filter(|(class, row)| f64::from(**class) == row.example.label.number());
                agreement.shares.insert(arm.clone(), agreed.count() as f64 / rows.len() as f64);
            }
            folder.update_extras(|extras| {
                _ = extras.agreement.entry(cell.dataset.clone()).or_default().insert(cell.model.clone(), agreement)
            })?;
        }
    }
    Ok(())
}
