//! Which model a study of rounds is about: how it was chosen, and how it stands beside `ngrams`.

use crate::analysis::{Analysis, Reference};
use crate::report::names::{Names, size_name};
use crate::report::number::{fixed, points, setting, signed};
use crate::report::table::{Entry, Table};
use crate::report::units::Units;
use crate::report::wording::advice::with_setting;
use crate::study::auto::{Entrant, Race};
use crate::study::{ModelSetup, Setup};
use crate::text::prose::{counted, list, some_of};

/// The setup of a study of rounds that was measured here.
fn setup<'a>(analysis: &Analysis<'a>) -> Option<&'a Setup> {
    analysis.results.manifest.study.setup.as_ref().filter(|_| analysis.is_rounds())
}

fn race<'a>(analysis: &Analysis<'a>) -> Option<&'a Race> {
    analysis.results.manifest.study.race.as_ref()
}

fn kind(model: &ModelSetup) -> String {
    match (&model.training, model.linear) {
        (Some(own), _) => own
            .frozen_layers
            .map_or(String::new(), |count| format!(", fine-tuned above its first {}", counted(count, "layer"))),
        (_, Some(own)) if own.pooling.is_none() => ", a linear model on words and characters".into(),
        (_, Some(own)) if own.ngrams => {
            ", a linear model on that encoder's embeddings and on words and characters".into()
        }
        (_, Some(_)) => ", a linear model on that encoder's embeddings".into(),
        _ => String::new(),
    }
}

/// The paragraph of the answer that says which model it holds for.
pub fn in_words(analysis: &Analysis<'_>) -> Option<String> {
    let (models, names) = (&setup(analysis)?.models, Names::of(analysis.results));
    let subject = match &models[..] {
        [only] => format!("{}{}", names.model(&only.name), kind(only)),
        several => list(&Vec::from_iter(several.iter().map(|model| names.model(&model.name))), "and"),
    };
    let mut sentences = vec![format!("This answer is about {subject}. It may not hold for another model.")];
    if let Some(Race { entrants, too_slow, unavailable, optimism, .. }) = race(analysis) {
        if entrants.len() > 1 {
            let has_folds = analysis.axis(|cell| analysis.folds(&cell.dataset)) != [None];
            let luck = match has_folds && *optimism >= 0.05 {
                true => format!(
                    " The race used the same rows, which flatters the scores here by about {} points, but not the gains.",
                    fixed(*optimism, 1)
                ),
                false => String::new(),
            };
            sentences.push(format!("It won a race of {}.{luck}", counted(entrants.len(), "model")));
        }
        sentences.extend((!too_slow.is_empty()).then(|| format!("There was no time to try {}.", list(too_slow, "or"))));
        sentences.extend((!unavailable.is_empty()).then(|| {
            format!(
                "The race lacked {}, which could not be loaded; with a network, run it again into another folder with --results.",
                list(unavailable, "and")
            )
        }));
    }
    sentences.extend(beside_ngrams(analysis, &names));
    Some(sentences.join(" "))
}

fn beside_ngrams(analysis: &Analysis<'_>, names: &Names<'_>) -> Option<String> {
    const NGRAMS: &str = "a linear model on words and characters (ngrams)";
    let all = analysis.references();
    if let [only @ Reference { cell, rounds, mean, ngrams }] = &all[..] {
        let (metric, rounds) = (Units::of(analysis, &cell.dataset).metric, counted(*rounds, "round"));
        let own =
            mean.map_or(String::new(), |own| format!(", where {} scores {}", names.model(&cell.model), points(own)));
        let verdict = if only.is_ahead() { " So ngrams scores higher: consider --model ngrams." } else { "" };
        return Some(format!("On the first {rounds}, {NGRAMS} scores {} in {metric}{own}.{verdict}", points(*ngrams)));
    }
    let place = |one: &Reference| with_setting(analysis, names, &one.cell).replacen("With", "with", 1);
    let ahead = Vec::from_iter(all.iter().filter(|one| one.is_ahead()).map(place));
    (!ahead.is_empty()).then(|| format!("Note that {NGRAMS} scores higher {}.", some_of(&ahead)))
}

pub fn race_table(analysis: &Analysis<'_>) -> Option<Table> {
    let entrants = &race(analysis).filter(|race| race.entrants.len() > 1)?.entrants;
    let setup = setup(analysis)?;
    let row = |Entrant { model, score, samples, against_winner }: &Entrant| {
        let is_chosen = setup.models.iter().any(|own| own.name == *model);
        let gap = if is_chosen { Entry::text("chosen") } else { Entry::number(*against_winner, signed) };
        vec![Entry::text(model), Entry::count(*samples), Entry::number(*score, points), gap]
    };
    let caption = format!(
        "The race between models: mean validation {} without augmentation, and the difference from the winner on the folds \
         that both ran. A fine-tuned model has to lead a linear one by a point.",
        Units::of(analysis, &setup.datasets.first()?.name).metric
    );
    Some(Table::new("race", &caption, ["Model", "Folds", "Score", "Difference"], entrants.iter().map(row).collect()))
}

pub fn reference_table(analysis: &Analysis<'_>) -> Option<Table> {
    let names = Names::of(analysis.results);
    let row = |Reference { cell, rounds, mean, ngrams }: Reference| {
        let keys = [
            names.model(&cell.model),
            names.dataset(&cell.dataset),
            &size_name(cell.size),
            names.arm(&cell.augmentation),
        ]
        .map(Entry::text);
        [&keys[..], &[Entry::count(rounds), Entry::number(mean, points), Entry::number(ngrams, points)]].concat()
    };
    let rows = Vec::from_iter(analysis.references().into_iter().map(row));
    let caption = "Each model with its recommended arm, beside a linear model on words and characters without augmentation. \
        Both are means over the same first rounds.";
    let header = ["Model", "Dataset", "Size", "Arm", "Rounds", "Score", "ngrams"];
    (!rows.is_empty()).then(|| Table::new("reference", caption, header, rows))
}

pub fn english_model(model: &str, dataset: &str) -> String {
    format!(
        "The model {model} knows only English, and the texts of {dataset} are in another language, so it is likely to score \
         badly. Choose a multilingual model, or --model auto."
    )
}

/// About a model that does not suit the language, and about a search that was cut.
pub fn warnings(analysis: &Analysis<'_>) -> Vec<String> {
    let (design, names) = (&analysis.results.manifest.study, Names::of(analysis.results));
    let mut warnings = Vec::new();
    if let Some(Setup { models, datasets, .. }) = &design.setup {
        for model in models.iter().filter(|model| model.is_english) {
            let foreign = datasets.iter().filter(|dataset| dataset.is_foreign);
            warnings
                .extend(foreign.map(|dataset| english_model(names.model(&model.name), names.dataset(&dataset.name))));
        }
    }
    warnings.extend(design.fit.and_then(|fit| {
        Some(format!(
            "To fit a budget of {} min, every trial takes {} steps, and nothing checked that longer training would not pay. For \
             the whole search, run the study with more --minutes, into another folder with --results.",
            setting(fit.minutes),
            fit.steps?
        ))
    }));
    warnings
}

/// The sentence of the methods that says how the model was chosen.
pub fn method(analysis: &Analysis<'_>) -> Option<String> {
    let entrants = &race(analysis).filter(|race| race.entrants.len() > 1)?.entrants;
    let names = Vec::from_iter(entrants.iter().map(|one| &one.model));
    Some(format!("The model was chosen by its validation score without augmentation, from {}.", list(&names, "and")))
}
