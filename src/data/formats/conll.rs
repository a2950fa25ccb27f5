//! CoNLL and CoNLL-U: a word with its tags on each line, and a blank line after each sentence.
//!
//! The grid has a row for each sentence. Each cell lists one column of the file for all the sentence's words.

use std::collections::HashSet;

use serde_json::Value;

use super::grid::Grid;
use super::hints::Hints;
use super::lines;
use crate::options::TaskKind;
use crate::stats::entities::are_entity_tags;
use crate::system::error::{Error, Result};

const CONLL_U: [&str; 10] = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
const COLUMN_LIMIT: usize = 200;

/// The fields of each word, with the number of its line.
type Sentence<'a> = Vec<(Vec<&'a str>, usize)>;

/// A comment starts a sentence, and has no tab or else has ` = `. The word `#` and hashtags are followed by their tags.
fn is_comment(line: &str, has_tabs: bool) -> bool {
    line.starts_with('#') && (line.contains(" = ") || has_tabs && !line.contains('\t') || line.starts_with("# newdoc"))
}

fn sentences(text: &str) -> impl Iterator<Item = Sentence<'_>> {
    let has_tabs = lines::head(text).contains('\t');
    let mut lines = lines::all(text).peekable();
    let sentences = std::iter::from_fn(move || {
        lines.peek()?;
        let own = lines.by_ref().take_while(|(line, _)| !line.trim().is_empty());
        let words =
            own.filter(|(line, _)| !line.starts_with("-DOCSTART-")).skip_while(|(line, _)| is_comment(line, has_tabs));
        let fields = |line| -> Vec<&str> {
            if str::contains(str::trim_end(line), '\t') {
                line.trim_end().split('\t').map(str::trim).collect()
            } else {
                line.split_ascii_whitespace().collect()
            }
        };
        Some(words.map(|(line, number)| (fields(line), number)).collect::<Vec<_>>())
    });
    sentences.filter(|sentence| !sentence.is_empty())
}

/// The commonest number of fields among the first sentences.
fn width(sample: &[Sentence<'_>]) -> usize {
    let mut widths: Vec<usize> = sample.iter().flatten().map(|(fields, _)| fields.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

/// Whether the first column numbers the words of each sentence.
fn is_numbered(sample: &[Sentence<'_>]) -> bool {
    let starts = |sentence: &Sentence<'_>| sentence[0].0.first().is_some_and(|id| id.starts_with(['0', '1']));
    let is_id = |id: &&str| id.chars().all(|c| c.is_ascii_digit() || "-.".contains(c));
    width(sample) > 2
        && sample.iter().all(starts)
        && sample.iter().flatten().all(|(fields, _)| fields.first().is_some_and(is_id))
}

pub fn looks_like(text: &str, hints: Hints<'_>) -> bool {
    if hints.layout.task.is_some_and(|task| task != TaskKind::Tagging) || hints.has_extension(&["csv"]) {
        return false;
    }
    let sample: Vec<Sentence<'_>> = sentences(lines::head(text)).take(200).collect();
    let (width, numbered) = (width(&sample), is_numbered(&sample));
    let rows = || sample.iter().flatten().map(|(fields, _)| fields);
    let column = |column: usize| rows().filter_map(move |fields| fields.get(column).copied());
    // A table with a header is left to the layout `token_rows`.
    let is_name = |field: &&str| hints.column_names.iter().any(|name| name.eq_ignore_ascii_case(field));
    if !(2..=COLUMN_LIMIT).contains(&width)
        || rows().next().is_some_and(|first| first.iter().filter(|field| is_name(field)).count() > 1)
    {
        return false;
    }
    // CoNLL has no quoting, so a file that quotes every field is a table too.
    if rows().flatten().all(|field| field.len() > 1 && field.starts_with('"')) {
        return false;
    }
    if hints.has_extension(&["conll", "conllu", "conllx", "iob", "iob2", "bio"])
        || numbered && width == CONLL_U.len() && text.trim_start().starts_with("# ")
    {
        return true;
    }
    let is_word_line = |fields: &&Vec<&str>| fields.len() == width && !fields[usize::from(numbered)].contains(' ');
    if sample.len() < 2 || rows().filter(is_word_line).count() * 10 < rows().count() * 9 {
        return false;
    }
    // Without entity tags, the sign of running text is that words recur in other sentences.
    let words = column(usize::from(numbered));
    let is_running_text =
        rows().count() >= 3 * sample.len() && words.clone().collect::<HashSet<_>>().len() * 10 <= words.count() * 9;
    is_running_text && sample.len() > 2
        || (1..width).any(|tags| are_entity_tags(column(tags)))
        || hints.layout.task.is_some()
}

pub fn read(text: &str) -> Result<Grid> {
    let sample: Vec<Sentence<'_>> = sentences(lines::head(text)).take(200).collect();
    let (width, numbered) = (width(&sample), is_numbered(&sample));
    if !(2..=COLUMN_LIMIT).contains(&width) {
        return Err(Error::input(format!("most lines have {width} fields, and CoNLL has from 2 to {COLUMN_LIMIT}"))
            .help("write a word and its tag on each line, or set another --format"));
    }
    let is_conll_u = numbered && width == CONLL_U.len();
    let mut grid = Grid::new(if is_conll_u { "CoNLL-U" } else { "CoNLL" });
    grid.header = (0..width).map(|column| if is_conll_u { CONLL_U[column].into() } else { String::new() }).collect();
    let column = |column: usize| sample.iter().flatten().filter_map(move |(fields, _)| fields.get(column).copied());
    let tags =
        if is_conll_u { 3 } else { (0..width).rfind(|&tags| are_entity_tags(column(tags))).unwrap_or(width - 1) };
    (grid.roles.text, grid.roles.label) = (Some(usize::from(numbered || tags == 0)), Some(tags));
    grid.roles.are_tags = true;
    for mut sentence in sentences(text) {
        let start = sentence[0].1;
        // CoNLL-U also has lines for contractions, such as `3-4`, and for words that are left unsaid, such as `8.1`.
        sentence.retain(|(fields, _)| !is_conll_u || !fields.first().is_some_and(|id| id.contains(['-', '.'])));
        if let Some((_, number)) = sentence.iter().find(|(fields, _)| fields.len() != width) {
            grid.left_out.push(("with a line that has too few or too many fields", format!("line {number}")));
            continue;
        }
        let column = |column: usize| sentence.iter().map(|(fields, _)| fields[column]).collect::<Value>().to_string();
        grid.push_row((0..width).map(column), start)?;
    }
    Ok(grid)
}
