//! The examples that splits and folds are made from: one for each distinct text, in a seeded order.
//!
//! An example's position depends on the study's seed and on its text or group. Its label, its row and its file's
//! format play no part.

use std::collections::HashSet;

use super::dataset::{Dataset, MAIN, TEST, VALIDATION};
use super::distinct::Distinct;
use crate::options::TaskKind;
use crate::stats::random::Stream;
use crate::study::{DatasetSpec, SplitSpec};
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::prose::agreeing;

/// The most examples that the paper uses of one dataset.
const POOL: usize = 10_000;

/// Indices into a dataset, for each set of its files. No text is in two sets, and a group's rows are adjacent.
pub struct Candidates {
    pub main: Vec<usize>,
    pub validation: Vec<usize>,
    pub test: Vec<usize>,
    pub domains: Vec<(String, Vec<usize>)>,
    pub notes: Vec<String>,
}

impl Candidates {
    pub fn new(dataset: &Dataset, spec: &DatasetSpec, seed: u64) -> Result<Self> {
        let stream = Stream::new(seed).child("split");
        let (mut taken, mut repeats, mut conflicts) = (HashSet::new(), 0, 0);
        // A text that several sets have stays in the set that is shuffled first.
        let mut shuffled = |set: usize| -> Vec<usize> {
            let distinct = Distinct::among(dataset, dataset.set(set));
            let count = distinct.rows.len();
            let mut rows: Vec<(Option<Stream>, Stream, usize)> = Vec::new();
            let named = distinct.rows.into_iter().map(|row| (dataset.examples[row].identity(), row));
            for (identity, row) in named.filter(|(identity, _)| taken.insert(hash::short(identity))) {
                let own = stream.child(identity);
                let group =
                    dataset.groups.get(row).map(|group| if group.is_empty() { own } else { stream.child(group) });
                rows.push((group, own, row));
            }
            repeats += distinct.repeats + count - rows.len();
            conflicts += distinct.conflicts.len();
            rows.sort_unstable();
            rows.into_iter().map(|(_, _, row)| row).collect()
        };
        let (test, validation) = (shuffled(TEST), shuffled(VALIDATION));
        let domains = spec.domains.keys().zip(TEST + 1..).map(|(name, set)| (name.clone(), shuffled(set))).collect();
        let main = shuffled(MAIN);
        for (name, set, rows) in [("validation", VALIDATION, &validation), ("test", TEST, &test)] {
            if rows.is_empty() && !dataset.set(set).is_empty() {
                return Err(Error::input(format!("the {name} files of {} have no text of their own", spec.name))
                    .help("give validation and test different files, or leave one out"));
            }
        }
        let mut notes = Vec::new();
        if repeats > 0 {
            let rows = agreeing(repeats, "row repeats", "rows repeat");
            notes.push(format!("{rows} another row's text; each text is used once"));
        }
        if conflicts > 0 {
            let texts = agreeing(conflicts, "text has", "texts have");
            notes.push(format!("{texts} more than one label; each takes its commonest, or is left out on a tie"));
        }
        Ok(Self { main, validation, test, domains, notes })
    }
}

/// Removes the `rows` whose group is `held_out`, and gives a note that counts them. `role` is what the rows are for.
pub fn leave_out_groups(
    dataset: &Dataset,
    spec: &DatasetSpec,
    (role, rows): (&str, &mut Vec<usize>),
    held_out: &HashSet<&String>,
) -> Result<Option<String>> {
    let (before, is_qa) = (rows.len(), dataset.task == TaskKind::Qa);
    rows.retain(|&row| dataset.group(row).is_none_or(|group| !held_out.contains(group)));
    let noun = if is_qa { "question" } else { "example" };
    let count = agreeing(before - rows.len(), &format!("{role} {noun} is"), &format!("{role} {noun}s are"));
    let shared = match spec.layout.group {
        Some(_) => "group",
        None if is_qa => "context",
        None => "near copy",
    };
    let note = format!("{count} left out for having a {shared} that is held out");
    if before >= 2 && rows.len() < 2 {
        let own = if shared == "near copy" { "text" } else { shared };
        return Err(Error::input(format!("the {role} files of {} have too few {own}s of their own", spec.name))
            .found(note)
            .help(format!("give files that share no {shared}, or give them all as `path` to have them split")));
    }
    Ok((rows.len() < before).then_some(note))
}

/// Cuts `rows` to the size of the pool, and gives a note if any were cut. `sizes` are the study's.
pub fn limit_pool(dataset: &Dataset, spec: &DatasetSpec, sizes: SplitSpec, rows: &mut Vec<usize>) -> Option<String> {
    let (limit, before) = (spec.split.or(sizes).pool.or(dataset.pool).unwrap_or(POOL), rows.len());
    rows.truncate(limit);
    (before > limit)
        .then(|| format!("{limit} of the {before} distinct examples are used; `pool` under [split] sets that"))
}
