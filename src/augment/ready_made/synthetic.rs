//! Ready-made rows that have their own labels and no source, such as those that a language model wrote from scratch.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use super::near_copies::NearCopies;
use crate::augment::augmenter::Augmenter;
use crate::augment::request::{Request, Row, SYNTHETIC, Sink, same_label};
use crate::data::formats::{Grid, number};
use crate::data::{Example, LABEL_COLUMNS, Label};
use crate::system::error::{Error, Result};
use crate::text::prose::{agreeing, counted, some_of};

struct SyntheticRow {
    /// Its label is not known until the dataset's classes are.
    example: Example,
    label: String,
    /// Its line in the file, for messages.
    place: String,
}

pub struct Synthetic {
    all: Vec<SyntheticRow>,
    /// The places of the rows that are not near copies of a held-out text.
    usable: OnceLock<Vec<usize>>,
    name: String,
    digest: String,
}

pub fn label_column(grid: &Grid) -> Option<usize> {
    LABEL_COLUMNS.iter().find_map(|name| grid.named(name))
}

fn class_of(label: Label) -> Option<u32> {
    if let Label::Class(class) = label { Some(class) } else { None }
}

impl Synthetic {
    /// `text` and `label` are the numbers of those columns. Rows without a text are left out.
    pub fn new(grid: &Grid, [text, label]: [usize; 2], name: &str, digest: String) -> Self {
        let text_b = grid.named("text_b");
        let read = |row: usize| {
            let text_b = text_b.map(|column| grid.cell(row, column).trim().to_owned()).filter(|text| !text.is_empty());
            let example = Example::new(grid.cell(row, text).into(), text_b, Label::Unknown).tidied();
            SyntheticRow { example, label: grid.cell(row, label).trim().into(), place: grid.place(row) }
        };
        let all = (0..grid.rows()).map(read).filter(|row| !row.example.text.is_empty()).collect();
        Self { all, usable: OnceLock::new(), name: name.into(), digest }
    }

    /// Each row's label, as a dataset with these examples and classes has it.
    fn labels(&self, example: &Example, classes: &[String]) -> Result<Vec<Label>> {
        let read = |row: &SyntheticRow| {
            let exact = classes.iter().position(|class| *class == row.label);
            let class = exact.or_else(|| classes.iter().position(|class| same_label(class, &row.label)));
            let (label, help) = match example.label {
                Label::Class(_) => {
                    (class.map(|class| Label::Class(class as u32)), format!("use its classes: {}", some_of(classes)))
                }
                Label::Value(_) => (number(&row.label).map(Label::Value), "give a number".into()),
                _ => (None, "rows without a source need examples that each have one class or one number".into()),
            };
            let cause = || format!("{}, {}: {:?} is not a label of the dataset", self.name, row.place, row.label);
            label.ok_or_else(|| Error::input(cause()).help(help))
        };
        let mut known: HashMap<&str, Label> = HashMap::new();
        let mut labels = Vec::new();
        for row in &self.all {
            let label = known.get(row.label.as_str()).map_or_else(|| read(row), |&label| Ok(label))?;
            labels.push(*known.entry(&row.label).or_insert(label));
        }
        Ok(labels)
    }
}

impl Augmenter for Synthetic {
    fn check(&self, examples: &[Example], _: &[usize], classes: &[String]) -> Result<()> {
        let Some(example) = examples.iter().find(|example| example.label != Label::Unknown).or(examples.first()) else {
            return Ok(());
        };
        if let Some(row) = self.all.iter().find(|row| row.example.text_b.is_some() != example.text_b.is_some()) {
            return Err(Error::input(format!(
                "{}, {}: the row has another number of texts than the examples",
                self.name, row.place
            ))
            .help("give a `text_b` in every row for a dataset of pairs, and in none otherwise"));
        }
        self.labels(example, classes).map(drop)
    }

    fn keep_apart_from(&self, held_out: &[&Example]) -> Result<()> {
        let near_copies = NearCopies::of(held_out);
        let usable = (0..self.all.len()).filter(|&place| !near_copies.contains(&self.all[place].example));
        self.usable.set(usable.collect()).map_err(|_| {
            Error::input(format!("the rows of {} have no source, so they can serve only one dataset", self.name))
                .help("give each dataset a study of its own")
        })
    }

    /// Each example that is due a row gets one of its own class, so the classes keep their shares. Where the file runs
    /// out of a class, rows of other classes make up for it.
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let unscreened = || Error::failure("rows without a source were not compared with the held-out texts");
        let mut usable = self.usable.get().ok_or_else(unscreened)?.clone();
        request.check_enough(usable.len()).map_err(|error| error.at(&self.name))?;
        let Some(example) = request.sources.iter().find(|source| source.label != Label::Unknown) else {
            return Ok(());
        };
        let (labels, mut rng) = (self.labels(example, request.classes)?, request.stream.rng());
        rng.shuffle(&mut usable);
        let mut by_class: BTreeMap<Option<u32>, Vec<usize>> = BTreeMap::new();
        usable.into_iter().for_each(|place| by_class.entry(class_of(labels[place])).or_default().push(place));

        let of_own_class =
            |source: usize| (source, by_class.get_mut(&class_of(request.sources[source].label)).and_then(Vec::pop));
        let chosen: Vec<(usize, Option<usize>)> = request.sources_of_rows().map(of_own_class).collect();
        let mut rest: Vec<usize> = by_class.into_values().flatten().collect();
        rng.shuffle(&mut rest);
        let row = |(source, place): (usize, Option<usize>)| {
            let place = place.or_else(|| rest.pop())?;
            Some(Row {
                source,
                example: Example { label: labels[place], ..self.all[place].example.clone() },
                operation: SYNTHETIC,
            })
        };
        chosen.into_iter().filter_map(row).try_for_each(sink)
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn notes(&self, _: &Request<'_>) -> Vec<String> {
        let dropped = self.usable.get().map_or(0, |usable| self.all.len() - usable.len());
        let mut notes = vec![
            "the rows have no source, so we cannot know what their generator saw; if that included held-out examples, any gain is overstated".into(),
        ];
        if dropped > 0 {
            let (all, dropped) = (counted(self.all.len(), "row"), agreeing(dropped, "was", "were"));
            notes.push(format!(
                "of the file's {all}, {dropped} dropped for equalling or nearly equalling a held-out text"
            ));
        }
        notes
    }
}
