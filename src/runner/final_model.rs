//! `--save`: the recommended recipe, trained on all the data, with the rows that it saw and a model card.

use std::path::Path;

use serde_json::json;

use super::data::{Data, Rows, answering};
use super::encoded::{TrainingRequest, encode};
use super::prepare::Prepared;
use super::saved::MODEL_FILES;
use super::trial::{Setting, Store};
use super::worker::Worker;
use crate::analysis::Analysis;
use crate::data::{Destination, Example, squad_json};
use crate::options::Classes;
use crate::results::{Results, Trial};
use crate::stats::decision::Decision;
use crate::study::{Config, Kind, Study, TaskKind};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::prose::{count, counted};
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

/// What to train, and what to expect of it.
struct Choice<'a> {
    /// One of the recommended cell's trials.
    trial: &'a Trial,
    score: f64,
    is_settled: bool,
}

/// The arm to go with at the largest size. Of several models, the one that then scores best.
fn choose(results: &Results) -> Result<Choice<'_>> {
    let analysis = Analysis::of(results);
    let all = analysis.advice();
    let largest = all.iter().map(|advice| advice.cell.size).max();
    let scored = all.iter().filter(|advice| Some(advice.cell.size) == largest);
    let scored = scored.filter_map(|advice| Some((advice, analysis.cell(&advice.cell)?)));
    let best = scored.max_by(|(_, a), (_, b)| a.score.mean.total_cmp(&b.score.mean));
    let Some((advice, result, &trial)) =
        best.and_then(|(advice, result)| Some((advice, result, result.runs.first()?.finals.first()?)))
    else {
        return Err(Error::failure("no model was saved, because the study has yet to compare any arm with \"none\"")
            .help("run the same command again, with more --minutes if it had a limit"));
    };
    if advice.constant.is_some() {
        return Err(Error::failure(
            "no model was saved, because none did better than always giving the commonest class",
        )
        .help("check the labels, or try more epochs, another learning rate or a larger model"));
    }
    Ok(Choice { trial, score: result.score.mean, is_settled: advice.decision() != Decision::Undecided })
}

pub fn save(
    prepared: &Prepared<'_>,
    results: &Results,
    folder: &Path,
    store: Store<'_>,
    worker: Worker<'_>,
) -> Result<()> {
    let (study, choice) = (&prepared.study, choose(results)?);
    let (cell, config) = (&choice.trial.key.cell, &choice.trial.config);
    let Setting { data: studied, loaded, arm, augmenter, .. } = Setting::of(prepared, cell);
    let data = studied.with_every_example(study, &study.datasets[0])?;
    let everything = Rows { sample: data.split.places(), added: Vec::new(), dropped: 0, fold: None };
    eprintln!(
        "training {} with the arm {} on all {}",
        cell.model,
        arm.name,
        counted(everything.sample.len(), "example")
    );
    let rows = data.augmented(everything, (arm, augmenter), (0, 0), config)?;

    let encoded = encode(&loaded.model, &data, answering(study, [&data]))?;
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
        "added_rows": rows.added.len(), "metric": data.setup.metric, "expected_score": choice.score,
    });
    disk::write_json(&folder.join(RECIPE), &recipe)?;
    model.export(folder)?;
    let rows_file = write_rows(&data, &rows, folder)?;
    disk::write(&folder.join(CARD), card(&choice, studied, &loaded.setup.id, &rows, rows_file))?;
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

fn card(
    Choice { trial, score, is_settled }: &Choice<'_>,
    studied: &Data,
    model: &str,
    rows: &Rows,
    rows_file: &str,
) -> String {
    // A user's name stays text in Markdown.
    let code = |name: &str| format!("`{}`", name.replace(['`', '\n', '\r'], " "));
    let (cell, metric) = (&trial.key.cell, &trial.metric);
    let (model, dataset, arm) = (code(model), code(&cell.dataset), code(&cell.augmentation));
    let tested = match studied.setup.folds {
        Some(folds) => format!("{folds}-fold cross-validation"),
        None => counted(studied.setup.test, "held-out example"),
    };
    let standing = if *is_settled {
        "The study settled that choice."
    } else {
        "The study did not settle that choice, so this is its best guess."
    };
    let settings =
        Config::named(&trial.config).into_iter().map(|(name, value)| format!("| {} | {value} |\n", code(&name)));
    format!(
        "# {model}, fine-tuned on {dataset}\n\n\
         augstudy trained this model on {examples} and {added}, with the arm {arm}. {standing}\n\n\
         ## Expected score\n\n\
         Expect a score ({metric}) of about **{score:.1}** on new data of the same kind. That is the mean of this recipe's \
         trials, each trained on about {studied_size} examples and scored by {tested}. This model itself has not been scored, \
         because it was trained on those examples too.\n\n\
         ## Recipe\n\n| Setting | Value |\n| --- | --- |\n{settings}\n\
         `{RECIPE}` has the rest, and `{rows_file}` has every row that it trained on. Leave that file out if you share \
         the model but not your data.\n\n\
         ## Use\n\n```sh\naugstudy predict new.csv --model THIS_FOLDER -o predictions.csv\n```\n\n\
         `transformers` loads this folder too.\n",
        examples = counted(rows.sample.len(), "example"),
        added = counted(rows.added.len(), "added row"),
        studied_size = count(trial.examples.unwrap_or(0) as usize),
        settings = settings.collect::<String>(),
    )
}
