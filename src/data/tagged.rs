//! Tagged sentences: from a grid's rows, each with a list of tags or of character spans.

use super::columns::Columns;
use super::dataset::{Labels, Tallies};
use super::formats::{Grid, list, number, structure};
use super::schemes::Scheme;
use super::spans;
use crate::options::{Layout, TaskKind};
use crate::stats::entities::{are_bio, are_entity_tags};
use crate::system::error::{Error, Result};

/// The names of columns of words, and of columns of tags or spans, in order of preference.
pub const WORDS: [&str; 4] = ["tokens", "words", "text", "sentence"];
pub const TAGS: [&str; 11] =
    ["ner_tags", "ner", "tags", "labels", "label", "entities", "ents", "spans", "upos", "pos_tags", "pos"];

/// A sentence's words and their tags, or why it cannot be used.
pub type Sentence = std::result::Result<[Vec<String>; 2], &'static str>;

pub struct TaggedColumns {
    words: usize,
    tags: usize,
    are_spans: bool,
    pub group: Option<usize>,
}

/// The items of a list, or else the pieces between spaces.
fn items(cell: &str) -> Vec<String> {
    list(cell).unwrap_or_else(|| cell.split_whitespace().map(str::to_owned).collect())
}

/// Tags may also have commas between them.
fn tags_in(cell: &str) -> Vec<String> {
    match items(cell) {
        one if one.len() == 1 && list(cell).is_none() && one[0] != "," => {
            one[0].split(',').map(str::to_owned).collect()
        }
        several => several.into_iter().map(|tag| tag.trim().to_owned()).collect(),
    }
}

/// Up to 200 rows from all over the file.
fn sample(grid: &Grid) -> impl Iterator<Item = usize> + Clone + use<> {
    (0..grid.rows()).step_by((grid.rows() / 200) | 1)
}

impl TaggedColumns {
    /// The column `tags`, if it holds spans, the tags of entities, or as many other tags as its row has words.
    fn with_tags(grid: &Grid, layout: &Layout, tags: usize) -> Result<Option<Self>> {
        let given = |name: &Option<String>| name.as_deref().map(|name| grid.column(name)).transpose();
        let cells = || sample(grid).map(|row| grid.cell(row, tags));
        // Few rows of a file may have entities, so all of them are searched for one that has.
        let first_filled = (0..grid.rows())
            .map(|row| grid.cell(row, tags))
            .filter(|cell| cell.len() > 2 && !cell.ends_with("[]}"))
            .take(1);
        let has_spans = |cell: &str| spans::parse(cell).is_some_and(|spans| !spans.is_empty());
        let are_spans = cells().chain(first_filled).any(has_spans);
        let named = WORDS[if are_spans { 2 } else { 0 }..].iter().find_map(|name| grid.named(name));
        let length = |&column: &usize| {
            sample(grid)
                .map(|row| grid.cell(row, column))
                .filter(|cell| !are_spans || structure(cell).is_none())
                .map(str::len)
                .sum::<usize>()
        };
        let longest = || (0..grid.width().min(50)).filter(|&column| column != tags).max_by_key(length);
        let words = if grid.roles.are_tags { given(&layout.text).unwrap_or_default() } else { given(&layout.text)? };
        let Some(words) = words.or(grid.roles.text).or(named).or_else(longest).filter(|&words| words != tags) else {
            return Ok(None);
        };

        let looks_so = || {
            let all: Vec<Vec<String>> = cells().map(tags_in).collect();
            let aligned =
                sample(grid).zip(&all).filter(|(row, tags)| items(grid.cell(*row, words)).len() == tags.len()).count();
            let are_several = all.iter().map(Vec::len).sum::<usize>() > 2 * all.len();
            let may_be_plain = TAGS.iter().any(|name| grid.named(name) == Some(tags))
                || layout.label.is_some()
                || cells().all(|cell| list(cell).is_some());
            are_entity_tags(all.iter().flatten().map(String::as_str)) && all.iter().any(|tags| tags.len() > 1)
                || may_be_plain && are_several && aligned * 10 >= all.len() * 8
        };
        let is_stated = grid.roles.are_tags || layout.task.is_some() && layout.label.is_some();
        Ok((are_spans || is_stated || looks_so()).then_some(Self {
            words,
            tags,
            are_spans,
            group: given(&layout.group)?,
        }))
    }

