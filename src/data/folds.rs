//! Stratified folds for cross-validation, and training samples with the same number of examples of each class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::candidates::{Candidates, leave_out_groups, limit_pool};
use super::dataset::{Dataset, Part};
use super::example::{Example, Label};
use super::{coverage, leaks, strata};
use crate::options::TaskKind;
use crate::stats::order::grouped;
use crate::stats::random::Stream;
use crate::study::{DatasetSpec, SplitSpec};
use crate::system::error::{Error, Result};
use crate::text::prose::counted;

/// The examples of a dataset's main files, ready to be divided into folds.
#[derive(Debug, Clone)]
pub struct Pool {
    /// One example for each distinct text, without those whose text or group a ready-made held-out file has.
    pub part: Part,
    pub notes: Vec<String>,
    /// For each example, the number of its group. An example without a group has a number of its own.
    pub groups: Vec<usize>,
    strata: Vec<Vec<u32>>,
    /// The names of the classes, each of which must be in every fold. It is empty for the other tasks.
    classes: Vec<String>,
    name: String,
}

impl Pool {
    /// Takes the same arguments as `Splits::new`, and follows its rules on repeats, groups and the pool's size.
    pub fn new(dataset: &Dataset, spec: &DatasetSpec, sizes: SplitSpec, seed: u64) -> Result<Self> {
        let Candidates { main: mut rows, validation, test, domains, mut notes } = Candidates::new(dataset, spec, seed)?;
        let held_out = [validation, test, domains.into_iter().flat_map(|(_, rows)| rows).collect()].concat();
        let held_out_groups = held_out.iter().filter_map(|&row| dataset.group(row)).collect();
        notes.extend(leave_out_groups(dataset, spec, ("training", &mut rows), &held_out_groups)?);
        notes.extend(limit_pool(dataset, spec, sizes, &mut rows));
        if rows.is_empty() {
            return Err(Error::input(format!("{} has no examples to train on", spec.name))
                .found(notes.join("; "))
                .help("give main files with texts that the held-out files do not repeat"));
        }
        leaks::check_split(dataset, spec, &rows, &held_out)?;
        leaks::check_folds(dataset, spec)?;

        let mut first_places = HashMap::new();
        let number = |(place, &row): (usize, &usize)| {
            dataset.group(row).map_or(place, |group| *first_places.entry(group).or_insert(place))
        };
        let (groups, strata) = (rows.iter().enumerate().map(number).collect(), strata::of(dataset, &rows));
        let part = dataset.part(rows);
        notes.extend(coverage::check_training(dataset, &part, &spec.name)?);
        let classes = if dataset.task == TaskKind::Classification { dataset.classes.clone() } else { Vec::new() };
        Ok(Self { part, notes, groups, strata, classes, name: spec.name.clone() })
    }

    /// Divides all the examples into `k` folds, each a list of indices into `part`. Each stream gives another division.
    pub fn folds(&self, k: usize, stream: Stream) -> Result<Vec<Vec<usize>>> {
        self.folds_among(&(0..self.groups.len()).collect::<Vec<_>>(), k, stream)
    }

    /// Divides the examples at `places` into `k` folds. A group stays in one fold, and each fold gets as near to an
    /// equal share of every stratum as the groups allow.
    pub fn folds_among(&self, places: &[usize], k: usize, stream: Stream) -> Result<Vec<Vec<usize>>> {
        let mut groups: Vec<Vec<usize>> =
            grouped(places.iter().copied(), |&place| self.groups[place]).into_iter().map(|(_, own)| own).collect();
        self.check_enough(&groups, k)?;
        let totals = strata::sizes(places.iter().map(|&place| &self.strata[place]));
        let strata_of =
            |group: &[usize]| -> Vec<u32> { group.iter().flat_map(|&at| self.strata[at].clone()).collect() };

        // Large groups and rare strata are the hardest to balance, so they are dealt first.
        let mut rng = stream.rng();
        rng.shuffle(&mut groups);
        groups.sort_by_cached_key(|group| {
            let rarest = strata_of(group).into_iter().map(|stratum| (totals[&stratum], stratum)).min();
            (Reverse(group.len()), rarest.is_none(), rarest)
        });
        let (mut folds, mut counts) = (vec![Vec::new(); k], vec![HashMap::<u32, f64>::new(); k]);
        for group in groups {
            // The group goes where it adds least to the sum of the folds' squared shares of each stratum.
            let strata = strata_of(&group);
            let cost = |fold: usize| -> f64 {
                strata.iter().map(|own| counts[fold].get(own).unwrap_or(&0.0) / (totals[own] as f64).powi(2)).sum()
            };
            let by_cost =
                |&a: &usize, &b: &usize| cost(a).total_cmp(&cost(b)).then(folds[a].len().cmp(&folds[b].len()));
            let best = (0..k).min_by(by_cost).unwrap_or(0);
            strata.into_iter().for_each(|stratum| *counts[best].entry(stratum).or_default() += 1.0);
            folds[best].extend(group);
        }
        // Otherwise the first fold would always hold the largest group, and each fold would be sorted by class.
        rng.shuffle(&mut folds);
        folds.iter_mut().for_each(|fold| rng.shuffle(fold));
        Ok(folds)
    }

