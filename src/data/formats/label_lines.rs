//! Files with a label and a text on each line: `label text`, or `text@label` as in the Financial PhraseBank.

use std::borrow::Cow;
use std::collections::HashSet;

use super::fasttext::{self, Record};
use super::grid::Grid;
use super::lines::{filled, first_word, head};
use crate::system::error::Result;

/// Whether the lines' first words are so few that they must be labels. Where texts without labels are acceptable too,
/// the first words must also not look like ordinary words, because questions start with few words as well.
pub fn look_label_first(text: &str, bare_texts: bool) -> bool {
    let lines: Vec<(&str, &str)> = filled(head(text)).take(2000).map(|(line, _)| first_word(line)).collect();
    let distinct: HashSet<&str> = lines.iter().map(|(first, _)| *first).collect();
    let coded = distinct.iter().all(|first| !first.split(':').next().unwrap_or(first).contains(char::is_lowercase));
    let have_texts = lines.iter().any(|(_, rest)| !rest.trim().is_empty());
    // A capitalised word that starts every line is the start of a sentence, and not the only class.
    let is_capitalised = |word: &&str| word.starts_with(char::is_uppercase);
    let is_opening = !coded && distinct.len() == 1 && distinct.iter().all(is_capitalised);
    have_texts && distinct.len() <= (lines.len() / 4).clamp(2, 200) && (coded || !bare_texts) && !is_opening
}

pub fn label_first(text: &str) -> Result<Grid> {
    if fasttext::looks_like(text) {
        return grid_of(fasttext::records(text).into_iter());
    }
    grid_of(filled(text).map(|(line, number)| {
        let (label, text) = first_word(line);
        (Cow::from(label), Cow::from(text), number)
    }))
}

fn grid_of<'a>(records: impl Iterator<Item = Record<'a>> + Clone) -> Result<Grid> {
    // TREC writes `COARSE:fine`.
    let has_two_levels =
        |label: &str| !label.starts_with('[') && label.split_once(':').is_some_and(|(_, fine)| !fine.is_empty());
    let two_levels = records.clone().all(|(label, ..)| has_two_levels(&label));
    let mut grid = Grid::new("a label and a text on each line");
    grid.header = ["label", "text", "fine"][..2 + usize::from(two_levels)].iter().map(|&name| name.into()).collect();
    for (label, text, number) in records {
        match label.split_once(':').filter(|_| two_levels) {
            Some((coarse, _)) => grid.push_row([coarse, &text, &label], number)?,
            None => grid.push_row([label, text], number)?,
        }
    }
    grid.notes.extend(two_levels.then(|| "the labels have two levels; `--label fine` takes the finer".into()));
    Ok(grid)
}

/// Whether every line ends in `@` and one of a few words. A space before the `@` would make it a mention.
pub fn look_label_last(text: &str) -> bool {
    let label = |(line, _)| {
        let (text, label) = str::trim_end(line).rsplit_once('@')?;
        let is_word = !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        (is_word && text.ends_with(|c: char| !c.is_whitespace() && !",;|".contains(c))).then_some(label)
    };
    let labels: Vec<Option<&str>> = filled(head(text)).take(2000).map(label).collect();
    // A few of the Financial PhraseBank's lines do have a space there.
    let found: Vec<&str> = labels.iter().flatten().copied().collect();
    found.len() * 10 > labels.len() * 8 && found.iter().collect::<HashSet<_>>().len() * 2 <= found.len()
}

pub fn label_last(text: &str) -> Result<Grid> {
    let mut grid = Grid::new("a text, `@` and a label on each line");
    grid.header = vec!["text".into(), "label".into()];
    for (line, number) in filled(text) {
        grid.push_row(<[&str; 2]>::from(line.rsplit_once('@').unwrap_or((line, ""))), number)?;
    }
    Ok(grid)
}
