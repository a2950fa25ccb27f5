//! CSV, TSV and their like.
//!
//! The `csv` crate lets a quote that is never closed swallow the rows after it, and does not say so. Here a quote
//! encloses a field only if it is closed just before a separator or a line end; any other quote is plain text.

use std::borrow::Cow;

use super::grid::Grid;
use super::hints::Hints;
use crate::system::error::{Error, Result};

const SEPARATORS: [(u8, &str); 4] = [(b'\t', "tabs"), (b',', "commas"), (b';', "semicolons"), (b'|', "bars")];
/// How many bytes at the start of a file decide its separator.
const PROBE: usize = 256 << 10;

#[derive(Clone, Copy)]
struct Dialect {
    separator: u8,
    /// The character that encloses a field, if any does.
    quote: Option<char>,
    /// Whether a quote inside a field has a backslash before it. Otherwise it is doubled.
    backslash: bool,
    /// Whether a CR that no LF follows is part of a field. Otherwise it ends a row.
    cr_is_text: bool,
}

struct Parsed {
    grid: Grid,
    dialect: Dialect,
    /// The share of rows that have the commonest number of fields, or 0 if that number is one.
    regularity: f64,
    /// The numbers of fields that are enclosed in quotes, and of other fields that have a quote in them.
    enclosed: usize,
    loose: usize,
    /// The number of fields that start with `'`.
    single_quoted: usize,
}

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
        None => likeliest_separator(text, hints),
    };
    let (text, quotes) = (if declared.is_some() { &text[5..] } else { text }, hints.layout.quotes);
    let mut best =
        Dialect { quote: Some('"').filter(|_| quotes != Some(false)), ..Dialect::standard(separator) }.parse(text)?;

    // Another dialect is tried only if the file shows a sign of it, and is taken only if it fits better.
    if best.regularity < 1.0 && text.contains('\n') && text.split('\r').skip(1).any(|after| !after.starts_with('\n')) {
        let other = Dialect { cr_is_text: true, ..best.dialect }.parse(text)?;
        best = if other.regularity > best.regularity { other } else { best };
    }
    if best.loose > 0 && text.contains("\\\"") {
        let other = Dialect { backslash: true, ..best.dialect }.parse(text)?;
        if other.enclosed > best.enclosed && other.loose * 2 < best.loose && other.regularity >= best.regularity {
            return Ok(other.grid);
        }
    }
    if separator == b'\t' && quotes.is_none() && text.contains('"') {
        // Many TSV files, GLUE's among them, quote nothing. A writer that does quote leaves no quote loose, and its
        // texts with line breaks would make the rows ragged if quotes were ignored.
        let plain = Dialect { quote: None, ..best.dialect }.parse(text)?;
        let swallowed_rows = plain.grid.rows() > best.grid.rows() && plain.regularity == 1.0;
        if best.loose > 0 && plain.regularity >= best.regularity || swallowed_rows {
            best = plain;
        }
    }
    if quotes.is_none() && best.single_quoted > best.enclosed {
        let other = Dialect { quote: Some('\''), backslash: text.contains("\\'"), ..best.dialect }.parse(text)?;
        let in_most_rows = other.enclosed * 10 >= other.grid.rows() * 8 && other.regularity >= best.regularity;
        if in_most_rows || other.regularity == 1.0 && best.regularity < 1.0 {
            return Ok(other.grid);
        }
    }
    Ok(best.grid)
}

/// Whether a file with no telling extension is a table. Prose has commas, but not the same number on every line.
pub fn looks_like(text: &str) -> bool {
    probes(text).any(|probe| probe.regularity >= if probe.dialect.separator == b'\t' { 0.8 } else { 0.98 })
}

/// The start of `text`, parsed with each of the usual separators.
fn probes(text: &str) -> impl Iterator<Item = Parsed> {
    let head = &text[..text.floor_char_boundary(PROBE)];
    SEPARATORS.iter().filter_map(move |&(separator, _)| Dialect::standard(separator).parse(head).ok())
}

fn likeliest_separator(text: &str, hints: Hints<'_>) -> u8 {
    let mut best = (if hints.has_extension(&["csv"]) { b',' } else { b'\t' }, 0.0);
    for Parsed { grid, dialect, regularity, .. } in probes(text) {
        // A separator that splits the first row into known column names wins, however ragged the other rows are. A
        // rarer separator also wins a tie with commas, because those may be decimal commas.
        let is_known = |cell: &str| hints.column_names.contains(&cell);
        let named = grid.rows() > 0 && grid.row(0).len() > 1 && grid.row(0).any(is_known);
        let score = (regularity + f64::from(named)) * if dialect.separator == b',' { 1.0 } else { 1.05 };
        if score > best.1 {
            best = (dialect.separator, score);
        }
    }
    best.0
}

