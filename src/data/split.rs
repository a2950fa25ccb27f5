//! The paper's sampling: a pool of distinct examples, fixed validation and test sets, and nested training samples.

use std::collections::HashSet;
use std::path::PathBuf;

use super::candidates::{Candidates, leave_out_groups, limit_pool};
use super::dataset::{Dataset, Part, TEST, VALIDATION};
use super::example::Example;
use super::folds::Sampler;
use super::{coverage, leaks, strata};
use crate::options::TaskKind;
use crate::stats::random::Stream;
use crate::study::{DatasetSpec, SplitSpec, Study, TrainSize};
use crate::system::error::{Error, Result};
use crate::system::hash;

/// The size of the paper's validation set, and of its test set.
const HELD_OUT: usize = 1000;
/// Below this many examples, validation and test each take a quarter.
const FULL_SIZE: usize = 4 * HELD_OUT;
const FOLDS: usize = 5;
const FEWEST: usize = 20;

#[derive(Debug, Clone)]
pub struct Splits {
    pub train: Part,
    pub validation: Part,
    pub test: Part,
    pub domains: Vec<(String, Part)>,
    pub notes: Vec<String>,
    sampler: Sampler,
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
        if spec.layout.group.is_some() || !is_qa {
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
        if shrunk {
            notes.push(format!(
                "with {total} examples, fewer than {FULL_SIZE}, the splits are smaller than the paper's: {counts}"
            ));
        }

        let held_out: Vec<usize> =
            [&test, &validation].into_iter().chain(domains.iter().map(|(_, rows)| rows)).flatten().copied().collect();
        leaks::check_split(dataset, spec, &pool, &held_out)?;
        Self::of_rows(dataset, spec, [pool, validation, test], domains, notes)
    }

    /// The splits for cross-validation, in which `train`, `validation` and `test` each hold all the distinct examples.
    /// `None` if the dataset is large enough for held-out sets, or if it has ready-made ones or sizes for them.
    pub fn whole(dataset: &Dataset, spec: &DatasetSpec, sizes: SplitSpec, seed: u64) -> Result<Option<Self>> {
        let sizes = spec.split.or(sizes);
        let has_files = |files: &Vec<PathBuf>, set| !files.is_empty() || !dataset.set(set).is_empty();
        if sizes.validation.or(sizes.test).is_some()
            || has_files(&spec.validation, VALIDATION)
            || has_files(&spec.test, TEST)
        {
            return Ok(None);
        }
        coverage::check_ready_made(dataset, spec)?;
        let Candidates { main: mut pool, domains, mut notes, .. } = Candidates::new(dataset, spec, seed)?;
        let held_out: Vec<usize> = domains.iter().flat_map(|(_, rows)| rows).copied().collect();
        let groups = held_out.iter().filter_map(|&row| dataset.group(row)).collect();
        notes.extend(leave_out_groups(dataset, spec, ("training", &mut pool), &groups)?);
        notes.extend(limit_pool(dataset, spec, sizes, &mut pool));
        if pool.len() >= FULL_SIZE {
            return Ok(None);
        }
        if pool.len() < FEWEST {
            return Err(Error::input(format!("{} has too few distinct examples for its splits", spec.name))
                .found(pool.len().to_string())
                .help(format!("give at least {FEWEST} examples")));
        }
        leaks::check_split(dataset, spec, &pool, &held_out)?;
        leaks::check_folds(dataset, spec)?;
        let mut splits = Self::of_rows(dataset, spec, [pool.clone(), pool.clone(), pool], domains, notes)?;
        splits.notes.extend(splits.sampler.small_classes(FOLDS));
        Ok(Some(splits))
    }

    /// `rows` are those for training, validation and test.
    fn of_rows(
        dataset: &Dataset,
        spec: &DatasetSpec,
        rows: [Vec<usize>; 3],
        domains: Vec<(String, Vec<usize>)>,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        if let Some((name, _)) = domains.iter().find(|(_, rows)| rows.len() < 2) {
            return Err(Error::input(format!("the domain {name} has fewer than two texts of its own"))
                .help("give it a file that the other test sets do not repeat"));
        }
        let [train, validation, test] = rows.map(|rows| dataset.part(rows));
        let domains: Vec<_> = domains.into_iter().map(|(name, rows)| (name, dataset.part(rows))).collect();
        notes.extend(coverage::check_training(dataset, &train, &spec.name)?);
        notes.extend(coverage::check_held_out(dataset, [&train, &validation, &test], &domains, &spec.name)?);
        let sampler = Sampler::new(dataset, &train.rows, &spec.name);
        Ok(Self { train, validation, test, domains, notes, sampler })
    }

