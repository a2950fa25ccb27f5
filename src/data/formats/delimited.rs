//! CSV, TSV and their like.
//!
//! The `csv` crate lets a quote that is never closed swallow the rows after it, and does not say so. Here a quote
//! encloses a field only if it is closed just before a separator or a line end; any other quote is plain text.

use std::borrow::Cow;

use super::{Grid, Hints};
use crate::system::error::{Error, Result};

const SEPARATORS: [(u8, &str); 4] = [(b'\t', "tabs"), (b',', "commas"), (b';', "semicolons"), (b'|', "bars")];
/// How much of a file decides its separator.
const PROBE: usize = 256 << 10;

pub fn read(text: &str, hints: Hints<'_>) -> Result<Grid> {
    // Excel may name the separator on a line of its own.
    let declared = text.strip_prefix("sep=").and_then(|rest| rest.lines().next()).filter(|rest| rest.len() == 1);
    let separator = match hints.layout.separator.as_deref().or(declared) {
        Some("tab" | "\\t") => b'\t',
        Some(given) if given.len() == 1 && !"\"\r\n".contains(given) => given.as_bytes()[0],
        Some(given) => {
            return Err(
                Error::input(format!("{given:?} cannot be a separator")).help("give one ASCII character, or \"tab\"")
            );
        }
        None => sniff(text, hints),
    };
    let text = if declared.is_some() { &text[5..] } else { text };
    let parsed = parse(text, separator, hints.layout.quotes.unwrap_or(true))?;
    if separator != b'\t' || hints.layout.quotes.is_some() || !text.contains('"') {
        return Ok(parsed.grid);
    }
    // Many TSV files, GLUE's among them, quote nothing. A writer that quotes leaves no quote loose, and a text with a
    // line break in it would make the unquoted reading ragged.
    let Parsed { grid: plain, .. } = parse(text, separator, false)?;
    let swallowed = plain.rows() > parsed.grid.rows() && regularity(&plain) == 1.0;
    Ok(if parsed.loose_quotes && regularity(&plain) >= regularity(&parsed.grid) || swallowed {
        plain
    } else {
        parsed.grid
    })
}

/// Whether a file with no telling extension is a table. Prose has commas, but not the same number on every line.
pub fn looks_like(text: &str) -> bool {
    probes(text).any(|(separator, grid)| regularity(&grid) >= if separator == b'\t' { 0.8 } else { 0.98 })
}

fn probes(text: &str) -> impl Iterator<Item = (u8, Grid)> {
    let head = &text[..text.floor_char_boundary(PROBE)];
    SEPARATORS.iter().filter_map(move |&(separator, _)| Some((separator, parse(head, separator, true).ok()?.grid)))
}

/// The share of rows that have the commonest number of fields, or 0 if that number is one.
fn regularity(grid: &Grid) -> f64 {
    let mut widths: Vec<usize> = (0..grid.rows()).map(|row| grid.row(row).len()).collect();
    widths.sort_unstable();
    let commonest = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
    commonest.filter(|run| run[0] > 1).map_or(0.0, |run| run.len() as f64 / widths.len() as f64)
}

fn sniff(text: &str, hints: Hints<'_>) -> u8 {
    let mut best = (if hints.extension() == "csv" { b',' } else { b'\t' }, 0.0);
    for (separator, grid) in probes(text) {
        // Known names that come apart settle it, however ragged the rows below. So does a rarer separator that does
        // as well as commas, which may be decimal ones.
        let known =
            |row: usize| grid.row(row).len() > 1 && grid.row(row).any(|cell| hints.column_names.contains(&cell));
        let named = f64::from((0..grid.rows().min(1)).any(known));
        let score = (regularity(&grid) + named) * if separator == b',' { 1.0 } else { 1.05 };
        if score > best.1 {
            best = (separator, score);
        }
    }
    best.0
}

struct Parsed {
    grid: Grid,
    /// Some quote was taken as plain text.
    loose_quotes: bool,
}

fn parse(text: &str, separator: u8, quotes: bool) -> Result<Parsed> {
    let name = SEPARATORS.iter().find(|(known, _)| *known == separator).map(|(_, name)| (*name).to_owned());
    let mut grid = Grid::new(format!("fields between {}", name.unwrap_or_else(|| format!("{:?}", separator as char))));
    let bytes = text.as_bytes();
    let (mut at, mut line, mut row_line, mut loose_quotes) = (0, 1, 1, false);
    while at < bytes.len() {
        let rest = &text[at..];
        if let Some((field, length)) = quotes.then(|| quoted(rest, separator)).flatten() {
            line += field.matches('\n').count();
            grid.push_cell(&field);
            at += length;
        } else {
            let length = rest.bytes().position(|byte| ends_field(byte, separator)).unwrap_or(rest.len());
            loose_quotes |= rest[..length].contains('"');
            grid.push_cell(&rest[..length]);
            at += length;
        }
        if bytes.get(at) != Some(&separator) || at + 1 == bytes.len() {
            grid.end_row(row_line)?;
            at += usize::from(bytes[at..].starts_with(b"\r\n"));
            line += 1;
            row_line = line;
        }
        at += 1;
    }
    Ok(Parsed { grid, loose_quotes })
}

fn ends_field(byte: u8, separator: u8) -> bool {
    byte == separator || byte == b'\n' || byte == b'\r'
}

/// The field that `text` starts with and its length in the file, if it is properly quoted.
fn quoted(text: &str, separator: u8) -> Option<(Cow<'_, str>, usize)> {
    let padding = |c: char| c == ' ' && separator != b' ';
    let inner = text.trim_start_matches(padding).strip_prefix('"')?;
    let mut end = inner.find('"')?;
    while inner[end..].starts_with("\"\"") {
        end += 2 + inner[end + 2..].find('"')?;
    }
    let (field, after) = (&inner[..end], inner[end + 1..].trim_start_matches(padding));
    let field = if field.contains('"') { field.replace("\"\"", "\"").into() } else { field.into() };
    after.bytes().next().is_none_or(|byte| ends_field(byte, separator)).then_some((field, text.len() - after.len()))
}
