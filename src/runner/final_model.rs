//! `--save`: the recommended recipe, trained on all the data, with the rows that it saw and a model card.

use std::path::Path;

use serde_json::json;

use super::card::{self, Choice};
use super::data::{Data, Rows, answering};
use super::encoded::{TrainingRequest, encode};
use super::prepare::Prepared;
use super::saved::MODEL_FILES;
use super::trial::{Setting, Store};
use super::tunings::passes_to_see_all;
use super::worker::Worker;
use crate::analysis::Analysis;
use crate::data::{Destination, Example, squad_json};
use crate::options::Classes;
use crate::results::Results;
use crate::study::{Kind, Study, TaskKind};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::prose::counted;
use crate::train::{Recipe, in_turn};

/// Written first, and so it marks the folder as one that may be replaced.
const RECIPE: &str = "augstudy-recipe.json";
const CARD: &str = "README.md";
const ROWS: [&str; 2] = ["training-rows.jsonl", "training-rows.json"];

/// Refuses, before any training, a study whose model could not be saved in `folder`.
pub fn check(study: &Study, folder: &Path) -> Result<()> {
    if study.datasets.len() > 1 {
        return Err(Error::input("--save makes one model, and the study has several datasets")
            .help("give the dataset a study of its own, or set `save_best = true` to keep a model for each cell"));
    }
    if !study.models.iter().all(|model| model.is_pretrained()) {
        return Err(Error::input("--save cannot save the LSTM or the CNN, which `transformers` does not have")
            .help("choose a pretrained model"));
    }
    let mut files = MODEL_FILES.iter().chain(&ROWS).chain([&CARD]).map(|name| folder.join(name));
    match files.find(|path| disk::is_taken(path)).filter(|_| !folder.join(RECIPE).exists()) {
        Some(path) => {
            Err(Error::input(format!("{} would be overwritten, and --save did not write it", path.display()))
                .help("move it away, or choose another folder"))
        }
        None => disk::check_writable(folder),
    }
}

/// The arm to go with at the largest size. Of several models, the one that then scores best.
fn choose<'a>(analysis: &'a Analysis<'a>) -> Result<Choice<'a>> {
    let all = analysis.advice();
    let largest = all.iter().map(|advice| advice.cell.size).max();
    let scored = all.into_iter().filter(|advice| Some(advice.cell.size) == largest);
    let scored = scored.filter_map(|advice| analysis.cell(&advice.cell).map(|result| (advice, result)));
    let best = scored.max_by(|(_, a), (_, b)| a.score.mean.total_cmp(&b.score.mean));
    let Some((advice, result, &trial)) =
        best.and_then(|(advice, result)| Some((advice, result, result.runs.first()?.finals.first()?)))
    else {
        return Err(Error::failure("no model was saved, because the study has yet to compare any arm with \"none\"")
            .help("run the same command again, with more --minutes if it had a limit"));
    };
    if let Some(floor) = advice.constant {
        let rival = if floor.is_commonest_class { "always giving the commonest class" } else { "ignoring the input" };
        return Err(Error::failure(format!("no model was saved, because none did better than {rival}"))
            .help("check the labels, or try more examples, another learning rate or a larger model"));
    }
    Ok(Choice { analysis, advice, result, trial })
}

