//! What the report needs from the data, worked out before training. This also tries every augmenter once.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::prepare::{Data, Prepared};
use crate::augment::{Request, Row, diff, word_distance};
use crate::data::{Example, Part, Splits};
use crate::results::Folder;
use crate::results::answers::Questions;
use crate::results::extras::{DatasetFacts, Edits, Excerpt, Extras};
use crate::study::{Cell, Method, Split, TaskKind};
use crate::system::error::Result;
use crate::text::spacing::lower_case_words;

const EXCERPTS: usize = 6;
/// The most words in an excerpt's source, and the most characters kept of a test text.
const EXCERPT_WORDS: usize = 120;
const TEXT_CHARACTERS: usize = 300;

/// One draw of rows from a dataset's smallest sample, by dataset and arm.
pub type Draws = BTreeMap<(String, String), Vec<Row>>;

pub fn of(prepared: &Prepared<'_>, cells: &[&Cell]) -> Result<(Extras, Draws)> {
    let (mut extras, mut draws) = (Extras::default(), Draws::new());
    for data in prepared.datasets.iter().filter(|data| cells.iter().any(|cell| cell.dataset == data.setup.name)) {
        extras.datasets.insert(data.setup.name.clone(), facts(data));
        for (arm, augmenter) in
            prepared.study.arms.iter().zip(&prepared.augmenters).filter(|(arm, _)| arm.method != Method::None)
        {
            let own = cells.iter().filter(|cell| cell.dataset == data.setup.name && cell.augmentation == arm.name);
            // The largest sample of a kind contains the others of that kind.
            let (per_class, counted): (Vec<_>, Vec<_>) =
                own.map(|cell| cell.size).partition(|size| matches!(size, crate::study::TrainSize::PerClass(_)));
            let largest: Vec<_> =
                [per_class, counted].into_iter().filter_map(|sizes| sizes.into_iter().max()).collect();
            if largest.is_empty() {
                continue;
            }
            let samples = (0..prepared.study.protocol.repeats)
                .flat_map(|repeat| largest.iter().flat_map(move |&size| data.split.sample(&data.stream, repeat, size)));
            augmenter.prepare(&samples.map(|place| &data.split.train.examples[place]).collect::<Vec<_>>())?;

            let space = arm.space(&prepared.models[0].setup.search);
            let mut config = space.draw(&data.stream.child("search").child(0), 0);
            // The largest dose shows at once whether a user's method has rows enough.
            config.set("dose", space.0["dose"].values().iter().fold(0.0, |most, &dose| dose.max(most)));
            let rows = data.rows((arm, augmenter.as_ref()), data.setup.sizes[0], (0, 0), &config)?;
            let sources: Vec<&Example> = rows.sample.iter().map(|&place| &data.split.train.examples[place]).collect();
            let indices: Vec<usize> = rows.sample.iter().map(|&place| data.split.train.rows[place]).collect();
            let stream = arm.stream(data.stream).child("augment").child(&arm.name).child(0).child(0);
            let request = Request::new(&sources, &indices, &data.dataset.classes, &config, stream);
            let edits = Edits { notes: augmenter.notes(&request), ..edits(data, &sources, &rows.added) };
            edits.notes.iter().for_each(|note| eprintln!("note: {} on {}: {note}", arm.name, data.setup.name));
            extras.edits.entry(data.setup.name.clone()).or_default().insert(arm.name.clone(), edits);
            draws.insert((data.setup.name.clone(), arm.name.clone()), rows.added);
        }
    }
    Ok((extras, draws))
}

pub fn store(prepared: &Prepared<'_>, folder: &Folder, extras: Extras) -> Result<()> {
    folder.update_extras(|stored| {
        stored.absorb(extras);
        if !prepared.study.store_text {
            stored.forget_text();
        }
    })
}

fn joined(example: &Example) -> String {
    example.text_b.as_ref().map_or_else(|| example.text.clone(), |text_b| format!("{} | {text_b}", example.text))
}

fn words(example: &Example) -> Vec<String> {
    lower_case_words(&joined(example))
}

