//! Which columns hold the texts and the label: as the user says, else by name, else by their contents.

use std::collections::HashSet;

use super::dataset::Labels;
use super::formats::{Grid, flag, number, structure};
use crate::options::{Layout, TaskKind};
use crate::system::error::{Error, Result};
use crate::text::quoting::in_shell;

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
    let mut names: Vec<&str> = pairs
        .chain(TEXTS)
        .chain(LABELS)
        .chain(["id", "context", "sentiment", "category", "score"])
        .chain(["word", "token", "tokens", "tag", "ner_tags", "#1 String", "#2 String"])
        .collect();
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
    /// Whether every cell says yes or no.
    binary: bool,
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
            binary: !cells.is_empty() && cells.iter().all(|cell| flag(cell).is_some()),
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
        let is_chat = |column: &usize| structure(grid.cell(0, *column)).is_some_and(|list| list[0]["role"].is_string());
        let found = Self::choose(grid, layout, labels).map_err(|error| match (0..grid.width()).find(is_chat) {
            Some(column) => {
                Error::input(format!("the column `{}` holds chats, which cannot be read", grid.name(column)))
                    .help("write each user's message under `text`, and the assistant's answer under `label`")
            }
            None => error,
        })?;
        let are_lists =
            grid.sample().all(|row| structure(grid.cell(row, found.text)).is_some_and(|cell| cell.is_array()));
        if are_lists && grid.rows() > 0 && layout.task.is_none() {
            return Err(Error::input(format!("the column `{}` holds lists, and not texts", grid.name(found.text)))
                .help(
                    "join each list into a text; or set --task, and each is read as it is written, with its brackets",
                ));
        }
        Ok(found)
    }

    fn choose(grid: &Grid, layout: &Layout, labels: Labels) -> Result<Self> {
        let given = |name: &Option<String>| name.as_deref().map(|name| grid.column(name)).transpose();
        let (text, text_b, group) = (given(&layout.text)?, given(&layout.text_b)?, given(&layout.group)?);
        let (text, text_b) =
            if text.is_some() { (text, text_b) } else { (grid.roles.text, text_b.or(grid.roles.text_b)) };
        let named_label = given(&layout.label)?
            .or_else(|| grid.roles.label.or(named_label(grid)).filter(|&found| Some(found) != text));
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

/// The column that has one of the usual names of a label.
pub fn named_label(grid: &Grid) -> Option<usize> {
    LABELS.iter().find_map(|name| grid.named(name))
}

/// The columns of 0 and 1 that each stand for one label of a multi-label table. Unless the user has set that task,
/// there must be at least three, and no other column that could be the label.
pub fn indicator_columns(grid: &Grid, layout: &Layout) -> Option<Vec<usize>> {
    if layout.label.is_some() || grid.roles.label.or(named_label(grid)).is_some() {
        return None;
    }
    let taken = [&layout.text, &layout.text_b, &layout.group].map(|name| grid.column(name.as_deref()?).ok());
    let (binary, others): (Vec<Profile>, _) = label_profiles(grid, &taken).into_iter().partition(|own| own.binary);
    let has_rival = others.iter().any(|own| own.distinct > 1 && own.could_be_label(grid.sample().count()));
    // One column that varies beside others that are constant is an ordinary label.
    let is_only_label = |own: &&Profile| own.distinct > 1 && own.could_be_label(grid.sample().count());
    let fits = match layout.task {
        None => binary.len() >= 3 && !has_rival && binary.iter().filter(is_only_label).count() != 1,
        Some(task) => task == TaskKind::MultiLabel && binary.len() >= 2,
    };
    fits.then(|| binary.iter().map(|own| own.column).collect())
}

/// The columns that hold something, other than those that are `taken` and those that only describe a row.
fn label_profiles(grid: &Grid, taken: &[Option<usize>]) -> Vec<Profile> {
    let mut all = profiles(grid, &[taken, &BOOKKEEPING.map(|name| grid.named(name))].concat());
    all.retain(|profile| profile.filled > 0);
    all
}

fn profiles(grid: &Grid, taken: &[Option<usize>]) -> Vec<Profile> {
    (0..grid.width().min(500))
        .filter(|column| !taken.contains(&Some(*column)) && !grid.roles.ignored.contains(column))
        .map(|column| Profile::of(grid, column))
        .collect()
}

/// The error for a `role` that none or several of the columns could have. `joinable` are columns that may belong together.
fn undecided(grid: &Grid, role: &str, candidates: &[Profile], joinable: &[usize]) -> Error {
    let joined = joinable.iter().map(|&column| grid.name(column)).collect::<Vec<_>>().join("+");
    let names = candidates.iter().map(|profile| grid.name(profile.column));
    let mut flags: Vec<String> = names.map(|name| format!("--{role} {}", in_shell(&name))).collect();
    flags.extend((joinable.len() > 1).then(|| format!("join them with --{role} {}", in_shell(&joined))));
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
    let is_text = |column: usize| grid.sample().any(|row| structure(grid.cell(row, column)).is_none());
    candidates.retain(|profile| !profile.numeric && is_text(profile.column));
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
        _ => Err(undecided(grid, "text", &candidates, &candidates.iter().map(|own| own.column).collect::<Vec<_>>())),
    }
}

fn find_label(grid: &Grid, taken: &[Option<usize>], labels: Labels) -> Result<Option<usize>> {
    // Pairs with a score are a similarity task, whatever else the file records.
    if let Some(score) = grid.named("score").filter(|_| taken[1].is_some()) {
        return Ok(Some(score));
    }
    let (mut candidates, rows) = (label_profiles(grid, taken), grid.sample().count());
    let binary: Vec<usize> = candidates.iter().filter(|own| own.binary).map(|own| own.column).collect();
    let filled: Vec<usize> = candidates.iter().map(|own| own.column).collect();
    if grid.width() > 2 {
        candidates.retain(|profile| profile.could_be_label(rows));
    }
    if candidates.iter().any(|profile| profile.distinct > 1) {
        candidates.retain(|profile| profile.distinct > 1);
    }
    // `label1` beside a `label2` that few rows fill is a multi-label table.
    let stem = |column: usize| grid.header.get(column).map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit()));
    let first = candidates.first().and_then(|own| stem(own.column)).filter(|stem| stem.len() > 2);
    let numbered: Vec<usize> = filled.into_iter().filter(|&column| first.is_some() && stem(column) == first).collect();
    match &candidates[..] {
        [only] if numbered.len() < 2 => Ok(Some(only.column)),
        [] if labels == Labels::Optional => Ok(None),
        _ => Err(undecided(grid, "label", &candidates, if numbered.len() > 1 { &numbered } else { &binary })),
    }
}
