//! CoNLL and CoNLL-U: a word with its tags on each line, and a blank line after each sentence.
//!
//! The grid has a row for each sentence. Each cell lists one column of the file for all the sentence's words.

use std::collections::HashSet;

use serde_json::Value;

use super::grid::Grid;
use super::hints::Hints;
use super::lines;
use crate::data::schemes::{choose_column, mark_entities};
use crate::options::TaskKind;
use crate::stats::entities::parse;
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

/// Whether the first column numbers the words of each sentence. A line that starts with `#` is then a comment.
fn is_numbered(sample: &[Sentence<'_>]) -> bool {
    let is_id = |id: &str| id.chars().all(|c| c.is_ascii_digit() || "-.".contains(c));
    let has_ids = |sentence: &Sentence<'_>| {
        let mut ids = sentence.iter().map(|(fields, _)| fields[0]).skip_while(|id| id.starts_with('#')).peekable();
        ids.peek().is_none_or(|id| id.starts_with(['0', '1'])) && ids.all(is_id)
    };
    width(sample) > 2 && sample.iter().filter(|sentence| has_ids(sentence)).count() * 5 >= sample.len() * 4
}

/// The first sentences, without any comments among numbered words, and whether the words are numbered.
fn sample(text: &str) -> (Vec<Sentence<'_>>, bool) {
    let mut sample: Vec<Sentence<'_>> = sentences(lines::head(text)).take(200).collect();
    let numbered = is_numbered(&sample);
    sample.iter_mut().for_each(|sentence| sentence.retain(|(fields, _)| !numbered || !fields[0].starts_with('#')));
    (sample, numbered)
}

/// The words and the tags of a line such as `in|O Lima|B-LOC`, or `in|IN|O`, or `in/O`.
fn joined(line: &str) -> (Vec<&str>, Vec<&str>) {
    fn parts(item: &str) -> Option<(&str, &str)> {
        item.split_once('|').map(|(word, _)| word).zip(item.rsplit('|').next()).or(item.rsplit_once('/'))
    }
    line.split_whitespace().map(|item| parts(item).unwrap_or((item, "?"))).unzip()
}

fn has_joined_tags(text: &str) -> bool {
    let mut tags = lines::filled(lines::head(text)).take(200).map(|(line, _)| joined(line).1);
    mark_entities(tags.clone().flatten()) && tags.any(|own| own.len() > 1)
}

pub fn looks_like(text: &str, hints: Hints<'_>) -> bool {
    if hints.layout.task.is_some_and(|task| task != TaskKind::Tagging) || hints.has_extension(&["csv"]) {
        return false;
    }
    if has_joined_tags(text) {
        return true;
    }
    let (sample, numbered) = sample(text);
    let width = width(&sample);
    let rows = || sample.iter().flatten().map(|(fields, _)| fields);
    let column = |column: usize| rows().filter_map(move |fields| fields.get(column).copied());
    // A table with a header is left to the layout `token_rows`.
    let is_name = |field: &&str| hints.column_names.iter().any(|name| name.eq_ignore_ascii_case(field));
    if !(2 - usize::from(hints.has_extension(&["conll"]))..=COLUMN_LIMIT).contains(&width)
        || rows().next().is_some_and(|first| first.iter().filter(|field| is_name(field)).count() > 1)
    {
        return false;
    }
    // CoNLL has no quoting, so a file that quotes every field is a table too.
    if rows().flatten().all(|field| field.len() > 1 && field.starts_with('"')) {
        return false;
    }
    let is_word_line = |fields: &&Vec<&str>| fields.len() == width && !fields[usize::from(numbered)].contains(' ');
    let tenths = rows().filter(is_word_line).count() * 10 / rows().count().max(1);
    if hints.has_extension(&["conll", "conllu", "conllx", "iob", "iob2", "bio"]) && tenths > 2
        || numbered && width == CONLL_U.len() && text.trim_start().starts_with("# ")
    {
        return true;
    }
    if sample.len() < 2 || tenths < 9 && !(tenths > 6 && mark_entities(column(width - 1))) {
        return false;
    }
    // Without entity tags, the sign of running text is that words recur in other sentences.
    let words = column(usize::from(numbered));
    let is_running_text =
        rows().count() >= 3 * sample.len() && words.clone().collect::<HashSet<_>>().len() * 10 <= words.count() * 9;
    is_running_text && sample.len() > 2
        || (1..width).any(|tags| mark_entities(column(tags)))
        || hints.layout.task.is_some()
}

