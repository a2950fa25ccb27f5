//! A table with a row for each word and its tag. A column of sentence numbers, or a blank row, ends each sentence.

use serde_json::Value;

use crate::data::columns::named_label;
use crate::data::dataset::Labels;
use crate::data::formats::{Grid, number, structure};
use crate::data::schemes::choose_column;
use crate::options::{Layout, TaskKind};
use crate::system::error::{Error, Result};

const SENTENCES: [&str; 7] =
    ["sentence_id", "sentence #", "sent_id", "sentence_idx", "sentence_number", "sentence_no", "sentence"];
const WORDS: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];
const TAGS: [&str; 5] = ["tag", "tags", "upos", "pos", "pos_tag"];

pub fn recognise(grid: Grid, layout: &Layout, _: Labels) -> Result<Grid> {
    let cells =
        |column: usize| grid.sample().map(move |row| (row, column)).map(|(row, column)| grid.cell(row, column).trim());
    let named = |names: &[&str]| names.iter().find_map(|name| grid.named(name));
    let given = |name: &Option<String>| name.as_deref().and_then(|name| grid.column(name).ok());
    if layout.task.is_some_and(|task| task != TaskKind::Tagging) || grid.roles.are_tags {
        return Ok(grid);
    }
    let (sentence, columns) = (named(&SENTENCES), 0..grid.width().min(50));
    let is_words = |&column: &usize| {
        let words = cells(column).filter(|cell| !cell.contains(' ') && structure(cell).is_none());
        Some(column) != sentence
            && words.count() * 10 > cells(column).count() * 9
            && cells(column).any(|cell| !cell.is_empty() && number(cell).is_none())
    };
    let may_be_tags = |&column: &usize| is_words(&column) && cells(column).all(|cell| !cell.contains(','));
    let candidates = given(&layout.label).map_or(columns.clone(), |given| given..given + 1).filter(may_be_tags);
    let (entities, note) = choose_column(&grid, candidates.map(|column| (column, cells(column).collect()))).unzip();
    // Tags that are not those of entities could be the classes of single words, unless sentences are numbered.
    let is_numbered = sentence.is_some_and(|column| cells(column).all(|cell| cell.split_whitespace().count() <= 2));
    let may_be_plain = layout.task.is_some() || is_numbered && named(&WORDS[..5]).is_some();
    let plain = || given(&layout.label).or(named(&TAGS)).or(named_label(&grid)).filter(|_| may_be_plain);
    let Some(tags) = entities.or_else(plain).filter(|&column| cells(column).all(|cell| structure(cell).is_none()))
    else {
        return Ok(grid);
    };
    let words = given(&layout.text)
        .or(named(&WORDS))
        .or_else(|| columns.clone().find(|column| *column != tags && is_words(column)));
    let Some(words) = words.filter(is_words) else { return Ok(grid) };

    let mut new = grid.emptied(vec![grid.name(words), grid.name(tags)]);
    new.notes.extend(note.flatten());
    let group = given(&layout.group);
    new.header.extend(group.map(|column| grid.name(column)));
    let mut current = "";
    let mut starts_sentence = |row: usize| match sentence {
        // Some files give a sentence's number on its first row only.
        Some(column) => {
            let own = grid.cell(row, column).trim();
            !own.is_empty() && std::mem::replace(&mut current, own) != own
        }
        None => row > 0 && grid.line(row) > grid.line(row - 1) + 1,
    };
    let mut starts: Vec<usize> = (0..grid.rows()).filter(|&row| starts_sentence(row) || row == 0).collect();
    if sentence.is_none() && (starts.len() == 1 || starts.len() == grid.rows()) {
        return Err(Error::input("each row is a word with its tag, but nothing shows where a sentence ends").help(
            "add a column `sentence_id`, or a blank row after each sentence; to classify single words, set --task classification",
        ));
    }
    starts.push(grid.rows());
    for rows in starts.windows(2) {
        let list =
            |column: usize| (rows[0]..rows[1]).map(|row| grid.cell(row, column).trim()).collect::<Value>().to_string();
        let group = group.map(|column| grid.cell(rows[0], column).to_owned());
        new.push_row([list(words), list(tags)].into_iter().chain(group), grid.line(rows[0]))?;
    }
    (new.roles.text, new.roles.label, new.roles.are_tags) = (Some(0), Some(1), true);
    new.format.push_str(", a word on each row");
    Ok(new)
}
