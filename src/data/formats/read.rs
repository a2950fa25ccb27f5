//! Decides which format a file has, and calls its reader.

use super::grid::Grid;
use super::hints::Hints;
use super::{conll, delimited, fasttext, frames, gzip, header, json, label_lines, lines, workbook};
use crate::options::{Format, Layout};
use crate::system::error::{Error, Result};
use crate::text::encoding;

/// Reads `bytes` in whatever format they turn out to have.
pub fn read(bytes: Vec<u8>, hints: Hints<'_>) -> Result<Grid> {
    let bytes = gzip::unpacked(bytes)?;
    if let Some(kind) = frames::Kind::of(&bytes) {
        return frames::read(bytes, kind, hints);
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
        return Ok(header::settle(workbook::read(&bytes, hints.layout.sheet.as_deref())?, hints));
    }
    let (text, note) = text(bytes, hints.layout)?;
    if text.trim().is_empty() {
        return Err(Error::input("the file is empty").help("give a file with a row for each example"));
    }
    let mut grid = match hints.layout.format.map_or_else(|| detect(&text, hints), Ok)? {
        Format::Json => json::read(&text, hints)?,
        Format::Delimited => header::settle(delimited::read(&text, hints)?, hints),
        Format::LabelFirst => label_lines::label_first(&text)?,
        Format::LabelLast => label_lines::label_last(&text)?,
        Format::Lines => lines::bare(&text, hints)?,
        Format::Conll => conll::read(&text, hints)?,
    };
    grid.notes.extend(note);
    Ok(grid)
}

/// The text of a file that may be gzipped, and a note that names its encoding unless that is UTF-8.
pub fn text(bytes: Vec<u8>, layout: &Layout) -> Result<(String, Option<String>)> {
    encoding::decode(gzip::unpacked(bytes)?, layout.encoding.as_deref())
}

/// Reads a table that a program wrote, whose header has some of `column_names`.
pub fn read_table(bytes: Vec<u8>, name: &str, column_names: &[&str]) -> Result<Grid> {
    let layout = &Layout::default();
    let grid = read(bytes, Hints { name, layout, column_names, list_names: &[], bare_texts: false })?;
    grid.check_widths().map(|()| grid)
}

fn detect(text: &str, hints: Hints<'_>) -> Result<Format> {
    let has_separator = hints.layout.separator.is_some();
    Ok(if hints.has_extension(&["json", "jsonl", "ndjson"]) || json::looks_like(text) {
        Format::Json
    } else if hints.has_extension(&["yml", "yaml"]) || text.lines().take(20).any(|line| line.trim_end() == "nlu:") {
        return Err(Error::input("this is YAML, which cannot be read")
            .help("save the examples as CSV, with the columns text and label; if it is not YAML, set --format"));
    } else if text.trim_start().starts_with(fasttext::PREFIX) {
        Format::LabelFirst
    } else if !has_separator && conll::looks_like(text, hints) {
        Format::Conll
    } else if has_separator || hints.has_extension(&["csv", "tsv", "tab"]) {
        Format::Delimited
    } else if label_lines::look_label_last(text) {
        Format::LabelLast
    } else if delimited::looks_like(text) {
        Format::Delimited
    } else if fasttext::looks_like(text) || label_lines::look_label_first(text, hints.bare_texts) {
        Format::LabelFirst
    } else if hints.bare_texts {
        Format::Lines
    } else {
        Format::Delimited
    })
}
