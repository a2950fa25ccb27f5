//! The lines of a text, and files with one text on each line.

use super::grid::{Grid, same_name};
use super::hints::Hints;
use crate::system::error::Result;

/// Every line with its number, blank ones included. Lines end in LF or CRLF, and also in CR if most of them do.
/// U+0085 and U+2028 are part of a line.
pub fn all(text: &str) -> impl Iterator<Item = (&str, usize)> + Clone {
    let lone_crs = text.split('\r').skip(1).filter(|after| !after.is_empty() && !after.starts_with('\n')).count();
    let cr_ends_lines = lone_crs > 0 && lone_crs >= text.matches('\n').count();
    let pieces = if cr_ends_lines { usize::MAX } else { 1 };
    text.split('\n').flat_map(move |line| line.trim_end_matches('\r').splitn(pieces, '\r')).zip(1..)
}

/// The lines that are not blank, with their numbers.
pub fn filled(text: &str) -> impl Iterator<Item = (&str, usize)> + Clone {
    all(text).filter(|(line, _)| !line.trim().is_empty())
}

/// The start of `text`, which is enough to tell its format by.
pub(super) fn head(text: &str) -> &str {
    let end = text.floor_char_boundary(1 << 20);
    if end == text.len() { text } else { &text[..text[..end].rfind(['\n', '\r']).unwrap_or(end)] }
}

/// A line's first word, and what follows the space or tab after it.
pub(super) fn first_word(line: &str) -> (&str, &str) {
    line.trim_start().split_once([' ', '\t']).unwrap_or((line.trim(), ""))
}

pub(super) fn bare(text: &str, hints: Hints<'_>) -> Result<Grid> {
    let mut grid = Grid::new("a text on each line");
    (grid.header, grid.bare) = (vec!["text".into()], true);
    let named = filled(head(text)).next().is_some_and(|(line, _)| same_name(line, "text"));
    for (line, number) in filled(text).skip(usize::from(hints.layout.header.unwrap_or(named))) {
        grid.push_row([line], number)?;
    }
    let has_gaps = all(head(text).trim()).any(|(line, _)| line.trim().is_empty());
    if has_gaps && filled(head(text)).all(|(line, _)| first_word(line).1.is_empty()) {
        grid.notes.push("each line is read as a text; if each is a word of a sentence, set --format conll".into());
    }
    Ok(grid)
}
