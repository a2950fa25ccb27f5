//! A user's file of rows. Either each row names the example that it was made from, or none does.

mod near_copies;
mod synthetic;
mod with_sources;

use super::augmenter::{Augmenter, Definition};
use crate::data::formats;
use crate::options::MethodSettings;
use crate::system::error::{Error, Result};
use crate::system::{disk, hash};

pub const DEFINITION: Definition = Definition {
    settings: &["rows"],
    describe: |_| "ready-made rows".into(),
    build: |settings, _| read(settings),
    takes_questions: false,
    ..Definition::DEFAULT
};

fn read(settings: &MethodSettings) -> Result<Box<dyn Augmenter>> {
    let unset = || Error::input("`rows` is not set").help("name the file of ready-made rows");
    let path = settings.rows.as_deref().ok_or_else(unset)?;
    let (name, bytes) = (path.display().to_string(), disk::read(path)?);
    let digest = hash::digest([&bytes]);
    let in_file = |error: Error| error.at(&name);
    let grid = formats::read_table(bytes, &name, &["text", "source", "source_text"]).map_err(in_file)?;
    let is_filled = |column: usize| (0..grid.rows()).any(|row| !grid.cell(row, column).trim().is_empty());
    let has_sources = ["source", "source_text"].iter().filter_map(|name| grid.named(name)).any(is_filled);
    match (grid.named("text"), synthetic::label_column(&grid)) {
        (Some(_), _) if has_sources => Ok(Box::new(with_sources::ReadyMade::new(&grid, &name, digest).map_err(in_file)?)),
        (Some(text), Some(label)) => Ok(Box::new(synthetic::Synthetic::new(&grid, [text, label], &name, digest))),
        _ => Err(in_file(Error::input("ready-made rows need the columns `text`, and `source_text`, `source` or `label`"))
            .found(grid.names().join(", "))
            .help("`source_text` is the text that a row was made from, and `source` is that example's index, from 0; rows without a source need their own `label`")),
    }
}