    /// The splits that a study's protocol takes, and the examples that a trial has to train on. A small dataset is kept
    /// whole for cross-validation, if the protocol can use that.
    pub fn for_study(dataset: &mut Dataset, spec: &DatasetSpec, study: &Study) -> Result<(Self, usize)> {
        let near_copies = match study.protocol.draws_fresh_samples() {
            _ if study.shares_recipe() => dataset.group_near_copies(),
            true => Vec::new(),
            false => Vec::from_iter(spec.paths.first().and_then(|_| dataset.near_copies_note())),
        };
        let whole = study.protocol.draws_fresh_samples().then(|| Self::whole(dataset, spec, study.split, study.seed));
        let mut splits =
            whole.transpose()?.flatten().map_or_else(|| Self::new(dataset, spec, study.split, study.seed), Ok)?;
        splits.notes.extend(near_copies);
        let examples = splits.train.rows.len();
        let available = examples - splits.fold_count().map_or(0, |folds| examples.div_ceil(folds));
        Ok((splits, available))
    }

    /// With cross-validation, the number of folds.
    pub fn fold_count(&self) -> Option<usize> {
        (self.train.rows == self.test.rows).then_some(FOLDS)
    }

    /// Every distinct example of the main files for training, and nothing held out.
    pub fn for_final_model(dataset: &Dataset, spec: &DatasetSpec, seed: u64) -> Result<Self> {
        let rows = Candidates::new(dataset, spec, seed)?.main;
        let (sampler, train) = (Sampler::new(dataset, &rows, &spec.name), dataset.part(rows));
        let (validation, test, domains, notes) = Default::default();
        Ok(Self { train, validation, test, domains, notes, sampler })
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

    /// All the indices into `train`.
    pub fn places(&self) -> Vec<usize> {
        (0..self.train.rows.len()).collect()
    }

    /// For each example of `train`, the number of its group. One without a group has its own index.
    pub fn groups(&self) -> &[usize] {
        &self.sampler.groups
    }

    /// Divides `train` into `k` stratified folds that keep each group whole. Each stream gives another division.
    pub fn folds(&self, k: usize, stream: Stream) -> Result<Vec<Vec<usize>>> {
        self.sampler.folds(&self.places(), k, stream)
    }

    /// A training sample drawn from `places`, which are indices into `train`. Within a repeat, each sample is part of every
    /// larger one.
    pub fn sample_among(&self, places: &[usize], stream: &Stream, repeat: u32, size: TrainSize) -> Vec<usize> {
        let mut order = places.to_vec();
        stream.child("sample").child(repeat).rng().shuffle(&mut order);
        match size {
            TrainSize::PerClass(count) => order = self.sampler.per_class(&order, count),
            TrainSize::Rows(rows) => order.truncate(rows),
            TrainSize::Full => {}
        }
        order
    }

    /// The number of examples in a sample of `size` from all of `train`.
    pub fn sample_size(&self, size: TrainSize) -> usize {
        match size {
            TrainSize::PerClass(count) => self.sampler.per_class(&self.places(), count).len(),
            TrainSize::Rows(rows) => rows,
            TrainSize::Full => self.train.rows.len(),
        }
    }

    /// It is an error if `size` asks for more examples of some class than `places` hold.
    pub fn check_size(&self, places: &[usize], size: TrainSize) -> Result<()> {
        if let TrainSize::PerClass(count) = size { self.sampler.check_per_class(places, count) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::dataset::Labels;
    use super::super::example::Label;
    use super::super::gather::Gatherer;
    use super::*;
    use crate::options::Layout;

    fn pool(header: &str, rows: impl Iterator<Item = String>, group: Option<&str>) -> Result<(Dataset, Splits)> {
        let layout = Layout { group: group.map(Into::into), ..Layout::default() };
        let mut gatherer = Gatherer::new(&layout, Labels::Required);
        gatherer.add_bytes("a.csv", rows.fold(header.to_owned(), |all, row| all + "\n" + &row).into())?;
        (0..3).try_for_each(|_| gatherer.add_set(&[], None))?;
        let (dataset, spec) = (gatherer.finish()?, DatasetSpec { name: "a".into(), layout, ..DatasetSpec::default() });
        Splits::whole(&dataset, &spec, SplitSpec::default(), 1).map(|splits| (dataset, splits.unwrap()))
    }

    /// 5 `rare`, 23 `some` and 75 `most`, sorted by class, and then 10 repeats.
    fn uneven() -> (Dataset, Splits) {
        let class = |row: usize| ["rare", "some", "most"][usize::from(row >= 5) + usize::from(row >= 28)];
        pool("text,label", (0..103).chain(0..10).map(|row| format!("Text {row},{}", class(row))), None).unwrap()
    }

    #[test]
    fn each_distinct_example_is_in_one_fold_and_the_folds_share_each_class_evenly() {
        let (_, pool) = uneven();
        let mut divisions = HashSet::new();
        for seed in 0..20 {
            let folds = pool.folds(5, Stream::new(seed)).unwrap();
            let mut all = folds.concat();
            all.sort_unstable();
            assert_eq!(all, (0..103).collect::<Vec<_>>());
            for fold in &folds {
                let count =
                    |class| fold.iter().filter(|&&at| pool.train.examples[at].label == Label::Class(class)).count();
                assert!(matches!([0, 1, 2].map(count), [15, 1, 4 | 5]));
            }
            assert_eq!(folds, pool.folds(5, Stream::new(seed)).unwrap());
            let mut with_first = folds.into_iter().find(|fold| fold.contains(&0)).unwrap();
            with_first.sort_unstable();
            divisions.insert(with_first);
        }
        assert_eq!(divisions.len(), 20);
        assert_eq!((pool.folds(6, Stream::new(0)).unwrap().len(), pool.sampler.small_classes(5)), (6, None));
        assert!(pool.sampler.small_classes(6).unwrap().ends_with("cannot be scored well: \"rare\""));
    }

    #[test]
    fn a_group_and_a_context_each_stay_in_one_fold() {
        let by_author = (0..120).map(|row: usize| format!("Text {row},{},g{}", row % 3, row.isqrt() * 2 + row % 2));
        let questions = (0..120).map(|row| format!("Who is {row}?,Ann met {},Ann,0", row % 11));
        for (dataset, pool) in [
            pool("text,label,author", by_author, Some("author")).unwrap(),
            pool("question,context,answer,answer_start", questions, None).unwrap(),
        ] {
            let folds = pool.folds(4, Stream::new(1)).unwrap();
            let groups =
                |fold: &[usize]| fold.iter().map(|&at| &dataset.groups[pool.train.rows[at]]).collect::<HashSet<_>>();
            assert_eq!(folds.iter().map(|fold| groups(fold).len()).sum::<usize>(), groups(&folds.concat()).len());
            assert!(folds.iter().all(|fold| (20..=36).contains(&fold.len())), "{folds:?}");
        }
    }

    #[test]
    fn the_output_of_augment_is_refused_unless_each_source_is_a_group() {
        let rows = || (0..60).map(|row| format!("Text {row},{},{},sr", row / 3 % 2, row / 3));
        let error = pool("text,label,source,operation", rows(), None).unwrap_err().to_string();
        assert!(error.contains("20 sources have rows that could fall in different folds"), "{error}");
        assert_eq!(pool("text,label,source,operation", rows(), Some("source")).unwrap().1.train.rows.len(), 60);
    }

    #[test]
    fn a_sample_has_the_same_number_of_each_class_and_lies_inside_a_larger_one() {
        let (_, pool) = uneven();
        let sample = |size| {
            pool.check_size(&pool.places(), size).map(|()| pool.sample_among(&pool.places(), &Stream::new(1), 0, size))
        };
        let sample = |count| sample(TrainSize::PerClass(count));
        let (small, large) = (sample(2).unwrap(), sample(5).unwrap());
        let count = |class| large.iter().filter(|&&at| pool.train.examples[at].label == Label::Class(class)).count();
        assert!([0, 1, 2].map(count) == [5; 3] && small.len() == 6 && small.iter().all(|at| large.contains(at)));
        assert!(sample(6).unwrap_err().to_string().contains("\"rare\" of a has 5 training examples"));
    }
}
