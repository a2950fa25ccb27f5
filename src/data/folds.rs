//! Stratified folds for cross-validation, and training samples with the same number of examples of each class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::dataset::Dataset;
use super::strata;
use crate::options::TaskKind;
use crate::stats::order::grouped;
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};
use crate::text::prose::{agreeing, counted};

/// The groups and strata of a dataset's training examples. Its methods take and give indices into those examples.
#[derive(Debug, Clone)]
pub struct Sampler {
    /// For each example, the number of its group. An example without a group has a number of its own.
    pub groups: Vec<usize>,
    strata: Vec<Vec<u32>>,
    /// The names of the classes. It is empty unless each example has exactly one class.
    classes: Vec<String>,
    /// The dataset's name, for errors.
    name: String,
}

impl Sampler {
    pub fn new(dataset: &Dataset, rows: &[usize], name: &str) -> Self {
        let mut first_places = HashMap::new();
        let number = |(place, &row): (usize, &usize)| {
            dataset.group(row).map_or(place, |group| *first_places.entry(group).or_insert(place))
        };
        let (groups, strata) = (rows.iter().enumerate().map(number).collect(), strata::of(dataset, rows));
        let classes = if dataset.task == TaskKind::Classification { dataset.classes.clone() } else { Vec::new() };
        Self { groups, strata, classes, name: name.into() }
    }

    /// Divides the examples at `places` into `k` folds. A group stays in one fold, and each fold gets as near to an
    /// equal share of every stratum as the groups allow.
    pub fn folds(&self, places: &[usize], k: usize, stream: Stream) -> Result<Vec<Vec<usize>>> {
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

    /// It is an error if some fold would be empty.
    fn check_enough(&self, groups: &[Vec<usize>], k: usize) -> Result<()> {
        let unit = if groups.iter().all(|group| group.len() == 1) { "distinct example" } else { "group" };
        if k < 2 || groups.len() < k {
            let (name, found) = (&self.name, counted(groups.len(), unit));
            return Err(Error::input(format!("{name} has {found}, which cannot make {}", counted(k, "fold")))
                .help(format!("use at least two folds, and give at least one {unit} for each")));
        }
        Ok(())
    }

    /// A note that names the classes with too few examples, or groups, for each of `k` folds to test one.
    pub fn small_classes(&self, k: usize) -> Option<String> {
        let mut groups: BTreeMap<u32, HashSet<usize>> = BTreeMap::new();
        for (strata, &group) in self.strata.iter().zip(&self.groups).filter(|_| !self.classes.is_empty()) {
            strata.iter().for_each(|&class| _ = groups.entry(class).or_default().insert(group));
        }
        let small = groups.into_iter().filter(|(_, groups)| groups.len() < k);
        let small: Vec<String> = small.map(|(class, _)| format!("{:?}", self.classes[class as usize])).collect();
        (!small.is_empty()).then(|| {
            let classes = agreeing(small.len(), "class has", "classes have");
            format!(
                "{classes} too few examples for each of {k} folds to test one, and cannot be scored well: {}",
                small.join(", ")
            )
        })
    }

    /// The first `count` examples of each class in `order`.
    pub fn per_class(&self, order: &[usize], count: usize) -> Vec<usize> {
        let mut met: HashMap<&[u32], usize> = HashMap::new();
        let mut is_wanted =
            |place: usize| *met.entry(&self.strata[place]).and_modify(|n| *n += 1).or_insert(1) <= count;
        order.iter().copied().filter(|&place| is_wanted(place)).collect()
    }

    /// It is an error unless `places` hold `count` examples of each class that the training examples have.
    pub fn check_per_class(&self, places: &[usize], count: usize) -> Result<()> {
        let name = &self.name;
        if self.classes.is_empty() {
            return Err(Error::input(format!("the size {count}/class needs one class for each example of {name}"))
                .help("give the size as a number of examples"));
        }
        let sizes = strata::sizes(places.iter().map(|&place| &self.strata[place]));
        let smallest = self.strata.iter().flatten().map(|class| (sizes.get(class).copied().unwrap_or(0), class)).min();
        match smallest.filter(|&(found, _)| found < count) {
            None => Ok(()),
            Some((found, &class)) => {
                let (class, found) = (&self.classes[class as usize], counted(found, "training example"));
                Err(Error::input(format!(
                    "the class {class:?} of {name} has {found}, too few for the size {count}/class"
                ))
                .help("use a smaller size, or give that class more examples"))
            }
        }
    }
}
