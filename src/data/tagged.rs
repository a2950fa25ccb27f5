//! Tagged sentences: from a grid's rows, each with a list of tags or of spans.

use super::columns::Columns;
use super::dataset::{Labels, Tallies};
use super::example::composed;
use super::formats::{Grid, list, number, structure};
use super::schemes::{Scheme, choose_column, mark_entities, respelt};
use super::spans::{self, Offsets};
use crate::options::{Layout, TaskKind};
use crate::stats::entities::{are_bio, are_entity_tags, parse};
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
    /// It is `None` unless the tags are spans.
    offsets: Option<Offsets>,
    pub group: Option<usize>,
    pub note: Option<String>,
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
        // A known name comes first, and then length. Spans point into a text if the file has one, and else into a list.
        let rank = |&column: &usize| {
            let name = WORDS.iter().rev().position(|name| grid.named(name) == Some(column));
            let cells = sample(grid).map(|row| grid.cell(row, column));
            let is_text = are_spans && cells.clone().all(|cell| list(cell).is_none());
            let flat = cells.filter(|cell| structure(cell).is_none() || list(cell).is_some());
            (name.map(|name| (is_text, name)), flat.map(str::len).sum::<usize>())
        };
        let likeliest = || (0..grid.width().min(500)).filter(|&column| column != tags).max_by_key(rank);
        let words = if grid.roles.are_tags { given(&layout.text).unwrap_or_default() } else { given(&layout.text)? };
        let Some(words) = words.or(grid.roles.text).or_else(likeliest).filter(|&words| words != tags) else {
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
            let begins =
                |tags: &Vec<String>| tags.iter().any(|tag| tag.starts_with("B-")) && tags.iter().any(|tag| tag == "O");
            mark_entities(all.iter().flatten().map(String::as_str)) && all.iter().any(|tags| tags.len() > 1)
                || (may_be_plain || all.iter().any(begins)) && are_several && aligned * 10 >= all.len() * 8
        };
        let is_stated = grid.roles.are_tags || layout.task.is_some() && layout.label.is_some();
        if !are_spans && !is_stated && !looks_so() {
            return Ok(None);
        }
        let with_spans = |row: usize| Some((grid.cell(row, words), spans::parse(grid.cell(row, tags))?));
        let unfit = || {
            Error::input(format!("`{}` holds lists of words, but the spans do not count those words", grid.name(words)))
                .help("give the text whose characters they count with --text, or a tag for each word")
        };
        let offsets =
            are_spans.then(|| Offsets::of(&Vec::from_iter((0..grid.rows()).filter_map(with_spans))).ok_or_else(unfit));
        let (offsets, note) = offsets.transpose()?.unzip();
        Ok(Some(Self { words, tags, offsets, group: given(&layout.group)?, note: note.flatten() }))
    }

    /// The column of words that are to be tagged, if the file gives them as lists and has no plain text.
    fn untagged(grid: &Grid, layout: &Layout) -> Option<Self> {
        let given = layout.text.as_deref().and_then(|name| grid.column(name).ok());
        let words = given.or(grid.roles.text).or_else(|| WORDS.iter().rev().find_map(|name| grid.named(name)))?;
        let are_lists = sample(grid).all(|row| list(grid.cell(row, words)).is_some());
        are_lists.then_some(Self { words, tags: words, offsets: None, group: None, note: None })
    }

    /// `None` if the rows are not tagged sentences. A file that also has a label for each whole text gets a note.
    pub fn find(grid: &mut Grid, layout: &Layout, labels: Labels) -> Result<Option<Self>> {
        if layout.task.is_some_and(|task| task != TaskKind::Tagging) && !grid.roles.are_tags || grid.bare {
            return Ok(None);
        }
        if let Some(found) = Self::untagged(grid, layout).filter(|_| labels == Labels::Ignored) {
            return Ok(Some(found));
        }
        let given = layout.label.as_deref().map(|name| grid.column(name));
        let given =
            if grid.roles.are_tags && grid.width() <= 3 { given.and_then(Result::ok) } else { given.transpose()? };
        let candidates: Vec<usize> = match given.or(grid.roles.label) {
            Some(column) => vec![column],
            None => {
                let all = || (0..grid.width().min(50)).rev();
                let tags = |column| Vec::from_iter(sample(grid).flat_map(|row| tags_in(grid.cell(row, column))));
                let (chosen, note) = choose_column(grid, all().rev().map(|column| (column, tags(column)))).unzip();
                let named = || TAGS.iter().filter_map(|name| grid.named(name));
                let (candidates, is_unnamed) = (named().chain(chosen).chain(all()).collect(), named().count() == 0);
                grid.notes.extend(note.flatten().filter(|_| is_unnamed));
                candidates
            }
        };
        let found =
            candidates.into_iter().find_map(|tags| Self::with_tags(grid, layout, tags).transpose()).transpose()?;
        if layout.task.is_some() || grid.roles.are_tags {
            return found.map(Some).ok_or_else(|| {
                Error::input("there are no columns of words and tags").found(grid.names().join(", ")).help(format!(
                    "name them with --text and --label; each row needs a tag for every word, or {}",
                    spans::FORM
                ))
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
    pub fn read(
        &self,
        grid: &Grid,
        name: &str,
        labels: Labels,
        repairs: &mut Tallies,
    ) -> Result<(Vec<Sentence>, String)> {
        let place = |row: usize| format!("{name}, {}", grid.place(row));
        let sentence = |row: usize| {
            let (text, tags) = (grid.cell(row, self.words), grid.cell(row, self.tags));
            let [words, tags] = match self.offsets {
                None if labels == Labels::Ignored => {
                    let words = items(text);
                    let unknown = vec!["O".to_owned(); words.len()];
                    [words, unknown]
                }
                _ if tags.trim().is_empty() => return Err("with no tags"),
                Some(offsets) => {
                    offsets.tagged(text, spans::parse(tags).ok_or("whose spans cannot be read")?, |repair| {
                        repairs.add(repair, 1, || place(row))
                    })?
                }
                None => [items(text), tags_in(tags)],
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
        let mut sentences: Vec<Sentence> = (0..grid.rows()).map(sentence).collect();
        let all_tags = || sentences.iter().flatten().flat_map(|[_, tags]| tags).map(String::as_str);
        if !are_entity_tags(all_tags()) && mark_entities(all_tags()) {
            sentences.iter_mut().flatten().flat_map(|[_, tags]| tags).for_each(|tag| *tag = respelt(tag));
        }
        let scheme = if self.offsets.is_some() {
            Scheme::Bio
        } else {
            Scheme::of(sentences.iter().flatten().map(|[_, tags]| tags))
        };
        self.check_sense(grid, &sentences, scheme)?;
        let to_bio = |(row, sentence): (usize, Sentence)| {
            let [words, tags] = sentence?;
            let repaired =
                |repair, word: usize| repairs.add(repair, 1, || format!("{}, word {}", place(row), word + 1));
            Ok([words, scheme.to_bio(tags, repaired)?])
        };
        let kind = self.offsets.map_or(scheme.describe(), |offsets| offsets.name);
        let (words, tags) = (grid.name(self.words), grid.name(self.tags));
        let reading = format!("{name}: {}, words in column `{words}`, {kind} in column `{tags}`", grid.format);
        Ok((sentences.into_iter().enumerate().map(to_bio).collect(), reading))
    }

    /// Refuses what shows that the file is not as it was taken to be: words that are all numbers, or tags that nearly
    /// form a scheme.
    fn check_sense(&self, grid: &Grid, sentences: &[Sentence], scheme: Scheme) -> Result<()> {
        let read = || sentences.iter().enumerate().filter_map(|(row, sentence)| Some((row, sentence.as_ref().ok()?)));
        let words = || read().flat_map(|(_, [words, _])| words);
        if words().count() > 10 && words().filter(|word| number(word).is_some()).count() * 10 > words().count() * 9 {
            return Err(Error::input(format!(
                "the words in column `{}` are nearly all numbers",
                grid.name(self.words)
            ))
            .help("name the column of the words themselves with --text"));
        }
        let inner = || {
            read().flat_map(|(row, [_, tags])| tags.iter().map(move |tag| (row, tag))).filter(|(_, tag)| *tag != "O")
        };
        let begun = inner().filter(|(_, tag)| respelt(tag).starts_with("B-")).count();
        let odd = || inner().filter(|(_, tag)| parse(tag).is_none());
        let is_usual = odd().count() * 2 > read().count() && odd().count() > 2;
        match odd().next().filter(|_| scheme != Scheme::Plain && is_usual && begun * 10 > inner().count()) {
            Some((row, tag)) => {
                Err(Error::input(format!("{}: {tag:?} stands among tags such as O and B-LOC", grid.place(row))).help(
                    "write every tag in that form; give the intent or class of a whole sentence a column of its own",
                ))
            }
            None => Ok(()),
        }
    }
}

/// It is an error if some files had the tags of entities and others plain tags. Gives a note on odd tags.
pub fn check(tags: &[String]) -> Result<Option<String>> {
    let is_bio = |tag: &&String| *tag == "O" || tag.starts_with("B-") || tag.starts_with("I-");
    if let Some(plain) = tags.iter().find(|tag| !is_bio(tag)).filter(|_| are_bio(tags)) {
        return Err(Error::input(format!("some tags mark entities, and others such as {plain:?} do not"))
            .help("give files with one kind of tag; --label chooses the column"));
    }
    let mut seen = std::collections::HashSet::new();
    if let Some(tag) = tags.iter().find(|tag| are_bio(tags) && !seen.insert(composed(tag).to_lowercase())) {
        return Ok(Some(format!("the tag {tag:?} is spelt in two ways, which are read as two types")));
    }
    let note = "the tags are numbers, so they are read as plain tags; to score entities, write names such as B-LOC, or save the dataset as Parquet";
    Ok((!tags.is_empty() && tags.iter().all(|tag| number(tag).is_some())).then(|| note.into()))
}
