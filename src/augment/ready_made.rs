//! A user's file of rows, each matched to its source by `source_text` or by `source`, the example's index.

use std::collections::HashMap;
use std::path::Path;

use super::{Augmenter, Request, Row};
use crate::data::formats::{self, Grid, number};
use crate::data::{Example, Label};
use crate::error::{Error, Result};
use crate::study::MethodSettings;
use crate::{disk, hash};

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Index(usize),
    Identity(String),
}

struct ReadyRow {
    example: Example,
    label: String,
    place: String,
}

pub struct ReadyMade {
    rows: HashMap<Source, Vec<ReadyRow>>,
    name: String,
    digest: String,
}

impl ReadyMade {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        let path: &Path = settings
            .rows
            .as_deref()
            .ok_or_else(|| Error::input("`rows` is not set").help("name the file of ready-made rows"))?;
        let (name, bytes) = (path.display().to_string(), disk::read(path)?);
        let digest = hash::digest([&bytes]);
        let grid = formats::read_table(bytes, &name, &["text", "source", "source_text"]);
        let rows = grid.and_then(|grid| read(&grid)).map_err(|error| error.at(&name))?;
        Ok(Self { rows, name, digest })
    }
}

fn read(grid: &Grid) -> Result<HashMap<Source, Vec<ReadyRow>>> {
    let by_text = grid.named("source_text").is_some();
    if grid.named("text").is_none() || !by_text && grid.named("source").is_none() {
        return Err(Error::input("ready-made rows need the columns `text`, and `source_text` or `source`")
            .found(grid.names().join(", "))
            .help("`source_text` is the text that a row was made from, and `source` is that example's index, from 0"));
    }
    let columns =
        ["text", "text_b", "source_text", "source_text_b", "source", "label", "operation"].map(|name| grid.named(name));
    let example = |text: &str, text_b: &str| {
        Example::new(text.into(), Some(text_b.to_owned()).filter(|text| !text.is_empty()), Label::Unknown).tidied()
    };
    let mut rows: HashMap<Source, Vec<ReadyRow>> = HashMap::new();
    for row in 0..grid.rows() {
        let [text, text_b, source_text, source_text_b, index, label, operation] =
            columns.map(|column| column.map_or("", |column| grid.cell(row, column).trim()));
        let source = match number(index).filter(|index| index.fract() == 0.0 && *index >= 0.0) {
            _ if by_text => Source::Identity(example(source_text, source_text_b).identity()),
            Some(index) => Source::Index(index as usize),
            None => {
                return Err(Error::input(format!("{}: the source {index:?} is not an index", grid.place(row)))
                    .help("count the examples from 0, or name the column `source_text`"));
            }
        };
        if operation != "original" {
            rows.entry(source).or_default().push(ReadyRow {
                example: example(text, text_b),
                label: label.into(),
                place: grid.place(row),
            });
        }
    }
    Ok(rows)
}

impl Augmenter for ReadyMade {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        let mut offered = Vec::new();
        for (source, &index) in request.sources.iter().zip(request.indices) {
            let by_index = self.rows.get(&Source::Index(index));
            // An index is easily off, and a row would then train with another example's label.
            let (label, differ) = (request.spell(source.label), |a: &str, b: &str| {
                a.to_lowercase() != b.to_lowercase() && (number(a).is_none() || number(a) != number(b))
            });
            if let Some(row) =
                by_index.into_iter().flatten().find(|row| !row.label.is_empty() && differ(&row.label, &label))
            {
                return Err(Error::input(format!(
                    "{}, {}: the label is {:?}, but example {index} has {label:?}",
                    self.name, row.place, row.label
                ))
                .help("`source` counts the usable examples from 0; a column `source_text` is safer"));
            }
            let rows = by_index.or_else(|| self.rows.get(&Source::Identity(source.identity())));
            offered.push(rows.into_iter().flatten().map(|row| row.example.clone()).collect());
        }
        request.take_evenly(offered, "file").map_err(|error| error.at(&self.name))
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn suits_several_datasets(&self) -> bool {
        !self.rows.keys().any(|source| matches!(source, Source::Index(_)))
    }
}