/// The value of `key` in a CoNLL-U field such as `SpaceAfter=No|name=B-LOC`.
fn attribute<'a>(field: &'a str, key: &str) -> &'a str {
    field.split('|').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')).unwrap_or("O")
}

pub fn read(text: &str, hints: Hints<'_>) -> Result<Grid> {
    let mut grid = Grid::new("CoNLL");
    (grid.roles.text, grid.roles.label, grid.roles.are_tags) = (Some(0), Some(1), true);
    if has_joined_tags(text) {
        grid.format = "a sentence on each line, with a tag joined to each word".into();
        let lists = |(words, tags)| [words, tags].map(|items: Vec<&str>| Value::from(items).to_string());
        lines::filled(text).try_for_each(|(line, number)| grid.push_row(lists(joined(line)), number))?;
        return Ok(grid);
    }
    let (sample, numbered) = sample(text);
    let width = width(&sample);
    // Words that are to be tagged need no tags.
    if !(2 - usize::from(hints.bare_texts)..=COLUMN_LIMIT).contains(&width) {
        return Err(Error::input(format!("most lines have {width} fields, and CoNLL has from 2 to {COLUMN_LIMIT}"))
            .help("write a word and its tag on each line, or set another --format"));
    }
    let is_conll_u = numbered && width == CONLL_U.len();
    grid.header = (0..width).map(|column| if is_conll_u { CONLL_U[column].into() } else { String::new() }).collect();
    let column = |column: usize| sample.iter().flatten().filter_map(move |(fields, _)| fields.get(column).copied());
    let columns = (0..width).map(|tags| (tags, column(tags).collect()));
    let (mut tags, mut note) = choose_column(&grid, columns).unwrap_or((width - 1, None));
    // Entities may be an attribute in CoNLL-U's last column. They then replace it, and get a column of their name too.
    let keys =
        column(9).filter(|_| is_conll_u).flat_map(|field| field.split('|')).filter_map(|pair| pair.split_once('='));
    let key = keys.filter(|(_, value)| value.starts_with("B-")).map(|(key, _)| key).next();
    grid.header.extend(key.map(Into::into));
    if is_conll_u {
        (grid.format, tags) = ("CoNLL-U".into(), 3);
        note = key.map(|key| format!("the attribute `{key}` has tags of entities; --label misc reads it"));
    }
    grid.notes.extend(note.filter(|_| hints.layout.label.is_none()));
    (grid.roles.text, grid.roles.label) = (Some(usize::from(numbered || tags == 0 && width > 1)), Some(tags));
    for mut sentence in sentences(text) {
        // CoNLL-U also has lines for contractions, such as `3-4`, and for words that are left unsaid, such as `8.1`.
        sentence.retain(|(fields, _)| {
            !(is_conll_u && fields[0].contains(['-', '.']) || numbered && fields[0].starts_with('#'))
        });
        let Some(&(_, start)) = sentence.first() else { continue };
        // The name of a type may have spaces, as in `B-Company name`.
        let has_long_type = |fields: &[&str]| {
            fields.len() > width
                && parse(fields[width - 1]).is_some()
                && fields[width..].iter().all(|word| *word != "O" && parse(word).is_none())
        };
        if let Some((_, number)) = sentence.iter().find(|(fields, _)| fields.len() != width && !has_long_type(fields)) {
            grid.left_out.push(("with a line that has too few or too many fields", format!("line {number}")));
            continue;
        }
        let field = |fields: &[&str], column: usize| match key {
            Some(key) if column >= 9 => attribute(fields[9], key).into(),
            _ if column + 1 == width => fields[column..].join(" "),
            _ => fields[column].into(),
        };
        let column =
            |column: usize| sentence.iter().map(|(fields, _)| field(fields, column)).collect::<Value>().to_string();
        grid.push_row((0..width + usize::from(key.is_some())).map(column), start)?;
    }
    Ok(grid)
}