fn question_facts(split: &Splits) -> DatasetFacts {
    let [validation, test] = [&split.validation, &split.test].map(|part| Questions::of(&part.examples));
    let gold = |questions: &Questions| questions.contexts.iter().map(|&context| f64::from(context)).collect();
    let words = split.train.examples.iter().map(|example| example.context().split_whitespace().count());
    DatasetFacts {
        mean_words: words.sum::<usize>() as f64 / split.train.examples.len() as f64,
        validation_rows: split.validation.rows.clone(),
        test_rows: split.test.rows.clone(),
        validation_gold: gold(&validation),
        test_gold: gold(&test),
        questions: [(Split::Validation, validation), (Split::Test, test)].into(),
        ..DatasetFacts::default()
    }
}

pub fn facts(data: &Data) -> DatasetFacts {
    let split = &data.split;
    if data.dataset.task == TaskKind::Qa {
        return question_facts(split);
    }
    let gold = |part: &Part| part.examples.iter().map(|example| example.label.number()).collect();
    let all = || [&split.train, &split.validation, &split.test].into_iter().flat_map(|part| &part.examples);
    let pairs = split.train.examples[0].text_b.is_some();
    let seen: HashSet<String> = split.train.examples.iter().chain(&split.validation.examples).flat_map(words).collect();
    let mut numbers: HashMap<String, u32> = HashMap::new();
    let rare_words = |example: &Example| {
        let number = |word: String| {
            let next = numbers.len() as u32;
            *numbers.entry(word).or_insert(next)
        };
        words(example).into_iter().filter(|word| !seen.contains(word)).map(number).collect()
    };
    DatasetFacts {
        classes: data.dataset.classes.clone(),
        pairs,
        mean_words: all().map(Example::words).sum::<usize>() as f64 / (all().count() * (1 + usize::from(pairs))) as f64,
        validation_rows: split.validation.rows.clone(),
        test_rows: split.test.rows.clone(),
        validation_gold: gold(&split.validation),
        test_gold: gold(&split.test),
        rare_words: split.test.examples.iter().map(rare_words).collect(),
        test_texts: split
            .test
            .examples
            .iter()
            .map(|example| joined(example).chars().take(TEXT_CHARACTERS).collect())
            .collect(),
        questions: BTreeMap::new(),
    }
}

pub fn edits(data: &Data, sources: &[&Example], rows: &[Row]) -> Edits {
    let known: HashSet<String> = sources.iter().flat_map(|source| words(source)).collect();
    let all_words: Vec<String> = rows.iter().flat_map(|row| words(&row.example)).collect();
    let distance: usize =
        rows.iter().map(|row| word_distance(&joined(sources[row.source]), &joined(&row.example))).sum();
    let changed: Vec<&Row> = rows.iter().filter(|row| row.example != *sources[row.source]).collect();

    // The first changed rows, each of another source, with the operations taking turns.
    let (mut shown, mut turns) = (HashSet::new(), HashMap::new());
    let mut candidates: Vec<(usize, &Row)> = Vec::new();
    for &row in changed
        .iter()
        .filter(|row| row.example.words().max(sources[row.source].words()) <= EXCERPT_WORDS && shown.insert(row.source))
    {
        candidates.push((*turns.entry(row.operation).and_modify(|turn| *turn += 1).or_insert(0), row));
    }
    candidates.sort_by_key(|(turn, _)| *turn);
    let excerpt = |(_, row): &(usize, &Row)| Excerpt {
        operation: row.operation.into(),
        label: row.example.gold().answers.first().cloned().unwrap_or_else(|| data.dataset.spell(row.example.label)),
        changes: diff(&joined(sources[row.source]), &joined(&row.example)),
    };
    Edits {
        notes: Vec::new(),
        rows: rows.len(),
        unchanged: rows.len() - changed.len(),
        mean_distance: distance as f64 / rows.len().max(1) as f64,
        new_words: all_words.iter().filter(|word| !known.contains(*word)).count() as f64
            / all_words.len().max(1) as f64,
        examples: candidates.iter().take(EXCERPTS).map(excerpt).collect(),
    }
}
