//! Files with an example on each line: a bare text, or a label, a space and a text.

use std::collections::HashSet;

use super::grid::same_name;
use super::{Grid, Hints};
use crate::system::error::{Error, Result};

pub const FASTTEXT: &str = "__label__";

/// The lines that hold something, with their numbers. Only CR and LF end a line; U+0085 and U+2028 are text.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.split(if text.contains('\n') { '\n' } else { '\r' });
    lines.map(|line| line.trim_end_matches('\r')).zip(1..).filter(|(line, _)| !line.trim().is_empty())
}

fn split(line: &str) -> (&str, &str) {
    line.trim_start().split_once([' ', '\t']).unwrap_or((line.trim(), ""))
}

/// Whether the first words are so few that they must be labels. Where bare texts would do too, they must also not
/// look like words: questions start with few words as well.
pub fn look_labelled(text: &str, bare_texts: bool) -> bool {
    let firsts: Vec<&str> = lines(text).take(2000).map(|(line, _)| split(line).0).collect();
    let distinct: HashSet<&str> = firsts.iter().copied().collect();
    let coded = distinct.iter().all(|first| !first.split(':').next().unwrap_or(first).contains(char::is_lowercase));
    let have_texts = lines(text).take(2000).any(|(line, _)| !split(line).1.trim().is_empty());
    have_texts && distinct.len() <= (firsts.len() / 4).clamp(2, 200) && (coded || !bare_texts)
}

pub fn labelled(text: &str) -> Result<Grid> {
    // TREC writes `COARSE:fine`.
    let two_levels =
        lines(text).all(|(line, _)| split(line).0.split_once(':').is_some_and(|(_, fine)| !fine.is_empty()));
    let mut grid = Grid::new("a label and a text on each line");
    grid.header = ["label", "text", "fine"][..2 + usize::from(two_levels)].iter().map(|&name| name.into()).collect();
    for (line, number) in lines(text) {
        let (label, rest) = split(line);
        if rest.starts_with(FASTTEXT) {
            return Err(
                Error::input(format!("line {number} has more than one label")).help("keep one label for each text")
            );
        }
        let label = label.strip_prefix(FASTTEXT).unwrap_or(label);
        grid.push_cell(if two_levels { label.split(':').next().unwrap_or(label) } else { label });
        grid.push_cell(rest);
        if two_levels {
            grid.push_cell(label);
        }
        grid.end_row(number)?;
    }
    if two_levels {
        grid.notes.push("the labels have two levels; `--label fine` takes the finer".into());
    }
    Ok(grid)
}

pub fn bare(text: &str, hints: Hints<'_>) -> Result<Grid> {
    let mut grid = Grid::new("a text on each line");
    (grid.header, grid.bare) = (vec!["text".into()], true);
    let named = lines(text).next().is_some_and(|(line, _)| same_name(line, "text"));
    for (line, number) in lines(text).skip(usize::from(hints.layout.header.unwrap_or(named))) {
        grid.push_cell(line);
        grid.end_row(number)?;
    }
    Ok(grid)
}