impl Dialect {
    fn standard(separator: u8) -> Self {
        Self { separator, quote: Some('"'), backslash: false, cr_is_text: false }
    }

    fn describe(self) -> String {
        let known = SEPARATORS.iter().find(|(known, _)| *known == self.separator);
        let name = known.map_or_else(|| format!("{:?}", self.separator as char), |(_, name)| (*name).to_owned());
        let quotes = if self.quote == Some('\'') { ", in single quotes" } else { "" };
        format!("fields between {name}{quotes}{}", if self.backslash { ", with backslash escapes" } else { "" })
    }

    fn parse(self, text: &str) -> Result<Parsed> {
        let mut grid = Grid::new(self.describe());
        grid.separator = Some(self.separator as char);
        let bytes = text.as_bytes();
        let (mut at, mut line, mut row_line) = (0, 1, 1);
        let (mut enclosed, mut loose, mut single_quoted) = (0, 0, 0);
        while at < bytes.len() {
            let rest = &text[at..];
            if let Some((field, length)) = self.quoted(rest) {
                line += field.matches('\n').count();
                grid.push_cell(&field);
                (at, enclosed) = (at + length, enclosed + 1);
            } else {
                let length =
                    (0..rest.len()).find(|&end| self.ends_field(&rest.as_bytes()[end..])).unwrap_or(rest.len());
                let mut field = &rest[..length];
                single_quoted += usize::from(field.trim_start().starts_with('\''));
                // Many who write single quotes do not escape the apostrophes inside them.
                let unquoted = || field.trim().strip_prefix('\'')?.strip_suffix('\'');
                if let Some(inner) = (self.quote == Some('\'')).then(unquoted).flatten() {
                    (field, enclosed) = (inner, enclosed + 1);
                }
                loose += usize::from(self.quote.is_some_and(|quote| self.next_quote(field, quote).is_some()));
                grid.push_cell(&self.unescaped(field));
                at += length;
            }
            if bytes.get(at) != Some(&self.separator) || at + 1 == bytes.len() {
                grid.end_row(row_line)?;
                at += usize::from(bytes[at..].starts_with(b"\r\n"));
                line += 1;
                row_line = line;
            }
            at += 1;
        }
        let mut widths: Vec<usize> = (0..grid.rows()).map(|row| grid.row(row).len()).collect();
        widths.sort_unstable();
        let commonest = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
        let regularity = commonest.filter(|run| run[0] > 1).map_or(0.0, |run| run.len() as f64 / widths.len() as f64);
        Ok(Parsed { grid, dialect: self, regularity, enclosed, loose, single_quoted })
    }

    /// Whether a field ends where `rest` starts.
    fn ends_field(self, rest: &[u8]) -> bool {
        match rest {
            [] | [b'\n', ..] | [b'\r', b'\n', ..] => true,
            [b'\r', ..] => !self.cr_is_text,
            [byte, ..] => *byte == self.separator,
        }
    }

    /// The position of the first `quote` that no backslash escapes.
    fn next_quote(self, text: &str, quote: char) -> Option<usize> {
        let is_escaped =
            |at: usize| self.backslash && text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        text.match_indices(quote).map(|(at, _)| at).find(|&at| !is_escaped(at))
    }

    fn unescaped(self, field: &str) -> Cow<'_, str> {
        if !self.backslash {
            return field.into();
        }
        let piece = |piece: &str| piece.replace("\\\"", "\"").replace("\\'", "'");
        field.split("\\\\").map(piece).collect::<Vec<_>>().join("\\").into()
    }

    /// The field that `text` starts with and its length in the file, if it is properly quoted.
    fn quoted(self, text: &str) -> Option<(Cow<'_, str>, usize)> {
        let (quote, padding) = (self.quote?, |c: char| c == ' ' && self.separator != b' ');
        let inner = text.trim_start_matches(padding).strip_prefix(quote)?;
        let (mut end, mut has_doubled) = (self.next_quote(inner, quote)?, false);
        while inner[end + 1..].starts_with(quote) {
            (end, has_doubled) = (end + 2 + self.next_quote(&inner[end + 2..], quote)?, true);
        }
        let after = inner[end + 1..].trim_start_matches(padding);
        self.ends_field(after.as_bytes()).then(|| {
            let field = self.unescaped(&inner[..end]);
            let undoubled = || field.replace(&String::from_iter([quote; 2]), &quote.to_string()).into();
            (if has_doubled { undoubled() } else { field }, text.len() - after.len())
        })
    }
}
