//! The paper's sampling: a pool of distinct examples, fixed validation and test sets, and nested training samples.

use std::collections::HashSet;

use super::candidates::{Candidates, leave_out_groups, limit_pool};
use super::dataset::{Dataset, Part};
use super::example::Example;
use super::{coverage, leaks, strata};
use crate::options::TaskKind;
use crate::stats::random::Stream;
use crate::study::{DatasetSpec, SplitSpec, TrainSize};
use crate::system::error::{Error, Result};
use crate::system::hash;

/// The size of the paper's validation set, and of its test set.
const HELD_OUT: usize = 1000;
/// Below this many examples, validation and test each take a quarter.
const FULL_SIZE: usize = 4 * HELD_OUT;
const FEWEST: usize = 20;

#[derive(Debug, Clone)]
pub struct Splits {
    pub train: Part,
    pub validation: Part,
    pub test: Part,
    pub domains: Vec<(String, Part)>,
    pub notes: Vec<String>,
}

/// Removes the first `count` of `rows`, and then any others in the group of the last one.
fn take(dataset: &Dataset, rows: &mut Vec<usize>, count: usize) -> Vec<usize> {
    let mut end = count.min(rows.len());
    let last_group = end.checked_sub(1).and_then(|last| dataset.group(rows[last]));
    while end < rows.len() && last_group.is_some() && dataset.group(rows[end]) == last_group {
        end += 1;
    }
    rows.drain(..end).collect()
}

impl Splits {
    /// `sizes` are the study's. The dataset's own take their place where it has any.
    pub fn new(dataset: &Dataset, spec: &DatasetSpec, sizes: SplitSpec, seed: u64) -> Result<Self> {
        let (sizes, is_qa) = (spec.split.or(sizes), dataset.task == TaskKind::Qa);
        coverage::check_ready_made(dataset, spec)?;
        let Candidates { main: mut pool, mut validation, mut test, domains, mut notes } =
            Candidates::new(dataset, spec, seed)?;
        if is_qa && test.is_empty() && !validation.is_empty() {
            let half = validation.len() / 2;
            test = take(dataset, &mut validation, half);
            notes.push("there is no labelled test set, so half of the validation contexts are held out as one".into());
        }

        // Ready-made files may share groups with each other and with the main files. Every context of a file of
        // questions is held out, even if only the first `size` of its questions are scored.
        let groups_of = |rows: &[usize], size: Option<usize>| -> HashSet<&String> {
            let scored = rows.iter().take(size.filter(|_| !is_qa).unwrap_or(usize::MAX));
            scored.filter_map(|&row| dataset.group(row)).collect()
        };
        let mut held_out = groups_of(&test, sizes.test);
        held_out.extend(domains.iter().flat_map(|(_, rows)| groups_of(rows, None)));
        if spec.layout.group.is_some() {
            notes.extend(leave_out_groups(dataset, spec, ("validation", &mut validation), &held_out)?);
        }
        held_out.extend(groups_of(&validation, sizes.validation));
        notes.extend(leave_out_groups(dataset, spec, ("training", &mut pool), &held_out)?);

        // The paper's splits are not stratified, but those of the tasks that it did not study are.
        if matches!(dataset.task, TaskKind::MultiLabel | TaskKind::Tagging) {
            pool = strata::interleaved(dataset, &pool);
        }
        notes.extend(limit_pool(dataset, spec, sizes, &mut pool));
        let (total, default) = (pool.len(), HELD_OUT.min(pool.len() / 4));
        let mut shrunk = false;
        for (part, size) in [(&mut test, sizes.test), (&mut validation, sizes.validation)] {
            if part.is_empty() {
                shrunk |= size.is_none() && total < FULL_SIZE;
                *part = take(dataset, &mut pool, size.unwrap_or(default));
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

        let [train, validation, test] = [pool, validation, test].map(|rows| dataset.part(rows));
        let domains = domains.into_iter().map(|(name, rows)| (name, dataset.part(rows))).collect();
        let mut splits = Self { train, validation, test, domains, notes };
        let held_out: Vec<usize> = splits.held_out().flat_map(|part| &part.rows).copied().collect();
        leaks::check_split(dataset, spec, &splits.train.rows, &held_out)?;
        let Self { train, validation, test, domains, notes } = &mut splits;
        notes.extend(coverage::check_training(dataset, train, &spec.name)?);
        notes.extend(coverage::check_held_out(dataset, [train, validation, test], domains, &spec.name)?);
        Ok(splits)
    }

    /// The test set, the validation set, and each further domain.
    pub fn held_out(&self) -> impl Iterator<Item = &Part> {
        [&self.test, &self.validation].into_iter().chain(self.domains.iter().map(|(_, part)| part))
    }

    /// The random stream from which a study draws everything for this dataset. It is derived from the training texts,
    /// so the same examples give the same study under any name, and two datasets get independent searches.
    pub fn stream(&self, seed: u64) -> Stream {
        Stream::new(seed).child(hash::digest(self.train.examples.iter().map(Example::identity)))
    }

    /// A training sample, as indices into `train`. Within a repeat, each sample is the start of every larger one.
    pub fn sample(&self, stream: &Stream, repeat: u32, size: TrainSize) -> Vec<usize> {
        let mut order = stream.child("sample").child(repeat).rng().permutation(self.train.examples.len());
        match size {
            TrainSize::Rows(rows) => order.truncate(rows),
            TrainSize::Full => {}
        }
        order
    }
}
