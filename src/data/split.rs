//! The paper's sampling: a pool of distinct examples, fixed validation and test sets, and nested training samples.
//!
//! An example's side depends on the study's seed and its text alone: not on its label, its row or its file's format.

use std::collections::HashSet;

use super::distinct::Distinct;
use super::{Dataset, Example, coverage, lineage};
use crate::stats::random::Stream;
use crate::study::{DatasetSpec, SplitSpec, TaskKind, TrainSize};
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::prose::agreeing;

const POOL: usize = 10_000;
const HELD_OUT: usize = 1000;
/// Below this many examples, validation and test each take a quarter.
const FULL_SIZE: usize = 4 * HELD_OUT;
const FEWEST: usize = 20;

/// Some of a dataset's examples.
#[derive(Debug, Clone, Default)]
pub struct Part {
    pub examples: Vec<Example>,
    /// Each one's index in the dataset.
    pub rows: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Splits {
    pub train: Part,
    pub validation: Part,
    pub test: Part,
    pub domains: Vec<(String, Part)>,
    pub notes: Vec<String>,
}

impl Splits {
    pub fn new(dataset: &Dataset, spec: &DatasetSpec, sizes: SplitSpec, seed: u64) -> Result<Self> {
        let (stream, mut notes) = (Stream::new(seed).child("split"), Vec::new());
        let sizes = spec.split.or(sizes).or(SplitSpec { pool: dataset.pool, ..SplitSpec::default() });
        let ready_made = [("validation".to_owned(), &spec.validation), ("test".to_owned(), &spec.test)];
        let domains = spec.domains.iter().map(|(name, paths)| (format!("{name} test"), paths));
        for ((role, paths), set) in ready_made.into_iter().chain(domains).zip(1..) {
            // Questions without answers are dealt with as they are read.
            if !paths.is_empty() && dataset.set(set).is_empty() && dataset.task != TaskKind::Qa {
                return Err(coverage::no_gold_labels(&spec.name, &role, dataset.skips().join("; ")));
            }
        }
        let (mut taken, mut repeats, mut conflicts) = (HashSet::new(), 0, 0);
        // The rows of one set of files in the split's order, less the texts that an earlier set has.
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
        let (mut test, mut validation) = (shuffled(2), shuffled(1));
        let domains: Vec<(String, Vec<usize>)> =
            spec.domains.keys().zip(3..).map(|(name, set)| (name.clone(), shuffled(set))).collect();
        let mut pool = shuffled(0);
        for (name, set, rows) in [("validation", 1, &validation), ("test", 2, &test)] {
            if rows.is_empty() && !dataset.set(set).is_empty() {
                return Err(Error::input(format!("the {name} files of {} have no text of their own", spec.name))
                    .help("give validation and test different files, or leave one out"));
            }
        }
        if repeats > 0 {
            notes.push(format!(
                "{} another row's text; each text is used once",
                agreeing(repeats, "row repeats", "rows repeat")
            ));
        }
        if conflicts > 0 {
            notes.push(format!(
                "{} more than one label; each takes its commonest, or is left out on a tie",
                agreeing(conflicts, "text has", "texts have")
            ));
        }

        let group = |row: usize| dataset.groups.get(row).filter(|group| !group.is_empty());
        // The first `count` of `rows`, and the rest of the last one's group.
        let take = |rows: &mut Vec<usize>, count: usize| -> Vec<usize> {
            let mut end = count.min(rows.len());
            while end > 0 && end < rows.len() && group(rows[end]).is_some() && group(rows[end]) == group(rows[end - 1])
            {
                end += 1;
            }
            rows.drain(..end).collect()
        };
        let is_qa = dataset.task == TaskKind::Qa;
        if is_qa && test.is_empty() && !validation.is_empty() {
            let half = validation.len() / 2;
            test = take(&mut validation, half);
            notes.push("there is no labelled test set, so half of the validation contexts are held out as one".into());
        }
        // Ready-made files may share groups with each other, and so may a domain with the main files.
        let groups_of = |rows: &[usize], size: Option<usize>| -> HashSet<&String> {
            // Every context of a file of questions is held out, even if only some of its questions are scored.
            rows.iter().take(size.filter(|_| !is_qa).unwrap_or(usize::MAX)).filter_map(|&row| group(row)).collect()
        };
        let mut leave_out = |rows: &mut Vec<usize>, role: &str, held_out: &HashSet<&String>| {
            let before = rows.len();
            rows.retain(|&row| group(row).is_none_or(|group| !held_out.contains(group)));
            let noun = if is_qa { "question" } else { "example" };
            let count = agreeing(before - rows.len(), &format!("{role} {noun} is"), &format!("{role} {noun}s are"));
            let shared = if is_qa && spec.layout.group.is_none() { "context" } else { "group" };
            let note = format!("{count} left out for having a {shared} that is held out");
            if before >= 2 && rows.len() < 2 {
                return Err(Error::input(format!(
                    "the {role} files of {} have too few {shared}s of their own",
                    spec.name
                ))
                .found(note)
                .help(format!("give files that share no {shared}, or give them all as `path` to have them split")));
            }
            notes.extend((rows.len() < before).then_some(note));
            Ok(())
        };
        let mut held_out = groups_of(&test, sizes.test);
        held_out.extend(domains.iter().flat_map(|(_, rows)| groups_of(rows, None)));
        if spec.layout.group.is_some() {
            leave_out(&mut validation, "validation", &held_out)?;
        }
        held_out.extend(groups_of(&validation, sizes.validation));
        leave_out(&mut pool, "training", &held_out)?;

        let limit = sizes.pool.unwrap_or(POOL);
        if pool.len() > limit {
            notes.push(format!(
                "{limit} of the {} distinct examples are used; `pool` under [split] sets that",
                pool.len()
            ));
            pool.truncate(limit);
        }
        let (total, default) = (pool.len(), HELD_OUT.min(pool.len() / 4));
        let mut shrunk = false;
        for (part, size) in [(&mut test, sizes.test), (&mut validation, sizes.validation)] {
            if part.is_empty() {
                shrunk |= size.is_none() && total < FULL_SIZE;
                *part = take(&mut pool, size.unwrap_or(default));
            } else {
                part.truncate(size.unwrap_or(usize::MAX));
            }
        }
        let counts =
            format!("{} for training, {} for validation and {} for test", pool.len(), validation.len(), test.len());
        if pool.len().min(validation.len()).min(test.len()) < 2 || shrunk && total < FEWEST {
            return Err(Error::input(format!("{} has too few distinct examples for its splits", spec.name))
                .found(counts)
                .help(format!("give at least {FEWEST} examples, or lower `validation` and `test` under [split]")));
        }
        if let Some((name, _)) = domains.iter().find(|(_, rows)| rows.len() < 2) {
            return Err(Error::input(format!("the domain {name} has fewer than two texts of its own"))
                .help("give it a file that the other test sets do not repeat"));
        }
        if shrunk {
            notes.push(format!(
                "with {total} examples, fewer than {FULL_SIZE}, the splits are smaller than the paper's: {counts}"
            ));
        }

        let part = |rows: Vec<usize>| Part {
            examples: rows.iter().map(|&row| dataset.examples[row].tidied()).collect(),
            rows,
        };
        let domains = domains.into_iter().map(|(name, rows)| (name, part(rows))).collect();
        let mut split = Self { train: part(pool), validation: part(validation), test: part(test), domains, notes };
        lineage::check(dataset, &split, spec)?;
        split.notes.extend(coverage::check(dataset, &split, &spec.name)?);
        Ok(split)
    }

    /// The test set, the validation set, and each further domain.
    pub fn held_out(&self) -> impl Iterator<Item = &Part> {
        [&self.test, &self.validation].into_iter().chain(self.domains.iter().map(|(_, part)| part))
    }

    /// The stream below which a study draws for this dataset. It is named by the texts, so that the same examples
    /// give the same study under any name, and two datasets do not share the luck of one search.
    pub fn stream(&self, seed: u64) -> Stream {
        Stream::new(seed).child(hash::digest(self.train.examples.iter().map(Example::identity)))
    }

    /// Places in `train`. Within a repeat, each sample is the start of every larger one.
    pub fn sample(&self, stream: &Stream, repeat: u32, size: TrainSize) -> Vec<usize> {
        let mut order = stream.child("sample").child(repeat).rng().permutation(self.train.examples.len());
        if let TrainSize::Rows(rows) = size {
            order.truncate(rows);
        }
        order
    }
}
