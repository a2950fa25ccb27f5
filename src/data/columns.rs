//! Which columns hold the texts and the label: as the user says, else by name, else by their contents.

use std::collections::HashSet;

use super::Labels;
use super::formats::{Grid, number};
use crate::study::Layout;
use crate::system::error::{Error, Result};

const PAIRS: [(&str, &str); 8] = [
    ("text", "text_b"),
    ("text_a", "text_b"),
    ("text1", "text2"),
    ("sentence1", "sentence2"),
    ("sentence_a", "sentence_b"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
];
const TEXTS: [&str; 10] =
    ["text", "sentence", "review", "content", "tweet", "message", "comment", "body", "utterance", "question"];
/// The names that mark a column as the label.
pub const LABELS: [&str; 6] = ["label", "gold_label", "labels", "class", "target", "label_coarse"];
/// Columns that describe a row, and are no label however few their values.
const BOOKKEEPING: [&str; 9] = ["id", "idx", "index", "split", "fold", "date", "source", "operation", "lang"];

/// The names that show a row to be a header.
pub fn known_names() -> Vec<&'static str> {
    let pairs = PAIRS.iter().flat_map(|&(first, second)| [first, second]);
    let mut names: Vec<&str> =
        pairs.chain(TEXTS).chain(LABELS).chain(["id", "context", "sentiment", "category", "score"]).collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[derive(Debug, Clone, Copy)]
pub struct Columns {
    pub text: usize,
    pub text_b: Option<usize>,
    pub label: Option<usize>,
    pub group: Option<usize>,
}

/// What a sample of a column looks like.
struct Profile {
    column: usize,
    filled: usize,
    distinct: usize,
    mean_length: f64,
    mean_words: f64,
    numeric: bool,
    fractional: bool,
}

impl Profile {
    fn of(grid: &Grid, column: usize) -> Self {
        let cells: Vec<&str> =
            grid.sample().map(|row| grid.cell(row, column).trim()).filter(|cell| !cell.is_empty()).collect();
        let mean = |measure: fn(&str) -> usize| {
            cells.iter().map(|cell| measure(cell)).sum::<usize>() as f64 / cells.len().max(1) as f64
        };
        let numeric = cells.iter().all(|cell| number(cell).is_some());
        Self {
            column,
            filled: cells.len(),
            distinct: cells.iter().collect::<HashSet<_>>().len(),
            mean_length: mean(str::len),
            mean_words: mean(|cell| cell.split_whitespace().count()),
            numeric,
            fractional: numeric && cells.iter().filter_map(|cell| number(cell)).any(|number| number.fract() != 0.0),
        }
    }

    fn could_be_label(&self, rows: usize) -> bool {
        let few = self.distinct <= (self.filled / 2).clamp(2, 200) && self.mean_length < 60.0;
        self.filled * 2 > rows && (few || self.fractional)
    }
}

impl Columns {
    pub fn find(grid: &Grid, layout: &Layout, labels: Labels) -> Result<Self> {
        let given = |name: &Option<String>| name.as_deref().map(|name| grid.column(name)).transpose();
        let (text, text_b, group) = (given(&layout.text)?, given(&layout.text_b)?, given(&layout.group)?);
        let named_label = given(&layout.label)?
            .or_else(|| LABELS.iter().find_map(|name| grid.named(name)).filter(|&found| Some(found) != text));
        let (text, text_b) = match text {
            Some(text) => (text, text_b),
            None => find_texts(grid, &[text_b, group, named_label]).map(|(text, second)| (text, text_b.or(second)))?,
        };
        let label = match named_label {
            _ if labels == Labels::Ignored || grid.bare => None,
            Some(label) => Some(label),
            None => find_label(grid, &[Some(text), text_b, group], labels)?,
        };
        if label == Some(text) || text_b == Some(text) || label.is_some() && label == text_b {
            return Err(Error::input("one column is given two roles")
                .found(grid.names().join(", "))
                .help("give --text, --text-b and --label different columns"));
        }
        Ok(Self { text, text_b, label, group })
    }

    pub fn describe(&self, grid: &Grid) -> String {
        let roles =
            [("text", Some(self.text)), ("second text", self.text_b), ("label", self.label), ("group", self.group)];
        let roles =
            roles.iter().filter_map(|(role, column)| Some(format!("{role} in column `{}`", grid.name((*column)?))));
        [grid.format.clone()].into_iter().chain(roles).collect::<Vec<_>>().join(", ")
    }
}

fn profiles(grid: &Grid, taken: &[Option<usize>]) -> Vec<Profile> {
    (0..grid.width().min(500))
        .filter(|&column| !taken.contains(&Some(column)))
        .map(|column| Profile::of(grid, column))
        .collect()
}

fn undecided(grid: &Grid, role: &str, candidates: &[Profile]) -> Error {
    let flags: Vec<String> = candidates
        .iter()
        .map(|profile| format!("--{role} {}", crate::text::quoting::in_shell(&grid.name(profile.column))))
        .collect();
    let error = Error::input(format!("no {role} column can be told from the others")).found(grid.names().join(", "));
    match &flags[..] {
        [] => Error::input(format!("there is no {role} column")).found(grid.names().join(", ")).help(format!(
            "add one, or name it with --{role} (`{role}` in a study file); if the columns look wrong, set --separator"
        )),
        flags => error.help(format!("choose one with {} (`{role}` in a study file)", flags.join(" or "))),
    }
}

fn find_texts(grid: &Grid, taken: &[Option<usize>]) -> Result<(usize, Option<usize>)> {
    let free = |name: &str| grid.named(name).filter(|&column| !taken.contains(&Some(column)));
    if let Some((first, second)) = PAIRS.iter().find_map(|(first, second)| Some((free(first)?, free(second)?))) {
        // `augment` writes an empty `text_b` for single texts.
        return Ok((first, Some(second).filter(|&second| Profile::of(grid, second).filled > 0)));
    }
    if let Some(column) = TEXTS
        .iter()
        .filter_map(|name| free(name))
        .find(|&column| grid.named("text") == Some(column) || !Profile::of(grid, column).numeric)
    {
        return Ok((column, None));
    }
    let mut candidates = profiles(grid, taken);
    candidates.retain(|profile| !profile.numeric);
    if candidates.len() > 1 {
        // Without spaces between its words, as in Chinese, a text still stands out by its length.
        let (rows, longest) =
            (grid.sample().count(), candidates.iter().map(|profile| profile.mean_length).fold(0.0, f64::max));
        candidates.retain(|profile| {
            profile.mean_length == longest || profile.mean_words > 2.0 && !profile.could_be_label(rows)
        });
    }
    match &candidates[..] {
        [only] => Ok((only.column, None)),
        _ => Err(undecided(grid, "text", &candidates)),
    }
}

fn find_label(grid: &Grid, taken: &[Option<usize>], labels: Labels) -> Result<Option<usize>> {
    // Pairs with a score are a similarity task, whatever else the file records.
    if let Some(score) = grid.named("score").filter(|_| taken[1].is_some()) {
        return Ok(Some(score));
    }
    let (mut candidates, rows) = (profiles(grid, taken), grid.sample().count());
    candidates.retain(|profile| {
        profile.filled > 0 && !BOOKKEEPING.iter().any(|name| grid.named(name) == Some(profile.column))
    });
    if grid.width() > 2 {
        candidates.retain(|profile| profile.could_be_label(rows));
    }
    if candidates.iter().any(|profile| profile.distinct > 1) {
        candidates.retain(|profile| profile.distinct > 1);
    }
    match &candidates[..] {
        [only] => Ok(Some(only.column)),
        [] if labels == Labels::Optional => Ok(None),
        _ => Err(undecided(grid, "label", &candidates)),
    }
}