    /// It is an error if some fold would be empty, or would have no example of some class.
    fn check_enough(&self, groups: &[Vec<usize>], k: usize) -> Result<()> {
        let unit = if groups.iter().all(|group| group.len() == 1) { "distinct example" } else { "group" };
        if k < 2 || groups.len() < k {
            let (name, found) = (&self.name, counted(groups.len(), unit));
            return Err(Error::input(format!("{name} has {found}, which cannot make {}", counted(k, "fold")))
                .help(format!("use at least two folds, and give at least one {unit} for each")));
        }
        let mut groups_by_class: BTreeMap<u32, usize> = BTreeMap::new();
        for group in groups.iter().filter(|_| !self.classes.is_empty()) {
            let classes = strata::sizes(group.iter().map(|&place| &self.strata[place]));
            classes.into_keys().for_each(|class| *groups_by_class.entry(class).or_default() += 1);
        }
        match groups_by_class.into_iter().min_by_key(|&(_, count)| count).filter(|&(_, count)| count < k) {
            None => Ok(()),
            Some((class, count)) => {
                let (class, name, found) = (&self.classes[class as usize], &self.name, counted(count, unit));
                Err(Error::input(format!("the class {class:?} of {name} has {found}, too few for {k} folds"))
                    .help(format!("give it at least {k}, merge it with another class, or remove its rows")))
            }
        }
    }
}

/// The first `count` examples of each class in `order`, which holds indices into `examples`. With the same order, a
/// smaller sample is part of every larger one. `dataset` gives the task and the names of the classes.
pub fn per_class(dataset: &Dataset, examples: &[Example], order: &[usize], count: usize) -> Result<Vec<usize>> {
    if dataset.task != TaskKind::Classification {
        return Err(Error::input(format!("the size {count}/class needs examples that have one class each"))
            .help("give the size as a number of examples"));
    }
    let mut met = vec![0; dataset.classes.len()];
    let mut is_wanted = |place: usize| {
        let Label::Class(class) = examples[place].label else { return false };
        met[class as usize] += 1;
        met[class as usize] <= count
    };
    let sample = order.iter().copied().filter(|&place| is_wanted(place)).collect();
    match met.iter().zip(&dataset.classes).min().filter(|(found, _)| **found < count) {
        None => Ok(sample),
        Some((&found, class)) => {
            let found = counted(found, "training example");
            Err(Error::input(format!("the class {class:?} has {found}, too few for the size {count}/class"))
                .help("use a smaller size, or give that class more examples"))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::dataset::Labels;
    use super::super::gather::Gatherer;
    use super::*;
    use crate::options::Layout;

    fn pool(header: &str, rows: impl Iterator<Item = String>, group: Option<&str>) -> Result<(Dataset, Pool)> {
        let layout = Layout { group: group.map(Into::into), ..Layout::default() };
        let mut gatherer = Gatherer::new(&layout, Labels::Required);
        gatherer.add_bytes("a.csv", rows.fold(header.to_owned(), |all, row| all + "\n" + &row).into())?;
        (0..3).try_for_each(|_| gatherer.add_set(&[], None))?;
        let (dataset, spec) = (gatherer.finish()?, DatasetSpec { name: "a".into(), layout, ..DatasetSpec::default() });
        Pool::new(&dataset, &spec, SplitSpec::default(), 1).map(|pool| (dataset, pool))
    }

    /// 5 `rare`, 23 `some` and 75 `most`, sorted by class, and then 10 repeats.
    fn uneven() -> (Dataset, Pool) {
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
                    |class| fold.iter().filter(|&&at| pool.part.examples[at].label == Label::Class(class)).count();
                assert!(matches!([0, 1, 2].map(count), [15, 1, 4 | 5]));
            }
            assert_eq!(folds, pool.folds(5, Stream::new(seed)).unwrap());
            let mut with_first = folds.into_iter().find(|fold| fold.contains(&0)).unwrap();
            with_first.sort_unstable();
            divisions.insert(with_first);
        }
        assert_eq!(divisions.len(), 20);
        let error = pool.folds(6, Stream::new(0)).unwrap_err().to_string();
        assert!(error.contains("the class \"rare\" of a has 5 distinct examples, too few for 6 folds"), "{error}");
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
                |fold: &[usize]| fold.iter().map(|&at| &dataset.groups[pool.part.rows[at]]).collect::<HashSet<_>>();
            assert_eq!(folds.iter().map(|fold| groups(fold).len()).sum::<usize>(), groups(&folds.concat()).len());
            assert!(folds.iter().all(|fold| (20..=36).contains(&fold.len())), "{folds:?}");
        }
    }

    #[test]
    fn the_output_of_augment_is_refused_unless_each_source_is_a_group() {
        let rows = || (0..60).map(|row| format!("Text {row},{},{},sr", row / 3 % 2, row / 3));
        let error = pool("text,label,source,operation", rows(), None).unwrap_err().to_string();
        assert!(error.contains("20 sources have rows that could fall in different folds"), "{error}");
        assert_eq!(pool("text,label,source,operation", rows(), Some("source")).unwrap().1.part.rows.len(), 60);
    }

    #[test]
    fn a_sample_has_the_same_number_of_each_class_and_lies_inside_a_larger_one() {
        let (dataset, pool) = uneven();
        let order = Stream::new(1).rng().permutation(103);
        let sample = |count| per_class(&dataset, &pool.part.examples, &order, count);
        let (small, large) = (sample(2).unwrap(), sample(5).unwrap());
        let count = |class| large.iter().filter(|&&at| pool.part.examples[at].label == Label::Class(class)).count();
        assert!([0, 1, 2].map(count) == [5; 3] && small.len() == 6 && small.iter().all(|at| large.contains(at)));
        assert!(sample(6).unwrap_err().to_string().contains("\"rare\" has 5 training examples"));
    }
}
