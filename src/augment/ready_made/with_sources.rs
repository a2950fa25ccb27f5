//! Ready-made rows, each matched to its source by `source_text` or by `source`, the example's index.

use std::collections::{HashMap, HashSet};

use super::synthetic::label_column;
use crate::augment::augmenter::Augmenter;
use crate::augment::request::{Request, Sink, same_label};
use crate::data::formats::{Grid, number};
use crate::data::{Example, Label};
use crate::system::error::{Error, Result};

/// How a row names the example that it was made from.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    Index(usize),
    Identity(String),
}

struct ReadyRow {
    example: Example,
    /// Its cell in each of the other columns.
    others: Vec<String>,
    place: String,
}

/// A column that may hold labels: by its name, or because its few values turn out to be the dataset's classes.
struct OtherColumn {
    number: usize,
    name: String,
    is_named_label: bool,
    values: HashSet<String>,
}

const OWN_COLUMNS: [&str; 6] = ["text", "text_b", "source_text", "source_text_b", "source", "operation"];
/// The most classes that are looked for in a column without a label's name.
const MOST_CLASSES: usize = 1000;

pub struct ReadyMade {
    rows: HashMap<Source, Vec<ReadyRow>>,
    others: Vec<OtherColumn>,
    name: String,
    digest: String,
}

impl ReadyMade {
    pub fn new(grid: &Grid, name: &str, digest: String) -> Result<Self> {
        let others = other_columns(grid);
        Ok(Self { rows: read(grid, &others)?, others, name: name.into(), digest })
    }

    /// The rows made from `source`, which is at `index` in its dataset.
    fn of(&self, source: &Example, index: usize) -> &[ReadyRow] {
        let rows = self.rows.get(&Source::Index(index)).or_else(|| self.rows.get(&Source::Identity(source.identity())));
        rows.map_or(&[], Vec::as_slice)
    }
}

fn other_columns(grid: &Grid) -> Vec<OtherColumn> {
    let (own, label) = (OWN_COLUMNS.map(|name| grid.named(name)), label_column(grid));
    let column = |number: usize| {
        let values: HashSet<&str> =
            (0..grid.rows()).map(|row| grid.cell(row, number).trim()).filter(|cell| !cell.is_empty()).collect();
        let is_named_label = label == Some(number);
        (is_named_label || label.is_none() && values.len() <= MOST_CLASSES).then(|| OtherColumn {
            number,
            name: grid.name(number),
            is_named_label,
            values: values.into_iter().map(str::to_owned).collect(),
        })
    };
    (0..grid.width()).filter(|&number| !own.contains(&Some(number))).filter_map(column).collect()
}

fn read(grid: &Grid, others: &[OtherColumn]) -> Result<HashMap<Source, Vec<ReadyRow>>> {
    let by_text = grid.named("source_text").is_some();
    let columns = OWN_COLUMNS.map(|name| grid.named(name));
    let example = |text: &str, text_b: &str| {
        Example::new(text.into(), Some(text_b.to_owned()).filter(|text| !text.is_empty()), Label::Unknown).tidied()
    };
    let mut rows: HashMap<Source, Vec<ReadyRow>> = HashMap::new();
    for row in 0..grid.rows() {
        let [text, text_b, source_text, source_text_b, index, operation] =
            columns.map(|column| column.map_or("", |column| grid.cell(row, column).trim()));
        let source = match number(index).filter(|index| index.fract() == 0.0 && *index >= 0.0) {
            _ if by_text => Source::Identity(example(source_text, source_text_b).identity()),
            Some(index) => Source::Index(index as usize),
            None => {
                return Err(Error::input(format!("{}: the source {index:?} is not an index", grid.place(row))).help(
                    "count the examples from 0, name the column `source_text`, or remove it if the rows have no source",
                ));
            }
        };
        if operation != "original" {
            rows.entry(source).or_default().push(ReadyRow {
                example: example(text, text_b),
                others: others.iter().map(|column| grid.cell(row, column.number).trim().to_owned()).collect(),
                place: grid.place(row),
            });
        }
    }
    Ok(rows)
}

impl Augmenter for ReadyMade {
    /// A row trains with its source's label. A row that states another label is refused, because it was either meant
    /// to change the label or names the wrong source.
    fn check(&self, examples: &[Example], indices: &[usize], classes: &[String]) -> Result<()> {
        let is_class = |value: &String| number(value).is_none() && classes.iter().any(|class| same_label(class, value));
        let holds_labels = |column: &OtherColumn| column.is_named_label || column.values.iter().all(is_class);
        let label_columns: Vec<usize> = (0..self.others.len()).filter(|&nth| holds_labels(&self.others[nth])).collect();
        for (example, &index) in examples.iter().zip(indices).filter(|(example, _)| example.label != Label::Unknown) {
            let label = example.label.spelt(classes);
            let mut stated =
                self.of(example, index).iter().flat_map(|row| label_columns.iter().map(move |&nth| (row, nth)));
            let differs = |stated: &str| !stated.is_empty() && !same_label(stated, &label);
            let Some((row, nth)) = stated.find(|(row, nth)| differs(&row.others[*nth])) else { continue };
            let (source, help) = if self.rows.contains_key(&Source::Index(index)) {
                (
                    format!("example {index}"),
                    "`source` counts the usable examples from 0; a column `source_text` is safer".into(),
                )
            } else {
                let column = &self.others[nth].name;
                (
                    "its source".into(),
                    format!(
                        "a row always takes its source's label: leave out the rows that change it, or remove the column `{column}` if it means something else"
                    ),
                )
            };
            let cause =
                format!("{}, {}: the label is {:?}, but {source} has {label:?}", self.name, row.place, row.others[nth]);
            return Err(Error::input(cause).help(help));
        }
        Ok(())
    }

    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let examples = |(source, &index): (&&Example, &usize)| {
            self.of(source, index).iter().map(|row| row.example.clone()).collect()
        };
        let offered = request.sources.iter().zip(request.indices).map(examples).collect();
        request.take_evenly(offered, "file").map_err(|error| error.at(&self.name))?.into_iter().try_for_each(sink)
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn suits_several_datasets(&self) -> bool {
        !self.rows.keys().any(|source| matches!(source, Source::Index(_)))
    }
}