    /// `None` if the rows are not tagged sentences. A file that also has a label for each whole text gets a note.
    pub fn find(grid: &mut Grid, layout: &Layout, labels: Labels) -> Result<Option<Self>> {
        if layout.task.is_some_and(|task| task != TaskKind::Tagging) && !grid.roles.are_tags || grid.bare {
            return Ok(None);
        }
        let given = layout.label.as_deref().map(|name| grid.column(name));
        let given =
            if grid.roles.are_tags && grid.width() <= 3 { given.and_then(Result::ok) } else { given.transpose()? };
        let candidates: Vec<usize> = match given.or(grid.roles.label) {
            Some(column) => vec![column],
            None => TAGS.iter().filter_map(|name| grid.named(name)).chain((0..grid.width().min(50)).rev()).collect(),
        };
        let found =
            candidates.into_iter().find_map(|tags| Self::with_tags(grid, layout, tags).transpose()).transpose()?;
        if layout.task.is_some() || grid.roles.are_tags {
            return found.map(Some).ok_or_else(|| {
                Error::input("there are no columns of words and tags")
                    .found(grid.names().join(", "))
                    .help("name them with --text and --label; each row needs a tag for every word, or a list of spans")
            });
        }
        let Some(found) = found else { return Ok(None) };
        let is_plain = |column: usize| structure(grid.cell(0, column)).is_none();
        let has_other_use = Columns::find(grid, layout, labels).is_ok_and(|own| {
            (own.text == found.words || WORDS.iter().any(|name| grid.named(name) == Some(own.text)))
                && is_plain(own.text)
                && own.label.map_or(labels == Labels::Ignored, |label| {
                    label != found.tags
                        && is_plain(label)
                        && sample(grid).any(|row| grid.cell(row, label) != grid.cell(0, label))
                })
        });
        if has_other_use && labels != Labels::Ignored {
            grid.notes.push(format!("the column `{}` tags the words; --task tagging reads it", grid.name(found.tags)));
        }
        Ok((!has_other_use).then_some(found))
    }

    /// A sentence for each row, and the line that says how the file was read. `name` is the file's.
    pub fn read(&self, grid: &Grid, name: &str, labels: Labels, repairs: &mut Tallies) -> (Vec<Sentence>, String) {
        let place = |row: usize| format!("{name}, {}", grid.place(row));
        let sentence = |row: usize| {
            let (text, tags) = (grid.cell(row, self.words), grid.cell(row, self.tags));
            let [words, tags] = match self.are_spans {
                false if labels == Labels::Ignored => {
                    let words = items(text);
                    let unknown = vec!["O".to_owned(); words.len()];
                    [words, unknown]
                }
                _ if tags.trim().is_empty() => return Err("with no tags"),
                true => spans::tagged(text, spans::parse(tags).ok_or("whose spans cannot be read")?, |repair| {
                    repairs.add(repair, 1, || place(row))
                })?,
                false => [items(text), tags_in(tags)],
            };
            match () {
                _ if words.is_empty() => Err("with no text"),
                _ if words.len() != tags.len() => Err("with more or fewer tags than words"),
                _ if words.iter().chain(&tags).any(|item| item.trim().is_empty()) => Err("with an empty word or tag"),
                // CoNLL-U writes `_` for a missing tag, and `datasets` writes -1, which Parquet's reader makes `-`.
                _ if tags.iter().all(|tag| ["_", "-", "-1"].contains(&tag.as_str())) => Err("with no gold tags"),
                _ => Ok([words, tags]),
            }
        };
        let sentences: Vec<Sentence> = (0..grid.rows()).map(sentence).collect();
        let scheme =
            if self.are_spans { Scheme::Bio } else { Scheme::of(sentences.iter().flatten().map(|[_, tags]| tags)) };
        let to_bio = |(row, sentence): (usize, Sentence)| {
            let [words, tags] = sentence?;
            let repaired =
                |repair, word: usize| repairs.add(repair, 1, || format!("{}, word {}", place(row), word + 1));
            Ok([words, scheme.to_bio(tags, repaired)?])
        };
        let kind = if self.are_spans { "character spans" } else { scheme.describe() };
        let (words, tags) = (grid.name(self.words), grid.name(self.tags));
        let reading = format!("{name}: {}, words in column `{words}`, {kind} in column `{tags}`", grid.format);
        (sentences.into_iter().enumerate().map(to_bio).collect(), reading)
    }
}

/// It is an error if some files had the tags of entities and others plain tags. Gives a note if the tags are numbers.
pub fn check(tags: &[String]) -> Result<Option<String>> {
    let is_bio = |tag: &&String| *tag == "O" || tag.starts_with("B-") || tag.starts_with("I-");
    if let Some(plain) = tags.iter().find(|tag| !is_bio(tag)).filter(|_| are_bio(tags)) {
        return Err(Error::input(format!("some tags mark entities, and others such as {plain:?} do not"))
            .help("give files with one kind of tag; --label chooses the column"));
    }
    let note = "the tags are numbers, so they are read as plain tags; to score entities, write names such as B-LOC, or save the dataset as Parquet";
    Ok((!tags.is_empty() && tags.iter().all(|tag| number(tag).is_some())).then(|| note.into()))
}