pub fn save(
    prepared: &Prepared<'_>,
    results: &Results,
    folder: &Path,
    store: Store<'_>,
    worker: Worker<'_>,
) -> Result<()> {
    let analysis = Analysis::of(results);
    let (study, choice) = (&prepared.study, choose(&analysis)?);
    let (cell, mut config) = (&choice.trial.key.cell, choice.trial.config.clone());
    let Setting { data: studied, loaded, arm, augmenter, .. } = Setting::of(prepared, cell);
    let data = studied.with_every_example(study, &study.datasets[0])?;
    let everything = Rows { sample: data.split.places(), added: Vec::new(), dropped: 0, fold: None };
    eprintln!(
        "training {} with the arm {} on all {}",
        cell.model,
        arm.name,
        counted(everything.sample.len(), "example")
    );
    let encoded = encode(&loaded.model, &data, answering(study, [&data]))?;
    if let Some(steps) = config.get("steps") {
        // The steps are those that the rounds measured, unless there are now several times the examples to learn.
        let times = everything.sample.len() / choice.trial.examples.unwrap_or(u32::MAX) as usize;
        let epoch = encoded.size().inputs.div_ceil(Recipe::new(&loaded.training, &config).training.batch_size);
        let fewest = passes_to_see_all(config.dose.unwrap_or(0.0), arm.settings.classes) * epoch as f64;
        let is_found = !arm.space(&loaded.setup.search).has_length();
        config.set("steps", if is_found { (steps * times.max(1) as f64).max(fewest.ceil()) } else { steps });
    }
    let (rows, config) = (data.augmented(everything, (arm, augmenter), (0, 0), &config)?, &config);
    let (checkpoint, digest) = store.checkpoint(study, cell, format!("the final model of {cell}"), config, &rows);
    let request = TrainingRequest {
        rows: &rows,
        config,
        recipe: Recipe::new(&loaded.training, config),
        paired: (study.protocol.kind == Kind::Rounds).then_some(arm.settings.classes == Some(Classes::Rare)),
        stream: data.stream.child("final model"),
        checkpoint: &checkpoint,
        digest: &digest,
        worker,
    };
    let (model, state) = in_turn(worker.device, || encoded.train(&loaded.model, &request))?;
    checkpoint.remove()?;
    if state.fit.diverged {
        return Err(Error::failure("the recommended recipe diverged on all the data, so no model was saved")
            .help("lower the range of `learning_rate` under [search]"));
    }

    let recipe = json!({
        "study": study.name, "model": loaded.setup.id, "commit": loaded.setup.commit, "arm": arm.portable(),
        "config": config, "training": loaded.training, "steps": state.fit.steps, "examples": rows.sample.len(),
        "added_rows": rows.added.len(), "metric": data.setup.metric, "expected_score": choice.result.score.mean,
        "expected_interval": choice.interval(),
    });
    disk::write_json(&folder.join(RECIPE), &recipe)?;
    model.export(folder)?;
    let rows_file = write_rows(&data, &rows, folder)?;
    disk::write(
        &folder.join(CARD),
        card::text(&choice, studied, &loaded.setup.id, (config, &rows), [RECIPE, rows_file]),
    )?;
    eprintln!("saved {}", folder.display());
    Ok(())
}

/// In the layout that `augstudy augment --with-originals` writes. Gives the file's name.
fn write_rows(data: &Data, rows: &Rows, folder: &Path) -> Result<&'static str> {
    let originals =
        data.examples(&rows.sample).into_iter().zip(0..).map(|(example, source)| (example, source, "original"));
    let all = originals.chain(rows.added.iter().map(|row| (&row.example, row.source, row.operation)));
    let all = all.map(|(example, source, operation)| (example, data.split.train.rows[rows.sample[source]], operation));
    let name = ROWS[usize::from(data.dataset.task == TaskKind::Qa)];
    ROWS.iter().try_for_each(|name| disk::remove(&folder.join(name)))?;
    let path = folder.join(name);
    let destination = Destination::new(&path, &[])?;
    if destination.is_json() {
        let question = |((example, source, operation), nth): ((&'_ Example, usize, &str), usize)| json!({"id": format!("{}-{operation}-{nth}", example.gold().id), "source": source, "operation": operation});
        destination.write_json(&squad_json(all.zip(0..).map(|row| (row.0.0, question(row)))))?;
    } else {
        destination.write_examples(
            &data.dataset,
            all.map(|(example, source, operation)| (Some(source), example, operation)),
        )?;
    }
    Ok(name)
}
